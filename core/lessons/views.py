"""Which view helps? Three branches learn leaves that differ in one trait, and α weighs them.

The papers' α cannot answer that. Their colour and texture branches both see the whole photo, so
several branches solve every set; and the layer after α can undo any scale. Here each branch has its
own classifier, α is fitted only to their answers on new leaves, and the views can be narrowed so
that each holds one trait. Nothing but the drawing of the leaves knows the trait.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ..data.synthetic_leaves import TRAITS, draw_random_leaf
from .probes import Claim, extract_features, fit_probe, get_branch

BRANCH_TRAITS = {"colour": "colour", "edge": "outline", "texture": "texture"}
"""What each branch's narrowed view keeps. It serves the claims, never the learning."""
INPUT_SIZE = 96
ROUND_COUNT, ROUND_SIZE = 8, 12
SCORED_COUNT = 36
"""A branch's score alone is over this many of the latest new leaves."""
MIN_LEAF_CHROMA = 35
"""In levels of 255. The drawn backgrounds are nearly grey."""
ALPHA_PRIOR = 0.5
"""The weight of a pull of α's logits towards 0, against the summed loss."""


@dataclass(frozen=True)
class ViewProgress:
    leaf_counts: list[int]
    """How many leaves had been seen at each point."""
    alpha: dict[str, list[float]]
    alone: dict[str, list[float]]
    """By branch: its accuracy on leaves that it had not yet learned from."""
    examples: dict[str, list[Image.Image]]
    """By branch, and under `photo`: one leaf of each class, as it is seen."""
    progress: float


def narrow_views(image: Image.Image) -> dict[str, Image.Image]:
    """Return, by branch, a drawn leaf's mean hue, its silhouette, and a grey patch of its blade."""
    pixels = np.asarray(image)
    is_leaf = np.ptp(pixels, axis=2) > MIN_LEAF_CHROMA
    mean, centre = pixels[is_leaf].mean(0), np.argwhere(is_leaf).mean(0)[::-1]
    hue = tuple(int(level) for level in (mean * 110 / mean.mean()).clip(0, 255))
    silhouette = Image.fromarray(is_leaf * np.uint8(255)).filter(ImageFilter.MedianFilter(3))
    patch = image.convert("L").crop((*(centre - 20), *(centre + 20)))
    return {
        "colour": Image.new("RGB", (8, 8), hue),
        "edge": silhouette.convert("RGB"),
        "texture": ImageOps.autocontrast(patch).convert("RGB"),
    }


def run_view_lesson(trait: str, is_narrowed: bool = True, seed: int = 0) -> Iterator[ViewProgress]:
    """Yield the state after each round. A round's leaves test the branches, and then train them."""
    rng, targets = np.random.default_rng(seed), np.arange(ROUND_COUNT * ROUND_SIZE) % 3
    features: dict[str, list[np.ndarray]] = {name: [] for name in BRANCH_TRAITS}
    answers, counts, alphas, scores = [], [], [], []
    examples: dict[str, list[Image.Image]] = {}
    for start in range(0, len(targets), ROUND_SIZE):
        stop = start + ROUND_SIZE
        photos = [draw_random_leaf(rng, {trait: TRAITS[trait][i]}) for i in targets[start:stop]]
        views = [narrow_views(x) if is_narrowed else dict.fromkeys(features, x) for x in photos]
        by_branch = {name: [view[name] for view in views] for name in features}
        examples = examples or {name: x[:3] for name, x in ({"photo": photos} | by_branch).items()}
        for name, images in by_branch.items():
            features[name].append(extract_features(get_branch(name), images, INPUT_SIZE))
        if start:
            answers.append(
                [_predict_latest(rounds, targets[:start]) for rounds in features.values()]
            )
            outputs, tested = np.concatenate(answers, 1), targets[ROUND_SIZE:stop]
            counts.append(stop)
            alphas.append(_fit_alpha(outputs, tested))
            scores.append((outputs.argmax(2) == tested)[:, -SCORED_COUNT:].mean(1))
            alpha, alone = (
                dict(zip(features, np.transpose(rows).tolist(), strict=True))
                for rows in (alphas, scores)
            )
            yield ViewProgress(list(counts), alpha, alone, examples, stop / len(targets))


def list_view_claims(result: ViewProgress, trait: str, is_narrowed: bool) -> list[Claim]:
    alpha, alone = (
        {n: x[-1] for n, x in series.items()} for series in (result.alpha, result.alone)
    )
    if not is_narrowed:
        text = "More than one branch can tell these classes apart by itself, far above chance."
        return [Claim(text, sum(score >= 0.6 for score in alone.values()) > 1)]
    own = next(name for name, kept in BRANCH_TRAITS.items() if kept == trait)
    others = [name for name in alpha if name != own]
    return [
        Claim(
            f"The {own} branch, which sees the {trait}, scores best alone.",
            all(alone[own] > alone[name] for name in others),
        ),
        Claim(f"The {own} branch gets the largest α.", all(alpha[own] > alpha[n] for n in others)),
    ]


def _predict_latest(rounds: list[np.ndarray], targets: np.ndarray) -> np.ndarray:
    """Return log-probabilities, (ROUND_SIZE, 3), for the last round, from the rounds before it."""
    probe = fit_probe(np.concatenate(rounds[:-1]), targets)
    return log_softmax(probe.decision_function(rounds[-1]).astype(float), 1)


def _fit_alpha(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the α, (branches,), of least loss. outputs: (branches, N, classes)."""

    def compute_loss(logits: np.ndarray) -> float:
        fused = log_softmax(np.tensordot(softmax(logits), outputs, 1), 1)
        return ALPHA_PRIOR * logits @ logits - fused[np.arange(len(targets)), targets].sum()

    return softmax(minimize(compute_loss, np.zeros(len(outputs))).x)
