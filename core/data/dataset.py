"""A data set ready for training: every photo read once, labelled and assigned to a split."""

import hashlib
import json
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np

from ..errors import LeafLensError
from ..io.escaping import sanitize_filename
from ..system.progress import ProgressCallback, ignore_progress
from ..taxonomy.labels import Label, resolve_labels
from .directory_names import SPLIT_WORDS, get_class_key
from .entries import Split
from .layouts import LayoutKind, read_layout
from .samples import Sample, read_samples
from .splits import split_samples


@dataclass(frozen=True)
class Dataset:
    classes: tuple[Label, ...]
    train: tuple[Sample, ...]
    validation: tuple[Sample, ...]
    test: tuple[Sample, ...]
    skipped: tuple[str, ...] = ()
    """A message for each file that is not used."""
    outliers: tuple[Sample, ...] = ()
    """Leaves of plants that the classes do not cover."""
    layout: LayoutKind = "class directories"

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(label.name for label in self.classes)

    def get_targets(self, samples: Sequence[Sample]) -> np.ndarray:
        """Return the class indices, int64, (N,); -1 for a label that is not a class."""
        indices = {label: index for index, label in enumerate(self.labels)}
        return np.array([indices.get(sample.label, -1) for sample in samples], np.int64)

    def count_photos(self) -> dict[str, dict[Split, int]]:
        """Return the number of photos by class, and then by split."""
        counts = {label: dict.fromkeys(SPLIT_WORDS, 0) for label in self.labels}
        for split in SPLIT_WORDS:
            for sample in getattr(self, split):
                counts[sample.label][split] += 1
        return counts

    def copy_to(self, directory: Path) -> None:
        """Write the photos as `<split>/<class>/<photo>`, which reads back as this data set."""
        for split in ("train", "validation", "test"):
            for index, sample in enumerate(getattr(self, split)):
                name = sanitize_filename(f"{index} {PurePosixPath(sample.name).name}")
                target = directory / split / sanitize_filename(sample.label) / name
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(sample.path, target)

    def compute_digest(self) -> str:
        """Return a hash that changes whenever training would see other photos or labels."""
        parts = [[(s.digest, s.label) for s in split] for split in (self.train, self.validation)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def read_dataset(
    root: Path,
    copies_directory: Path | None = None,
    crop: str | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Dataset:
    """Read one data set. Its class names are the labels.

    copies_directory: gets shrunk copies of large photos.
    crop: the crop of the classes whose names do not give one.
    """
    skipped: list[str] = []
    layout = read_layout(root)
    samples = read_samples(root, layout.entries, copies_directory, skipped, on_progress)
    splits = split_samples(samples, skipped)
    classes = tuple(resolve_labels(sorted({sample.label for sample in splits["train"]}), crop))
    return Dataset(
        classes,
        splits["train"],
        splits["validation"],
        splits["test"],
        tuple(skipped),
        layout=layout.kind,
    )


def check_named_classes(root: Path, names: Collection[str]) -> None:
    """Raise `LeafLensError` unless training on `root` would keep a class for each of `names`."""
    data = read_dataset(root)
    kept = {get_class_key(label) for label in data.labels}
    for name in names:
        if get_class_key(directory_name := sanitize_filename(name)) not in kept:
            causes = [message for message in data.skipped if f"/{directory_name}/" in message]
            raise LeafLensError(
                f"No photo of the class '{name}' can be used. {''.join(causes[:1])}"
            )
