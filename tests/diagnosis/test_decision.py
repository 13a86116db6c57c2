import csv
import io
from dataclasses import replace
from datetime import datetime

import msgspec
import pytest
from PIL import Image, ImageEnhance, ImageFilter

from core import diagnose, diagnose_many, diagnose_plant
from core.data.synthetic_non_leaves import generate_synthetic_non_leaves
from core.diagnosis.decision import decide
from core.diagnosis.plants import decide_plant
from core.diagnosis.presentation import format_headline, format_notes
from core.diagnosis.result import PhotoResult
from core.diagnosis.selection import resolve_models
from core.diagnosis.tables import format_csv_row, list_result_columns, list_result_values
from core.errors import LeafLensError
from core.io.photos import encode_image
from core.models.ood import OOD_DOUBT, OOD_REFUSAL
from core.taxonomy.catalog import find_condition
from tests.support.fixtures import create_prediction

BLIGHT, EARLY, HEALTHY = "Tomato___Late_blight", "Tomato___Early_blight", "Tomato___healthy"


def test_diagnosed():
    record = decide(create_prediction({BLIGHT: 0.98})).to_dict()
    assert (record["status"], record["reason"]) == ("diagnosed", None)
    assert record["message"] == "Tomato: Late blight. Probability: 98%."


def test_a_surely_affected_leaf_has_no_healthy_candidate():
    probabilities = {BLIGHT: 0.4, HEALTHY: 0.3, EARLY: 0.2}
    affected, unclear = (
        decide(create_prediction(probabilities, affected_log_odds=value)) for value in (5, 0)
    )
    assert [candidate.label for candidate in affected.candidates] == [BLIGHT, EARLY]
    assert ("Healthy" in affected.message, "Healthy" in unclear.message) == (False, True)
    assert len(affected.top) == len(unclear.candidates) == 3


def test_a_bean_gets_the_specialists_own_probabilities_and_threshold():
    result = decide(create_prediction({"bean_rust": 0.99}, specialist={"healthy": 0.97}))
    assert (result.model, format_headline(result)) == ("beans", "Bean: none of these diseases")
    assert result.answer.probability == pytest.approx(0.97)
    assert "Angular leaf spot" in result.message


def test_a_specialist_does_not_hide_doubt_about_the_crop():
    prediction = create_prediction({"bean_rust": 0.5, BLIGHT: 0.45}, specialist={"bean_rust": 0.99})
    assert (decide(prediction).reason, decide(prediction, "bean").reason) == ("crop_in_doubt", None)
    assert decide(prediction, "tomato").model == "crops"


def test_a_leaf_that_the_specialist_finds_unfamiliar_needs_its_crop_chosen():
    prediction = create_prediction({"bean_rust": 0.99}, specialist={"bean_rust": 0.99})
    specialist = prediction.get_model(None)
    prediction.outputs[specialist] = replace(prediction.outputs[specialist], ood_score=OOD_DOUBT)
    assert (decide(prediction).reason, decide(prediction, "bean").reason) == ("crop_in_doubt", None)


def test_uncertain_distinguishes_the_candidates_and_the_crop_resolves_it():
    prediction = create_prediction({BLIGHT: 0.5, "Potato___Late_blight": 0.49})
    result, given = decide(prediction), decide(prediction, "potato")
    assert (result.status, result.reason) == ("uncertain", "low_confidence")
    assert find_condition("potato", "late blight").telltale in result.message
    assert "choose the crop" in result.message
    assert (given.status, {candidate.crop for candidate in given.top}) == ("diagnosed", {"potato"})


@pytest.mark.parametrize("label", ["Soybean___healthy", "Squash___Powdery_mildew"])
@pytest.mark.parametrize("is_chosen", [False, True])
def test_a_crop_with_one_class_needs_the_health_head(label, is_chosen):
    crop = label.partition("_")[0].lower() if is_chosen else None
    result = decide(create_prediction({label: 0.999}), crop)
    assert (result.status, result.reason, result.candidates) == ("uncertain", "single_class", ())


