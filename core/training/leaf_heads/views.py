"""Views with their patch tokens, and the cache that makes each step of the training resumable."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from PIL import Image

from ...data.augmentation import jitter_colour
from ...data.scenes import LeafPhoto
from ...inference.leaf_heads import TOKEN_INPUT_SIZE, extract_token_features
from ...models.config import Model
from ...system.atomic import get_temporary_path
from ...system.threads import map_ordered
from .fitting import Arrays

MAX_BOX_COUNT = 24


def run_cached(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    """Return the arrays stored at `path`, which `compute` makes if there are none."""
    if not path.exists():
        arrays = {name: np.ascontiguousarray(values) for name, values in compute().items()}
        safetensors.numpy.save_file(arrays, temporary_path := get_temporary_path(path))
        temporary_path.replace(path)
    return safetensors.numpy.load_file(path)


def encode_views(
    photos: Iterable[LeafPhoto], model: Model, colour: float = 0, mask_size: int = 0
) -> Arrays:
    """Return the views' arrays, with the patch tokens of `model`.

    colour: the strength of a random change of colour. mask_size: if not 0, add `rgb` and `mask`.
    """

    def encode_view(photo: LeafPhoto) -> Arrays:
        size = (mask_size, mask_size)
        image = photo.image
        if colour:
            pixels = jitter_colour(torch.tensor(np.asarray(image)).permute(2, 0, 1), colour)
            image = Image.fromarray(pixels.permute(1, 2, 0).numpy())
        rgb = np.asarray(image.resize((TOKEN_INPUT_SIZE,) * 2, Image.Resampling.BICUBIC))
        boxes = np.zeros((MAX_BOX_COUNT, 4), np.float32)
        boxes[: len(photo.boxes)] = photo.boxes[:MAX_BOX_COUNT]
        tokens = extract_token_features(rgb, model).patch_tokens
        view: Arrays = {"tokens": np.asarray(tokens, np.float16), "boxes": boxes}
        if mask_size and photo.mask:
            view["rgb"] = np.asarray(image.resize(size, Image.Resampling.BICUBIC))
            view["mask"] = np.asarray(photo.mask.resize(size, Image.Resampling.NEAREST))
        return view

    views = list(map_ordered(encode_view, photos))
    return {name: np.stack([view[name] for view in views]) for name in views[0]}


def concatenate_views(*parts: Arrays) -> Arrays:
    """Return the fields of the first part, joined over all."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
