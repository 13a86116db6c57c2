"""The stored leaf detector and segmenter. They belong to a shipped backbone, not to a model."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct

from ..system.atomic import stage_directory
from ..system.paths import SHIPPED_MODELS_DIRECTORY
from .config import Model, create_damage_error, read_verified
from .store import list_shipped_models

LEAF_HEADS_DIRECTORY = "leaves"
HEADS_FILE = "heads.json"


class LeafHeadsConfig(Struct, frozen=True):
    backbone: str
    """The SHA-256 of the backbone whose patch tokens the heads read."""
    heads: dict[str, str]
    """The SHA-256 of each head's weights."""
    credits: tuple[str, ...] = ()


@cache
def load_leaf_heads_config() -> LeafHeadsConfig:
    content = (SHIPPED_MODELS_DIRECTORY / LEAF_HEADS_DIRECTORY / HEADS_FILE).read_bytes()
    return msgspec.json.decode(content, type=LeafHeadsConfig)


def has_token_backbone(model: Model) -> bool:
    """Return whether the leaf heads can read the patch tokens of `model` itself."""
    return load_leaf_heads_config().backbone in model.config.backbones.values()


@cache
def find_token_model() -> Model:
    """Return the shipped model whose backbone the leaf heads read."""
    for model in filter(has_token_backbone, list_shipped_models()):
        return model
    raise create_damage_error(LEAF_HEADS_DIRECTORY, "no shipped model has its backbone")


def read_head_weights(name: str) -> dict[str, np.ndarray]:
    """Return a shipped head's float32 weights by parameter name."""
    path = SHIPPED_MODELS_DIRECTORY / LEAF_HEADS_DIRECTORY / f"{name}.safetensors"
    content = read_verified(path, load_leaf_heads_config().heads[name], LEAF_HEADS_DIRECTORY)
    return {key: value.astype(np.float32) for key, value in safetensors.numpy.load(content).items()}


def write_leaf_heads(
    directory: Path,
    backbone: str,
    weights: Mapping[str, Mapping[str, np.ndarray]],
    credits: tuple[str, ...],
) -> None:
    """Write a new directory with each head's weights in float16, and `HEADS_FILE`."""
    hashes = {}
    with stage_directory(directory) as staging:
        for name, arrays in weights.items():
            content = safetensors.numpy.save(
                {key: np.ascontiguousarray(value, np.float16) for key, value in arrays.items()}
            )
            (staging / f"{name}.safetensors").write_bytes(content)
            hashes[name] = hashlib.sha256(content).hexdigest()
        config = msgspec.json.encode(LeafHeadsConfig(backbone, hashes, credits))
        (staging / HEADS_FILE).write_bytes(msgspec.json.format(config) + b"\n")
