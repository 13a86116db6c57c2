"""Geometry of boxes: float arrays (..., 4) of x0, y0, x1, y1, as fractions of a photo's sides."""

import numpy as np

REGION_MARGIN = 0.12
"""A leaf is read with this fraction of its box's longer side around it, as close-ups show it."""
MAX_REGION_ASPECT = 2.0


def compute_areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(-1)


def intersect_boxes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersections, with broadcasting. Disjoint boxes give one of area 0."""
    corners = (
        np.maximum(first[..., :2], second[..., :2]),
        np.minimum(first[..., 2:], second[..., 2:]),
    )
    return np.concatenate(corners, -1)


def compute_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union, with broadcasting."""
    shared = compute_areas(intersect_boxes(first, second))
    return shared / (compute_areas(first) + compute_areas(second) - shared).clip(1e-9)


def to_region_coordinates(boxes: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Return `boxes` as fractions of `region`, (4,), clipped to it."""
    return ((boxes - np.tile(region[:2], 2)) / np.tile(region[2:] - region[:2], 2)).clip(0, 1)


def from_region_coordinates(boxes: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Return `boxes`, which are fractions of `region`, (4,), as fractions of the photo."""
    return boxes * np.tile(region[2:] - region[:2], 2) + np.tile(region[:2], 2)


def expand_box(box: np.ndarray, size: tuple[int, int], margin: float = REGION_MARGIN) -> np.ndarray:
    """Return the region, (4,), in which to read the leaf in `box`.

    size: the photo's width and height in pixels. A narrow leaf's region is widened to
    `MAX_REGION_ASPECT`, so that it is not stretched beyond what the networks have seen.
    """
    sides = (box[2:] - box[:2]) * size
    sides = sides + 2 * margin * sides.max()
    half = np.maximum(sides, sides.max() / MAX_REGION_ASPECT) / size / 2
    centre = (box[:2] + box[2:]) / 2
    return np.concatenate([centre - half, centre + half]).clip(0, 1)


def rasterise_box(box: np.ndarray, size: int) -> np.ndarray:
    """Return the fraction of each cell of a grid that `box` covers: float32, (size, size)."""
    edges = np.arange(size)
    x, y = np.minimum(box[2:, None] * size, edges + 1) - np.maximum(box[:2, None] * size, edges)
    return np.outer(y.clip(0), x.clip(0)).astype(np.float32)


def find_bounding_box(mask: np.ndarray) -> np.ndarray:
    """Return the box, (4,), around the true pixels of `mask`, (H, W), which has at least one."""
    x, y = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
    return np.array([x[0], y[0], x[-1] + 1, y[-1] + 1]) / np.tile(mask.shape[::-1], 2)


def merge_detections(
    boxes: np.ndarray, scores: np.ndarray, min_score: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the boxes, (K, 4), and scores, (K,), that survive non-maximum suppression, best
    first. Each is the mean of the boxes that agree with it, weighted by their squared scores."""
    is_open, merged, best = scores >= min_score, [], []
    while is_open.any():
        index = np.argmax(scores * is_open)
        overlaps = compute_iou(boxes[index], boxes)
        weights = (overlaps > 0.6) * scores**2
        weights[index] = scores[index] ** 2
        merged.append(np.average(boxes, 0, weights).clip(0, 1))
        best.append(scores[index])
        is_open &= overlaps < 0.45
        is_open[index] = False
    return np.reshape(merged, (-1, 4)), np.array(best)
