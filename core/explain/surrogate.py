"""A surrogate model for one segmented photo, fitted to a few of the network's runs.

A probability saturates, so most runs say little about it. The logits do not, and are nearly
additive over the segments. Regressing those needs far fewer runs.
"""

import numpy as np

from ..inference.predictor import softmax
from .shapley import compute_log_odds

RIDGE = 0.02
MIN_RELEVANCE = 0.3
"""Added to each segment's effect over the mean effect, to give its weight in the kernel."""


def predict_probabilities(
    is_visible: np.ndarray, probabilities: np.ndarray, target: int, queries: np.ndarray
) -> np.ndarray:
    """Return the probability of the class `target` under each of `queries`: (queries,).

    is_visible, queries: bool, (samples or queries, segments). probabilities: (samples, classes).
    It is kernel ridge regression of the logits: a linear kernel plus a Gaussian one, in which a
    segment counts by its effect on `target`.
    """
    logits = np.log(probabilities.clip(1e-300))
    signs, log_odds = 2.0 * is_visible - 1, compute_log_odds(logits, target)
    normal_matrix = signs.T @ signs + np.eye(signs.shape[1])
    effects = np.abs(np.linalg.solve(normal_matrix, signs.T @ (log_odds - log_odds.mean())))
    relevance = effects / max(effects.mean(), 1e-12) + MIN_RELEVANCE

    def compute_kernel(rows: np.ndarray) -> np.ndarray:
        similarity = (rows * relevance / relevance.sum()) @ signs.T
        return similarity + np.exp(2 * (similarity - 1))

    mean = logits.mean(0)
    duals = np.linalg.solve(compute_kernel(signs) + RIDGE * np.eye(len(signs)), logits - mean)
    return softmax(compute_kernel(2.0 * queries - 1) @ duals + mean)[:, target]
