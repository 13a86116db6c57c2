import io
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
import pytest
import torch
from lime.lime_image import LimeImageExplainer
from PIL import ExifTags, Image
from pytorch_grad_cam import GradCAM, LayerCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import nn

from core import explain_photo, load_network, read_photo
from core.errors import LeafLensError
from core.explain import methods, views
from core.explain.cam import CamOptions, combine_maps, compute_stage_maps
from core.explain.colours import compute_robust_peak
from core.explain.explanation import explain_subject
from core.explain.faithfulness import Faithfulness, estimate_mean, measure_faithfulness
from core.explain.methods import lime
from core.explain.methods.layercam import compute_layercam
from core.explain.methods.lime import SAMPLES_PER_UPDATE, LimeOptions, LimeSamples, run_samples
from core.explain.randomisation import DEPTHS, check_randomisation
from core.explain.registry import EXPLAINERS, discover_explainers
from core.explain.segments import FILLS, SegmentedImage, get_map_size, resize_map
from core.explain.shapley import compute_log_odds, compute_shapley_values, list_coalitions
from core.explain.subject import Subject
from core.inference.predictor import softmax
from core.models.store import find_model
from core.models.weights import get_shared_network
from core.networks.branch import Branch, to_batch, to_grid
from core.networks.fusion import FusionNetwork
from core.networks.gradients import compute_gradients
from core.networks.heads import Head
from core.networks.registry import BRANCH_SPECS


class Scale(nn.Module):
    def forward(self, rgb):
        return rgb / 255


class Sums(Head):
    def __init__(self, weights):
        super().__init__([nn.Identity(), nn.Identity()])
        self.weights = torch.tensor(weights)

    def fuse(self, features, present):
        return (torch.cat(features, 1).sum((2, 3)) * present) @ self.weights


def fixed_network(weights):
    """Two branches that each pick one colour; the logits are weighted sums of them."""
    branches = {}
    for channel, name in enumerate(("red", "green")):
        pick = nn.Conv2d(3, 1, 1, bias=False).requires_grad_(False)
        pick.weight.copy_(torch.eye(3)[channel].view(1, 3, 1, 1))
        branches[name] = Branch(
            replace(BRANCH_SPECS["hog"], cam_stages=("pick",)), {"input": Scale(), "pick": pick}
        )
    return FusionNetwork(branches, Sums(weights))


@dataclass
class Cams:
    maps: dict
    shapley: dict

    def heat(self, size, options):
        return combine_maps(self.maps, self.shapley, size, options)


def compute_layercams(network, pixels, target):
    """The maps of all stages, from torch."""
    weights = np.eye(network(to_batch(pixels)).shape[1], dtype=np.float32)[target]
    stages = {name: branch.spec.cam_stages for name, branch in network.branches.items()}
    return compute_stage_maps(compute_gradients(network, pixels, weights, stages), compute_layercam)


def cams_for(network, pixels, target):
    with torch.no_grad():
        features = [branch(to_batch(pixels)) for branch in network.branches.values()]
        rows = torch.from_numpy(list_coalitions(len(features)))
        logits = torch.cat([network.head(features, row[None]) for row in rows]).numpy()
    shapley = dict(zip(network.branches, compute_shapley_values(logits, target), strict=True))
    return Cams(compute_layercams(network, pixels, target), shapley)


@pytest.fixture
def planted():
    """A portrait photo, stored on its side, with a red patch at its upper right."""
    pixels = np.random.default_rng(0).integers(0, 12, (300, 200, 3), np.uint8)
    pixels[30:90, 130:180, 0] = 255
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(pixels).transpose(Image.Transpose.ROTATE_90).save(file, "PNG", exif=exif)
    return read_photo(file.getvalue())


def in_patch(values):
    row, column = np.mean(np.nonzero(values >= 0.9 * values.max()), axis=1)
    return values.shape == (300, 200) and 30 < row < 90 and 130 < column < 180


def test_exact_maps_and_an_idle_branch_looks_idle():
    pixels = np.array([[[255, 0, 0], [51, 255, 0]], [[0, 102, 0], [0, 0, 0]]], np.uint8)
    network = fixed_network([[2.0, -2.0], [0.02, -0.02]])
    with torch.no_grad():
        cams = cams_for(network, pixels, 0)
    np.testing.assert_allclose(cams.maps["red"]["pick"], [[2, 0.4], [0, 0]], atol=1e-6)
    np.testing.assert_allclose(cams.maps["green"]["pick"], [[0, 0.02], [0.008, 0]], atol=1e-6)
    red, green = (cams.heat((2, 2), CamOptions(name)) for name in ("red", "green"))
    assert green.max() < 0.02 * red.max()
    np.testing.assert_allclose(cams.heat((2, 2), CamOptions()), red + green)
    assert not cams_for(network, pixels, 1).heat((2, 2), CamOptions()).any()


