"""Intervals, sample sizes and areas for a survey's counts."""

import math
from collections.abc import Sequence
from itertools import count, pairwise
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)
TARGET_HALF_WIDTH = 0.1
Interval = tuple[float, float]


def compute_wilson_interval(proportion: float, trial_count: int) -> Interval:
    """Return the 95% Wilson interval. Importing SciPy's would cost a page most of a second."""
    weight = Z**2 / trial_count
    centre = (proportion + weight / 2) / (1 + weight)
    half = math.sqrt(weight * proportion * (1 - proportion) + weight**2 / 4) / (1 + weight)
    return max(0.0, centre - half), min(1.0, centre + half)


def count_needed_trials(proportion: float, trial_count: int) -> int:
    """Return how many more trials narrow the interval to ±10 points, if `proportion` holds."""
    for total in count(max(1, trial_count)):
        low, high = compute_wilson_interval(proportion, total)
        if high - low <= 2 * TARGET_HALF_WIDTH:
            break
    return total - trial_count


def compute_difference_interval(
    later: float, later_interval: Interval, earlier: float, earlier_interval: Interval
) -> Interval:
    """Return the 95% interval of `later - earlier` from their Wilson intervals (Newcombe 1998)."""
    below = math.hypot(later - later_interval[0], earlier_interval[1] - earlier)
    above = math.hypot(later_interval[1] - later, earlier - earlier_interval[0])
    return later - earlier - below, later - earlier + above


def compute_audpc(points: Sequence[tuple[int, float]]) -> float | None:
    """Return the area under a disease progress curve of (day, percent), by trapezoids, in
    percent-days; None for fewer than two points."""
    areas = [(end - start) * (a + b) / 2 for (start, a), (end, b) in pairwise(points)]
    return sum(areas) if areas else None
