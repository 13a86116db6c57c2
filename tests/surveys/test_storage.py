import datetime
import io
import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import ExifTags, Image

from core import LeafLensError, add_to_survey, delete_survey, list_surveys, list_visits
from core.jobs.job import list_jobs
from core.jobs.scheduler import cancel_job
from core.jobs.surveys import ensure_survey_job
from core.surveys.adding import Placement, store_photo
from core.surveys.database import DATABASE_FILE, open_survey, set_keeps_positions
from core.surveys.inbox import count_waiting_photos, enqueue_photos, list_skipped
from core.surveys.photos import list_positions, read_copy, read_photos
from tests.support.fixtures import FIXTURES, wait_until
from tests.support.surveys import create_new_photo, fill_visit


def save_with_metadata(path, position):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.DateTime] = "2026:04:09 10:00:00"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(
        {1: "N", 2: (position, 0, 0), 3: "E", 4: (position, 0, 0)}
    )
    Image.open(path).save(file, "PNG", exif=exif)
    return file.getvalue()


def test_a_photo_counts_once_and_keeps_no_position_unless_asked(home, leaf_path, held_out_set):
    outcomes, others = [], sorted(held_out_set.glob("*/*"))
    photos = [save_with_metadata(leaf_path, 12.5), leaf_path, leaf_path, b"broken"]
    survey = add_to_survey("Año  1", photos, "B", on_photo=lambda a: outcomes.append(a.outcome))
    assert outcomes == ["added", "duplicate", "duplicate", "unreadable"]
    (photo,) = read_photos(survey)
    assert (photo.date, photo.result.position) == (datetime.date(2026, 4, 9), None)
    assert not Image.open(io.BytesIO(read_copy(survey, photo.id))).getexif()
    located = [save_with_metadata(others[0], 12.5), save_with_metadata(others[1], 0)]
    survey = add_to_survey("an\u0303o 1 ", located, " b", "2026-04-09", gps=True)
    assert [(v.plot, v.photo_count) for v in list_visits("AÑO 1")] == [("B", 3)]
    assert [row[1:3] for row in list_positions(survey)] == [(12.5, 12.5)]
    add_to_survey("Año 1", photos[0])
    assert len(list_positions(survey)) == 2
    set_keeps_positions(survey, False)
    assert [photo.result.position for photo in read_photos(survey)] == [None] * 3
    delete_survey("año 1")
    with pytest.raises(LeafLensError, match="deleted"):
        enqueue_photos(survey, [("a.jpg", b"a")], Placement(), None)
    assert not list((home / "surveys").iterdir())


def test_a_date_from_an_unset_clock_counts_as_none():
    placement = Placement(default_date=datetime.date(2026, 5, 1))
    days = [placement.get_date(datetime.datetime(year, 1, 1)).year for year in (1970, 2025, 2090)]
    assert days == [2026, 2025, 2026]


@pytest.mark.parametrize(
    "options", [{"date": "2026-02-30"}, {"crop": "cat"}, {"photos": "no.jpg"}, {"plot": "x" * 101}]
)
def test_a_wrong_call_creates_no_survey(home, leaf_path, options):
    with pytest.raises(LeafLensError):
        add_to_survey("new", **{"photos": leaf_path} | options)
    assert list_surveys() == ([], [])


def test_writers_at_once_store_each_photo_once(home):
    photos = [create_new_photo("blight", f"{index}.jpg") for index in range(25)]

    def write_all(_):
        survey = open_survey("shared", create=True)
        return sum(store_photo(survey, photo).outcome == "added" for photo in photos)

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(write_all, range(4))) == list_visits("shared")[0].photo_count == 25


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_loses_no_photo_that_was_reported(survey):
    program = (
        "import resource\nfrom tests.support.surveys import fill_visit\n"
        "from core.surveys.database import open_survey\nsurvey = open_survey('North field')\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))\n"
        "for day in range(999): print(fill_visit(survey, day=day, blight=1)[0].id)"
    )
    done = subprocess.run(
        [sys.executable, "-B", "-c", program],
        capture_output=True,
        text=True,
        cwd=FIXTURES.parents[1],
    )
    assert "The disk is full" in done.stderr
    assert [str(photo.id) for photo in read_photos(survey)] == done.stdout.split() != []
    assert fill_visit(survey, "later", blight=1)[0].id


def test_waiting_uploads_are_added_after_their_job_is_killed(survey, held_out_set):
    files = [(path.name, path.read_bytes()) for path in sorted(held_out_set.glob("*/*"))]
    enqueue_photos(survey, [*files, ("empty.jpg", b"")], Placement("A"), None)
    assert ensure_survey_job(survey) is None
    wait_until(lambda: list_visits(survey))
    cancel_job(list_jobs()[0])
    wait_until(lambda: ensure_survey_job(survey) or not list_jobs())
    assert (count_waiting_photos(survey), list_visits(survey)[0].photo_count) == (0, len(files))
    assert list_skipped(survey)[-1] == "empty.jpg: the file is empty"


def test_a_workspace_sees_only_its_own_surveys(survey, home):
    visitor = home / "visitors" / "a"
    assert list_surveys(visitor) == ([], [])
    assert open_survey("../North field", True, visitor).directory.parent == visitor / "surveys"
    assert list_surveys()[0] == [survey]


def test_a_newer_or_damaged_survey_is_named_and_left_alone(survey):
    path = survey.directory / DATABASE_FILE
    sqlite3.connect(path).execute("PRAGMA user_version = 9").connection.close()
    assert "has format 9" in list_surveys()[1][0]
    path.write_bytes(b"not a database" * 99)
    with pytest.raises(LeafLensError, match="cannot be used"):
        open_survey("North field", create=True)
    assert path.read_bytes() == b"not a database" * 99
    delete_survey("North field")
    assert list_surveys() == ([], [])


def test_a_stored_survey_of_format_1_opens_whole(home):
    shutil.copytree(FIXTURES / "survey-format-1", home, dirs_exist_ok=True)
    expected = json.loads((home / "expected.json").read_text("utf-8"))
    (survey,), _ = list_surveys()
    photos = list(read_photos(survey))
    assert [visit.to_dict() for visit in list_visits(survey)] == expected["visits"]
    assert [[p.note, p.severity, p.result.model_version] for p in photos] == expected["photos"]
    assert all(Image.open(io.BytesIO(read_copy(survey, photo.id))).width for photo in photos)
    assert len(list_positions(survey)) == 2
