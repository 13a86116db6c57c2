"""Drawing a map over a grey copy of a photo, in colours that no leaf has."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ..io.photos import shrink_image

OVERLAY_SIZE = 900
MAGENTA = ("#7a1fe0", "#e010e0", "#ff4df0")
BLUE = ("#1a3fe0", "#0a8cff", "#19dcff")
"""From little evidence to the most: magenta for a disease, blue for health or against a disease."""
FAINT_STRENGTH = 0.35
"""The opacity of an unlikely class's map, as a fraction of a likely one's."""
STRIPE_PERIOD = 8
"""In pixels. Evidence against is striped, so that its sign does not rest on colour vision."""


@dataclass(frozen=True)
class ColourScale:
    supporting: tuple[str, ...]
    opposing: tuple[str, ...]
    strength: float = 1.0


def select_colour_scale(is_healthy: bool, is_unlikely: bool) -> ColourScale:
    stops = (BLUE, MAGENTA) if is_healthy else (MAGENTA, BLUE)
    return ColourScale(*stops, FAINT_STRENGTH if is_unlikely else 1.0)


def draw_overlay(
    photo: Image.Image,
    scaled: np.ndarray,
    scale: ColourScale,
    opacity: float,
    segments: np.ndarray | None = None,
) -> Image.Image:
    """Return `scaled`, (H, W), drawn on `photo`. Magnitudes from 1 get the strongest colour.

    The photo turns grey as `opacity` rises: magenta over green would look like a brown lesion.
    """
    base = shrink_image(photo, OVERLAY_SIZE)
    image = Image.blend(base, base.convert("L").convert("RGB"), min(1.0, 2.5 * opacity))
    levels = np.linspace(0, 1, 256)
    alphas = (255 * opacity * scale.strength * levels**1.3).astype(np.uint8)
    for sign, stops in ((1, scale.supporting), (-1, scale.opposing)):
        magnitudes = Image.fromarray((255 * (sign * scaled).clip(0, 1)).astype(np.uint8))
        if magnitudes.getbbox():
            magnitudes = magnitudes.resize(base.size, Image.Resampling.BILINEAR)
            alpha = alphas[np.asarray(magnitudes)]
            if sign < 0:
                diagonals = np.add.outer(np.arange(base.height), np.arange(base.width))
                alpha[diagonals % STRIPE_PERIOD < STRIPE_PERIOD // 3] = 0
            magnitudes.putpalette(_build_palette(stops).tobytes())
            image.paste(magnitudes.convert("RGB"), mask=Image.fromarray(alpha))
    if segments is not None:
        borders = np.zeros(segments.shape, np.uint8)
        borders[1:][segments[1:] != segments[:-1]] = 170
        borders[:, 1:][segments[:, 1:] != segments[:, :-1]] = 170
        image.paste("white", mask=Image.fromarray(borders).resize(base.size))
    return image


def draw_colour_key(scale: ColourScale, is_signed: bool, opacity: float) -> Image.Image:
    """Return the overlay's colours as a strip: from -1 if `is_signed`, else from 0, to 1."""
    values = np.linspace(-1 if is_signed else 0, 1, 360)[None]
    return draw_overlay(Image.new("RGB", (360, 14), "#909090"), values, scale, opacity)


def apply_colour_scale(values: np.ndarray, stops: tuple[str, ...]) -> Image.Image:
    """Return `values` (0-1, (H, W)) as colours along `stops`."""
    return Image.fromarray(_build_palette(stops)[(values.clip(0, 1) * 255).astype(np.uint8)])


def compute_robust_peak(values: np.ndarray) -> float:
    """Return the 99th percentile of the magnitudes, so that one outlier does not set the scale."""
    magnitudes = np.abs(values)
    return float(np.quantile(magnitudes, 0.99) or magnitudes.max() or 1)


def _build_palette(stops: tuple[str, ...]) -> np.ndarray:
    """Return 256 colours along `stops`: uint8, (256, 3)."""
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    positions, levels = np.linspace(0, 1, len(stops)), np.linspace(0, 1, 256)
    return np.column_stack([np.interp(levels, positions, c) for c in channels]).astype(np.uint8)
