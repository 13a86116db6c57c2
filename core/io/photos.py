"""The only entry point for image decoding: any common format to upright sRGB."""

import io
import math
import os
from base64 import b64encode
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..errors import LeafLensError
from .decoding import MAX_PHOTO_BYTES, UnreadablePhoto, decode_image
from .pixels import convert_to_srgb, flatten_image

WORKING_SIZE = 640
"""A large photo is halved for as long as its shorter side keeps this many pixels."""

REGION_SIZE = 320
"""The pixels that a region keeps on its shorter side, if the file has them."""

Box = tuple[float, float, float, float]
"""(x0, y0, x1, y1) as fractions of the upright photo's width and height."""
WHOLE_PHOTO: Box = (0, 0, 1, 1)
PhotoSource = str | os.PathLike[str] | bytes | BinaryIO


@dataclass(frozen=True)
class Photo:
    """An upright RGB image at working size, its metadata, and the file that it came from."""

    name: str
    image: Image.Image
    size: tuple[int, int]
    """Width and height of the upright original, in pixels."""
    taken: datetime | None = None
    position: tuple[float, float] | None = None
    """Latitude and longitude in degrees."""
    file: Path | bytes | None = field(default=None, repr=False)
    """The path or content to decode again; None for a region, and at full resolution."""

    def to_array(self, size: int) -> np.ndarray:
        """Return the whole photo stretched to a network's input: uint8, (size, size, 3)."""
        return np.asarray(self.image.resize((size, size), Image.Resampling.BICUBIC))

    def read_region(self, box: Box) -> Image.Image:
        """Return the part of the upright photo inside `box`, at full resolution."""
        return self.crop_regions([box], max(self.size))[0].image

    def crop_regions(self, boxes: Sequence[Box], min_size: int = REGION_SIZE) -> list["Photo"]:
        """Return the parts inside `boxes` as photos. A part that would have under `min_size`
        pixels a side is decoded again from the file, at the least scale that gives it as many."""
        decode = cache(partial(_open, self.file, self.name)) if self.file else lambda size: self
        parts = []
        for box in boxes:
            check_box(box)
            corners = np.reshape(box, (2, 2))
            width, height = ((corners[1] - corners[0]) * self.size).round().clip(1).astype(int)
            size = min(self.size) >> _count_halvings((width, height), min_size)
            image = decode(size).image if size > min(self.image.size) else self.image
            left, top, right, bottom = (corners * image.size).ravel().tolist()
            x, y = int(left), int(top)
            part = image.crop((x, y, max(x + 1, round(right)), max(y + 1, round(bottom))))
            parts.append(replace(self, image=part, size=(int(width), int(height)), file=None))
        return parts


PhotoSources = Iterable[PhotoSource | Photo] | PhotoSource | Photo


