"""The room's shared class set: photos that visitors add knowingly, and the model handed back.

It lives in `room/` in the home: `room.json`, and `photos/<class hash>/<time>-<owner>-<hash>.jpg`.
"""

import hashlib
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import FileLock

from ..data.directory_names import has_repeated_class
from ..data.samples import encode_training_copy
from ..errors import LeafLensError
from ..io.escaping import sanitize_filename
from ..io.photos import Photo
from ..models.config import Model
from ..models.reader import read_model
from ..models.store import get_models_directory
from ..system.atomic import write_atomically
from ..system.paths import create_home_directory, get_home_directory
from . import limits

MAX_CLASSES = 12


class Room(msgspec.Struct, frozen=True):
    classes: tuple[str, ...] = ()
    """Empty while there is no class set."""
    is_open: bool = False
    """Whether visitors may add photos."""
    job_id: str = ""
    """The host's latest training on the set."""
    model: str = ""
    model_version: str = ""
    """The host's model that visitors may use. Another that later gets its name stays private."""


@dataclass(frozen=True)
class RoomPhoto:
    path: Path
    class_name: str
    owner: str


def read_room() -> Room:
    try:
        return msgspec.json.decode((_get_directory() / "room.json").read_bytes(), type=Room)
    except FileNotFoundError:
        return Room()


def update_room(**changes: object) -> None:
    with _lock_room():
        _write_room(msgspec.structs.replace(read_room(), **changes))


def add_classes(names: Sequence[str]) -> None:
    """Open the class set, with `names` after the classes that it has."""
    with _lock_room():
        room = read_room()
        classes = (*room.classes, *filter(None, (" ".join(name.split()) for name in names)))
        if has_repeated_class(classes):
            raise LeafLensError("Two classes have the same name.")
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise LeafLensError(f"A class set has 2 to {MAX_CLASSES} classes; got {len(classes)}.")
        _write_room(msgspec.structs.replace(room, classes=classes, is_open=True))


def remove_class(name: str) -> None:
    """Delete one class and its photos. Two classes must remain."""
    with _lock_room():
        room = read_room()
        if len(classes := tuple(other for other in room.classes if other != name)) < 2:
            raise LeafLensError("A class set needs two classes. Add another first.")
        _write_room(msgspec.structs.replace(room, classes=classes))
        shutil.rmtree(_get_class_directory(name), ignore_errors=True)


def delete_class_set() -> None:
    """Delete the classes and their photos. A model that was handed to the room stays so."""
    with _lock_room():
        _write_room(msgspec.structs.replace(read_room(), classes=(), is_open=False, job_id=""))
        shutil.rmtree(_get_directory() / "photos", ignore_errors=True)


def list_room_photos() -> list[RoomPhoto]:
    """Return the photos, newest first."""
    paths = sorted(_get_directory().glob("photos/*/*-*-*.jpg"), key=lambda p: p.name, reverse=True)
    names = {_get_class_directory(name): name for name in read_room().classes}
    return [RoomPhoto(p, names[p.parent], p.stem.split("-")[1]) for p in paths if p.parent in names]


def add_room_photo(photo: Photo, class_name: str, owner: str) -> None:
    """Add a shrunk copy without metadata. A photo that the set has counts once."""
    content = encode_training_copy(photo)
    digest = hashlib.sha256(content).hexdigest()[:16]
    with _lock_room():
        room, photos = read_room(), list_room_photos()
        if not room.is_open or class_name not in room.classes:
            raise LeafLensError("The host has closed the class set.")
        if twin := next((x for x in photos if x.path.stem.endswith(digest)), None):
            raise LeafLensError(f"{photo.name} is already in {twin.class_name}.")
        own_count = sum(other.owner == owner != "host" for other in photos)
        if len(photos) >= limits.JOB_PHOTOS or own_count >= limits.ROOM_PHOTOS:
            raise LeafLensError(
                f"The class set takes {limits.JOB_PHOTOS:,} photos, and {limits.ROOM_PHOTOS} from "
                "one visitor."
            )
        directory = _get_class_directory(class_name)
        directory.mkdir(parents=True, exist_ok=True)
        write_atomically(directory / f"{time.time_ns()}-{owner}-{digest}.jpg", content)


def remove_room_photo(photo: RoomPhoto) -> None:
    with _lock_room():
        photo.path.unlink(missing_ok=True)


def copy_class_set(directory: Path) -> None:
    """Write the set as `train/<class>/<number>.jpg`, in the order of arrival."""
    with _lock_room():
        for number, photo in enumerate(list_room_photos()[::-1], 1):
            target = directory / "train" / sanitize_filename(photo.class_name)
            target.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photo.path, target / f"{number:04}.jpg")


def hand_model_to_room(model: Model | None) -> None:
    """Let visitors use one of the host's stored models; None takes it back."""
    update_room(model=model.name if model else "", model_version=model.version if model else "")


def find_room_model() -> Model | None:
    room = read_room()
    with suppress(LeafLensError):
        if room.model and (model := read_model(get_models_directory() / room.model)):
            return model if model.version == room.model_version else None
    return None


def _get_directory() -> Path:
    return get_home_directory() / "room"


def _get_class_directory(name: str) -> Path:
    return _get_directory() / "photos" / hashlib.sha256(name.encode()).hexdigest()[:16]


def _lock_room() -> FileLock:
    return FileLock(create_home_directory("room") / "lock")


def _write_room(room: Room) -> None:
    write_atomically(_get_directory() / "room.json", msgspec.json.encode(room))
