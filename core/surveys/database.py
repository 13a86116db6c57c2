"""A survey on disk: a directory with one SQLite file, which holds its photos too."""

import hashlib
import shutil
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ..errors import LeafLensError
from ..messages import translate
from ..system.atomic import get_temporary_path, stage_directory
from ..system.paths import create_home_directory, get_home_directory

SURVEY_FORMAT = 1
DATABASE_FILE = "survey.sqlite"
MAX_NAME_LENGTH = 100
LOCK_TIMEOUT_SECONDS = 60
SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA user_version = {SURVEY_FORMAT};
CREATE TABLE survey (name TEXT NOT NULL, keeps_positions INTEGER NOT NULL, crop TEXT);
-- `record` is a SurveyPhoto as JSON. `photos` repeats what counting and filtering need of it.
CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    file_digest TEXT NOT NULL UNIQUE, pixel_digest TEXT NOT NULL UNIQUE,
    plot TEXT, date TEXT, affected INTEGER, findings TEXT, severity REAL, priority REAL,
    corrected_class TEXT, latitude REAL, longitude REAL
);
CREATE TABLE records (id INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE, record BLOB);
CREATE TABLE copies (
    id INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE,
    backbone TEXT, embedding BLOB, jpeg BLOB
);
CREATE TABLE skipped (file TEXT, code TEXT, detail TEXT);
CREATE INDEX by_plot ON photos (plot);
CREATE INDEX by_correction ON photos (corrected_class);
"""


@dataclass(frozen=True)
class Survey:
    directory: Path
    name: str
    keeps_positions: bool = False
    crop: str | None = None
    """The crop that photos were last added with."""

    @contextmanager
    def connect(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield a connection within one transaction, which is on disk when the block ends.

        The journal is SQLite's default one: unlike a write-ahead log, it reads on a full disk.
        """
        uri = f"{(self.directory / DATABASE_FILE).as_uri()}?mode=rw"
        try:
            with (
                closing(sqlite3.connect(uri, LOCK_TIMEOUT_SECONDS, uri=True)) as database,
                database,
            ):
                database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
        except sqlite3.Error as error:
            raise LeafLensError(self._describe_error(error)) from error

    def _describe_error(self, error: sqlite3.Error) -> str:
        if not self.directory.exists():
            return translate("The survey '{name}' has been deleted.", name=self.name)
        if getattr(error, "sqlite_errorname", "") in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):
            return translate(
                "The disk is full. Free some space and try again; "
                "the photos already added are safe."
            )
        return translate(
            "The survey '{name}' cannot be used ({cause}).", name=self.name, cause=error
        )


def clean_name(text: str) -> str:
    """Return a survey's, plot's or label's name in NFC, with single spaces between its words."""
    name = " ".join(unicodedata.normalize("NFC", text.encode(errors="replace").decode()).split())
    if len(name) > MAX_NAME_LENGTH:
        raise LeafLensError(
            translate("A name may have up to {limit} characters.", limit=MAX_NAME_LENGTH)
        )
    return name


def open_survey(name: str, create: bool = False, workspace: Path | None = None) -> Survey:
    """Return the survey of this name, in any case and spacing. A visitor has their `workspace`."""
    directory = _get_directory(name := clean_name(name), workspace)
    if create:
        with FileLock(create_home_directory() / "surveys.lock"):
            if not directory.exists():
                _create_survey(directory, name)
    return read_survey(find_survey_directory(name, workspace))


def find_survey_directory(name: str, workspace: Path | None = None) -> Path:
    if not (directory := _get_directory(clean_name(name), workspace)).exists():
        raise LeafLensError(f"There is no survey '{name}'. `leaflens survey list` shows them.")
    return directory


def get_survey(survey: Survey | str) -> Survey:
    return open_survey(survey) if isinstance(survey, str) else survey


def read_survey(directory: Path) -> Survey:
    with Survey(directory, directory.name).connect() as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version != SURVEY_FORMAT:
            raise LeafLensError(
                f"The survey in {directory} has format {version}; this release reads "
                f"{SURVEY_FORMAT}."
            )
        name, keeps_positions, crop = database.execute("SELECT * FROM survey").fetchone()
    return Survey(directory, name, bool(keeps_positions), crop)


def list_surveys(workspace: Path | None = None) -> tuple[list[Survey], list[str]]:
    """Return the surveys, the last changed first, and a message for each that cannot be read."""
    paths = (workspace or get_home_directory()).glob(f"surveys/[!.]*/{DATABASE_FILE}")
    surveys, errors = [], []
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
        try:
            surveys.append(read_survey(path.parent))
        except LeafLensError as error:
            errors.append(str(error))
    return surveys, errors


def delete_survey(survey: Survey | str) -> None:
    """Remove a survey with all its photos, also those that wait to be added."""
    directory = find_survey_directory(survey) if isinstance(survey, str) else survey.directory
    with suppress(FileNotFoundError):
        shutil.rmtree(directory.rename(get_temporary_path(directory)))


def set_keeps_positions(survey: Survey, keeps_positions: bool) -> None:
    """Keep the positions of photos added from now on; or stop, and erase those stored."""
    with survey.connect(write=True) as database:
        database.execute("UPDATE survey SET keeps_positions = ?", [keeps_positions])
        if not keeps_positions:
            database.execute("UPDATE photos SET latitude = NULL, longitude = NULL")


def _get_directory(name: str, workspace: Path | None) -> Path:
    if not name:
        raise LeafLensError(translate("Type a name first."))
    key = hashlib.sha256(name.casefold().encode()).hexdigest()[:24]
    return (workspace or get_home_directory()) / "surveys" / key


def _create_survey(directory: Path, name: str) -> None:
    with stage_directory(directory) as staging:
        (staging / DATABASE_FILE).touch()
        with Survey(staging, name).connect() as database:
            database.executescript(SCHEMA)
            database.execute("INSERT INTO survey VALUES (?, 0, NULL)", [name])
