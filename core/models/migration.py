"""Reading a format-1 model as format 2, in memory. Its directory is never changed.

Format 1 kept every part beside `model.json`, and HOG fusion's dense layers in the branches.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct
from safetensors import SafetensorError

from ..errors import LeafLensError
from ..networks.config import NetworkConfig
from ..networks.registry import HOG_FUSION
from ..taxonomy.labels import create_label
from .config import (
    CLASSIFIER_HEAD,
    CONFIG_FILE,
    OOD_HEAD,
    ActivationRanges,
    Calibration,
    Metrics,
    Model,
    ModelConfig,
    Provenance,
    QualityThresholds,
    read_verified,
)
from .tensors import load_tensors

_DENSE_PREFIX = "stages.dense.0."
_HEAD_NAMES = {"head": CLASSIFIER_HEAD, "strangers": OOD_HEAD}
_NORMALISATION = {"mean": [0.485, 0.456, 0.406], "deviation": [0.229, 0.224, 0.225]}


class _Label(Struct):
    name: str
    crop: str
    photos: dict[str, int] = {}


class _Floors(Struct, frozen=True):
    leaf: float = 0.0
    sharpness: float = 0.1
    brightness: float = 50.0
    side: float = 96.0


class _Calibration(Struct, frozen=True):
    temperature: float = 1.0
    threshold: float = 0.8
    floors: _Floors = _Floors()


class Format1Config(Struct, kw_only=True):
    format: Literal[1]
    architecture: str
    branches: tuple[str, ...]
    input_size: int
    shortcut: bool = True
    normalisation: dict[str, list[float]] | None = None
    labels: tuple[_Label, ...]
    calibration: _Calibration = _Calibration()
    recipe: dict[str, Any] = {}
    provenance: Provenance = Provenance()
    credits: tuple[str, ...] = ()
    figures: dict[str, Metrics] = {}
    files: dict[str, str] = {}
    ranges: dict[str, ActivationRanges] = {}

    @property
    def version(self) -> str:
        """The version that format-1 jobs recorded for this model."""
        content = (self.files, self.labels, self.calibration, self.ranges)
        return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:12]


def read_format_1_config(directory: Path) -> Format1Config | None:
    """Return the model's configuration as stored; None unless it is a format-1 model."""
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode((directory / CONFIG_FILE).read_bytes(), type=Format1Config)
    return None


def migrate_model(directory: Path, content: bytes) -> Model:
    """Return the model in `directory`, whose format-1 `model.json` is `content`."""
    old = msgspec.json.decode(content, type=Format1Config)
    network = NetworkConfig(old.architecture, old.branches, len(old.labels), old.input_size)
    if set(old.files) - {"strangers"} != {*network.branches, "head"}:
        raise LeafLensError("its files are not those of its branches")
    if old.normalisation not in (None, _NORMALISATION):
        raise LeafLensError("it asks for another normalisation than ImageNet's")
    paths = {part: directory / f"{part}.safetensors" for part in old.files}
    contents = _move_dense_layers(old, paths) if old.architecture == HOG_FUSION else {}
    hashes = old.files | {part: hashlib.sha256(c).hexdigest() for part, c in contents.items()}
    calibration = old.calibration
    config = ModelConfig(
        architecture=old.architecture,
        branches=old.branches,
        input_size=old.input_size,
        head_type="shortcut" if old.shortcut else "paper",
        backbones={name: hashes[name] for name in old.branches},
        heads={new: hashes[name] for name, new in _HEAD_NAMES.items() if name in hashes},
        labels=tuple(create_label(label.name, label.crop) for label in old.labels),
        photo_counts={label.name: label.photos for label in old.labels},
        calibration=Calibration(
            calibration.temperature,
            calibration.threshold,
            quality=QualityThresholds(*msgspec.structs.astuple(calibration.floors)),
        ),
        recipe=old.recipe,
        provenance=old.provenance,
        credits=old.credits,
        metrics=old.figures,
        activation_ranges=old.ranges,
    )
    parts: dict[str, Path | bytes] = {**paths, **contents}
    return Model(
        directory,
        msgspec.convert(msgspec.to_builtins(config), ModelConfig),  # Checks the constraints.
        {_HEAD_NAMES.get(part, part): source for part, source in parts.items()},
    )


def migrate_dense_key(key: str, branch_index: int) -> str | None:
    """Return the head's key for a format-1 branch's dense tensor; None for other tensors."""
    if not key.startswith(_DENSE_PREFIX):
        return None
    return f"projections.{branch_index}.{key.removeprefix(_DENSE_PREFIX)}"


def _move_dense_layers(old: Format1Config, paths: dict[str, Path]) -> dict[str, bytes]:
    parts = {
        part: _load_tensors(read_verified(paths[part], old.files[part], paths[part].parent.name))
        for part in (*old.branches, "head")
    }
    for index, branch in enumerate(old.branches):
        for key in list(parts[branch]):
            if head_key := migrate_dense_key(key, index):
                parts["head"][head_key] = parts[branch].pop(key)
    return {part: safetensors.numpy.save(tensors) for part, tensors in parts.items()}


def _load_tensors(content: bytes) -> dict[str, np.ndarray]:
    from ml_dtypes import bfloat16

    try:
        return load_tensors(content, bfloat16)
    except (SafetensorError, KeyError) as error:
        raise LeafLensError(f"its weights cannot be read ({error})") from error
