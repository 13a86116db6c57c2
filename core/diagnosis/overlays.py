"""Drawing a severity mask over its photo, in colours that no leaf has."""

import numpy as np
from PIL import Image

from ..data.mask_values import SYMPTOM

OUTLINE_COLOUR, SYMPTOM_COLOUR = "#00d5ff", "#ff2bd6"


def draw_mask(image: Image.Image, mask: np.ndarray) -> Image.Image:
    """Return `image` with the leaves outlined and their symptoms tinted. mask: of its size."""
    result, width = image.copy(), max(1, max(image.size) // 320)
    result.paste(OUTLINE_COLOUR, mask=_find_border(mask > 0, width))
    result.paste(SYMPTOM_COLOUR, mask=Image.fromarray((mask == SYMPTOM) * np.uint8(110)))
    result.paste(SYMPTOM_COLOUR, mask=_find_border(mask == SYMPTOM, max(1, width // 2)))
    return result


def _find_border(region: np.ndarray, width: int) -> Image.Image:
    padded, step = np.pad(region, width), 2 * width
    rows, columns = padded[:, width:-width], padded[width:-width]
    is_inner = rows[:-step] & rows[step:] & columns[:, :-step] & columns[:, step:]
    return Image.fromarray(region & ~is_inner)
