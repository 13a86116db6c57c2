import pytest

from core import diagnose, explain_photo
from core.diagnosis.leaves import Scope, predict_photo
from core.diagnosis.selection import resolve_models
from core.explain.report import ReportedPhoto, render_report
from core.io.photos import read_photo


def test_the_report_is_self_contained(list_real_photos):
    photo = read_photo(list_real_photos("beans/test/bean_rust")[0], "<script>.jpg")
    prediction = predict_photo(photo, resolve_models(None), None, Scope(outline=True))
    html, result = render_report([ReportedPhoto(photo, prediction)]), diagnose(photo)
    assert "Symptoms cover" in html and "Do now" in html
    assert html.count('src="') == html.count('src="data:image/jpeg') == 3
    assert "<script>" not in html
    assert result.model_version in html and "Uromyces" in html and "model-written" in html


@pytest.mark.parametrize(
    ("directory", "index", "crop"),
    [
        ("plantdoc/test/Potato___Early_blight", 3, "potato"),
        ("plantdoc/test/Potato___Early_blight", 3, None),
        ("beans/test/bean_rust", 0, None),
    ],
)
def test_explain_has_the_verdicts_model_crop_and_probability(
    list_real_photos, directory, index, crop
):
    path = list_real_photos(directory)[index]
    result, subject = diagnose(path, crop), explain_photo(path, crop=crop).subject
    assert (subject.model.name, subject.label) == (result.model, result.top[0].label)
    assert subject.probability == result.top[0].probability
    sampled = subject.compute_probabilities(subject.photo.to_array(subject.model.config.input_size))
    assert sampled[subject.target] == pytest.approx(subject.probability, abs=0.1)
