import json
import shutil

import pytest

from core import Settings, train
from core.errors import LeafLensError
from tests.support.fixtures import SMALL_SETTINGS


def test_check_shows_classes_splits_and_skipped_files(leaflens, synthetic_set, tmp_path):
    (shutil.copytree(synthetic_set, tmp_path / "set") / "drawn_plain" / "a.gif").touch()
    summary = json.loads(leaflens("data", "check", "set", "--format", "json").stdout)
    assert summary["class_counts"] == {"drawn_plain": 14, "drawn_spotted": 14, "drawn_striped": 14}
    assert summary["split_counts"]["drawn_plain"] == {"train": 12, "validation": 2, "test": 0}
    lines = leaflens("data", "check", "set").stdout.splitlines()
    assert lines[0].startswith("Skipped drawn_plain/a.gif: its format is not read")
    assert lines[-1].split() == ["12", "2", "0", "drawn_striped"]


@pytest.mark.parametrize("settings", [SMALL_SETTINGS, Settings("crops")])
def test_a_refused_training_leaves_nothing(leaf_path, tmp_path, settings):
    with pytest.raises(LeafLensError, match="to train on|needs these data sets"):
        train(leaf_path.parent, tmp_path / "model", settings)
    assert not list(tmp_path.iterdir())


def test_the_confusion_matrix_is_headed_by_numeric_class_names(
    leaflens, tiny_copy, held_out_set, tmp_path
):
    text = (tiny_copy / "model.json").read_text("utf-8")
    for name, number in {"drawn_plain": "1", "drawn_spotted": "10", "drawn_striped": "2"}.items():
        text = text.replace(name, number)
        shutil.copytree(held_out_set / name, tmp_path / "set" / number)
    (tiny_copy / "model.json").write_text(text, "utf-8")
    header, *rows = leaflens("evaluate", "set", "--model", tiny_copy).stdout.splitlines()[-4:]
    assert header.split() == [row.split()[0] for row in rows] == ["1", "10", "2"]


def test_a_home_that_cannot_be_written_gets_a_sentence(leaflens, leaf_path, monkeypatch):
    monkeypatch.setenv("LEAFLENS_HOME", str(leaf_path / "home"))
    error = leaflens("survey", "add", "field", leaf_path, status=2).stderr
    assert "Set LEAFLENS_HOME to a directory" in error