def test_layercam_finds_a_planted_patch(planted):
    cams = cams_for(fixed_network([[1.0, -1.0], [0.0, 0.0]]), planted.to_array(64), 0)
    assert in_patch(cams.heat(get_map_size(planted), CamOptions()))


def test_lime_and_occlusion_find_a_planted_patch_and_beat_a_random_order(planted, tiny):
    class RednessSubject(Subject):
        def compute_probabilities(self, rgb):
            red = 0.01 + min(0.98, (rgb[..., 0] > 200).mean() / 0.05)
            return np.array([red, 1 - red, 0])

    subject = RednessSubject(planted, None, tiny, tiny.labels[0], 1, None, {})
    first, *_, samples = run_samples(subject, LimeOptions())
    weights, r2 = samples.fit(0)
    assert len(first.is_visible) == SAMPLES_PER_UPDATE
    assert in_patch(values := weights[samples.segments]) and r2 > 0.95
    assert in_patch(-samples.fit(1)[0][samples.segments])
    assert in_patch(explain_subject(subject, "occlusion", windows=11).map.values)
    result = measure_faithfulness(subject, {"right": values, "wrong": -values})
    assert (result.judge_map("right"), result.judge_map("wrong")) == ("better", "worse")
    assert result.agreement == pytest.approx(-1)


@pytest.mark.parametrize(
    ("deletion", "insertion", "expected"),
    [(0.2, 0.8, "better"), (0.2, 0.2, "worse"), (0.45, 0.8, "unclear"), (0.2, 0.55, "unclear")],
)
def test_a_map_must_clear_the_interval_on_both_curves(deletion, insertion, expected):
    random = np.repeat([[0.4], [0.6], [0.45], [0.55], [0.5], [0.5]], 11, 1)
    curves = {"deletion": np.full(11, deletion), "insertion": np.full(11, insertion)}
    result = Faithfulness({"map": curves}, {"deletion": random, "insertion": random}, None)
    assert f"{result.get_baseline('deletion'):.3f}" == "0.500 (0.426 to 0.574)"
    assert result.judge_map("map") == expected


def test_a_single_value_is_shown_without_an_interval():
    assert f"{estimate_mean([0.25]):+.2f}" == "+0.25"


def test_known_masks_are_not_run_again(photo, tiny, monkeypatch):
    explanation, cache = explain_photo(photo, model=tiny), {}
    subject, maps = explanation.subject, {"map": explanation.map.values}
    first = measure_faithfulness(subject, maps, probability_cache=cache)
    monkeypatch.delattr(Subject, "compute_probabilities")
    second = measure_faithfulness(subject, maps, probability_cache=cache)
    np.testing.assert_equal(second.curves, first.curves)


def test_gradcam_equals_the_librarys_on_the_plain_network(photo):
    ours, network = (
        explain_photo(photo, "gradcam", "beans", branch="mobilenet"),
        load_network("beans"),
    )
    images = to_batch(ours.subject.photo.to_array(network.input_size)) / 255
    with GradCAM(network, [network.get_layer("mobilenet", "top")]) as library:
        theirs = library(images, [ClassifierOutputTarget(ours.subject.target)])[0]
    resized = resize_map(ours.map.values, theirs.shape)
    assert np.corrcoef(resized.ravel(), theirs.ravel())[0, 1] > 0.999
    probability = network(images).softmax(1)[0, ours.subject.target].item()
    assert probability == pytest.approx(ours.subject.probability, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "branch", "stage"),
    [
        ("crops", "colour", "layer3"),
        ("crops", "texture", "layer4"),
        ("crops", "context", "block10"),
        ("crops", "context", "block12.norm1"),
        ("beans", "mobilenet", "block5"),
    ],
)
def test_one_layer_equals_grad_cams_own(name, branch, stage, photo):
    model = find_model(name)
    network, pixels = deepcopy(get_shared_network(model)), photo.to_array(model.config.input_size)
    ours = cams_for(network, pixels, 1).heat(pixels.shape[:2], CamOptions(branch, stage))
    layer = network.branches[branch].stages.get_submodule(stage)
    with LayerCAM(network.requires_grad_(), [layer], to_grid) as library:
        theirs = library(to_batch(pixels), [ClassifierOutputTarget(1)])[0]
    np.testing.assert_allclose((ours - ours.min()) / np.ptp(ours), theirs, atol=2e-3)


