"""Deletion and insertion curves (Petsiuk et al. 2018), against random orders of the segments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ..system.threads import map_ordered
from .segments import (
    DEFAULT_FILL,
    DEFAULT_SEGMENT_COUNT,
    SegmentedImage,
    compute_segment_means,
    resize_map,
)
from .subject import Subject

AREA_STEPS = np.linspace(0, 1, 11)
"""The fractions of the photo's area that are hidden, or shown."""
CURVE_KINDS = ("deletion", "insertion")
RANDOM_ORDER_COUNT = 6
MIN_MARGIN = 0.01
"""A smaller difference of areas never counts, however well the random orders agree."""

Outcome = Literal["better", "unclear", "worse"]


@dataclass(frozen=True)
class Estimate:
    """A mean, and the half-width of an interval around it; NaN for a single value."""

    mean: float
    margin: float

    def __format__(self, spec: str) -> str:
        low, high = self.mean - self.margin, self.mean + self.margin
        interval = "" if np.isnan(self.margin) else f" ({low:{spec}} to {high:{spec}})"
        return f"{self.mean:{spec}}{interval}"


def estimate_mean(values: ArrayLike) -> Estimate:
    """Return the mean of `values`, with its 95% t interval."""
    array = np.asarray(values, float)
    margin = stats.t.ppf(0.975, len(array) - 1) * stats.sem(array) if len(array) > 1 else np.nan
    return Estimate(float(array.mean()), float(margin))


@dataclass(frozen=True)
class Faithfulness:
    curves: dict[str, dict[str, np.ndarray]]
    """By map and kind: the class's probability at each of `AREA_STEPS`, (11,)."""
    random_curves: dict[str, np.ndarray]
    """By kind: (RANDOM_ORDER_COUNT, 11)."""
    agreement: float | None
    """The rank correlation of the first two maps over the segments; None if one is constant."""

    def get_area(self, name: str, kind: str) -> float:
        """Return the area under a map's curve: lower is better for deletion, else higher."""
        return float(np.trapezoid(self.curves[name][kind], AREA_STEPS))

    def get_baseline(self, kind: str) -> Estimate:
        """Return the random orders' mean area."""
        return estimate_mean(np.trapezoid(self.random_curves[kind], AREA_STEPS))

    def compute_gain(self, name: str, kind: str) -> float:
        """Return by how much a map's area is better than the random orders' mean."""
        gap = self.get_area(name, kind) - self.get_baseline(kind).mean
        return -gap if kind == "deletion" else gap

    def judge_curve(self, name: str, kind: str) -> Outcome:
        """Return on which side of the baseline's interval a map's area lies."""
        gain = self.compute_gain(name, kind)
        if abs(gain) <= max(self.get_baseline(kind).margin, MIN_MARGIN):
            return "unclear"
        return "better" if gain > 0 else "worse"

    def judge_map(self, name: str) -> Outcome:
        """Return `better` only if both curves are, and `worse` if either is."""
        outcomes = {self.judge_curve(name, kind) for kind in CURVE_KINDS}
        return "worse" if "worse" in outcomes else "unclear" if "unclear" in outcomes else "better"


def measure_faithfulness(
    subject: Subject,
    maps: Mapping[str, np.ndarray],
    segments: int = DEFAULT_SEGMENT_COUNT,
    fill: str = DEFAULT_FILL,
    seed: int = 0,
    probability_cache: dict[bytes, np.ndarray] | None = None,
) -> Faithfulness:
    """Return the curves of `maps`, each (height, width). All use the same segments and fill.

    probability_cache: by mask; valid for one photo, model, crop, `segments` and `fill`.
    """
    size = subject.model.config.input_size
    image = SegmentedImage(subject.photo, size, segments, fill)
    count, rng = image.segment_count, np.random.default_rng(seed)
    scores = [
        compute_segment_means(resize_map(values, (size, size)), image.input_segments)
        for values in maps.values()
    ]
    # A random order and its reverse: what one deletes, the other inserts, which halves the runs.
    draws = rng.random((RANDOM_ORDER_COUNT // 2, count))
    random_scores = [sign * draw for draw in draws for sign in (1, -1)]
    # Ties go at random. In reading order they would keep the photo in one piece, and gain by it.
    tiebreak = rng.random(count)
    orders = [np.lexsort((tiebreak, -row)) for row in scores + random_scores]
    areas = np.bincount(image.input_segments.ravel()) / image.input_segments.size
    selected = np.stack([_select_first_segments(order, areas) for order in orders])
    masks, indices = np.unique(
        np.concatenate([~selected, selected]).reshape(-1, count), axis=0, return_inverse=True
    )
    probability_cache = {} if probability_cache is None else probability_cache
    uncached = [mask for mask in masks if mask.tobytes() not in probability_cache]
    outputs = map_ordered(lambda mask: subject.compute_probabilities(image.render(mask)), uncached)
    probability_cache.update(zip(map(np.ndarray.tobytes, uncached), outputs, strict=True))
    probabilities = np.stack([probability_cache[mask.tobytes()] for mask in masks])[
        indices, subject.target
    ]
    by_kind = dict(zip(CURVE_KINDS, probabilities.reshape(2, len(orders), -1), strict=True))
    return Faithfulness(
        {name: {kind: rows[i] for kind, rows in by_kind.items()} for i, name in enumerate(maps)},
        {kind: rows[len(maps) :] for kind, rows in by_kind.items()},
        correlate_ranks(*scores[:2]) if len(scores) > 1 else None,
    )


def correlate_ranks(first: np.ndarray, second: np.ndarray) -> float | None:
    """Return Spearman's correlation of two arrays of one shape; None if either is constant."""
    if not (np.ptp(first) > 0 and np.ptp(second) > 0):
        return None
    return float(stats.spearmanr(first.ravel(), second.ravel()).statistic)


def _select_first_segments(order: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Return, for each step, the first segments that cover its area: bool, (11, segments)."""
    midpoints = np.empty_like(areas)
    midpoints[order] = np.cumsum(areas[order]) - areas[order] / 2
    return midpoints < AREA_STEPS[:, None]
