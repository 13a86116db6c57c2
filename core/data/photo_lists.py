"""The photos of a data set for work that needs no labels, and the masks beside them."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

from ..errors import LeafLensError
from ..io.directories import select_photos, walk_files
from ..io.photos import get_source_name
from .derived_copies import split_off_copies
from .directory_names import parse_split
from .entries import Split
from .layouts import MAX_DATASET_PHOTOS

MASK_DIRECTORY_NAMES = ("mask", "masks")

Item = TypeVar("Item")


def list_evaluation_photos(root: Path, excluded: Path | None = None) -> dict[str, Path]:
    """Return photos by their path within `root`: of the test directories, else of the validation
    ones, else all. Those in `excluded`, or in a directory named `masks`, are left out."""
    paths = [path for path in _list_images(root) if not _find_mask_parent(path, root)]
    if excluded:
        paths = [path for path in paths if not path.resolve().is_relative_to(excluded.resolve())]
    if not (paths := _select_split(split_off_copies(root, paths)[0], root)):
        raise LeafLensError(
            f"There are no photos in {root}{' outside the masks' * bool(excluded)}."
        )
    return {get_source_name(path.relative_to(root).as_posix()): path for path in paths}


def find_mask_directory(root: Path) -> Path:
    """Return the directory named `masks` below `root`; of several, the evaluated split's."""
    masks = [path for path in _list_images(root) if _find_mask_parent(path, root)]
    if not masks:
        raise LeafLensError(f"{root} has no directory named masks.")
    return _find_mask_parent(_select_split(masks, root)[0], root) or root


def find_split(path: Path) -> Split | None:
    """Return the split that a directory of the relative `path` names."""
    return next(filter(None, map(parse_split, path.parent.parts)), None)


def select_evenly(items: Sequence[Item], limit: int | None) -> list[Item]:
    """Return at most `limit` of `items`, spread evenly."""
    if limit is not None and limit < 1:
        raise LeafLensError(f"The limit must be at least 1 photo; got {limit}.")
    count = min(limit or len(items), len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _list_images(root: Path) -> list[Path]:
    if not root.is_dir():
        raise LeafLensError(f"{root} is not a directory or a zip of photos.")
    images = select_photos(walk_files(root), lambda path, code: None)
    if len(paths := list(islice(images, MAX_DATASET_PHOTOS + 1))) > MAX_DATASET_PHOTOS:
        raise LeafLensError(f"{root} holds more than {MAX_DATASET_PHOTOS:,} photos.")
    return paths


def _find_mask_parent(path: Path, root: Path) -> Path | None:
    parents = path.relative_to(root).parents
    return next((root / p for p in parents if p.name.casefold() in MASK_DIRECTORY_NAMES), None)


def _select_split(paths: list[Path], root: Path) -> list[Path]:
    splits = {path: find_split(path.relative_to(root)) for path in paths}
    by_split = ([p for p in paths if splits[p] == split] for split in ("test", "validation"))
    return next(filter(None, by_split), paths)
