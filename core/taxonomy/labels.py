"""A class as a crop and a condition, and how a data set's class names resolve to those."""

import re
from collections.abc import Collection
from typing import Annotated

from msgspec import Meta, Struct

from .catalog import Condition, find_condition, find_crop, load_crops, normalise_name

UNKNOWN_CROP = "plant"
Name = Annotated[str, Meta(min_length=1, max_length=255)]


class Label(Struct, frozen=True):
    """A class. A user's own need not be in the taxonomy."""

    name: Name
    """The class's directory name."""
    crop: Name
    is_healthy: bool

    @property
    def condition(self) -> Condition | None:
        """The taxonomy's entry, if it has one."""
        return find_condition(self.crop, self.name)


def create_label(name: str, crop: str) -> Label:
    """Return the label of a class of `crop`. It is healthy if its name says so."""
    words = normalise_name(name.rpartition("___")[2])
    return Label(name, crop, re.search(r"(?<!not )(?<!non )\bhealthy\b", words) is not None)


def resolve_labels(names: Collection[str], default_crop: str | None = None) -> list[Label]:
    """Return a label for each class name of one data set, in order.

    The crop is the first of: the name's own `Crop___` prefix; `default_crop`; the crop whose
    taxonomy labels are all among `names`; the only crop that the other names mention; unknown.
    """
    prefixed = {name: prefix for name in names if (prefix := _parse_crop_prefix(name))}
    complete: dict[str, str] = {}
    mentioned = set(prefixed.values())
    for crop in load_crops().values():
        present = [c for c in crop.conditions if c.label in names and c.label not in prefixed]
        if len(present) == len(crop.conditions):
            complete |= {condition.label: crop.name for condition in present}
        if prefixed and any(condition.kind != "healthy" for condition in present):
            mentioned.add(crop.name)
    fallback = mentioned.pop() if len(mentioned) == 1 else UNKNOWN_CROP
    default = (default_crop or "").strip().lower()[:255]
    return [
        create_label(name, prefixed.get(name) or default or complete.get(name, fallback))
        for name in names
    ]


def qualify_label(label: Label, source_name: str) -> Label:
    """Return `label` under a name that means the same class in every data set.

    That is the taxonomy's label, or else `crop___name`. An unknown crop is named after its set.
    """
    if label.condition and (crop := find_crop(label.crop)):
        return Label(label.condition.label, crop.name, label.is_healthy)
    if "___" in label.name:
        return label
    crop_name = source_name.replace("_", " ") if label.crop == UNKNOWN_CROP else label.crop
    return Label(f"{crop_name}___{label.name}", crop_name.lower(), label.is_healthy)


def get_class_key(label: Label) -> str:
    """Return a key that two labels share if they spell the same class."""
    if label.condition:
        return label.condition.label
    name = normalise_name(label.name.rpartition("___")[2])
    return f"{label.crop} {name}" if find_crop(label.crop) else name


def _parse_crop_prefix(name: str) -> str | None:
    prefix, separator, _ = name.partition("___")
    if not separator or not prefix:
        return None
    return (re.split(r"[(,]", prefix)[0].replace("_", " ").strip() or prefix).lower()
