"""Which photo of a data set belongs to which class and split."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from ..errors import LeafLensError
from ..io.archives import extract_archive
from ..io.decoding import FORMAT_NAMES, PHOTO_SUFFIXES
from ..io.directories import select_photos, walk_files
from ..messages import format_message
from .class_directories import label_by_directory
from .derived_copies import skip_augmented_files, split_off_copies
from .directory_names import get_class_key
from .entries import PhotoEntry
from .label_tables import label_by_table
from .yolo import label_by_boxes

MAX_DATASET_PHOTOS = 200_000

LayoutKind = Literal["class directories", "a table of labels", "a YOLO export"]


@dataclass(frozen=True)
class Layout:
    kind: LayoutKind
    entries: list[PhotoEntry]


def open_data(data: Path, temporary_directory: Path) -> Path:
    """Return `data` as a directory: itself, or a zip extracted below `temporary_directory`."""
    if not data.is_file():
        return data
    extracted = temporary_directory / "unpacked"
    shutil.rmtree(extracted, ignore_errors=True)
    extracted.mkdir(parents=True)
    extract_archive(data, extracted)
    return extracted


def read_layout(root: Path) -> Layout:
    """Return the photos below `root`, with their classes and splits. No photo is decoded."""
    if not root.is_dir():
        raise LeafLensError(f"{root} is not a directory or a zip of class directories.")
    other_files: list[Path] = []
    skipped: dict[Path, str] = {}

    def list_files() -> Iterator[Path]:
        for path in walk_files(root):
            if path.suffix.lower() not in PHOTO_SUFFIXES:
                other_files.append(path)
            yield path

    def record_skipped(path: Path, code: str) -> None:
        skipped[path] = format_message(f"unreadable.{code}", detail=FORMAT_NAMES)

    paths = list(islice(select_photos(list_files(), record_skipped), MAX_DATASET_PHOTOS + 1))
    if len(paths) > MAX_DATASET_PHOTOS:
        raise LeafLensError(f"{root} holds more than {MAX_DATASET_PHOTOS:,} photos.")
    paths, copies = split_off_copies(root, paths)
    kind: LayoutKind = "class directories"
    entries = label_by_directory(root, paths)
    if boxed := label_by_boxes(entries, other_files):
        kind, entries = "a YOLO export", boxed
    elif tabulated := label_by_table(entries, other_files):
        kind, entries = "a table of labels", tabulated
    entries = skip_augmented_files(_unify_spellings(entries))
    unused = (PhotoEntry(path, None, None, reason) for path, reason in (skipped | copies).items())
    return Layout(kind, [*entries, *unused])


def _unify_spellings(entries: list[PhotoEntry]) -> list[PhotoEntry]:
    """Give each class one name: its training split's, and there one without spaces."""
    labels = dict.fromkeys((entry.label, entry.split) for entry in entries if entry.label)
    keys = {label: get_class_key(label) for label, _ in labels}
    spellings: dict[str, str] = {}
    for label, _ in sorted(labels, key=lambda pair: (pair[1] != "train", " " in pair[0])):
        spellings.setdefault(keys[label], label)
    return [replace(e, label=spellings[keys[e.label]]) if e.label else e for e in entries]


def select_evaluation_entries(entries: Sequence[PhotoEntry]) -> list[PhotoEntry]:
    """Return the labelled entries of the test split, else of the validation split, else all."""
    labelled = [entry for entry in entries if entry.label]
    by_split = ([e for e in labelled if e.split == split] for split in ("test", "validation"))
    return next(filter(None, by_split), labelled)
