"""The taxonomy, read from one TOML file a crop in `crops/`.

The guide text is model-written, and was checked against the sources that each entry names.
"""

import re
import tomllib
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

CROPS_DIRECTORY = Path(__file__).with_name("crops")
Kind = Literal["healthy", "fungus", "oomycete", "bacterium", "virus", "pest", "deficiency"]


class Reference(Struct, frozen=True):
    title: str
    url: str


class Condition(Struct, frozen=True, forbid_unknown_fields=True):
    """A condition of one crop, with its guide entry."""

    id: str
    label: str
    """The class name in data sets and results."""
    name: str
    spellings: tuple[str, ...]
    kind: Kind
    symptom: str
    """An identifier that conditions which look alike share, across crops, such as `rust`."""
    cause: str
    """An identifier that conditions with the same causal agent share, across crops."""
    pathogen: str
    telltale: str
    """The one sign that best distinguishes it from the crop's other conditions."""
    do_now: str
    """The first thing to do in the standing crop, in one short sentence."""
    signs: tuple[str, ...]
    look_alikes: tuple[str, ...]
    management: tuple[str, ...]
    sources: tuple[Reference, ...]


class Crop(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    """Lower case; also the crop's identifier and its file's stem."""
    spellings: tuple[str, ...]
    conditions: tuple[Condition, ...]


@cache
def load_crops() -> dict[str, Crop]:
    """Return every crop by name."""
    return {path.stem: _load_crop(path.stem) for path in sorted(CROPS_DIRECTORY.glob("*.toml"))}


def normalise_name(text: str) -> str:
    """Return `text` in lower case, with punctuation and underscores as single spaces."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def find_crop(spelling: str) -> Crop | None:
    """Return the crop with this name or alternative spelling."""
    key = normalise_name(spelling)
    matches = (crop for crop in load_crops().values() if key in (crop.name, *crop.spellings))
    return next(matches, None)


@lru_cache(maxsize=1024)
def find_condition(crop_name: str, class_name: str) -> Condition | None:
    """Return the condition of a crop that `class_name` spells, with or without `Crop___`."""
    crop = _load_crop(crop_name) if crop_name in _list_crop_names() else find_crop(crop_name)
    key = normalise_name(class_name.rpartition("___")[2])
    for condition in crop.conditions if crop else ():
        own_name = condition.label.rpartition("___")[2]
        spellings = (own_name, condition.id, condition.name, *condition.spellings)
        if key in map(normalise_name, spellings):
            return condition
    return None


@cache
def _list_crop_names() -> frozenset[str]:
    return frozenset(path.stem for path in CROPS_DIRECTORY.glob("*.toml"))


@cache
def _load_crop(name: str) -> Crop:
    content = (CROPS_DIRECTORY / f"{name}.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(content), Crop)
