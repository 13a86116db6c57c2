"""LIME (Ribeiro et al. 2016): hide superpixels at random, and fit a linear model to the outputs.

The lime library does the fit, with its own kernel. The samples are drawn here, so that one seed
governs them, far fewer are needed, and they run on the fast path.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...models.config import Model
from ...networks.registry import HOG_FUSION
from ...system.threads import map_ordered
from ..explainer import Attribution, Explainer, declare_option
from ..segments import DEFAULT_FILL, DEFAULT_SEGMENT_COUNT, FILLS, SegmentedImage
from ..subject import Subject
from ..surrogate import predict_probabilities

SAMPLES_PER_UPDATE = 32
SURROGATE_QUERY_COUNT = 4097
MAX_SURROGATE_SAMPLES = 2000
"""The surrogate's cost grows with the cube of the runs."""


@dataclass(frozen=True)
class LimeOptions:
    segments: int = declare_option(
        DEFAULT_SEGMENT_COUNT,
        "Superpixels, about",
        "About how many superpixels.",
        bounds=(4, 200),
        page_maximum=120,
    )
    samples: int = declare_option(
        193,
        "Samples",
        "How many runs of the model.",
        bounds=(16, 10_000),
        page_maximum=1025,
        scales_with="segments",
    )
    fill: str = declare_option(
        DEFAULT_FILL,
        "What hides a segment",
        f"One of {', '.join(FILLS)}.",
        list_choices=lambda model, options: FILLS,
    )
    seed: int = declare_option(0, "Seed", "Seeds the samples.", bounds=(0, 2**32 - 1))


@dataclass(frozen=True)
class LimeSamples:
    """The probabilities of every class, so any class is explained with no further run."""

    segments: np.ndarray
    """int, (height, width)."""
    is_visible: np.ndarray
    """bool, (samples, segments). The first sample is the whole photo."""
    probabilities: np.ndarray
    """(samples, classes)"""
    _fits: dict[int, tuple[np.ndarray, float]] = field(default_factory=dict, repr=False)

    def fit(self, target: int) -> tuple[np.ndarray, float]:
        """Return each segment's effect on the class's probability, (segments,), and R².

        Below `MAX_SURROGATE_SAMPLES`, the linear model is fitted to a surrogate's predictions.
        R² is always that on the model's own runs.
        """
        if target not in self._fits:
            self._fits[target] = self._compute_fit(target)
        return self._fits[target]

    def _compute_fit(self, target: int) -> tuple[np.ndarray, float]:
        from sklearn.metrics import r2_score

        design, values = self.is_visible, self.probabilities[:, target]
        if len(design) < MAX_SURROGATE_SAMPLES:
            queries = draw_design(design.shape[1], SURROGATE_QUERY_COUNT, 0)
            predicted = predict_probabilities(design, self.probabilities, target, queries)
            weights, intercept = fit_linear_model(queries, predicted)
        else:
            weights, intercept = fit_linear_model(design, values)
        proximity = _create_fitter().kernel_fn(_compute_distances(design))
        fitted = design @ weights + intercept
        return weights, max(0.0, float(r2_score(values, fitted, sample_weight=proximity)))


def fit_linear_model(is_visible: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the lime library's weights, (segments,), and intercept for `values`, (samples,)."""
    design = is_visible.astype(float)
    intercept, pairs, _, _ = _create_fitter().explain_instance_with_data(
        design, values[:, None], _compute_distances(design), 0, design.shape[1], "none"
    )
    return np.array([weight for _, weight in sorted(pairs)]), float(intercept)


def _create_fitter() -> Any:
    from lime.lime_image import LimeImageExplainer

    return LimeImageExplainer().base


def _compute_distances(is_visible: np.ndarray) -> np.ndarray:
    """Return each sample's cosine distance from the whole photo."""
    return 1 - np.sqrt(is_visible.mean(1))


def draw_design(segment_count: int, sample_count: int, seed: int) -> np.ndarray:
    """Return which segments each sample shows: bool, (samples, segments).

    After the whole photo come complementary pairs of rows of shuffled Hadamard matrices. Every
    segment is then hidden equally often and independently of every other.
    """
    from scipy.linalg import hadamard

    rng = np.random.default_rng(seed)
    matrix = hadamard(1 << (segment_count - 1).bit_length())
    rows = [np.ones((1, segment_count), bool)]
    while sum(map(len, rows)) < sample_count:
        columns = rng.permutation(len(matrix))[:segment_count]
        block = rng.permutation(matrix[:, columns] * rng.choice([-1, 1], segment_count)) > 0
        rows.append(np.stack([block, ~block], 1).reshape(-1, segment_count))
    return np.concatenate(rows)[:sample_count]


def run_samples(subject: Subject, options: LimeOptions) -> Iterator[LimeSamples]:
    """Yield ever larger sets of samples. The last is complete."""
    size = subject.model.config.input_size
    image = SegmentedImage(subject.photo, size, options.segments, options.fill)
    design, rows = draw_design(image.segment_count, options.samples, options.seed), []
    for row in map_ordered(lambda mask: subject.compute_probabilities(image.render(mask)), design):
        rows.append(row)
        if len(rows) % SAMPLES_PER_UPDATE == 0 or len(rows) == len(design):
            yield LimeSamples(image.map_segments, design[: len(rows)], np.stack(rows))


def _build_attribution(samples: LimeSamples, subject: Subject, options: LimeOptions) -> Attribution:
    weights, r2 = samples.fit(subject.target)
    values, progress = weights.astype(np.float32), len(samples.is_visible) / options.samples
    peak = float(np.abs(values).max() or 1)
    note = (
        f"The strongest superpixel is worth {100 * np.abs(values).max():.1f} points of probability."
        f" R² = {r2:.2f}: the share of the model's behaviour that this map accounts for."
    )
    segments = samples.segments
    return Attribution(values[segments], peak, progress, note, segments, weights, r2)


def _get_defaults(model: Model) -> LimeOptions:
    """HOG fusion's samples cost a fifth as much, and with few classes it needs more."""
    return LimeOptions(samples=257) if model.config.architecture == HOG_FUSION else LimeOptions()


LIME = Explainer(
    name="lime",
    title="LIME",
    summary="what counts for and against",
    options_type=LimeOptions,
    get_defaults=_get_defaults,
    compute=run_samples,
    get_cache_key=lambda subject, options: (options, *subject.list_idle_branches()),
    attribute=_build_attribution,
    is_signed=True,
    is_slow=True,
    library="lime",
    rank=1,
    imports=("lime.lime_image", "skimage.segmentation"),
)
