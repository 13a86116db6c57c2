import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from core import LeafLensError, diagnose, explain_photo, measure_severity, read_photo
from core.diagnosis.decision import decide
from core.diagnosis.leaf_boxes import find_region, select_boxes
from core.diagnosis.prediction import add_context, compute_context
from core.diagnosis.similar import build_index, find_similar_photos, list_unindexed_photos
from core.inference.leaf_heads import extract_token_features
from core.io.boxes import compute_iou
from core.io.photos import encode_image
from core.taxonomy.labels import create_label
from tests.support.fixtures import create_prediction

BLIGHT, EARLY, HEALTHY = "Tomato___Late_blight", "Tomato___Early_blight", "Tomato___healthy"
LEAVES = {
    "healthy": ({HEALTHY: 0.999}, {"affected_log_odds": -20}),
    "blight": ({BLIGHT: 0.9}, {"affected_log_odds": 20}),
    "early": ({EARLY: 0.98}, {"affected_log_odds": 20}),
    "suspect": ({BLIGHT: 0.6, HEALTHY: 0.39}, {"affected_log_odds": 0}),
    "unclear": ({HEALTHY: 0.6, BLIGHT: 0.39}, {"affected_log_odds": 0}),
}


def decide_leaves(*kinds):
    leaves = [
        create_prediction(
            LEAVES[kind][0], box=(index / 4, 0, index / 4 + 0.25, 1), **LEAVES[kind][1]
        )
        for index, kind in enumerate(kinds)
    ]
    return decide(replace(create_prediction({HEALTHY: 0.99}), leaves=tuple(leaves)))


def paste_photos(size, *placed):
    frame = Image.new("RGB", size, (120, 96, 72))
    for path, corner, side in placed:
        frame.paste(Image.open(path).resize((side, side)), corner)
    return encode_image(frame)


def test_the_surest_affected_leaf_gives_the_verdict_and_each_finding_is_named():
    record = decide_leaves("healthy", "blight", "early").to_dict()
    assert (record["status"], record["top"][0]["label"]) == ("diagnosed", EARLY)
    assert [leaf["box"][0] for leaf in record["leaves"]] == [0.5, 0, 0.25]
    assert list(record["leaves"][0]) == ["box", "status", "reason", "affected", "top"]
    assert all(
        name in record["message"] for name in ("Early blight", "Late blight", "none of these")
    )


def test_a_photo_is_not_healthy_beside_a_leaf_that_may_well_be_affected():
    result = decide_leaves("healthy", "suspect")
    assert (result.status, result.affected, result.top[0].label) == ("uncertain", None, BLIGHT)
    assert decide_leaves("healthy", "unclear").answer.label == HEALTHY
    assert decide_leaves().to_dict()["leaves"] == []


def test_tiny_nested_doubtful_and_blurred_boxes_are_left_out():
    noise = Image.effect_noise((800, 600), 40)
    boxes = np.array(
        [
            [0, 0, 0.4, 0.4],
            [0.1, 0.1, 0.3, 0.3],
            [0.9, 0.9, 0.95, 0.95],
            [0.5, 0, 0.9, 0.4],
            [0, 0.5, 0.4, 0.9],
        ]
    )
    selected = select_boxes(
        boxes, np.array([0.9, 0.8, 0.8, 0.7, 0.31]), read_photo(encode_image(noise))
    )
    assert selected == [(0, 0, 0.4, 0.4), (0.5, 0, 0.9, 0.4)]
    noise.paste(128, (0, 0, 360, 300))
    assert (
        select_boxes(boxes[::3], np.array([0.9, 0.7]), read_photo(encode_image(noise)))
        == selected[1:]
    )


def test_a_leafs_margin_stops_at_its_neighbour():
    boxes = [(0.1, 0.1, 0.52, 0.9), (0.5, 0.1, 0.9, 0.9)]
    left, right = (find_region(box, boxes, (1000, 1000)) for box in boxes)
    assert (left[2], right[0]) == (0.5, 0.52) and left[0] < 0.1 and left[3] > 0.9


def test_the_photo_sways_a_leafs_disease_but_never_its_health():
    leaf = create_prediction({BLIGHT: 0.35, EARLY: 0.45, HEALTHY: 0.2 - 1e-9})
    model = leaf.models.general
    context = compute_context(create_prediction({BLIGHT: 0.99}))
    probabilities = dict(
        zip(model.labels, add_context(leaf, context).compute_probabilities(None), strict=True)
    )
    assert probabilities[BLIGHT] > probabilities[EARLY]
    assert probabilities[HEALTHY] == pytest.approx(0.2, abs=1e-3)


