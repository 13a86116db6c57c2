import shutil

import pytest
from PIL import ExifTags, Image

from core import read_photo
from core.data.dataset import check_named_classes
from core.data.layouts import read_layout
from core.errors import LeafLensError
from core.models.store import find_model
from core.server import class_set, limits
from tests.support.fixtures import FORMAT_2


def test_photos_count_once_lose_their_metadata_and_keep_their_class(home, photo, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.DateTime] = "2026:05:01 10:00:00"
    photo.image.rotate(90).save(tmp_path / "dated.jpg", exif=exif)
    class_set.add_classes(["../rust", " ", "leaf  spot"])
    class_set.add_room_photo(photo, "../rust", "anna")
    class_set.add_room_photo(read_photo(tmp_path / "dated.jpg"), "leaf spot", "ben")
    with pytest.raises(LeafLensError, match="already in ../rust"):
        class_set.add_room_photo(photo, "leaf spot", "ben")
    newest, oldest = class_set.list_room_photos()
    assert (newest.owner, oldest.owner, read_photo(newest.path).taken) == ("ben", "anna", None)
    class_set.copy_class_set(tmp_path / "copy")
    assert {entry.label for entry in read_layout(tmp_path / "copy").entries} == {
        "_rust",
        "leaf spot",
    }
    class_set.remove_room_photo(oldest)
    assert class_set.list_room_photos() == [newest]
    class_set.delete_class_set()
    assert not list(home.rglob("*.jpg"))


def test_a_closed_or_full_set_and_a_repeated_class_are_refused(home, photo, monkeypatch):
    class_set.add_classes(["rust", "healthy"])
    with pytest.raises(LeafLensError, match="same name"):
        class_set.add_classes(["Rust"])
    monkeypatch.setattr(limits, "ROOM_PHOTOS", 0)
    with pytest.raises(LeafLensError, match="from one visitor"):
        class_set.add_room_photo(photo, "rust", "anna")
    class_set.update_room(is_open=False)
    with pytest.raises(LeafLensError, match="closed"):
        class_set.add_room_photo(photo, "rust", "host")


def test_only_the_model_that_was_handed_over_is_shared(home, tiny):
    directory = shutil.copytree(tiny.directory, home / "models" / "stored")
    class_set.hand_model_to_room(find_model("stored"))
    assert class_set.find_room_model().version == tiny.version
    shutil.rmtree(directory)
    shutil.copytree(FORMAT_2, home, dirs_exist_ok=True)
    assert find_model("stored") and class_set.find_room_model() is None


def test_a_class_can_go_and_none_is_dropped_silently(home, synthetic_set, tmp_path):
    names = {"rust": "drawn_plain", "rust Aug": "drawn_spotted", "healthy": "drawn_striped"}
    class_set.add_classes(list(names))
    for name, directory in names.items():
        for path in sorted((synthetic_set / directory).iterdir())[:7]:
            class_set.add_room_photo(read_photo(path), name, "host")
    class_set.copy_class_set(tmp_path / "all")
    with pytest.raises(LeafLensError, match="class 'rust Aug' can be used.*augmented"):
        check_named_classes(tmp_path / "all", names)
    class_set.remove_class("rust Aug")
    assert {photo.class_name for photo in class_set.list_room_photos()} == {"rust", "healthy"}
    with pytest.raises(LeafLensError, match="two classes"):
        class_set.remove_class("rust")