def test_the_default_map_reads_the_usual_stages_and_fused_reads_all(photo):
    default, fused = (explain_photo(photo, model="crops", **o) for o in ({}, {"stage": "fused"}))
    subject, network = default.subject, get_shared_network(default.subject.model)
    maps = compute_layercams(network, photo.to_array(224), subject.target)
    usual = {
        name: {stage: stages[stage] for stage in BRANCH_SPECS[name].default_cam_stages}
        for name, stages in maps.items()
    }
    expected_default, expected_fused = (
        combine_maps(stages, subject.shapley, get_map_size(photo), CamOptions())
        for stages in (usual, maps)
    )
    np.testing.assert_allclose(fused.attribution, expected_fused, rtol=1e-3, atol=1e-4)
    # The default map starts from the verdict's activations, which may be int8's.
    assert np.corrcoef(default.attribution.ravel(), expected_default.ravel())[0, 1] > 0.98
    assert not np.allclose(default.attribution, fused.attribution, rtol=0.05)
    assert not any(module._forward_hooks for module in network.modules())


def test_one_outlier_does_not_set_the_colour_scale():
    heat = np.ones((50, 50))
    heat[0, 0] = 1000
    assert (compute_robust_peak(heat), compute_robust_peak(0 * heat)) == (1, 1)


def test_the_fit_equals_the_lime_librarys(photo, monkeypatch):
    canvas, explainer = SegmentedImage(photo, 96, 20, "black"), LimeImageExplainer(random_state=0)
    seen = []

    def classify(pictures):
        seen.extend(pictures)
        return pictures.mean((1, 2)) / 255

    theirs = explainer.explain_instance(
        canvas.rgb,
        classify,
        (0,),
        0,
        None,
        num_samples=60,
        segmentation_fn=lambda _: canvas.input_segments,
    )
    shown = np.array(
        [
            [picture[canvas.input_segments == n].any() for n in range(canvas.segment_count)]
            for picture in seen
        ]
    )
    np.testing.assert_array_equal(canvas.render(shown[7]), seen[7])
    monkeypatch.setattr(lime, "MAX_SURROGATE_SAMPLES", 60)
    weights, r2 = LimeSamples(canvas.map_segments, shown, classify(np.stack(seen))).fit(0)
    np.testing.assert_allclose(
        weights, [weight for _, weight in sorted(theirs.local_exp[0])], atol=1e-9
    )
    assert r2 == pytest.approx(theirs.score)


def test_the_surrogate_gives_the_weights_of_many_runs_of_a_saturated_model():
    rng = np.random.default_rng(0)
    effects, pairs = rng.exponential(0.3, 36), rng.normal(0, 0.02, (36, 36))

    def classify(design):
        log_odds = design @ effects + ((design @ pairs) * design).sum(1)
        return softmax(np.column_stack([log_odds, 0 * log_odds, np.full(len(design), -np.inf)]))

    reference_design, sample_design = rng.random((20_000, 36)) < 0.5, lime.draw_design(36, 129, 0)
    expected = lime.fit_linear_model(reference_design, classify(reference_design)[:, 0])[0]
    baseline = lime.fit_linear_model(sample_design, classify(sample_design)[:, 0])[0]
    weights = LimeSamples(None, sample_design, classify(sample_design)).fit(0)[0]
    errors = [np.linalg.norm(x - expected) / np.linalg.norm(expected) for x in (weights, baseline)]
    assert errors[0] < min(0.15, errors[1] / 2)


def test_default_samples_grow_with_the_segments(tiny):
    cases = ({}, {"segments": 8}, {"segments": 72}, {"segments": 72, "samples": 40})
    assert [lime.LIME.resolve_options(tiny, x).samples for x in cases] == [257, 257, 514, 40]


@pytest.mark.parametrize("method", EXPLAINERS)
def test_randomised_weights_change_the_map_and_not_the_model(method, photo, tiny):
    explanation = explain_photo(
        photo, method, tiny, **({"samples": 33} if method == "lime" else {})
    )
    before = deepcopy(get_shared_network(tiny).state_dict())
    results = {depth: check_randomisation(explanation, depth) for depth in DEPTHS}
    assert results["all"][1] < 0.8 and np.isfinite(results["all"][0].attribution).all()
    torch.testing.assert_close(get_shared_network(tiny).state_dict(), before, rtol=0, atol=0)


