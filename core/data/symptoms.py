"""Symptom masks to train on: traced ones, and model-labelled ones from a leaf's colours."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab

from ..io.photos import read_photo, shrink_image
from ..taxonomy.catalog import Condition
from .entries import Split
from .mask_values import LEAF, SYMPTOM, UNSURE_LEAF
from .scenes import LeafPhoto, attach_mask

TRACED_SET = "coffee_masks"
TRACED_SIZE = 768
MIN_SYMPTOM_FRACTION = 0.005
RIM_WIDTH = 4
"""Pixels inside the outline that may still be background, and so are never a sure symptom."""


def label_symptoms(image: Image.Image, is_leaf: np.ndarray, condition: Condition) -> np.ndarray:
    """Return a mask, uint8, of the shape of `is_leaf`: bool, (H, W).

    A healthy leaf has no symptom, whatever its colours. On any other, tissue is a symptom where
    its CIELAB hue has turned from the leaf's own green towards yellow or brown or, under mildew,
    where it has whitened. Tissue between the two, or too grey to have a hue, is unsure.
    """
    if condition.kind == "healthy":
        return is_leaf * np.uint8(LEAF)
    rgb = np.asarray(image.resize(is_leaf.shape[::-1], Image.Resampling.BICUBIC))
    lightness, a, b = np.moveaxis(rgb2lab(ndimage.gaussian_filter(rgb, (0.7, 0.7, 0))), -1, 0)
    chroma, hue = np.hypot(a, b), (np.degrees(np.arctan2(b, a)) + 50) % 360 - 50
    is_inner = ndimage.binary_erosion(is_leaf, iterations=RIM_WIDTH, border_value=1)
    is_green = is_inner & (chroma > 8) & (hue > 100) & (hue < 200)
    if is_green.sum() < 0.02 * is_leaf.sum():  # No green is left to compare with.
        is_green, own_hue = is_leaf, 115.0
    else:
        own_hue = max(float(np.quantile(hue[is_green], 0.65)), 110)
    own_chroma, own_lightness = np.quantile(chroma[is_green], 0.7), np.median(lightness[is_green])
    is_symptom = (hue < min(own_hue - 14, 108)) & (chroma > 4)
    is_sound = (hue > min(own_hue - 8, 117)) & (chroma > 0.4 * own_chroma)
    local_hue = ndimage.gaussian_filter(np.where(is_green, hue, own_hue), 14)
    is_spot = (hue < np.minimum(local_hue - 11, 120)) & (chroma > 7)
    is_symptom |= ndimage.binary_opening(is_spot, np.ones((3, 3)))  # Veins are thinner.
    is_sound &= hue > np.minimum(local_hue - 7, 128)
    if "powdery" in condition.id:
        is_pale = lightness > np.quantile(lightness[is_leaf], 0.15) + 12
        is_symptom |= is_pale & (chroma < 0.6 * np.quantile(chroma[is_green], 0.9))
        is_sound &= ~is_pale
    is_sound &= lightness > 0.55 * own_lightness
    is_core = ndimage.binary_opening(is_symptom & is_inner, np.ones((2, 2)))
    is_core |= ndimage.binary_fill_holes(is_core) & ~is_sound  # A lesion's grey centre.
    is_core = ndimage.binary_dilation(is_core, iterations=RIM_WIDTH, mask=is_symptom & is_leaf)
    # Pale green keeps its hue; and where next to nothing was found, the symptoms were missed.
    is_sound &= condition.kind not in ("virus", "deficiency")
    is_sound &= is_core.sum() > MIN_SYMPTOM_FRACTION * is_leaf.sum()
    choices = [~is_leaf, is_core, is_sound & ~is_symptom]
    return np.select(choices, [0, SYMPTOM, LEAF], UNSURE_LEAF).astype(np.uint8)


def read_traced_photos(directory: Path, split: Split) -> Iterator[tuple[Path, LeafPhoto]]:
    """Yield the photos of a set with `images/` and `masks/`: black background, green leaf and
    red symptom. Validation is the last tenth of its `train` directory."""
    paths = sorted((directory / ("test" if split == "test" else "train") / "images").iterdir())
    cut = len(paths) * 9 // 10
    for path in {"train": paths[:cut], "validation": paths[cut:], "test": paths}[split]:
        image = shrink_image(read_photo(path).image, TRACED_SIZE)
        colours = np.asarray(read_photo(path.parents[1] / "masks" / f"{path.stem}.png").image) > 100
        mask = np.select([colours[..., 0], colours[..., 1]], [SYMPTOM, LEAF]).astype(np.uint8)
        yield path, attach_mask(LeafPhoto(image, np.empty((0, 4)), is_plain=True), mask)
