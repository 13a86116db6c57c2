"""Overlays, records, figures and the plain network."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from core import explain_photo, load_network, repeat_explanation, save_figure
from core.diagnosis.prediction import compute_context, predict
from core.diagnosis.selection import resolve_models
from core.errors import LeafLensError
from core.explain.colours import draw_overlay, select_colour_scale
from core.explain.explanation import OverlayStyle, explain_subject
from core.explain.subject import create_region_subject
from core.system.paths import PROJECT_DIRECTORY


@pytest.mark.parametrize("is_healthy", [False, True])
def test_no_pixel_of_an_overlay_has_a_leafs_hue(is_healthy, photo):
    values = np.tile(np.linspace(-1, 1, 64), (64, 1))
    overlay = draw_overlay(photo.image, values, select_colour_scale(is_healthy, False), 0.7)
    hue, saturation, _ = np.moveaxis(np.asarray(overlay.convert("HSV")), -1, 0)
    degrees = hue[saturation > 12] * (360 / 255)
    assert degrees.min() > 180 and degrees.max() < 315


def test_an_unlikely_class_is_drawn_faintly_and_said_to_be(photo, tiny):
    best = explain_photo(photo, model=tiny)
    unlikely = replace(best, subject=replace(best.subject, probability=0.01))
    strong, faint = (np.ptp(np.asarray(x.overlay()), axis=2).max() for x in (best, unlikely))
    assert faint < strong / 2
    assert "only 1%" in unlikely.format_meaning() and "evidence for" in best.format_meaning()


def test_a_healthy_verdict_is_blue_and_no_symptom(list_real_photos):
    explanation = explain_photo(list_real_photos("beans/test/healthy")[0], model="beans")
    red, _, blue = np.asarray(explanation.overlay()).mean((0, 1))
    assert "not a symptom" in explanation.format_meaning() and blue > red + 20


def test_a_record_repeats_a_leaf_as_the_page_showed_it(photo, tiny, synthetic_set, tmp_path):
    models = resolve_models(tiny)
    context = compute_context(predict(photo, models)[0])
    subject = create_region_subject(
        photo, (0.1, 0.2, 0.8, 0.9), models, "drawn_plain", None, context
    )
    shown = explain_subject(subject, "lime", samples=17, seed=4, fill="blur")
    shown = replace(shown, style=OverlayStyle(0.4, borders=False, whole_photo=False))
    shown.save(tmp_path / "saved")
    record = tmp_path / "saved" / "explanation.json"
    assert repeat_explanation(record, photo, tiny).serialise() == shown.serialise()
    assert Image.open(record.with_name("overlay.png")).size == subject.photo.image.size
    with pytest.raises(LeafLensError, match="other pixels"):
        repeat_explanation(record, synthetic_set / "drawn_plain" / "drawn-001.jpg", tiny)
    record.write_text(json.dumps(shown.record() | {"model_version": "0"}))
    with pytest.raises(LeafLensError, match="has changed"):
        repeat_explanation(record, photo, tiny)
    with pytest.raises(LeafLensError, match="not a readable explanation.json"):
        repeat_explanation(record.with_name("overlay.png"), photo, tiny)


def test_figures_keep_names_as_text_and_overwrite_nothing(photo, tiny, tmp_path):
    photos = [replace(photo, name="$a_b^$ <i>.jpg")]
    save_figure(photos, tmp_path / "a.svg", "methods", [tiny], ["layercam", "gradcam"])
    svg = (tmp_path / "a.svg").read_text("utf-8")
    assert svg.count("<image") == 3 and ">Grad-CAM<" in svg and "$a_b^$ &lt;i&gt;.jpg" in svg
    save_figure(photos, tmp_path / "a.pdf", "branches", [tiny])
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(LeafLensError, match="never overwritten"):
        save_figure(photos, tmp_path / "a.pdf", "branches", [tiny])
    with pytest.raises(LeafLensError, match="no map of one branch"):
        save_figure(photos, tmp_path / "b.png", "branches", [tiny], ["lime"])


def test_gradients_are_finite_on_black_and_on_noise(tiny):
    network = load_network(tiny)
    images = torch.stack([torch.zeros(3, 96, 96), torch.randn(3, 96, 96)]).requires_grad_()
    (gradient,) = torch.autograd.grad(network(images)[:, 0].sum(), images)
    assert gradient.isfinite().all() and gradient[1].any()


def test_the_documented_example_of_load_network_runs(leaf_path):
    manual = (PROJECT_DIRECTORY / "docs" / "explaining.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    example = example.replace("leaflens.core", "core").replace('"leaf.jpg"', repr(str(leaf_path)))
    exec(example, names := {})
    assert names["heat"].shape == (1, 320, 320) and names["heat"].max() > 0.99
