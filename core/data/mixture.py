"""Several data sets of the data directory as one, for the recipes of shipped models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from ..errors import LeafLensError
from ..io.decoding import UnreadablePhoto
from ..io.directories import is_photo_file, walk_files
from ..io.photos import read_photo
from ..system.threads import map_ordered
from ..taxonomy.labels import UNKNOWN_CROP, Label, create_label, qualify_label, resolve_labels
from .dataset import Dataset
from .duplicates import NEAR_COPY_DISTANCE, compute_query_hashes, match_hashes
from .entries import NO_CLASS_REASON
from .layouts import read_layout
from .manifests import Usage, load_manifests
from .samples import Sample, read_samples
from .splits import drop_copies_of, split_samples
from .synthetic_leaves import generate_synthetic_leaves
from .synthetic_non_leaves import generate_synthetic_non_leaves

VALIDATION_BUDGET = 1500
"""About the most validation photos in all; every epoch runs them."""
REPORT_DIRECTORIES = ("unseen", "unlisted", "lesions/images")
"""Directories of the data directory whose photos are only ever measured."""
SYNTHETIC_SETS: dict[str, Callable[[Path], None]] = {
    "synthetic_leaves": partial(generate_synthetic_leaves, traits=["colour"], count=50, seed=1),
    "synthetic_non_leaves": partial(generate_synthetic_non_leaves, count=480),
}


def find_source_directory(root: Path, name: str) -> Path:
    """Return the directory of a set. `root` is the data directory, or that set itself."""
    return root if root.resolve().name == name and not (root / name).is_dir() else root / name


def read_mixture(root: Path, sources: Mapping[str, Usage], copies_directory: Path) -> Dataset:
    """Read the training photos of `sources`, less near copies of photos that are measured.

    Class names are resolved within each set, so `healthy` is the class of that set's crop.
    """
    directories = {name: find_source_directory(root, name) for name in sources}
    for name in directories.keys() & SYNTHETIC_SETS.keys():
        directories[name] = copies_directory / name
        SYNTHETIC_SETS[name](directories[name])
    if missing := [name for name, directory in directories.items() if not directory.is_dir()]:
        raise LeafLensError(f"This recipe needs these data sets in {root}: {', '.join(missing)}.")
    samples: list[Sample] = []
    skipped: list[str] = []
    classes: dict[str, Label] = {}
    reserved = [path for name in REPORT_DIRECTORIES for path in _list_photos(root / name)]
    for name, usage in sources.items():
        entries = read_layout(directories[name]).entries
        reserved += [entry.path for entry in entries if entry.split == "test"]
        entries = [
            replace(entry, label=usage.label)
            if usage.label and entry.skip_reason == NO_CLASS_REASON
            else entry
            for entry in entries
            if entry.split != "test"
        ]
        own = read_samples(directories[name], entries, copies_directory, skipped)
        labels = _resolve_source_labels(name, usage, {sample.label for sample in own})
        classes |= {label.name: label for label in labels.values()}
        samples += [
            replace(s, label=labels[s.label].name, source=name, repeat=usage.repeat) for s in own
        ]
    samples = _drop_near_copies(samples, reserved, skipped)
    known = [sample for sample in samples if not sources[sample.source].is_outlier]
    crops = {classes[sample.label].crop for sample in known}
    outliers = [s for s in samples if classes[s.label].crop not in crops]
    manifests = load_manifests()
    sequential = [name for name in sources if manifests[name].is_sequential]
    class_count = len({(sample.source, sample.label) for sample in known})
    splits = split_samples(
        known, skipped, sequential, max(5, VALIDATION_BUDGET // max(1, class_count))
    )
    return Dataset(
        tuple(classes[name] for name in sorted({sample.label for sample in splits["train"]})),
        splits["train"],
        drop_copies_of(splits["train"], splits["validation"]),
        (),
        tuple(skipped),
        tuple(outliers),
    )


def _list_photos(directory: Path) -> list[Path]:
    return list(filter(is_photo_file, walk_files(directory))) if directory.is_dir() else []


def _resolve_source_labels(source: str, usage: Usage, names: set[str]) -> dict[str, Label]:
    if usage.label:
        return {usage.label: create_label(usage.label, UNKNOWN_CROP)}
    labels = resolve_labels(sorted(names), load_manifests()[source].crop)
    if usage.is_outlier:  # Its directories may be named after plants, not conditions.
        labels = [
            create_label(x.name, x.name.lower()) if x.crop == UNKNOWN_CROP else x for x in labels
        ]
    return {label.name: qualify_label(label, source) for label in labels}


def _drop_near_copies(
    samples: Sequence[Sample], reserved: Sequence[Path], skipped: list[str]
) -> list[Sample]:
    hashes = b"".join(sample.perceptual_hash for sample in samples)

    def find_copies(path: Path) -> np.ndarray:
        try:
            queries = compute_query_hashes(read_photo(path).image)
            return match_hashes(queries, hashes, NEAR_COPY_DISTANCE)
        except UnreadablePhoto:
            return np.zeros(len(samples), bool)

    is_copy = reduce(
        np.logical_or, map_ordered(find_copies, reserved), np.zeros(len(samples), bool)
    )
    copies = (samples[index] for index in np.flatnonzero(is_copy).tolist())
    skipped += [f"{s.source}/{s.name}: a near copy of a test photo" for s in copies]
    return [samples[index] for index in np.flatnonzero(~is_copy).tolist()]
