"""Reading, changing and removing a survey's photos."""

import datetime
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from ..diagnosis.similar import SimilarPhoto, decode_embeddings, rank_embeddings
from ..errors import LeafLensError
from ..messages import translate
from ..models.leaf_heads import load_leaf_heads_config
from ..taxonomy.labels import Label, get_class_key
from .database import Survey, clean_name
from .records import Finding, SurveyPhoto

READ_BATCH_SIZE = 500
MAX_NOTE_LENGTH = 2000
_decoder = msgspec.json.Decoder(SurveyPhoto)


@dataclass(frozen=True)
class PhotoFilter:
    """None, or empty, selects all."""

    plot: str | None = None
    date: datetime.date | None = None
    findings: tuple[Finding, ...] = ()
    is_corrected: bool = False


ALL_PHOTOS = PhotoFilter()


def list_photo_ids(
    survey: Survey, selection: PhotoFilter = ALL_PHOTOS, doubtful_first: bool = False
) -> list[int]:
    """Return the selected photos' identifiers, by default in the order of adding."""
    query = f"""
        SELECT id FROM photos WHERE (:plot IS NULL OR plot = :plot)
        AND (:date IS NULL OR date = :date) AND (NOT :is_corrected OR corrected_class NOT NULL)
        AND (:findings = '[]' OR EXISTS (
            SELECT 1 FROM json_each(findings)
            WHERE value IN (SELECT value FROM json_each(:findings))
        )) ORDER BY {"priority, " * doubtful_first} id"""
    values = {
        "plot": selection.plot,
        "date": selection.date and selection.date.isoformat(),
        "is_corrected": selection.is_corrected,
        "findings": msgspec.json.encode(selection.findings).decode(),
    }
    with survey.connect() as database:
        return [photo_id for (photo_id,) in database.execute(query, values)]


def read_photos(survey: Survey, ids: Sequence[int] | None = None) -> Iterator[SurveyPhoto]:
    """Yield the photos of `ids`, by default all. It reads in batches, and blocks no writer."""
    ids = list_photo_ids(survey) if ids is None else ids
    for start in range(0, len(ids), READ_BATCH_SIZE):
        with survey.connect() as database:
            batch = [_read_record(database, i) for i in ids[start : start + READ_BATCH_SIZE]]
        yield from filter(None, batch)


def read_copy(survey: Survey, photo_id: int) -> bytes | None:
    """Return a photo's working copy, a JPEG without metadata; None if it has been removed."""
    with survey.connect() as database:
        row = database.execute("SELECT jpeg FROM copies WHERE id = ?", [photo_id]).fetchone()
    return row[0] if row else None


def list_positions(survey: Survey) -> list[tuple[int, float, float, bool | None]]:
    """Return the identifier, latitude, longitude and `affected` of each photo with a position."""
    query = "SELECT id, latitude, longitude, affected FROM photos WHERE latitude NOT NULL"
    with survey.connect() as database:
        return database.execute(query).fetchall()


def update_photo(survey: Survey, photo_id: int, **changes: Any) -> SurveyPhoto:
    """Change a photo's `correction`, `manual_severity`, `note`, `plot` or `date`."""
    if not 0 <= (changes.get("manual_severity") or 0) <= 100:
        raise LeafLensError(f"severity must be from 0 to 100; got {changes['manual_severity']}.")
    if "note" in changes:
        changes["note"] = changes["note"].encode(errors="replace").decode()
    if len(changes.get("note", "")) > MAX_NOTE_LENGTH:
        raise LeafLensError(f"A note may have up to {MAX_NOTE_LENGTH} characters.")
    with survey.connect(write=True) as database:
        photo = msgspec.structs.replace(_require_record(database, photo_id), **changes)
        return write_record(database, photo)


def remove_photo(survey: Survey, photo_id: int) -> None:
    with survey.connect(write=True) as database:
        database.execute("DELETE FROM photos WHERE id = ?", [photo_id])


def write_record(database: sqlite3.Connection, photo: SurveyPhoto) -> SurveyPhoto:
    """Store `photo`, with the columns that follow from it. Its plot takes the spelling of an
    existing one that differs only in case or spacing."""
    name = clean_name(photo.plot)
    plots = (plot for (plot,) in database.execute("SELECT DISTINCT plot FROM photos") if plot)
    plot = next((plot for plot in plots if plot.casefold() == name.casefold()), name)
    result = msgspec.structs.replace(photo.result, position=None)
    photo = msgspec.structs.replace(photo, plot=plot, result=result)
    database.execute("REPLACE INTO records VALUES (?, ?)", [photo.id, msgspec.json.encode(photo)])
    database.execute(
        "UPDATE photos SET plot = ?, date = ?, affected = ?, findings = ?, severity = ?, "
        "priority = ?, corrected_class = ? WHERE id = ?",
        [
            plot,
            photo.date.isoformat(),
            photo.affected,
            msgspec.json.encode(photo.findings).decode(),
            photo.severity,
            photo.review_priority,
            photo.correction and get_class_key(photo.correction),
            photo.id,
        ],
    )
    return photo


def find_confirmed_photos(
    survey: Survey, label: Label, embedding: np.ndarray | None, count: int
) -> list[SimilarPhoto]:
    """`find_similar_photos` among the photos that the user has given `label`."""
    query = """
        SELECT id, embedding FROM photos JOIN copies USING (id)
        WHERE corrected_class = ? AND backbone = ?"""
    with survey.connect() as database:
        values = [get_class_key(label), load_leaf_heads_config().backbone]
        rows = database.execute(query, values).fetchall()
    ranked = islice(rank_embeddings(decode_embeddings([row[1] for row in rows]), embedding), count)
    credit = translate("Confirmed in your survey '{name}'.", name=survey.name)
    copies = ((read_copy(survey, rows[index][0]), similarity) for index, similarity in ranked)
    return [SimilarPhoto(copy, credit, similarity) for copy, similarity in copies if copy]


def _require_record(database: sqlite3.Connection, photo_id: int) -> SurveyPhoto:
    if photo := _read_record(database, photo_id):
        return photo
    raise LeafLensError(translate("The survey has no photo {number}.", number=photo_id))


def _read_record(database: sqlite3.Connection, photo_id: int) -> SurveyPhoto | None:
    query = "SELECT record, latitude, longitude FROM records JOIN photos USING (id) WHERE id = ?"
    if not (row := database.execute(query, [photo_id]).fetchone()):
        return None
    photo = _decoder.decode(row[0])
    if row[1] is None:
        return photo
    result = msgspec.structs.replace(photo.result, position=(row[1], row[2]))
    return msgspec.structs.replace(photo, result=result)