NEW_METHOD = """
from dataclasses import dataclass, replace
import numpy as np
from ..explainer import Attribution, declare_option
from .occlusion import OCCLUSION

@dataclass(frozen=True)
class Options:
    level: int = declare_option(2, "Level", "The map's value.", bounds=(1, 5))

CONSTANT = replace(
    OCCLUSION,
    name="constant",
    options_type=Options,
    get_defaults=lambda model: Options(),
    compute=lambda subject, options: iter([np.ones((4, 4), np.float32)]),
    attribute=lambda state, subject, options: Attribution(state * options.level, 1),
)
"""


def test_an_explainer_is_one_new_file(photo, tiny, monkeypatch, tmp_path):
    (tmp_path / "constant.py").write_text(NEW_METHOD)
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path)])
    monkeypatch.setitem(EXPLAINERS, "constant", discover_explainers()["constant"])
    explanation = explain_photo(photo, "constant", tiny, level=3)
    assert (explanation.attribution.max(), explanation.record()["level"]) == (3, 3)
    assert len(explanation.serialise()) == 3
    with pytest.raises(LeafLensError, match="1 to 5 level; got 9"):
        explain_photo(photo, "constant", tiny, level=9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"samples": 3}, "16 to"), ({"stage": "a"}, "no option")],
)
def test_wrong_options_are_refused_before_the_photo_is_read(options, cause):
    with pytest.raises(LeafLensError, match=cause):
        explain_photo("missing.jpg", "lime", **options)


def test_one_seed_governs_lime(photo, tiny):
    first, same, other = (
        explain_photo(photo, "lime", tiny, seed=seed).attribution for seed in (3, 3, 4)
    )
    np.testing.assert_array_equal(first, same)
    assert not np.array_equal(first, other)


def test_threads_get_what_one_by_one_gets(synthetic_set):
    def explain(task):
        path, method = task
        return explain_photo(
            path,
            method,
            "beans" if method == "lime" else "crops",
            **({"samples": 16} if method == "lime" else {}),
        ).attribution

    tasks = [
        (path, method)
        for path in sorted(synthetic_set.glob("*/drawn-001.jpg"))[:2]
        for method in ("lime", "layercam")
    ]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(explain, tasks))
    for result, task in zip(together, tasks, strict=True):
        np.testing.assert_allclose(result, explain(task), rtol=1e-4, atol=1e-6)


def test_no_hook_or_gradient_outlives_a_call_even_a_failed_one(photo, tiny):
    explain_photo(photo, model=tiny)
    with pytest.raises(RuntimeError):
        weights = np.ones(99, np.float32)
        compute_gradients(get_shared_network(tiny), photo.to_array(96), weights, {"hog": ["conv1"]})
    with pytest.raises(LeafLensError, match="conv1, conv2, conv3"):
        explain_photo(photo, model=tiny, branch="hog", stage="layer9")
    assert not any(
        m._forward_hooks or m._backward_hooks for m in get_shared_network(tiny).modules()
    )
    assert all(
        p.grad is None and not p.requires_grad for p in get_shared_network(tiny).parameters()
    )


def test_shapley_values_equal_the_mean_over_all_orders():
    logits = np.random.default_rng(0).normal(size=(16, 3))
    worth = dict(zip(map(tuple, list_coalitions(4)), compute_log_odds(logits, 1), strict=True))
    expected = np.zeros(4)
    for order in permutations(range(4)):
        present = [0] * 4
        for branch in order:
            before = worth[tuple(present)]
            present[branch] = 1
            expected[branch] += (worth[tuple(present)] - before) / 24
    np.testing.assert_allclose(compute_shapley_values(logits, 1), expected)


@pytest.mark.parametrize("size", [(1, 1), (3000, 4), (50, 700)])
@pytest.mark.parametrize("fill", FILLS)
def test_any_shape_and_fill(size, fill, photo, tiny):
    Image.Image.save(photo.image.resize(size), file := io.BytesIO(), "PNG")
    explanation = explain_photo(file, "lime", tiny, samples=16, fill=fill)
    assert explanation.attribution.shape[::-1] == get_map_size(read_photo(file))
    assert np.isfinite(explanation.attribution).all()
    assert max(explanation.overlay().size) == min(max(size), 900)


def test_views_keep_the_photos_shape_and_cdc_is_plain_at_zero(planted):
    picture, histogram = views.draw_hog_view(planted, 224, 8, 9)
    assert picture.size == views.draw_sobel_views(planted, 224)[1].size == (427, 640)
    assert histogram.sum() == pytest.approx(1)
    branch = get_shared_network(find_model("crops")).branches["texture"]
    for layer in views.CDC_LAYERS:
        assert torch.equal(*views.compute_cdc_responses(planted, 224, branch, layer, 0))
        assert not torch.allclose(*views.compute_cdc_responses(planted, 224, branch, layer, 0.7))
