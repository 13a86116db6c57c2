"""Measuring a model on labelled photos, through the path that diagnoses them."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from ..data.dataset import read_dataset
from ..data.duplicates import COPY_DISTANCE, compute_query_hashes, match_hashes
from ..data.entries import PhotoEntry
from ..data.layouts import open_data, read_layout, select_evaluation_entries
from ..diagnosis.decision import decide, select_verdict_leaf
from ..diagnosis.leaves import predict_photo
from ..diagnosis.prediction import Prediction
from ..diagnosis.result import PhotoResult
from ..diagnosis.selection import ModelSet, resolve_models
from ..diagnosis.service import PredictionOrError
from ..errors import LeafLensError
from ..io.decoding import UnreadablePhoto
from ..io.photos import get_source_name
from ..models.config import TRAINING_HASHES, Metrics
from ..models.store import ModelChoice
from ..system.progress import ProgressCallback, ignore_progress
from ..system.threads import map_ordered
from ..taxonomy.catalog import find_condition
from ..taxonomy.labels import UNKNOWN_CROP, Label, resolve_labels
from .errors import EvaluatedPhoto, list_label_errors
from .metrics import compute_confusion_matrix, compute_metrics


@dataclass(frozen=True)
class Evaluation:
    model: str
    labels: list[str]
    figures: Metrics
    confusion: np.ndarray
    """Rows are true classes, columns predicted ones, both in the order of `labels`."""
    results: list[tuple[Label, PhotoResult]]
    """Each photo's true class and its result."""
    unreadable: list[str]
    training_photo_count: int
    """How many photos were left out because the model was trained on them."""
    photos: list[EvaluatedPhoto]
    unknown_classes: dict[str, int] = field(default_factory=dict)
    """The photo counts of classes that were left out because the model lacks them."""

    @property
    def likely_label_errors(self) -> list[EvaluatedPhoto]:
        return list_label_errors(self.photos)

    def to_dict(self) -> dict[str, Any]:
        is_correct = [r.answer.label == truth.name for truth, r in self.results if r.answer]
        return {
            "model": self.model,
            **msgspec.to_builtins(self.figures),
            "statuses": dict(Counter(result.status for _, result in self.results)),
            "right_when_diagnosed": sum(is_correct) / len(is_correct) if is_correct else None,
            "labels": self.labels,
            "confusion": self.confusion.tolist(),
            "unreadable": self.unreadable,
            "training_photos_left_out": self.training_photo_count,
            "likely_label_errors": msgspec.to_builtins(self.likely_label_errors),
        }


def evaluate(
    data: str | PathLike[str],
    model: ModelChoice | None = None,
    crop_given: bool = False,
    on_progress: ProgressCallback = ignore_progress,
    known_only: bool = False,
) -> Evaluation:
    """Measure on a directory or zip of class directories.

    It uses the test split. Without one it uses the validation split, or else all photos, less
    those that the model was trained on.
    crop_given: diagnose each photo with its true crop chosen.
    known_only: leave out the classes that the model lacks, where they would be an error.
    """
    models = resolve_models(model)
    with TemporaryDirectory() as temporary_directory:
        root = open_data(Path(data), Path(temporary_directory))
        if not (entries := select_evaluation_entries(read_layout(root).entries)):
            raise LeafLensError(f"{data} has no photos in class directories.")
        truths = match_labels({str(entry.label) for entry in entries}, models, known_only)
        unknown = Counter(str(entry.label) for entry in entries if entry.label not in truths)
        if not (entries := [entry for entry in entries if entry.label in truths]):
            raise LeafLensError(f"'{models.general.name}' has none of the classes in {data}.")
        hashes = b"" if entries[0].split == "test" else _get_training_hashes(models, root)

        def predict_entry(entry: PhotoEntry) -> PredictionOrError | None:
            try:
                photo = entry.read()
            except UnreadablePhoto as error:
                return error.copy_without_traceback()
            if (
                hashes
                and match_hashes(compute_query_hashes(photo.image), hashes, COPY_DISTANCE).any()
            ):
                return None
            return predict_photo(
                photo, models, truths[str(entry.label)].crop if crop_given else None
            )

        outcomes = []
        for outcome in map_ordered(predict_entry, entries):
            outcomes.append(outcome)
            on_progress("Diagnosing the photos", len(outcomes) / len(entries))
    pairs = zip((truths[str(entry.label)] for entry in entries), outcomes, strict=True)
    rows = [(truth, outcome) for truth, outcome in pairs if isinstance(outcome, Prediction)]
    unreadable = [str(outcome) for outcome in outcomes if isinstance(outcome, UnreadablePhoto)]
    if not rows:
        raise LeafLensError(
            f"The model was trained on every readable photo in {data}. Give other photos."
            if None in outcomes
            else f"No photo in {data} can be read; the first is {unreadable[0]}."
        )
    evaluation = score_predictions(rows, crop_given)
    scored = (e for e, x in zip(entries, outcomes, strict=True) if isinstance(x, Prediction))
    photos = [
        msgspec.structs.replace(
            photo,
            file=get_source_name(entry.path.relative_to(root).as_posix()),
            region=entry.region,
        )
        for photo, entry in zip(evaluation.photos, scored, strict=True)
    ]
    left_out_count = outcomes.count(None)
    return replace(
        evaluation,
        unreadable=unreadable,
        training_photo_count=left_out_count,
        photos=photos,
        unknown_classes=dict(unknown),
    )


