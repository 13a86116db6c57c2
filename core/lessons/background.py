"""It learned the background: a perfect score, for the wrong reason, and the cure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.pipeline import Pipeline

from ..data.synthetic_leaves import draw_backdrop, draw_blade
from ..diagnosis.decision import decide
from ..diagnosis.prediction import ModelOutput, Prediction
from ..diagnosis.selection import ModelSet
from ..explain.explanation import Explanation, explain_subject
from ..explain.network_subject import NetworkSubject
from ..io.photos import Photo
from ..models.config import Model, ModelConfig
from ..networks.branch import Branch, to_batch
from ..networks.fusion import FusionNetwork
from ..networks.heads import POOLED_NORM_EPSILON, PooledHead
from ..networks.registry import ADAPTIVE_FUSION
from ..system.progress import ProgressCallback, ignore_progress
from ..taxonomy.labels import resolve_labels
from .probes import Claim, extract_features, fit_probe, get_branch

BRANCH, INPUT_SIZE = "colour", 128
LAST_STAGE = "layer2"
"""The shipped branch's later stages have already learned to ignore a background."""
CLASSES = ("healthy", "spotted")
SAND, CLOTH = (190, 165, 125), (170, 50, 70)
LESION_COUNT = 14
TRAINING_COUNT, TEST_COUNT = 48, 24
METHOD_OPTIONS = {"layercam": {}, "lime": {"segments": 16, "samples": 97, "fill": "grey"}}


@dataclass(frozen=True)
class Outcome:
    """Of one training set."""

    examples: list[Image.Image]
    usual_accuracy: float
    """On new leaves, with the healthy ones on sand and the spotted ones on cloth."""
    swapped_accuracy: float
    explanations: list[Explanation]
    """Of one spotted leaf on cloth."""
    background_shares: list[float]
    """For each explanation: its mean positive value off the leaf, over that plus the one on it."""


def run_background_lesson(
    seed: int = 0, on_progress: ProgressCallback = ignore_progress
) -> tuple[Outcome, Outcome]:
    """Return the outcomes of training with a backdrop for each class, and with mixed ones."""
    rng, targets = np.random.default_rng(seed), np.arange(TRAINING_COUNT + TEST_COUNT) % 2
    on_progress("Drawing the leaves", 0)
    blades = [draw_blade(rng, LESION_COUNT * int(t), "green", "smooth", "plain") for t in targets]
    photos, features = [], []
    for is_swapped in (0, 1):
        on_progress("Looking at the leaves", 0.2 + 0.2 * is_swapped)
        backdrops = (
            _draw_cloth(rng) if t ^ is_swapped else draw_backdrop(rng, SAND) for t in targets
        )
        pairs = zip(blades, backdrops, strict=True)
        photos.append([Image.composite(blade, backdrop, mask) for (blade, mask), backdrop in pairs])
        features.append(extract_features(_get_shallow_branch(), photos[-1], INPUT_SIZE))
    indices, outcomes = np.arange(TRAINING_COUNT), []
    for step, swaps in enumerate((0 * indices, indices // 2 % 2)):
        on_progress("Training and explaining", 0.6 + 0.2 * step)
        probe = fit_probe(np.array(features)[swaps, indices], targets[indices])
        usual, swapped = (
            probe.score(x[TRAINING_COUNT:], targets[TRAINING_COUNT:]) for x in features
        )
        subject = _create_subject(photos[0][-1], probe)
        explanations = [explain_subject(subject, m, **x) for m, x in METHOD_OPTIONS.items()]
        shares = [_measure_background_share(x, blades[-1][1]) for x in explanations]
        examples = [photos[swaps[index]][index] for index in (0, 2, 1, 3)]
        outcomes.append(Outcome(examples, usual, swapped, explanations, shares))
    return outcomes[0], outcomes[1]


def list_background_claims(outcomes: Sequence[Outcome]) -> list[Claim]:
    biased, cured = outcomes
    return [
        Claim("With a backdrop for each class, the score is perfect.", biased.usual_accuracy == 1),
        Claim(
            "LayerCAM and LIME are both stronger, on average, on the cloth than on the leaf.",
            min(biased.background_shares) > 0.5,
        ),
        Claim("On swapped backdrops it is no better than a coin.", biased.swapped_accuracy <= 0.5),
        Claim(
            "With both backdrops in both classes, at least 4 in 5 are right on either.",
            min(cured.usual_accuracy, cured.swapped_accuracy) >= 0.8,
        ),
        Claim("Both maps are then stronger on the leaf.", max(cured.background_shares) < 0.5),
    ]


def _get_shallow_branch() -> Branch:
    whole = get_branch(BRANCH)
    stages = list(whole.stages.named_children())[: whole.stage_names.index(LAST_STAGE) + 1]
    spec = replace(whole.spec, cam_stages=(LAST_STAGE,), default_cam_stages=())
    return Branch(spec, dict(stages)).eval()


def _draw_cloth(rng: np.random.Generator) -> Image.Image:
    """Return a chequered tablecloth."""
    cloth, period = np.array(draw_backdrop(rng, CLOTH)), rng.integers(12, 18)
    cells = (np.indices(cloth.shape[:2]) + rng.integers(0, period, (2, 1, 1))) // period
    cloth[cells.sum(0) % 2 == 0] += np.uint8(35)
    return Image.fromarray(cloth)


@torch.no_grad()
def _create_subject(image: Image.Image, probe: Pipeline) -> NetworkSubject:
    """Return the subject for the spotted class, with `probe` as the head of a network."""
    scaler, linear = probe[0], probe[1]
    head = PooledHead([len(scaler.mean_)], len(CLASSES)).eval().requires_grad_(False)
    values = {
        "norms.0.running_mean": scaler.mean_,
        "norms.0.running_var": scaler.scale_**2 - POOLED_NORM_EPSILON,
        "classifiers.0.weight": [[-0.5], [0.5]] * linear.coef_,
        "classifiers.0.bias": [-0.5, 0.5] * linear.intercept_,
    }
    head.load_state_dict({name: torch.tensor(x) for name, x in values.items()}, strict=False)
    config = ModelConfig(
        architecture=ADAPTIVE_FUSION,
        branches=(BRANCH,),
        input_size=INPUT_SIZE,
        head_type="pooled",
        labels=tuple(resolve_labels(CLASSES)),
    )
    model, network = (
        Model(Path("lesson"), config),
        FusionNetwork({BRANCH: _get_shallow_branch()}, head),
    )
    photo = Photo("A drawn leaf", image, image.size)
    logits = network(to_batch(photo.to_array(INPUT_SIZE)))[0].double().numpy()
    prediction = Prediction(photo.name, ModelSet(model), {model: ModelOutput(logits)})
    probability = float(prediction.compute_probabilities(None)[1])
    facts = (photo, decide(prediction), model, CLASSES[1], probability, model.get_crop_mask(None))
    subject = NetworkSubject(*facts, {}, network=network)
    return replace(subject, shapley=subject.compute_shapley_values())


def _measure_background_share(explanation: Explanation, mask: Image.Image) -> float:
    heat = explanation.map.values.clip(0) + 1e-12
    is_leaf = np.asarray(mask.resize(heat.shape[::-1])) > 127
    return float(heat[~is_leaf].mean() / (heat[~is_leaf].mean() + heat[is_leaf].mean()))
