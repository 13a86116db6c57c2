"""Choosing which of the detector's boxes are read, and from which region of the photo."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ..io.boxes import compute_areas, expand_box, intersect_boxes, merge_detections
from ..io.photos import WHOLE_PHOTO, Box, Photo

MIN_MAIN_SCORE = 0.25
MIN_OTHER_SCORE = 0.42
"""The detector's least scores for the main leaf, and for every further one."""
MAX_CONTAINMENT = 0.7
"""A box is a duplicate if it and a better one share this fraction of the smaller's area."""
MIN_LEAF_PIXELS = 72
"""The least side of a square with the area of a further leaf's box."""
MAX_LEAF_COUNT = 12
FOCUS_SIZE = 512
NOISE_DETAIL = 1.0
"""The fine detail, in grey levels, that rounding and compression leave in a blurred area."""
MIN_RELATIVE_FOCUS = 0.08
"""A leaf with less fine detail than this, relative to the sharpest leaf, is background."""
CLOSE_UP_AREA = 0.2
"""From this fraction of the frame, a centred or only leaf makes the photo a close-up."""
MAX_CLOSE_UP_ASPECT = 2.4
MAX_CENTRE_OFFSET = 0.35
"""A box is centred if the photo's centre is this near its own, in units of its sides."""
MIN_RELATIVE_AREA = 0.6
"""Beside a centred close-up leaf, one with less of its area is a minor leaf."""
MAX_TRIM = 0.15
"""The fraction of a leaf's box that its region may lose to keep a neighbour out."""


def select_boxes(boxes: np.ndarray, scores: np.ndarray, photo: Photo) -> list[Box]:
    """Return the distinct leaves in focus, the main one first. boxes: (N, 4). scores: (N,)."""
    boxes, scores = merge_detections(boxes, scores, MIN_MAIN_SCORE)
    areas, selected = compute_areas(boxes), list[Box]()
    detail = measure_detail(photo.image, boxes) if len(boxes) > 1 else np.ones(len(boxes))
    focus = (detail - NOISE_DETAIL).clip(0)
    is_visible = (focus >= MIN_RELATIVE_FOCUS * focus.max(initial=0)) & (areas > 1e-4)
    is_large = areas * np.prod(photo.size) >= MIN_LEAF_PIXELS**2
    for index in np.argsort(-scores * areas**0.25):
        box, is_sure = to_box(boxes[index]), scores[index] >= MIN_OTHER_SCORE and is_large[index]
        if is_visible[index] and (not selected or is_sure and not is_duplicate(box, selected)):
            selected.append(box)
    return selected[:MAX_LEAF_COUNT]


def measure_detail(image: Image.Image, boxes: np.ndarray) -> np.ndarray:
    """Return the mean magnitude of the Laplacian in the middle of each box: (N,), grey levels."""
    small = image.convert("L").resize((FOCUS_SIZE, FOCUS_SIZE), Image.Resampling.BOX)
    grey = np.asarray(small, np.int16)
    neighbours = grey[:-2, 1:-1] + grey[2:, 1:-1] + grey[1:-1, :-2] + grey[1:-1, 2:]
    detail = np.abs(4 * grey[1:-1, 1:-1] - neighbours)
    inner = (0.85 * boxes + 0.15 * np.roll(boxes, 2, 1)) * (len(detail) - 1)
    return np.array(
        [detail[y0 : y1 + 1, x0 : x1 + 1].mean() for x0, y0, x1, y1 in inner.astype(int)]
    )


def is_sharp_around(photo: Photo, box: Box) -> bool:
    """Return whether the whole photo has at least half the fine detail of `box`."""
    overall, own = measure_detail(photo.image, np.array([WHOLE_PHOTO, box]))
    return bool(overall >= own / 2)


def list_minor_boxes(boxes: Sequence[Box]) -> list[Box]:
    """Return the small leaves around the centred main leaf of a close-up."""
    corners = np.reshape(boxes, (-1, 4))
    areas, sides = compute_areas(corners), corners[:, 2:] - corners[:, :2]
    offsets = np.abs((corners[:, :2] + corners[:, 2:]) / 2 - 0.5) / sides
    if not boxes or areas[0] < CLOSE_UP_AREA or offsets[0].max() > MAX_CENTRE_OFFSET:
        return []
    return [
        box for box, area in zip(boxes, areas, strict=True) if area < MIN_RELATIVE_AREA * areas[0]
    ]


def is_close_up(boxes: Sequence[Box], size: tuple[int, int]) -> bool:
    """Return whether the whole photo, of `size` pixels, is the best view of its only leaf."""
    min_area = CLOSE_UP_AREA if max(size) <= MAX_CLOSE_UP_ASPECT * min(size) else 0.5
    return len(boxes) == 1 and bool(compute_areas(np.array(boxes[0])) >= min_area)


def find_region(box: Box, others: Sequence[Box], size: tuple[int, int]) -> Box:
    """Return `box` with a margin that stops at the leaves beside it, whose symptoms would
    otherwise be taken for its own."""
    own = np.array(box)
    region, core = expand_box(own, size), (1 - MAX_TRIM) * own + MAX_TRIM * np.roll(own, 2)
    for other in map(np.array, others):
        shared = np.minimum(own[2:], other[2:]) - np.maximum(own[:2], other[:2])
        for axis in np.flatnonzero((shared > 0.5 * (own[2:] - own[:2]))[::-1]):
            if other[axis] >= core[axis + 2]:
                region[axis + 2] = min(region[axis + 2], other[axis])
            elif other[axis + 2] <= core[axis]:
                region[axis] = max(region[axis], other[axis + 2])
    return to_box(region)


def is_duplicate(box: Box, others: Sequence[Box]) -> bool:
    first, second = np.array(box), np.reshape(others, (-1, 4))
    smaller = np.minimum(compute_areas(first), compute_areas(second))
    return bool((compute_areas(intersect_boxes(first, second)) > MAX_CONTAINMENT * smaller).any())


def to_box(corners: np.ndarray) -> Box:
    left, top, right, bottom = (round(float(value), 4) for value in corners)
    return left, top, right, bottom