def check_box(box: Box) -> None:
    if not (len(box) == 4 and 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
        raise LeafLensError(f"box must be [x0, y0, x1, y1] in 0-1, with an area; got {box}.")


def get_source_name(source: PhotoSource | Photo) -> str:
    """Return the name of `source` for results and messages."""
    if isinstance(source, str | os.PathLike):
        return os.fsencode(source).decode(errors="replace")
    return str(getattr(source, "name", "photo"))


def read_photo(source: PhotoSource | Photo, name: str | None = None) -> Photo:
    """Read a path, bytes or an open binary file. Raises `UnreadablePhoto`, naming the cause."""
    if isinstance(source, Photo):
        return source
    if not isinstance(source, str | os.PathLike | bytes) and not hasattr(source, "read"):
        raise LeafLensError(
            f"A photo is a path, bytes or an open binary file; got {type(source).__name__}."
        )
    name = name or get_source_name(source)
    if isinstance(source, str | os.PathLike):
        return _open(Path(source).absolute(), name, WORKING_SIZE)
    if not isinstance(source, bytes):
        if not isinstance(source, io.IOBase) or source.seekable():
            source.seek(0)
        source = source.read(MAX_PHOTO_BYTES + 1)
    return _open(source, name, WORKING_SIZE)


def encode_image(image: Image.Image, image_format: str = "JPEG", quality: int = 95) -> bytes:
    """Return `image` as the bytes of a file, with no metadata."""
    file = io.BytesIO()
    options = (
        {"quality": quality, "subsampling": 0} if image_format == "JPEG" else {"compress_level": 1}
    )
    image.save(file, image_format, **options)
    return file.getvalue()


def encode_data_uri(image: Image.Image) -> str:
    """Return `image` as a JPEG data URI."""
    return "data:image/jpeg;base64," + b64encode(encode_image(image, quality=88)).decode()


def fit_size(size: tuple[int, int], max_size: int) -> tuple[int, int]:
    """Return the size with the same aspect ratio whose longer side is `max_size`."""
    width, height = (max(1, round(side * max_size / max(size))) for side in size)
    return width, height


def shrink_image(image: Image.Image, max_size: int) -> Image.Image:
    """Return `image` with its aspect ratio kept and no side above `max_size` pixels."""
    if max(image.size) <= max_size:
        return image
    return image.resize(fit_size(image.size, max_size), Image.Resampling.BICUBIC)


def _open(file: Path | bytes, name: str, min_size: int) -> Photo:
    """Decode `file`, halved while its shorter side keeps `min_size` pixels."""
    if isinstance(file, Path) and not os.path.isfile(file):
        raise UnreadablePhoto(name, "not_a_file" if os.path.exists(file) else "missing")
    try:
        with file.open("rb") if isinstance(file, Path) else io.BytesIO(file) as stream:
            photo = _decode(stream, name, min_size)
    except OSError as error:
        raise UnreadablePhoto(name, "cannot_open", str(error.strerror)) from error
    return photo if photo.size == photo.image.size else replace(photo, file=file)


def _count_halvings(size: tuple[int, int], min_size: int) -> int:
    return max(0, int(math.log2(min(size) / min_size)))


def _decode(file: BinaryIO, name: str, min_size: int) -> Photo:
    def get_draft_size(width: int, height: int) -> tuple[int, int]:
        halvings = _count_halvings((width, height), min_size)
        return width >> halvings, height >> halvings

    with decode_image(file, name, get_draft_size) as (decoded, (width, height)):
        draft_halvings = round(math.log2(max(width, height) / max(decoded.size)))
        factor, exif = (
            2 ** (_count_halvings((width, height), min_size) - draft_halvings),
            Image.Exif(),
        )
        with suppress(Exception):  # Faulty metadata does not spoil a photo.
            exif = decoded.getexif()
            ImageOps.exif_transpose(decoded, in_place=True)
        if (decoded.width > decoded.height) != (width > height):
            width, height = height, width
        image = convert_to_srgb(flatten_image(decoded, factor), decoded.info.get("icc_profile"))
        image.info = {}
        return Photo(name, image, (width, height), _read_capture_time(exif), _read_position(exif))


def _read_capture_time(exif: Image.Exif) -> datetime | None:
    tags = ExifTags.Base
    for tag in (tags.DateTimeOriginal, tags.DateTimeDigitized, tags.DateTime):
        with suppress(Exception):
            stamp = exif.get(tag) or exif.get_ifd(ExifTags.IFD.Exif)[tag]
            return datetime.strptime(stamp.strip("\0 "), "%Y:%m:%d %H:%M:%S")
    return None


def _read_position(exif: Image.Exif) -> tuple[float, float] | None:
    with suppress(Exception):
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        latitude, longitude = (
            sum(float(part) / 60**index for index, part in enumerate(gps[tag + 1]))
            * (-1 if gps[tag] in ("S", "W") else 1)
            for tag in (ExifTags.GPS.GPSLatitudeRef, ExifTags.GPS.GPSLongitudeRef)
        )
        has_fix = (latitude or longitude) and gps.get(ExifTags.GPS.GPSStatus) != "V"
        if has_fix and abs(latitude) <= 90 and abs(longitude) <= 180:
            return round(latitude, 6), round(longitude, 6)
    return None
