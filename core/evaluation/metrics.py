"""Accuracy and its companions. probabilities: (N, classes). targets: class indices, (N,)."""

import numpy as np
from sklearn import metrics

from ..models.config import Metrics
from ..surveys import statistics

CALIBRATION_BINS = 10


def compute_wilson_interval(success_count: int, trial_count: int) -> tuple[float, float]:
    """Return the 95% Wilson interval of a proportion."""
    low, high = statistics.compute_wilson_interval(success_count / trial_count, trial_count)
    return round(float(low), 4), round(float(high), 4)


def compute_confusion_matrix(probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return counts, (classes, classes). Rows are true classes, columns predicted ones."""
    classes = np.arange(probabilities.shape[1])
    return metrics.confusion_matrix(targets, probabilities.argmax(1), labels=classes)


def compute_calibration_error(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """Return the mean gap between confidence and accuracy, over equally wide confidence bins."""
    confidence = probabilities.max(1)
    gaps = confidence - (probabilities.argmax(1) == targets)
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, gaps)).sum() / len(targets))


def compute_metrics(probabilities: np.ndarray, targets: np.ndarray) -> Metrics:
    """Return all metrics. Class means are over the classes that occur in `targets`."""
    present, predicted = np.unique(targets), probabilities.argmax(1)
    correct_count = int((predicted == targets).sum())
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        targets, predicted, labels=present, average="macro", zero_division=0
    )
    best_three = np.argsort(-probabilities, axis=1, kind="stable")[:, :3]
    auc = None
    if len(present) > 1:
        auc = _round(metrics.roc_auc_score(targets[:, None] == present, probabilities[:, present]))
    return Metrics(
        photo_count=len(targets),
        correct_count=correct_count,
        accuracy=_round(correct_count / len(targets)),
        interval=compute_wilson_interval(correct_count, len(targets)),
        top3=_round((best_three == targets[:, None]).any(1).mean()),
        precision=_round(precision),
        recall=_round(recall),
        f1=_round(f1),
        auc=auc,
        calibration_error=_round(compute_calibration_error(probabilities, targets)),
    )


def _round(value: float) -> float:
    return round(float(value), 5)