def score_predictions(rows: Sequence[tuple[Label, Prediction]], crop_given: bool) -> Evaluation:
    """Return the evaluation of one model set's predictions, each with its true class."""
    general = rows[0][1].models.general
    probabilities, results = np.zeros((len(rows), len(general.labels))), []
    for row, (truth, prediction) in zip(probabilities, rows, strict=True):
        crop = truth.crop if crop_given else None
        leaf = select_verdict_leaf(prediction, crop)
        columns = [general.labels.index(name) for name in leaf.get_model(crop).labels]
        row[columns] = leaf.compute_probabilities(crop)
        results.append((truth, decide(prediction, crop)))
    targets = np.array([general.labels.index(truth.name) for truth, _ in rows])
    confusion = compute_confusion_matrix(probabilities, targets)
    metrics = compute_metrics(probabilities, targets)
    photos = [
        EvaluatedPhoto(
            result.file,
            truth.name,
            truth.crop,
            general.labels[row.argmax()],
            float(row.max()),
            float(row[target]),
            result.status,
        )
        for (truth, result), row, target in zip(results, probabilities, targets, strict=True)
    ]
    return Evaluation(general.name, general.labels, metrics, confusion, results, [], 0, photos)


def match_labels(
    names: Collection[str], models: ModelSet, known_only: bool = False
) -> dict[str, Label]:
    """Return the model's class for each class name of one data set.

    `healthy` beside `Tomato___Late_blight` is the healthy tomato, whatever else has that name.
    """
    by_condition = {label.condition: label for label in models.general.config.labels}
    own = {(label.name, label.crop): label for label in models.general.config.labels}
    labels, matches = resolve_labels(list(names)), {}
    for label in labels:
        match = by_condition.get(label.condition) if label.condition else None
        with suppress(LeafLensError) if known_only else nullcontext():
            matches[label.name] = (
                own.get((label.name, label.crop)) or match or models.find_label(label.name)
            )
    crops = {match.crop for match in matches.values()}
    for name in (label.name for label in labels if label.crop == UNKNOWN_CROP):
        if sum(find_condition(crop, name) is not None for crop in crops) > 1:
            raise LeafLensError(f"The class '{name}' needs its crop: name it Crop___Condition.")
    return matches


def _get_training_hashes(models: ModelSet, root: Path) -> bytes:
    """Return the perceptual hashes of the models' training photos.

    A format-1 model stores none. If `root` has its classes with its photo counts, it is taken to
    be the model's own data set.
    """
    hashes = b""
    for model in (models.general, *models.specialists):
        if TRAINING_HASHES in model.config.heads:
            hashes += safetensors.numpy.load(model.read_part(TRAINING_HASHES))["hashes"].tobytes()
        elif {entry.label for entry in read_layout(root).entries} >= set(model.labels):
            counts = {name: sum(c.values()) for name, c in model.config.photo_counts.items()}
            with suppress(LeafLensError):
                train = read_dataset(root).train
                if Counter(sample.label for sample in train) == counts:
                    hashes += b"".join(sample.perceptual_hash for sample in train)
    return hashes