def test_a_close_up_is_read_whole(list_real_photos):
    path = list_real_photos("plantvillage/test/Tomato___Late_blight")[0]
    result = diagnose(path)
    assert result.top == diagnose(path, find_leaves=False).top
    assert len(result.to_dict()["leaves"]) == 1


def test_a_small_leaf_in_a_wide_photo_is_found_and_explained(list_real_photos):
    path = list_real_photos("plantvillage/test/Grape___Black_rot")[0]
    content = paste_photos((4000, 3000), (path, (2600, 400), 1000))
    result, explanation = diagnose(content), explain_photo(content)
    assert result.answer.label == "Grape___Black_rot"
    assert compute_iou(np.array(result.leaf.box), np.array([0.65, 0.133, 0.9, 0.467])) > 0.4
    assert explanation.subject.probability == result.top[0].probability
    height, width = explanation.attribution.shape
    assert width / height == pytest.approx(4 / 3, abs=0.01)
    assert explanation.attribution.any() and not explanation.attribution[:, : width // 2].any()


def test_a_rusty_leaf_beside_a_healthy_one(list_real_photos):
    rusty, sound = (list_real_photos(f"beans/test/{name}")[0] for name in ("bean_rust", "healthy"))
    result = diagnose(paste_photos((1000, 500), (sound, (0, 0), 500), (rusty, (500, 0), 500)))
    assert result.top[0].label == "bean_rust" and result.leaf.box[0] > 0.45
    assert "healthy" in [leaf.top[0].label for leaf in result.leaves]


def test_a_drawn_box_is_always_read(leaf_path):
    box = (0.0, 0.0, 0.1, 0.1)
    assert box in [leaf.box for leaf in diagnose(leaf_path, boxes=[box]).leaves]
    with pytest.raises(LeafLensError, match="box must be"):
        diagnose(leaf_path, boxes=[(0.5, 0, 0.4, 1)])


def test_severity_is_counted_from_its_mask_and_follows_the_sensitivity(list_real_photos):
    path = list_real_photos("plantvillage/test/Potato___Early_blight")[0]
    low, usual, high = (measure_severity(path, value) for value in (0.2, 0.5, 0.8))
    assert low.severity < usual.severity < high.severity and 3 < usual.severity < 60
    assert usual.severity == pytest.approx(
        100 * (usual.mask == 2).sum() / (usual.mask > 0).sum(), abs=0.01
    )
    assert measure_severity(list_real_photos("plantvillage/test/Soybean___healthy")[0]).severity < 1
    assert measure_severity(list_real_photos("blackgram/test")[0]).severity is not None
    refused = measure_severity(list_real_photos("not_leaves/test")[0])
    assert (refused.severity, refused.mask, refused.reason) == (None, None, "not_a_leaf")


def test_the_command_writes_an_upright_mask_and_overwrites_none(leaflens, leaf_path, tmp_path):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x112] = 6
    Image.open(leaf_path).resize((400, 300)).save(file, "JPEG", exif=exif)
    (tmp_path / "a.jpg").write_bytes(file.getvalue())
    arguments = ("a.jpg", "a.jpg", "no.jpg", "--masks", "out", "--format", "jsonl")
    first, second, missing = map(
        json.loads, leaflens("severity", *arguments, status=1).stdout.splitlines()
    )
    assert 0 <= first["severity"] <= 100 and first["mask"] != second["mask"]
    assert (missing["status"], missing["severity"]) == ("unreadable", None)
    mask = np.asarray(Image.open(tmp_path / "out" / "a.png"))
    assert mask.shape == (400, 300) and {0, 1} <= set(mask.flat) <= {0, 1, 2}


def test_similar_photos_come_from_training_splits_only(home, tmp_path, monkeypatch, held_out_set):
    paths = sorted(held_out_set.glob("*/*"))[::4]
    for index, path in enumerate(paths):
        target = (
            tmp_path
            / "data"
            / "beans"
            / ("train" if index else "test")
            / "bean_rust"
            / f"{index}.jpg"
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(path.read_bytes())
    monkeypatch.setenv("LEAFLENS_DATA", str(tmp_path / "data"))
    label = create_label("bean_rust", "bean")
    assert find_similar_photos(label) == []
    assert (build_index(), list_unindexed_photos()) == (len(paths) - 1, [])
    embedding = extract_token_features(read_photo(paths[2]).to_array(224)).embedding
    photos = find_similar_photos(label, embedding, 9)
    assert photos[0].source.name == "2.jpg" and "Makerere" in photos[0].credit
    assert all("train" in photo.source.parts for photo in photos)
    assert find_similar_photos(create_label("healthy", "bean"), embedding) == []
