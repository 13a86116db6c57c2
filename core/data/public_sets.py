"""Downloading public data sets as their manifests describe, and finding local ones."""

import csv
import json
import shutil
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

import msgspec

from ..errors import LeafLensError
from ..io.decoding import PHOTO_SUFFIXES
from ..io.directories import is_system_file
from ..io.downloads import download_file
from ..io.escaping import get_unique_path, sanitize_filename
from ..system.atomic import stage_directory
from ..system.paths import create_writable_directory, get_data_directory
from ..system.progress import ProgressCallback, ignore_progress
from .manifests import Download, Manifest, format_credit, list_downloadable_sets, load_manifests

EXAMPLES_SET = "examples"
MAX_NAME_BYTES = 90
"""Of a photo's file name, so that its whole path stays within Windows' 259 characters."""


def download_set(name: str, on_progress: ProgressCallback = ignore_progress) -> Path:
    """Download a set into the data directory, atomically, and return its directory. After a
    failure, the same call resumes.

    `EXAMPLES_SET` is the first set that offers its test split as a download of its own.
    """
    manifest = _find_manifest(name)
    target = create_writable_directory(get_data_directory(), "LEAFLENS_DATA") / name
    downloads = target.with_name(f".{name}.download")

    def fetch(path: str, sha256: str | None = None) -> Path:
        downloads.mkdir(exist_ok=True)
        url = f"{manifest.base_url}/{path}".format(revision=manifest.revision)
        return download_file(url, downloads, on_progress, sha256)

    with stage_directory(target) as staging:
        try:
            splits = {
                PurePosixPath(line.strip()).parts[-3:]: split
                for split, path in manifest.split_lists.items()
                for line in fetch(path).read_text("utf-8").splitlines()
            }
            for download in manifest.downloads:
                locate = partial(_locate_photo, manifest, download, splits)
                _extract_photos(fetch(download.path, download.sha256), staging, locate, on_progress)
            if manifest.leaf_map:
                _write_groups(staging, json.loads(fetch(manifest.leaf_map).read_bytes()))
        except (zipfile.BadZipFile, json.JSONDecodeError, UnicodeError) as error:
            shutil.rmtree(downloads)
            raise LeafLensError(
                f"What the server sent is damaged, or not the data set ({error}). Try again."
            ) from error
    shutil.rmtree(downloads)
    return target


def find_missing_set(label: str) -> str | None:
    """Return the smallest set with photos of `label` that can be downloaded and has not been."""
    names = (
        name
        for name, manifest in sorted(load_manifests().items(), key=lambda item: item[1].megabytes)
        if manifest.downloads and label in (*manifest.classes, *manifest.labels.values())
    )
    return next((name for name in names if not (get_data_directory() / name).exists()), None)


def list_local_sets() -> list[Path]:
    """Return the directories in the data directory that have subdirectories."""
    paths = sorted(p for p in get_data_directory().glob("*") if not is_system_file(p.name))
    return [path for path in paths if any(child.is_dir() for child in path.glob("*"))]


def list_example_photos(count: int = 6) -> list[Path]:
    """Return a few test photos from the data directory, field sets first."""
    manifests, photos = load_manifests(), []
    names = sorted(list_downloadable_sets(), key=lambda name: manifests[name].setting != "field")
    for name in (EXAMPLES_SET, *names):
        classes = sorted((get_data_directory() / name / "test").glob("*/"))
        for directory in classes[:: max(1, len(classes) // 3)][:3]:
            paths = (path for path in directory.glob("*") if path.suffix.lower() in PHOTO_SUFFIXES)
            photos += sorted(paths)[:1]
    return photos[:count]


def _find_manifest(name: str) -> Manifest:
    names = list_downloadable_sets()
    if name in names:
        return load_manifests()[name]
    for manifest in load_manifests().values() if name == EXAMPLES_SET else ():
        if tests := tuple(download for download in manifest.downloads if download.split == "test"):
            return msgspec.structs.replace(manifest, downloads=tests)
    if credit := format_credit(name):
        raise LeafLensError(
            f"'{name}' has no verified download address. Its source is {credit} Get it from "
            f"there, and put it in {get_data_directory() / name}."
        )
    raise LeafLensError(f"No public set '{name}'. Choose from: {', '.join(names)}.")


def _locate_photo(
    manifest: Manifest, download: Download, splits: dict[tuple[str, ...], str], path: PurePosixPath
) -> tuple[str, str] | None:
    """Return the split and label of an archive member; None to leave it out."""
    label = manifest.labels.get(path.parent.name) if manifest.labels else path.parent.name
    listed = splits.get(path.parts[-3:]) if splits else path.parent.parent.name.lower()
    split = download.split or listed
    return (split, label) if split and label else None


def _extract_photos(
    archive_path: Path,
    directory: Path,
    locate: Callable[[PurePosixPath], tuple[str, str] | None],
    on_progress: ProgressCallback,
) -> None:
    photo_count = 0
    with zipfile.ZipFile(archive_path) as archive:
        members = archive.namelist()
        for index, member in enumerate(members):
            path = PurePosixPath(member)
            is_photo = path.suffix.lower() in PHOTO_SUFFIXES
            if is_photo and not any(map(is_system_file, path.parts)) and (location := locate(path)):
                parts = (sanitize_filename(part, MAX_NAME_BYTES) for part in (*location, path.name))
                try:
                    content = archive.read(member)
                except Exception as error:  # Each kind of compression has errors of its own.
                    raise zipfile.BadZipFile(error) from error
                get_unique_path(directory.joinpath(*parts)).write_bytes(content)
                photo_count += 1
            if index % 500 == 0:
                on_progress("Unpacking", index / len(members))
    if not photo_count:
        raise zipfile.BadZipFile("it holds none of the expected photos")


def _write_groups(directory: Path, leaf_map: dict[str, list[str]]) -> None:
    """Write `groups.csv` from a map of camera file names to the leaves photographed under them."""
    rows = [("file", "group")]
    for path in sorted(directory.glob("*/*/*")):
        camera_name = path.stem.rpartition("___")[2].lower().partition("copy")[0].strip()
        leaves = leaf_map.get(camera_name, [])
        if matches := [leaf for leaf in leaves if len(leaves) == 1 or path.parent.name in leaf]:
            rows.append((path.relative_to(directory).as_posix(), matches[0]))
    with (directory / "groups.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