@pytest.mark.parametrize(
    ("values", "crop", "reason"),
    [
        ({"is_leaf": False}, None, "not_a_leaf"),
        ({"ood_score": 3}, None, "uncovered_crop"),
        ({}, "corn", "wrong_crop"),
    ],
)
def test_unsupported_names_no_disease(values, crop, reason):
    result = decide(create_prediction({BLIGHT: 0.999}, **values), crop)
    assert (result.status, result.reason, len(result.top)) == ("unsupported", reason, 3)
    assert "blight" not in result.message.lower()


def test_a_blurred_photo_of_an_unfamiliar_leaf_gives_both_reasons():
    result = decide(create_prediction({BLIGHT: 0.99}, defects=("blurred",), ood_score=OOD_REFUSAL))
    assert (result.status, result.leaf.reasons) == ("uncertain", ("blurred", "unfamiliar"))


def test_photos_of_one_plant():
    sure, doubtful = (
        create_prediction({BLIGHT: 0.999}),
        create_prediction({BLIGHT: 0.5, EARLY: 0.4}),
    )
    cat, healthy = create_prediction({}, is_leaf=False), create_prediction({HEALTHY: 0.99999})
    joint = decide_plant([sure, doubtful, cat])
    assert (joint.answer.label, format_notes(joint)[-1]) == (BLIGHT, "Based on 2 of 3 photos.")
    assert decide_plant([doubtful] * 9).status == "uncertain"
    sick = create_prediction({BLIGHT: 0.5, EARLY: 0.49, HEALTHY: 0.0099})
    assert decide_plant([healthy, sick]).status == "uncertain"
    assert decide_plant([sure, cat, cat]).status == "unsupported"
    assert decide_plant([sure, *[healthy] * 5]).reason == "photos_disagree"


def test_a_stored_result_gives_the_same_message():
    result = decide_plant([create_prediction({BLIGHT: 0.99}), create_prediction({EARLY: 0.99})])
    content = msgspec.json.encode(result)
    assert b"disagree." not in content and b"The photos" not in content
    assert msgspec.json.decode(content, type=PhotoResult).to_dict() == result.to_dict()


def test_crops_are_resolved_by_spelling_or_refused(photo):
    assert resolve_models(None).resolve_crop(" Maize") == "corn"
    with pytest.raises(LeafLensError, match="does not cover 'cat'.*bean"):
        diagnose(photo, "cat")


def test_csv_has_the_time_the_position_only_if_asked_and_no_formula():
    metadata = {"taken": datetime(2026, 1, 2), "position": (-1.5, 32.25)}
    result = decide(create_prediction({BLIGHT: 0.9}, "=1+1;@x.jpg", **metadata))
    plain, located = (
        next(
            csv.DictReader(
                io.StringIO(
                    format_csv_row(list_result_columns(gps))
                    + format_csv_row(list_result_values(result, gps))
                )
            )
        )
        for gps in (False, True)
    )
    assert (plain["file"], plain["taken"]) == ("'=1+1;@x.jpg", "2026-01-02 00:00:00")
    assert "32.25" not in f"{plain} {result!r}"
    assert (located["latitude"], located["longitude"]) == ("-1.5", "32.25")


def test_non_leaves_are_refused(tmp_path):
    generate_synthetic_non_leaves(tmp_path, 12, seed=7)
    assert {result.reason for result in diagnose_many(tmp_path)} == {"not_a_leaf"}


def test_a_bean_goes_to_the_specialist_unless_a_model_is_named(list_real_photos):
    path = list_real_photos("beans/test/bean_rust")[0]
    auto = diagnose(path)
    assert (auto.model, auto.answer.label) == ("beans", "bean_rust")
    assert auto.top == diagnose(path, model="beans").top
    assert diagnose(path, model="crops").model == "crops"
    assert diagnose(path, "tomato").status == "unsupported"
    assert "Left out photo: the file is empty" in diagnose_plant([path, b"", path]).message


@pytest.mark.parametrize(
    ("reason", "degrade"),
    [
        ("blurred", lambda image: image.filter(ImageFilter.GaussianBlur(7))),
        ("too_dark", lambda image: ImageEnhance.Brightness(image).enhance(0.15)),
        ("too_small", lambda image: image.resize((64, 64))),
    ],
)
def test_defects_are_named(list_real_photos, reason, degrade):
    result = diagnose(
        encode_image(degrade(Image.open(list_real_photos("beans/test/bean_rust")[0])))
    )
    assert reason in result.leaf.reasons
    assert "The photo is" in result.message
