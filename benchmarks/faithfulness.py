"""`leaflens faithfulness` beside a loop over grad-cam and lime, the default maps' heat on lesions,
and their change under random weights. Name `speed`, `lesions` or `weights` to run only that."""

import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from core import evaluate_faithfulness, explain_photo, read_photo
from core.evaluation.lesion_masks import match_masks, read_lesions, score_lesions
from core.explain.faithfulness import AREA_STEPS, RANDOM_ORDER_COUNT
from core.explain.randomisation import MAX_CORRELATION, check_randomisation
from core.explain.registry import EXPLAINERS
from core.models.store import find_model
from core.system.paths import get_data_directory

from .explanations import SETS, stock_lime
from .measuring import print_comparison, print_heading, print_row, sample_photos, time_call
from .stock import Stock, decode

TIMED_METHODS = ("layercam", "lime")


def measure_speed() -> None:
    """The stock loop runs each curve as one batch, and shares the random orders between the maps.
    Its time is the sum of its parts', each measured on the same photo."""
    print_heading("One photo, LayerCAM and LIME", "LeafLens", "Stock", "Ratio")
    for name, directory in SETS.items():
        (path,), stock = sample_photos(directory, 1), Stock(find_model(name))
        for method in TIMED_METHODS:
            explain_photo(path, method, name, **({"samples": 16} if method == "lime" else {}))
        with TemporaryDirectory() as temporary_directory:
            arguments = (Path(temporary_directory, "rows.csv"), [name], TIMED_METHODS, None, 1)
            own = time_call(evaluate_faithfulness, get_data_directory() / directory, *arguments)
        curve = np.stack([decode(path, stock.size)] * len(AREA_STEPS))
        cam = min(time_call(stock.layercam, path) for _ in range(2))
        curves = 2 * (len(TIMED_METHODS) + RANDOM_ORDER_COUNT) * time_call(stock.classify, curve)
        lime = stock_lime(stock, path)
        sample_count = EXPLAINERS["lime"].get_defaults(find_model(name)).samples
        print_comparison(f"`{name}`, lime's default 1,000 samples", own, cam + curves + lime)
        same = cam + curves + lime * sample_count / 1000
        print_comparison(f"`{name}`, lime with our {sample_count} samples", own, same)


def measure_lesions() -> None:
    print_heading("Default map on `lesions`", "Heat on lesions over their area, median", "Pointing")
    paths = sample_photos("lesions/images", 60)
    masks = match_masks([path.name for path in paths], get_data_directory() / "lesions" / "masks")
    scores = [
        score_lesions(
            explain_photo(path).attribution, read_lesions(masks[path.name], read_photo(path))
        )
        for path in paths
    ]
    ratio, pointing = median(x.heat / x.area for x in scores), np.mean([x.pointing for x in scores])
    chance = np.mean([x.area for x in scores])
    print_row(f"{len(paths)} photos", f"{ratio:.2f}x", f"{pointing:.0%} (chance {chance:.0%})")


def measure_randomisation() -> None:
    print_heading("Every layer redrawn", "Changed", "Median rank correlation")
    for name, directory in SETS.items():
        for method, explainer in EXPLAINERS.items():
            paths = sample_photos(directory, 2 if explainer.is_slow else 10)
            options = {"lime": {"samples": 33}, "occlusion": {"windows": 3}}.get(method, {})
            explanations = (explain_photo(path, method, name, **options) for path in paths)
            values = [check_randomisation(explanation, "all")[1] for explanation in explanations]
            changed = f"{sum(abs(value) < MAX_CORRELATION for value in values)} of {len(values)}"
            print_row(f"`{name}`, {explainer.title}", changed, f"{median(values):z.2f}")


if __name__ == "__main__":
    parts = {"speed": measure_speed, "lesions": measure_lesions, "weights": measure_randomisation}
    for part in sys.argv[1:] or parts:
        parts[part]()
