"""Synthetic leaves whose classes differ only in the chosen traits."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ..errors import LeafLensError
from ..io.photos import encode_image

IMAGE_SIZE = 256
TRAITS = {
    "colour": ("green", "yellow", "brown"),
    "outline": ("smooth", "toothed", "lobed"),
    "texture": ("plain", "spotted", "striped"),
}
# Equally light, so that the grey picture behind HOG and Sobel cannot tell them apart.
TINTS = {"green": (62, 148, 58), "yellow": (142, 128, 30), "brown": (178, 110, 84)}


def generate_synthetic_leaves(
    directory: Path, traits: Collection[str], count: int = 40, seed: int = 0
) -> None:
    """Write three class directories of `count` leaves. Other traits vary at random."""
    if not traits or set(traits) - set(TRAITS):
        raise LeafLensError(f"Choose what the classes differ in: {', '.join(TRAITS)}.")
    rng = np.random.default_rng(seed)
    for kind in range(3):
        fixed = {trait: values[kind] for trait, values in TRAITS.items() if trait in traits}
        target = directory / "_".join(["drawn", *fixed.values()])
        target.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            image = draw_random_leaf(rng, fixed)
            (target / f"drawn-{number:03}.jpg").write_bytes(encode_image(image, quality=90))


def draw_random_leaf(rng: np.random.Generator, fixed: Mapping[str, str]) -> Image.Image:
    """Return a leaf with the `fixed` values of some traits, and random ones of the others."""
    values = {trait: str(rng.choice(values)) for trait, values in TRAITS.items()}
    return draw_leaf(rng, 0, **{**values, **fixed})


def draw_sample_leaf() -> Image.Image:
    """Return a green leaf with brown lesions, for trying the app without any photo."""
    return draw_leaf(np.random.default_rng(4), 26, "green", "toothed", "plain")


def draw_leaf(
    rng: np.random.Generator, lesion_count: int, colour: str, outline: str, texture: str
) -> Image.Image:
    blade, mask = draw_blade(rng, lesion_count, colour, outline, texture)
    backdrop = draw_backdrop(rng, [rng.choice([45, 205])] * 3)
    return Image.composite(blade, backdrop, mask).filter(ImageFilter.GaussianBlur(0.3))


def draw_backdrop(rng: np.random.Generator, rgb: Sequence[int]) -> Image.Image:
    """Return a mottled surface of about this colour."""
    levels = np.array(rgb) + rng.normal(0, 9, (12, 12, 1)) + rng.uniform(-10, 10, 3)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8)).resize((IMAGE_SIZE, IMAGE_SIZE))


def draw_blade(
    rng: np.random.Generator, lesion_count: int, colour: str, outline: str, texture: str
) -> tuple[Image.Image, Image.Image]:
    """Return a leaf in a random pose, and its mask. Lesions outside the mask are not seen."""
    size = 2 * IMAGE_SIZE  # Drawn large and shrunk, for smooth edges.
    length, width = size * rng.uniform(0.68, 0.9), size * rng.uniform(0.2, 0.28)
    along = np.linspace(0, 1, 400)
    half = width * np.sin(np.pi * along**0.8) ** 0.85
    if outline == "toothed":
        half *= 1 - 0.22 * (along * rng.integers(14, 19) % 1)
    elif outline == "lobed":
        half *= 0.45 + 0.65 * np.abs(np.sin(np.pi * along * rng.integers(3, 5)))
    xs = (size - length) / 2 + length * along
    border = [
        *zip(xs, size / 2 - half, strict=True),
        *zip(xs[::-1], size / 2 + half[::-1], strict=True),
    ]
    mask = Image.new("L", (size, size))
    ImageDraw.Draw(mask).polygon(border, fill=255)

    tint = np.array(TINTS[colour]) * rng.uniform(0.85, 1.15) + rng.uniform(-8, 8, 3)
    light, dark = (tuple(int(level) for level in (tint * k).clip(0, 255)) for k in (1.25, 0.55))
    blade = Image.new("RGB", (size, size), tuple(int(level) for level in tint))
    canvas = ImageDraw.Draw(blade)
    canvas.line([(0, size / 2), (size, size / 2)], light, 4)
    for x in xs[30::55]:
        canvas.line(
            [(x + width, size / 2 - width), (x, size / 2), (x + width, size / 2 + width)], light, 2
        )
    if texture == "spotted":
        for x, y in rng.uniform(0, size, (260, 2)):
            canvas.circle((x, y), rng.uniform(4, 8), dark)
    elif texture == "striped":
        for x in range(0, size, int(rng.integers(16, 22))):
            canvas.line([(x, 0), (x - 40, size)], dark, 5)
    for x, y, radius in rng.uniform((0, size / 4, 5), (size, size * 3 / 4, 14), (lesion_count, 3)):
        canvas.circle((x, y), 1.5 * radius, (176, 170, 60))
        canvas.circle((x, y), radius, (104, 66, 34))

    pose: dict[str, Any] = {
        "angle": rng.uniform(0, 360),
        "translate": tuple(rng.uniform(-0.05, 0.05, 2) * size),
    }
    return blade.rotate(**pose).reduce(2), mask.rotate(**pose).reduce(2)
