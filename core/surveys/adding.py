"""Diagnosing photos into a survey. Each is on disk before it is reported as added."""

import datetime
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ..diagnosis.decision import select_verdict_leaf
from ..diagnosis.leaves import Scope, predict_photo
from ..diagnosis.selection import ModelSet, resolve_models
from ..diagnosis.severity import to_severity
from ..diagnosis.similar import encode_embedding
from ..errors import LeafLensError
from ..io.decoding import MAX_PHOTO_BYTES, UnreadablePhoto
from ..io.directories import expand_sources
from ..io.photos import (
    Photo,
    PhotoSource,
    PhotoSources,
    encode_image,
    get_source_name,
    read_photo,
    shrink_image,
)
from ..messages import format_file_error, translate
from ..models.leaf_heads import load_leaf_heads_config
from ..models.store import ModelChoice
from ..system.threads import map_ordered
from .database import Survey, clean_name, open_survey, set_keeps_positions
from .photos import write_record
from .records import SurveyPhoto

EARLIEST_DATE = datetime.date(2001, 1, 1)
COPY_SIZE = 1024
"""The longer side of a working copy, in pixels."""


class Placement(Struct, frozen=True):
    """Where and when photos were taken, and of what."""

    plot: str = ""
    date: datetime.date | None = None
    """None for each photo's own date."""
    crop: str | None = None
    default_date: datetime.date = msgspec.field(default_factory=datetime.date.today)
    """For a photo without a date, or with one from a clock that was never set."""

    def get_date(self, taken: datetime.datetime | None) -> datetime.date:
        latest = self.default_date + datetime.timedelta(1)  # Another time zone.
        own = taken.date() if taken and EARLIEST_DATE <= taken.date() <= latest else None
        return self.date or own or self.default_date


@dataclass(frozen=True)
class Addition:
    file: str
    outcome: Literal["added", "duplicate", "unreadable"]
    photo: SurveyPhoto | None = None
    code: str = ""
    detail: str = ""
    """As in `UnreadablePhoto`."""

    @property
    def message(self) -> str:
        if self.photo:
            return self.photo.result.message
        return format_skipped(self.file, self.code or self.outcome, self.detail)


@dataclass(frozen=True)
class NewPhoto:
    """Everything that is stored of one photo."""

    record: SurveyPhoto
    file_digest: str
    pixel_digest: str
    embedding: bytes
    jpeg: bytes


def add_to_survey(
    name: str,
    photos: PhotoSources,
    plot: str = "",
    date: datetime.date | str | None = None,
    crop: str | None = None,
    model: ModelChoice | None = None,
    *,
    gps: bool = False,
    on_photo: Callable[[Addition], object] = lambda addition: None,
) -> Survey:
    """Add photos to the survey `name`, which is created if it is new. Directories are walked.

    date: the visit's, as YYYY-MM-DD; by default each photo's own, or else today's.
    gps: keep the positions of these photos, and of all later ones.
    on_photo: gets each photo's outcome, in order, once it is stored.
    """
    models = resolve_models(model)
    placement = Placement(clean_name(plot), parse_date(date), models.resolve_crop(crop))
    sources, first = expand_sources(photos), []
    for source in sources:  # A mistyped path creates no survey.
        first.append(source)
        if not isinstance(source, str | os.PathLike) or os.path.exists(source):
            break
    else:
        names = ", ".join(map(get_source_name, first[:3]))
        raise LeafLensError(f"There is no photo to add{': no such file as ' * bool(first)}{names}.")
    survey = open_survey(name, create=True)
    if gps:
        set_keeps_positions(survey, True)
        survey = open_survey(name)
    named = ((source, get_source_name(source)) for source in chain(first, sources))
    for addition in add_photos(survey, named, placement, models):
        on_photo(addition)
    return open_survey(name)


def add_photos(
    survey: Survey,
    sources: Iterable[tuple[PhotoSource | Photo, str]],
    placement: Placement,
    models: ModelSet,
) -> Iterator[Addition]:
    """Yield the outcome for each source, given with its name, in order."""

    def try_prepare(item: tuple[PhotoSource | Photo, str]) -> NewPhoto | Addition:
        source, name = item
        try:
            return _prepare_photo(survey, source, name, placement, models)
        except UnreadablePhoto as error:
            return Addition(name, "unreadable", None, error.code, error.detail)

    for prepared in map_ordered(try_prepare, sources):
        yield store_photo(survey, prepared) if isinstance(prepared, NewPhoto) else prepared


