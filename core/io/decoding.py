"""Opening an image file of any accepted format, within the limits."""

import io
import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pillow_heif
from PIL import Image, UnidentifiedImageError

from ..errors import LeafLensError
from ..messages import format_file_error
from .pixels import create_8_bit_image

MAX_PHOTO_BYTES = 100_000_000
MAX_PIXELS = 210_000_000
SERIAL_DECODE_PIXELS = 60_000_000
"""Larger images can take gigabytes to decode, so they are decoded one at a time."""

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP")
FORMAT_NAMES = "JPEG, PNG, WebP, HEIC, AVIF, TIFF or BMP"
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp"}
)
RAW_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw"}
)
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
PNG_BIT_DEPTH_OFFSET = 24
JPEG_END_MARKER = b"\xff\xd9"
PROGRESSIVE_MARKER = b"\xff\xc2"
SCAN_MARKER = b"\xff\xda"
MAX_CHANNELS = 4

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# glibc may keep freed blocks of up to 32 MiB, so each thread would retain a whole large image.
Image.core.set_block_size(64 * 2**20)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_serial_decode_lock = threading.Lock()


class UnreadablePhoto(LeafLensError):
    """A file that cannot be used as a photo."""

    def __init__(self, name: str, code: str, detail: str = "") -> None:
        """code: a key of the `unreadable` messages. detail: a limit, or the decoder's words."""
        super().__init__(name, code, detail)
        self.name, self.code, self.detail = name, code, detail

    def __str__(self) -> str:
        return format_file_error(self.name, self.code, self.detail)

    def copy_without_traceback(self) -> "UnreadablePhoto":
        """Return a copy to keep as a result: a traceback references the file and its pixels."""
        return UnreadablePhoto(self.name, self.code, self.detail)


@contextmanager
def decode_image(
    file: BinaryIO, name: str, get_draft_size: Callable[[int, int], tuple[int, int]]
) -> Iterator[tuple[Image.Image, tuple[int, int]]]:
    """Yield the loaded image and its stored size. Any failure, also within the block, is raised
    as `UnreadablePhoto`.

    get_draft_size: from the stored width and height to the least that a JPEG is decoded at.
    """
    length = file.seek(0, os.SEEK_END)
    if length == 0:
        raise UnreadablePhoto(name, "empty")
    if length > MAX_PHOTO_BYTES:
        raise UnreadablePhoto(name, "too_many_bytes", str(MAX_PHOTO_BYTES // 10**6))
    try:
        size, load = _open_header(file, name)
        if (pixel_count := math.prod(size)) > MAX_PIXELS:
            raise Image.DecompressionBombError
        with _serial_decode_lock if pixel_count > SERIAL_DECODE_PIXELS else nullcontext():
            yield load(get_draft_size(*size)), size
        return
    except UnreadablePhoto:
        raise
    except Image.DecompressionBombError:
        code, detail = "too_many_pixels", str(MAX_PIXELS // 10**6)
    except UnidentifiedImageError:
        is_raw = Path(name).suffix.lower() in RAW_SUFFIXES
        code, detail = "camera_raw" if is_raw else "unknown_format", FORMAT_NAMES
    except MemoryError:
        code, detail = "out_of_memory", ""
    except Exception as error:  # Decoders raise many unrelated types on damaged files.
        code, detail = "damaged", str(error).strip()
    raise UnreadablePhoto(name, code, detail)


def _open_header(
    file: BinaryIO, name: str
) -> tuple[tuple[int, int], Callable[[tuple[int, int]], Image.Image]]:
    """Return the image's size, and a function from a draft size to its pixels."""
    header, page_index = _read_start(file, PNG_BIT_DEPTH_OFFSET + 1), 0
    if header.startswith(TIFF_SIGNATURES):
        from . import tiff  # tifffile is slow to import.

        file.seek(0)
        if tiff.is_camera_raw(container := tiff.TiffFile(file)):
            raise UnreadablePhoto(name, "camera_raw")
        page, *others = tiff.list_full_pages(container)
        if others or page.imagedepth > 1:
            raise UnreadablePhoto(name, "several_pages")
        if page.samplesperpixel > MAX_CHANNELS and page.photometric != tiff.PHOTOMETRIC.SEPARATED:
            raise UnreadablePhoto(name, "too_many_channels", str(page.samplesperpixel))
        if tiff.is_deep(page):
            return (page.imagewidth, page.imagelength), lambda _: tiff.decode_deep_page(page, file)
        page_index = page.index
    image = Image.open(file, formats=FORMATS)
    if page_index:
        image.seek(page_index)
    # The other images of a JPEG or HEIF accompany the main one: depth, gain, a second lens.
    if image.format in ("PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False):
        raise UnreadablePhoto(name, "several_pages")
    is_deep_png = image.format == "PNG" and header[PNG_BIT_DEPTH_OFFSET] == 16
    return image.size, partial(_load_deep_png if is_deep_png else _load_image, image, file)


def _read_start(file: BinaryIO, length: int = -1) -> bytes:
    file.seek(0)
    return file.read(length)


def _load_image(image: Image.Image, file: BinaryIO, draft_size: tuple[int, int]) -> Image.Image:
    image.draft(None, draft_size)
    try:
        image.load()
    except OSError:
        if image.format != "JPEG" or not _lacks_only_end_marker(content := _read_start(file)):
            raise
        image = Image.open(io.BytesIO(content + JPEG_END_MARKER))
        image.draft(None, draft_size)
        image.load()
    return image


def _lacks_only_end_marker(content: bytes) -> bool:
    """Return whether a JPEG's pixels are all there: then what follows them changes none."""
    _, marker, frame = content.rpartition(PROGRESSIVE_MARKER)
    if marker and Image.open(io.BytesIO(content)).info.get("progressive"):
        # Each scan's header lists its components, its coefficients, and the lowest bit it sends.
        scans = [scan[2 : int.from_bytes(scan[:2])] for scan in frame.split(SCAN_MARKER)[1:]]
        finished = sum(scan[0] * (scan[-2] - scan[-3] + 1) for scan in scans if not scan[-1] & 15)
        if finished < 64 * frame[7]:
            return False
    endings = (filler * 64 + JPEG_END_MARKER for filler in (b"\0", b"\x5a", b"\xad"))
    images = (Image.open(io.BytesIO(content.removesuffix(b"\xff") + end)) for end in endings)
    return len({hash(image.tobytes()) for image in images}) == 1


def _load_deep_png(image: Image.Image, file: BinaryIO, draft_size: tuple[int, int]) -> Image.Image:
    """Pillow keeps only the high byte of a colour sample, which is nearly 0 for 12-bit values."""
    from imagecodecs import png_decode  # Slow to import.

    image.load()
    scaled = create_8_bit_image(png_decode(_read_start(file)))
    scaled.info = {key: image.info[key] for key in ("exif", "icc_profile") if key in image.info}
    return scaled
