"""The manifests of public data sets, which downloads, recipes and model cards all read."""

from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct


class Download(Struct, frozen=True, forbid_unknown_fields=True):
    """A zip of `.../<class>/<photo>`."""

    path: str
    """Relative to the manifest's `base_url`."""
    sha256: str | None = None
    split: str | None = None
    """The split of all its photos; None if `split_lists` or the directory above a class says."""


class Usage(Struct, frozen=True, forbid_unknown_fields=True):
    """How a shipped model's recipe uses a data set."""

    repeat: float = 1.0
    """How often an epoch shows each photo."""
    label: str | None = None
    """One label for all photos, in place of their class directories."""
    is_outlier: bool = False
    """Its plants that are not covered train the out-of-distribution head only."""


class Manifest(Struct, frozen=True, forbid_unknown_fields=True):
    credit: str
    licence: str
    setting: Literal["lab", "field", "mixed", ""] = ""
    crop: str | None = None
    """The crop of classes whose names do not give one."""
    is_sequential: bool = False
    """Whether consecutive files often show one leaf."""
    labels: dict[str, str] = {}
    """The label of each class that the makers name otherwise. If any is given, only these
    classes are downloaded."""
    usage: dict[str, Usage] = {}
    """By the `sources` key of a recipe."""
    classes: tuple[str, ...] = ()
    """The labels of a set that can be downloaded, if `labels` does not give them."""
    megabytes: int = 0
    """About the size of all its downloads."""
    base_url: str = ""
    """With `{revision}` in place of the pinned version."""
    revision: str = ""
    downloads: tuple[Download, ...] = ()
    split_lists: dict[str, str] = {}
    """By split, the path of a text file that lists its photos."""
    leaf_map: str | None = None
    """The path of a JSON file that maps camera file names to leaves."""


@cache
def load_manifests() -> dict[str, Manifest]:
    """Return the manifests by the name of the set's directory."""
    content = Path(__file__).with_suffix(".toml").read_bytes()
    return msgspec.toml.decode(content, type=dict[str, Manifest])


def list_sources(key: str | None) -> dict[str, Usage]:
    """Return the data sets that a recipe's `sources` key selects, by name."""
    return {name: m.usage[key] for name, m in load_manifests().items() if key and key in m.usage}


def list_downloadable_sets() -> list[str]:
    return [name for name, manifest in load_manifests().items() if manifest.downloads]


def format_credit(name: str) -> str | None:
    manifest = load_manifests().get(name)
    return f"{manifest.credit}. {manifest.licence}." if manifest and manifest.credit else None
