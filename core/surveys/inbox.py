"""Uploads that wait in a survey's directory to be added, so that they outlive the page."""

import shutil
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from ..diagnosis.selection import resolve_models
from ..system.atomic import get_temporary_path, stage_directory, write_atomically
from .adding import Placement, add_photos, format_skipped
from .database import Survey, read_survey

BATCH_FILE = "batch.json"


class Batch(Struct, frozen=True):
    placement: Placement
    model: str | None
    """A model's directory; None for Auto."""
    names: tuple[str, ...]
    """The file `<index>.photo` has the name at its index."""


def enqueue_photos(
    survey: Survey, files: Iterable[tuple[str, bytes]], placement: Placement, model: str | None
) -> None:
    """Store uploads, each a name and its content, all or none."""
    names, survey = [], read_survey(survey.directory)  # It may have been deleted in another tab.
    with stage_directory(survey.directory / "inbox" / str(time.time_ns())) as staging:
        for index, (name, content) in enumerate(files):
            write_atomically(staging / f"{index:06}.photo", content)
            names.append(name)
        batch = Batch(placement, model, tuple(names))
        write_atomically(staging / BATCH_FILE, msgspec.json.encode(batch))


def count_waiting_photos(survey: Survey) -> int:
    return sum(len(_list_files(directory)) for directory in _list_batches(survey))


def drain_inbox(survey: Survey) -> None:
    """Add every waiting photo. A file is removed only once its outcome is stored."""
    while directories := _list_batches(survey):
        batch = msgspec.json.decode((directories[0] / BATCH_FILE).read_bytes(), type=Batch)
        paths = _list_files(directories[0])
        named = ((path, batch.names[int(path.stem)]) for path in paths)
        additions = add_photos(
            read_survey(survey.directory), named, batch.placement, resolve_models(batch.model)
        )
        for path, addition in zip(paths, additions, strict=True):
            if not addition.photo:
                with survey.connect(write=True) as database:
                    row = [addition.file, addition.code or addition.outcome, addition.detail]
                    database.execute("INSERT INTO skipped VALUES (?, ?, ?)", row)
            path.unlink()
        discard_first_batch(survey)


def discard_first_batch(survey: Survey) -> None:
    """Remove the oldest waiting upload, which is the one that a failed job stopped at."""
    for directory in _list_batches(survey)[:1]:
        shutil.rmtree(directory.rename(get_temporary_path(directory)))


def list_skipped(survey: Survey) -> list[str]:
    """Return a message for each upload that was not added."""
    with survey.connect() as database:
        return [format_skipped(*row) for row in database.execute("SELECT * FROM skipped")]


def clear_skipped(survey: Survey) -> None:
    with survey.connect(write=True) as database:
        database.execute("DELETE FROM skipped")


def _list_batches(survey: Survey) -> list[Path]:
    return sorted(survey.directory.glob("inbox/[!.]*/"))


def _list_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("*.photo"))
