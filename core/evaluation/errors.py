"""Each evaluated photo's outcome, as a job stores it, and the labels that are likely wrong."""

from collections.abc import Sequence
from statistics import mean

from msgspec import Struct

from ..io.photos import Box
from ..models.config import Metrics

MAX_LABEL_PROBABILITY = 0.05
"""A label is doubted only if the model gives it less than this."""


class EvaluatedPhoto(Struct, frozen=True):
    file: str
    """The path within the data set."""
    label: str
    crop: str
    """Of `label`."""
    predicted: str
    probability: float
    """Of `predicted`."""
    label_probability: float
    status: str
    region: Box | None = None
    """The leaf that `label` is of, if the data set boxes its leaves."""


class EvaluationRecord(Struct, frozen=True):
    metrics: Metrics
    photos: list[EvaluatedPhoto]
    unreadable: list[str]
    training_photo_count: int
    unknown_classes: dict[str, int]


def list_label_errors(photos: Sequence[EvaluatedPhoto]) -> list[EvaluatedPhoto]:
    """Return the photos whose labels are likely wrong, the likeliest first.

    As in confident learning (Northcutt et al. 2021), another class must reach the mean probability
    that the model gives that class on its own photos. The model must also stand by its diagnosis.
    """
    by_label: dict[str, list[float]] = {}
    for photo in photos:
        by_label.setdefault(photo.label, []).append(photo.label_probability)
    thresholds = {label: mean(values) for label, values in by_label.items()}
    suspects = [
        photo
        for photo in photos
        if photo.status == "diagnosed"
        and photo.predicted != photo.label
        and photo.label_probability < MAX_LABEL_PROBABILITY
        and photo.probability >= thresholds.get(photo.predicted, 1 - MAX_LABEL_PROBABILITY)
    ]
    return sorted(suspects, key=lambda photo: photo.label_probability - photo.probability)
