import shutil

import numpy as np
import pytest

from core import diagnose_many, evaluate
from core.diagnosis.selection import resolve_models
from core.errors import LeafLensError
from core.evaluation.evaluate import match_labels
from core.evaluation.metrics import compute_metrics, compute_wilson_interval
from core.io.escaping import get_unique_path
from core.models.store import find_model


def test_metrics_on_a_small_table():
    probabilities = np.array([[0.9, 0.1, 0], [0.6, 0.4, 0], [0.2, 0.8, 0], [0.1, 0.2, 0.7]])
    metrics = compute_metrics(probabilities, np.array([0, 1, 1, 1]))
    assert (metrics.correct_count, metrics.accuracy, metrics.auc) == (2, 0.5, 1)
    assert (metrics.precision, metrics.recall) == pytest.approx((0.75, 2 / 3), abs=1e-5)
    assert metrics.calibration_error == pytest.approx((0.1 + 0.6 + 0.2 + 0.7) / 4)
    assert compute_wilson_interval(125, 128) == pytest.approx((0.9334, 0.992), abs=1e-4)


def test_healthy_is_matched_within_the_data_sets_crop():
    models = resolve_models(None)
    assert match_labels(["Tomato___Late_blight", "healthy"], models)["healthy"].crop == "tomato"
    assert match_labels(["bean_rust", "healthy"], models)["healthy"].crop == "bean"
    assert (
        match_labels(["Tomato___healthy", "Potato___healthy", "bean_rust"], models)[
            "bean_rust"
        ].crop
        == "bean"
    )
    for other in ("Potato___Late_blight", "bean_rust"):
        with pytest.raises(LeafLensError, match="'healthy' needs its crop"):
            match_labels(["Tomato___Late_blight", other, "healthy"], models)


def test_whole_bean_photos_equal_the_specialists_card(list_real_photos):
    card, paths = find_model("beans").config.metrics["beans/test"], list_real_photos("beans/test")
    results = zip(paths, diagnose_many(paths, model="beans", find_leaves=False), strict=True)
    assert sum(r.top[0].label == p.parent.name for p, r in results) == card.correct_count >= 127


@pytest.mark.parametrize(
    ("name", "step", "minimum"),
    [("beans", 4, 0.93), ("plantdoc", 4, 0.68), ("plantvillage", 18, 0.95)],
)
def test_the_accuracy_on_auto_has_a_floor(list_real_photos, tmp_path, name, step, minimum):
    for path in list_real_photos(f"{name}/test")[::step]:
        shutil.copyfile(path, get_unique_path(tmp_path / path.parent.name / path.name))
    assert evaluate(tmp_path).figures.accuracy >= minimum
