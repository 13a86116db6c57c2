"""From any bit depth, colour space and transparency to 8-bit sRGB."""

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

SENSOR_WHITES: tuple[int, ...] = (255, 1023, 4095, 16383, 65535)
"""A 16-bit file often holds a sensor's 8, 10, 12 or 14 bits unscaled."""
FLOAT_WHITES: tuple[int, ...] = (1, 255, 4095, 65535)
WHITE_QUANTILE = 0.999
"""Hot pixels lie above it."""
CHUNK_ROWS = 256


def create_8_bit_image(pixels: np.ndarray) -> Image.Image:
    """Return the image whose white is the lowest usual one that `pixels` stay under.

    pixels: integer or float, (H, W) or (H, W, C). With 2 or 4 channels, the last is alpha.
    """
    channels = np.atleast_3d(pixels)
    colour_count = 3 if channels.shape[2] > 2 else 1
    parts = [channels[..., :colour_count], channels[..., colour_count:]]
    scaled = np.concatenate([_scale_to_8_bit(part) for part in parts if part.size], 2)
    return Image.fromarray(scaled[..., 0] if scaled.shape[2] == 1 else scaled)


def flatten_image(image: Image.Image, factor: int) -> Image.Image:
    """Return the image as 8-bit grey, RGB or CMYK, on white where it was transparent, with each
    side divided by `factor`."""
    if image.mode.startswith("I") or image.mode == "F":
        image = create_8_bit_image(np.asarray(image))
    elif image.has_transparency_data:
        return _composite_on_white(image, factor)
    elif image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGB")
    return image.reduce(factor) if factor > 1 else image


def convert_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _build_colour_transform(profile, image.mode) if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


def _composite_on_white(image: Image.Image, factor: int) -> Image.Image:
    """In strips, since a full-size copy of 200 megapixels takes 800 MB."""
    output = Image.new("RGB", (-(-image.width // factor), -(-image.height // factor)))
    for top in range(0, image.height, row_count := CHUNK_ROWS * factor):
        layer = image.crop((0, top, image.width, min(top + row_count, image.height))).convert(
            "RGBA"
        )
        strip = Image.new("RGB", layer.size, "white")
        strip.paste(layer, mask=layer)
        output.paste(strip.reduce(factor), (0, top // factor))
    return output


def _scale_to_8_bit(values: np.ndarray) -> np.ndarray:
    chunks = np.split(values, range(CHUNK_ROWS, len(values), CHUNK_ROWS))
    sample = np.nan_to_num(values[:: len(chunks), :: len(chunks)], posinf=0)
    peak, whites = float(np.quantile(sample, WHITE_QUANTILE)), SENSOR_WHITES
    if values.dtype.kind == "f":  # Processing leaves highlights above white.
        peak, whites = peak / 2, FLOAT_WHITES
    scale = np.float32(255 / next((white for white in whites if peak <= white), peak))
    return np.concatenate(
        [np.nan_to_num(chunk * scale).round().clip(0, 255).astype(np.uint8) for chunk in chunks]
    )


@lru_cache(maxsize=8)
def _build_colour_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from an embedded profile to sRGB; None if it would change nothing."""
    with suppress(OSError, ImageCms.PyCMSError):
        source, srgb = ImageCms.ImageCmsProfile(io.BytesIO(profile)), ImageCms.createProfile("sRGB")
        transform = ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
        colours = (np.indices((4, 4, 4)).T.reshape(8, 8, 3) * 60 + 40).astype(np.uint8)
        if (
            np.abs(
                np.asarray(transform.apply(Image.fromarray(colours).convert(mode)), int) - colours
            ).max()
            > 2
        ):
            return transform
    return None
