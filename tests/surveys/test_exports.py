import csv
import io
import json
from collections import Counter

import pytest

from core import LeafLensError, correct_photo, export_survey
from core.messages import use_language
from core.surveys.database import open_survey, set_keeps_positions
from core.surveys.exports import encode_export
from tests.support.surveys import BLIGHT, EARLY, HEALTHY, fill_visit

PLOT, NOTE = "=1+1 <b>é</b>'; DROP TABLE photos", "@SUM(A1)\n<script>"


@pytest.fixture
def filled(home):
    survey = open_survey("<i>Año</i>", create=True)
    set_keeps_positions(survey, True)
    fill_visit(survey, PLOT, 0, 5, healthy=2)
    photos = fill_visit(survey, PLOT, 7, 5, (0.5, 32.25), blight=4, affected=2, healthy=3, cat=1)
    correct_photo(survey, photos[0].id, "healthy", note=NOTE)
    correct_photo(survey, photos[4].id, "early blight")
    return open_survey(survey.name)


def read_rows(content):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_every_export_has_the_corrected_counts_and_keeps_text_as_text(filled):
    photos = read_rows(encode_export(filled, "photos"))[2:]
    expected = {BLIGHT: 3, EARLY: 1, "affected": 1, HEALTHY: 4, "undecided": 1}
    assert list(photos[0])[-1] == "final_finding" and "latitude" not in photos[0]
    assert Counter(row["final_finding"] for row in photos) == expected
    assert (photos[0]["plot"], photos[0]["note"]) == (f"'{PLOT}", f"'{NOTE}")
    visits = read_rows(encode_export(filled, "visits"))[1:]
    assert {r["finding"]: int(r["count"]) for r in visits} == {
        "any": 5,
        BLIGHT: 3,
        EARLY: 1,
        "affected": 1,
    }
    features = json.loads(encode_export(filled, "geojson"))["features"]
    assert Counter(f["properties"]["final_finding"] for f in features[2:]) == expected
    assert [f["geometry"] for f in features[1:3]] == [
        None,
        {"type": "Point", "coordinates": [32.25, 0.5]},
    ]
    report = encode_export(filled, "report").decode()
    assert "5 of 9 assessed" in report and "3 × Tomato: Late blight" in report
    assert "warn nearby growers" in report and report.count("<svg") == 2
    assert not [text for text in ("<i>", "<b>", "<script", "32.25") if text in report]


def test_only_the_report_follows_the_language(filled, tmp_path):
    english = [encode_export(filled, kind) for kind in ("photos", "visits", "geojson")]
    with use_language("sw"):
        assert [encode_export(filled, kind) for kind in ("photos", "visits", "geojson")] == english
    export_survey(filled, path := tmp_path / "report.html", language="es")
    assert "Tomate: Tizón tardío" in path.read_text("utf-8")
    for name, options in (("report.html", {}), ("a.xlsx", {}), ("b.html", {"language": "xx"})):
        with pytest.raises(LeafLensError):
            export_survey(filled, tmp_path / name, **options)


def test_the_commands_add_show_correct_export_and_delete(leaflens, home, leaf_path, tmp_path):
    added = leaflens("survey", "add", "Año", leaf_path, "no.jpg", "--date", "2026-05-01", status=1)
    assert [line.split()[0] for line in added.stdout.splitlines()] == ["added", "unreadable"]
    leaflens("survey", "correct", "año", "1", "--label", "Bean: rust", "--severity", "7")
    visit = json.loads(leaflens("survey", "show", "Año", "--format", "jsonl").stdout)
    assert [visit[k] for k in ("date", "affected_count", "incidence", "severity")] == [
        "2026-05-01",
        1,
        1,
        7,
    ]
    assert "Bean: Rust" in leaflens("survey", "show", "Año").stdout
    assert "Año" in leaflens("survey", "list").stdout
    leaflens("survey", "export", "Año", "--out", "a.csv")
    printed = leaflens("survey", "export", "Año", "--out", "-").stdout
    assert "\ufeff" + printed == (tmp_path / "a.csv").read_text("utf-8")
    leaflens("survey", "delete", "Año", "--yes")
    assert "no survey" in leaflens("survey", "show", "Año", status=2).stderr
