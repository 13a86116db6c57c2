"""The segmenter's output for one leaf, and the mask and severity that follow from it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..data.mask_values import LEAF, SYMPTOM
from ..errors import LeafLensError
from ..inference.leaf_heads import SEGMENTER_SIZE, run_segmenter
from ..inference.predictor import Features
from ..io.boxes import expand_box, to_region_coordinates
from ..io.photos import Box, Photo

DEFAULT_SENSITIVITY = 0.5
SENSITIVITY_RANGE = 8.0
"""Sensitivities from 0 to 1 span this many logits."""
LEVELS_PER_LOGIT = 16
"""Logits are stored as uint8, with 128 for 0."""
SYMPTOM_BIAS = 2.0
"""Added to the symptom logits: people trace wider than the colour labels. Set on validation."""
RIM_MARGIN = 1.0
"""A symptom needs a leaf logit above this: the outline's last pixels may be soil."""
MIN_FILL = 0.12
"""A mask that fills less of its box is no outline of that leaf."""


@dataclass(frozen=True)
class SymptomMap:
    region: Box
    """The part of the photo that the map spans."""
    content: bytes
    """The zlib-compressed levels of leaf and of symptom, uint8, (2, 384, 384)."""

    def render(self, size: tuple[int, int], sensitivity: float = DEFAULT_SENSITIVITY) -> np.ndarray:
        """Return the region's mask at `size`, (width, height): uint8, (height, width)."""
        levels = np.frombuffer(zlib.decompress(self.content), np.uint8)
        leaf, symptom = (
            np.asarray(Image.fromarray(layer).resize(size, Image.Resampling.BILINEAR))
            for layer in levels.reshape(2, SEGMENTER_SIZE, SEGMENTER_SIZE)
        )
        shift = (sensitivity - DEFAULT_SENSITIVITY) * SENSITIVITY_RANGE * LEVELS_PER_LOGIT
        return (leaf >= 128) * (np.uint8(LEAF) + (symptom >= round(128 - shift)))

    def compute_severity(self, sensitivity: float = DEFAULT_SENSITIVITY) -> float | None:
        return count_severity(self.render((SEGMENTER_SIZE, SEGMENTER_SIZE), sensitivity))


def check_sensitivity(sensitivity: float) -> None:
    if not 0 <= sensitivity <= 1:
        raise LeafLensError(f"sensitivity must be from 0 to 1; got {sensitivity}.")


def segment_view(view: Photo, features: Features, box: Box, region: Box) -> SymptomMap | None:
    """Return the map of the leaf in `box`; None if it cannot be outlined.

    view, features: the photo's `region`, and the shipped backbone's features of it.
    """
    assert features.patch_tokens is not None
    prompt = to_region_coordinates(np.array(box), np.array(region))
    logits = run_segmenter(features.patch_tokens, prompt, view.to_array(SEGMENTER_SIZE))
    logits[1] = np.minimum(logits[1] + SYMPTOM_BIAS, logits[0] - RIM_MARGIN)
    left, top, right, bottom = (
        (expand_box(prompt, (1, 1), 0.1) * SEGMENTER_SIZE).round().astype(int)
    )
    levels = np.zeros(logits.shape, np.uint8)
    window = np.s_[:, top:bottom, left:right]
    levels[window] = (128 + LEVELS_PER_LOGIT * logits[window]).clip(40, 216)
    if np.mean(levels[0] >= 128) <= MIN_FILL * np.prod(prompt[2:] - prompt[:2]):
        return None
    return SymptomMap(region, zlib.compress(levels.tobytes(), 1))


def render_mask(
    maps: Sequence[SymptomMap], size: tuple[int, int], sensitivity: float = DEFAULT_SENSITIVITY
) -> np.ndarray:
    """Return a photo's mask at `size`, (width, height): uint8, (height, width), with 0 for
    background, 1 for leaf and 2 for symptom."""
    mask = np.zeros(size[::-1], np.uint8)
    for symptom_map in maps:
        left, top, right, bottom = np.round(np.tile(size, 2) * symptom_map.region).astype(int)
        if (window := mask[top:bottom, left:right]).size:
            np.maximum(window, symptom_map.render(window.shape[::-1], sensitivity), out=window)
    return mask


def count_severity(mask: np.ndarray) -> float | None:
    """Return the percentage of the leaf's area that is symptom; None without a leaf."""
    area = np.count_nonzero(mask)
    return round(100 * int(np.count_nonzero(mask == SYMPTOM)) / int(area), 2) if area else None
