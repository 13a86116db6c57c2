"""Photos with leaf boxes and masks, and the random views and scenes that are made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageFilter

from ..io.boxes import (
    compute_areas,
    expand_box,
    find_bounding_box,
    from_region_coordinates,
    intersect_boxes,
    to_region_coordinates,
)
from .backgrounds import crop_field_background, draw_plain_background

SCENE_SIZE = 448
SCENE_ASPECTS = (4 / 3, 4 / 3, 3 / 4, 3 / 4, 1, 16 / 9, 9 / 16, 2, 3, 4, 4, 5, 1 / 4)
BILINEAR, NEAREST = Image.Resampling.BILINEAR, Image.Resampling.NEAREST


@dataclass(frozen=True)
class LeafPhoto:
    image: Image.Image
    boxes: np.ndarray
    """(K, 4), the main leaf first."""
    mask: Image.Image | None = None
    """The main leaf's: mode L, the size of `image`."""
    is_plain: bool = False
    """Whether the background is plain, and so worth replacing."""


def crop_photo(photo: LeafPhoto, region: np.ndarray) -> LeafPhoto:
    """Return the part inside `region`, (4,), without the boxes that are mostly outside it."""
    is_kept = compute_areas(intersect_boxes(photo.boxes, region)) > 0.4 * compute_areas(photo.boxes)
    corners = tuple(region * np.tile(photo.image.size, 2))
    return replace(
        photo,
        image=photo.image.crop(corners),
        boxes=to_region_coordinates(photo.boxes[is_kept], region),
        mask=photo.mask and photo.mask.crop(corners),
    )


def crop_randomly(photo: LeafPhoto, rng: np.random.Generator) -> LeafPhoto:
    sides = rng.uniform(0.55, 1, 2)
    start = rng.random(2) * (1 - sides)
    return crop_photo(photo, np.concatenate([start, start + sides]))


def draw_leaf_view(
    photo: LeafPhoto, donors: Sequence[Image.Image], rng: np.random.Generator
) -> LeafPhoto:
    """Return the main leaf as diagnosis would read it, a plain background often replaced."""
    if photo.is_plain and rng.random() < 0.5:
        background = draw_background(photo.image.size, donors, rng)
        photo = replace(photo, image=Image.composite(photo.image, background, _get_alpha(photo)))
    if rng.random() < 0.5 or compute_areas(photo.boxes[0]) < 0.2:
        photo = crop_photo(photo, expand_box(photo.boxes[0], photo.image.size, rng.uniform(0, 0.2)))
    return photo


def draw_background(
    size: tuple[int, int], donors: Sequence[Image.Image], rng: np.random.Generator
) -> Image.Image:
    """Return a background without a distinct leaf. donors: photos that have none."""
    donor, choice = donors[int(rng.integers(len(donors)))], rng.random()
    if choice < 0.2:
        return draw_plain_background(size, rng)
    if choice < 0.4:  # Soil or grass, as noise at three scales.
        colour = rng.choice([(115, 90, 65), (85, 110, 60), (130, 125, 115)]) + rng.normal(0, 15, 3)
        layers = (
            rng.normal(0, rng.uniform(0, 18), (n, n)).astype(np.float32) for n in (6, 40, 300)
        )
        noise = sum(np.asarray(Image.fromarray(layer).resize(size, BILINEAR)) for layer in layers)
        return Image.fromarray((colour + np.atleast_3d(noise)).clip(0, 255).astype(np.uint8))
    if choice < 0.6:
        return crop_field_background(donor, size, rng)
    return donor.resize(size, BILINEAR).filter(
        ImageFilter.GaussianBlur(int(rng.choice([0, 0, 2, 6])))
    )


def compose_scene(
    photos: Sequence[LeafPhoto], donors: Sequence[Image.Image], rng: np.random.Generator
) -> LeafPhoto:
    """Return a wide view of leaves, cut out or with their own backgrounds, stretched square."""
    scene = draw_background((SCENE_SIZE, SCENE_SIZE), donors, rng)
    boxes = [np.empty((0, 4))]
    if rng.random() < 0.2:  # Close-ups side by side, filling the frame.
        edges = np.linspace(0, 1, rng.choice([3, 3, 3, 4]))
        regions = [np.array([x, 0, x + edges[1], 1]) for x in edges[:-1]]
    else:
        regions = _draw_regions(rng)
    for region in regions:
        photo = photos[int(rng.integers(len(photos)))]
        is_cut_out = photo.mask is not None and rng.random() < 0.45
        left, top, right, bottom = (region * SCENE_SIZE).round().astype(int).tolist()
        size = (right - left, bottom - top)
        alpha = _get_alpha(photo).resize(size, BILINEAR) if is_cut_out else None
        scene.paste(photo.image.resize(size, BILINEAR), (left, top), alpha)
        boxes.append(from_region_coordinates(photo.boxes[: 1 if is_cut_out else None], region))
    return LeafPhoto(scene, np.concatenate(boxes))


def attach_mask(photo: LeafPhoto, mask: np.ndarray) -> LeafPhoto:
    """Return `photo` with its main leaf's `mask`, uint8, (h, w), and the box that fits it."""
    boxes = np.concatenate([find_bounding_box(mask > 0)[None], photo.boxes[1:]])
    return replace(photo, boxes=boxes, mask=Image.fromarray(mask).resize(photo.image.size, NEAREST))


def _draw_regions(rng: np.random.Generator) -> list[np.ndarray]:
    """Return up to five disjoint regions that are about square in a frame of a random aspect."""
    aspect, count = (
        rng.choice(SCENE_ASPECTS),
        rng.choice([0, 1, 2, 3, 5], p=[0.04, 0.5, 0.26, 0.1, 0.1]),
    )
    regions: list[np.ndarray] = []
    for _ in range(8 * count):
        area = np.exp(rng.uniform(np.log(1 / 22), np.log(0.45)))
        stretch = np.sqrt(aspect) * rng.uniform(0.85, 1.15)
        sides = np.minimum(np.sqrt(area) * np.array([1 / stretch, stretch]), 1)
        region = np.concatenate([start := rng.random(2) * (1 - sides), start + sides])
        if not any(compute_areas(intersect_boxes(region, other)) > 0.005 for other in regions):
            regions.append(region)
    return regions[:count]


def _get_alpha(photo: LeafPhoto) -> Image.Image:
    assert photo.mask is not None
    return photo.mask.point(lambda value: 255 * (value > 0)).filter(ImageFilter.BoxBlur(0.6))