def store_photo(survey: Survey, new: NewPhoto) -> Addition:
    """Store a photo in one transaction, unless another writer has stored it meanwhile."""
    result = new.record.result
    with survey.connect(write=True) as database:
        (keeps_positions,) = database.execute("SELECT keeps_positions FROM survey").fetchone()
        position = (keeps_positions and result.position) or (None, None)
        cursor = database.execute(
            "INSERT OR IGNORE INTO photos (file_digest, pixel_digest, latitude, longitude) "
            "VALUES (?, ?, ?, ?)",
            [new.file_digest, new.pixel_digest, *position],
        )
        if not cursor.rowcount:
            return Addition(result.file, "duplicate")
        photo = write_record(database, msgspec.structs.replace(new.record, id=cursor.lastrowid))
        copy = [photo.id, load_leaf_heads_config().backbone, new.embedding, new.jpeg]
        database.execute("INSERT INTO copies VALUES (?, ?, ?, ?)", copy)
        database.execute("UPDATE survey SET crop = ?", [result.chosen_crop])
    return Addition(result.file, "added", photo)


def parse_date(date: datetime.date | str | None) -> datetime.date | None:
    try:
        return None if date is None else datetime.date.fromisoformat(str(date).partition(" ")[0])
    except ValueError as error:
        raise LeafLensError(f"date must be a real date as YYYY-MM-DD; got '{date}'.") from error


def format_skipped(file: str, code: str, detail: str) -> str:
    """Return why a photo was not added. code: `duplicate`, or as in `UnreadablePhoto`."""
    if code == "duplicate":
        return translate("{file}: already in this survey, so it counts once", file=file)
    return format_file_error(file, code, detail)


def _prepare_photo(
    survey: Survey, source: PhotoSource | Photo, name: str, placement: Placement, models: ModelSet
) -> NewPhoto | Addition:
    """A known photo is not diagnosed again, nor decoded unless for its position."""
    file_digest = _hash_file(source)
    if not survey.keeps_positions and _contains_digest(survey, file_digest):
        return Addition(name, "duplicate")
    photo = read_photo(source, name)
    pixel_digest = hashlib.sha256(photo.image.tobytes()).hexdigest()
    if _contains_digest(survey, pixel_digest):
        if survey.keeps_positions and photo.position:
            _add_missing_position(survey, pixel_digest, photo.position)
        return Addition(name, "duplicate")
    prediction = predict_photo(photo, models, placement.crop, Scope(outline=True))
    measured = to_severity(prediction, placement.crop)
    record = SurveyPhoto(
        plot=placement.plot,
        date=placement.get_date(photo.taken),
        result=measured.diagnosis,
        measured_severity=measured.severity,
    )
    embedding = select_verdict_leaf(prediction, placement.crop).embedding
    assert embedding is not None
    jpeg = encode_image(shrink_image(photo.image, COPY_SIZE), quality=82)
    return NewPhoto(
        record, file_digest or pixel_digest, pixel_digest, encode_embedding(embedding), jpeg
    )


def _add_missing_position(survey: Survey, pixel_digest: str, position: tuple[float, float]) -> None:
    with survey.connect(write=True) as database:
        database.execute(
            "UPDATE photos SET latitude = ?, longitude = ? WHERE pixel_digest = ? "
            "AND latitude IS NULL AND (SELECT keeps_positions FROM survey)",
            [*position, pixel_digest],
        )


def _hash_file(source: PhotoSource | Photo) -> str | None:
    with suppress(OSError):  # `read_photo` names the cause.
        is_file = isinstance(source, str | os.PathLike) and os.path.isfile(source)
        if is_file and (path := Path(str(source))).stat().st_size <= MAX_PHOTO_BYTES:
            return hashlib.sha256(path.read_bytes()).hexdigest()
    return None


def _contains_digest(survey: Survey, digest: str | None) -> bool:
    query = "SELECT 1 FROM photos WHERE file_digest = :digest OR pixel_digest = :digest"
    with survey.connect() as database:
        return database.execute(query, {"digest": digest}).fetchone() is not None
