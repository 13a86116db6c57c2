"""How much of a map lies on traced lesions."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ..data.entries import PhotoIndex
from ..data.photo_lists import find_split
from ..errors import LeafLensError
from ..io.directories import expand_sources
from ..io.photos import Photo, read_photo

MAX_ASPECT_GAP = 0.02
MAX_LESION_AREA = 0.99
"""A white or transparent background reads as lesion."""


@dataclass(frozen=True)
class LesionScores:
    heat: float
    """The share of the map's positive values that lies on lesions."""
    area: float
    """The lesions' share of the photo, which is what a random map scores."""
    pointing: float
    """1 if the hottest pixel is on a lesion (Zhang et al. 2016); of ties, the share that are."""


def match_masks(names: Collection[str], directory: Path) -> dict[str, Path]:
    """Return the mask of each photo that has just one. A mask has its photo's stem.

    names: the photos' paths within their data set. Of photos that share a stem, a mask goes to
    the one whose directory is named like its own, and never to one of another split.
    """
    if not directory.is_dir():
        raise LeafLensError(f"There is no directory of masks {directory}.")
    index = PhotoIndex(Path(str(path)) for path in expand_sources(directory))
    claims: dict[Path, list[str]] = {}
    for name in names:
        found = index.find_photos(directory, Path(name).with_suffix("").as_posix())
        if len(found) == 1:
            splits = {find_split(Path(name)), find_split(found[0].relative_to(directory))}
            claims.setdefault(found[0], []).extend([name] * (len(splits - {None}) < 2))
    masks = {}
    for mask, claimants in claims.items():
        if len(claimants) > 1:
            claimants = [name for name in claimants if Path(name).parent.name == mask.parent.name]
        if len(claimants) == 1:
            masks[claimants[0]] = mask
    return masks


def read_lesions(path: Path, photo: Photo) -> np.ndarray:
    """Return a mask's lesions, which are white or red on black: bool, (height, width)."""
    mask = read_photo(path, path.name)
    (width, height), (photo_width, photo_height) = mask.size, photo.size
    if abs(width * photo_height / (height * photo_width) - 1) > MAX_ASPECT_GAP:
        raise LeafLensError(
            f"The mask {path.name} is {width} x {height} px, and its photo "
            f"{photo_width} x {photo_height}: their shapes differ."
        )
    pixels = np.asarray(mask.read_region((0, 0, 1, 1)))
    if (lesions := pixels[..., 0] > pixels.max() / 2).mean() > MAX_LESION_AREA:
        raise LeafLensError(f"The mask {path.name} is all lesion. Its background must be black.")
    return lesions


def score_lesions(attribution: np.ndarray, lesions: np.ndarray) -> LesionScores:
    """Return the scores of a map, (height, width). One with no positive value scores as chance."""
    image = Image.fromarray(lesions.astype(np.float32))
    mask = np.asarray(image.resize(attribution.shape[::-1], Image.Resampling.BOX))
    heat = attribution.clip(0) if attribution.max() > 0 else np.ones_like(attribution)
    pointing = (mask[heat == heat.max()] >= 0.5).mean()
    return LesionScores(float(np.average(mask, weights=heat)), float(mask.mean()), float(pointing))
