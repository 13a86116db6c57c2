"""Lab and field: one model on both, and what "uncertain" is for."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from ..data.synthetic_leaves import IMAGE_SIZE, TINTS, TRAITS, draw_backdrop, draw_blade
from ..models.ood import normalise_vectors
from ..system.progress import ProgressCallback, ignore_progress
from .probes import Claim, extract_features, fit_probe, get_branch

BRANCH, INPUT_SIZE = "texture", 96
CLASSES = TRAITS["texture"]
TRAINING_COUNT, TEST_COUNT = 45, 45
LAB_BACKDROP = (200, 200, 200)
DISTANCE_FACTOR = 1.4
"""A photo is unfamiliar from this multiple of a training photo's usual distance to the next."""


@dataclass(frozen=True)
class Trial:
    """The model on one setting's photos. The arrays are (N,)."""

    images: list[Image.Image]
    targets: np.ndarray
    predicted: np.ndarray
    confidence: np.ndarray
    is_unfamiliar: np.ndarray

    @property
    def is_right(self) -> np.ndarray:
        return self.predicted == self.targets


def run_field_lesson(
    seed: int = 0, on_progress: ProgressCallback = ignore_progress
) -> tuple[Trial, Trial]:
    """Train on lab photos, and return the trials on new lab photos and on field photos."""
    rng, targets = np.random.default_rng(seed), np.arange(TRAINING_COUNT + TEST_COUNT) % 3
    on_progress("Drawing the leaves", 0)
    outlines = rng.choice(TRAITS["outline"], len(targets))
    blades = [
        draw_blade(rng, 0, "green", o, CLASSES[t]) for t, o in zip(targets, outlines, strict=True)
    ]
    lab = [Image.composite(blade, draw_backdrop(rng, LAB_BACKDROP), mask) for blade, mask in blades]
    field = [_place_in_field(rng, *pair) for pair in blades[TRAINING_COUNT:]]
    on_progress("Training in the lab", 0.5)
    known = extract_features(get_branch(BRANCH), lab[:TRAINING_COUNT], INPUT_SIZE)
    probe, directions = fit_probe(known, targets[:TRAINING_COUNT]), normalise_vectors(known)
    neighbour_distances = 1 - np.sort(directions @ directions.T)[:, -2]
    limit, trials = DISTANCE_FACTOR * np.quantile(neighbour_distances, 0.95), []
    for index, images in enumerate((lab[TRAINING_COUNT:], field)):
        on_progress("Testing", 0.7 + 0.15 * index)
        features = extract_features(get_branch(BRANCH), images, INPUT_SIZE)
        probabilities = probe.predict_proba(features)
        distances = 1 - (normalise_vectors(features) @ directions.T).max(1)
        answers = (probabilities.argmax(1), probabilities.max(1), distances > limit)
        trials.append(Trial(images, targets[TRAINING_COUNT:], *answers))
    return trials[0], trials[1]


def list_field_claims(trials: tuple[Trial, Trial]) -> list[Claim]:
    lab, field = trials
    errors = ~field.is_right
    return [
        Claim("In the lab, at least 9 in 10 are right.", lab.is_right.mean() >= 0.9),
        Claim(
            "The same leaves in the field score at least 10 points less.",
            lab.is_right.mean() - field.is_right.mean() >= 0.1,
        ),
        Claim(
            "“Uncertain” holds back at least 4 in 5 of the wrong answers, and at most 1 in 5 lab "
            "photos.",
            field.is_unfamiliar[errors].sum() >= 0.8 * errors.sum()
            and lab.is_unfamiliar.mean() <= 0.2,
        ),
    ]


def _place_in_field(rng: np.random.Generator, blade: Image.Image, mask: Image.Image) -> Image.Image:
    """Return the leaf among other foliage, further away, in uneven light."""
    tints = np.array(list(TINTS.values()))[rng.choice(3, (7, 7), p=rng.dirichlet([1, 1, 1]))]
    foliage = (tints * rng.uniform(0.3, 1.2, (7, 7, 1))).clip(0, 255).astype(np.uint8)
    image = Image.fromarray(foliage).resize((IMAGE_SIZE, IMAGE_SIZE))
    size = int(IMAGE_SIZE * rng.uniform(0.3, 1))
    corner = tuple(rng.integers(0, IMAGE_SIZE - size + 1, 2).tolist())
    image.paste(blade.resize((size, size)), corner, mask.resize((size, size)))
    lit = (np.asarray(image) * rng.uniform(0.8, 1.2, 3)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(lit).filter(ImageFilter.GaussianBlur(rng.uniform(0, 2.5)))
