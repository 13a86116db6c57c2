"""Superpixels of a photo, and resizing maps between the photo's shape and a network's input."""

import numpy as np
from PIL import Image, ImageFilter

from ..io.photos import Photo, fit_size, shrink_image

MAP_SIZE = 448
"""The longer side of every map, for photos that are at least as large."""
DEFAULT_SEGMENT_COUNT = 36
DEFAULT_FILL = "average"
FILLS = {
    "average": "The photo's average colour",
    "blur": "A strong blur",
    "grey": "Mid grey",
    "black": "Black",
    "own": "The segment's own mean colour",
}


def get_map_size(photo: Photo) -> tuple[int, int]:
    return fit_size(photo.image.size, min(MAP_SIZE, max(photo.image.size)))


def resize_map(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return a 2-D array at `size` (width, height): bilinearly, unless it holds integers."""
    if values.dtype.kind == "i":
        return np.asarray(
            Image.fromarray(values.astype(np.int32)).resize(size, Image.Resampling.NEAREST)
        )
    return np.asarray(
        Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.BILINEAR)
    )


def compute_segment_means(values: np.ndarray, segments: np.ndarray) -> np.ndarray:
    return np.bincount(segments.ravel(), values.ravel()) / np.bincount(segments.ravel())


def draw_fill(rgb: np.ndarray, fill: str) -> np.ndarray:
    """Return what hides `rgb`, uint8, (size, size, 3), for any of `FILLS` but `own`."""
    if fill == "blur":
        return np.asarray(Image.fromarray(rgb).filter(ImageFilter.GaussianBlur(len(rgb) / 12)))
    colour = {"average": rgb.mean((0, 1)), "grey": 128, "black": 0}[fill]
    return np.full(rgb.shape, colour, np.uint8)


class SegmentedImage:
    """A photo at a network's input size, cut into segments that can be hidden."""

    def __init__(self, photo: Photo, size: int, count: int, fill: str) -> None:
        from skimage.segmentation import slic

        small = shrink_image(photo.image, MAP_SIZE)
        if min(small.size) < 64:  # Too few pixels across to cut up.
            small = small.resize((max(64, small.width), max(64, small.height)))
        labels = slic(np.asarray(small), count, 18, max_num_iter=5, sigma=1, start_label=0)
        # Numbered anew without gaps, as a sliver can vanish when it is stretched.
        surviving, indices = np.unique(resize_map(labels, (size, size)), return_inverse=True)
        self.segment_count = len(surviving)
        self.input_segments = indices.reshape(size, size)
        self.map_segments = resize_map(
            np.searchsorted(surviving, labels).clip(max=self.segment_count - 1), get_map_size(photo)
        )
        self.rgb = photo.to_array(size)
        self.background = self._draw_background(fill)

    def render(self, is_visible: np.ndarray) -> np.ndarray:
        """Return the image, uint8, (size, size, 3). is_visible: bool, (segments,)."""
        chosen = np.repeat(is_visible.astype(bool)[self.input_segments], 3).reshape(self.rgb.shape)
        return np.where(chosen, self.rgb, self.background)

    def _draw_background(self, fill: str) -> np.ndarray:
        if fill != "own":
            return draw_fill(self.rgb, fill)
        means = [compute_segment_means(self.rgb[..., c], self.input_segments) for c in range(3)]
        return np.column_stack(means).astype(np.uint8)[self.input_segments]
