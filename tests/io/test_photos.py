import io
import struct
import zlib
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from core.errors import LeafLensError
from core.io.decoding import MAX_PHOTO_BYTES, UnreadablePhoto
from core.io.directories import expand_sources
from core.io.photos import encode_image, read_photo

KINDS = ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP"]


def scene(width=120, height=80):
    corners = np.array([[[200, 40, 40], [40, 200, 40]], [[40, 40, 200], [220, 220, 60]]], np.uint8)
    return Image.fromarray(corners).resize((width, height), Image.Resampling.BILINEAR)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def gap(photo, image):
    return np.abs(np.asarray(photo.image, float) - np.asarray(image.convert("RGB"), float)).mean()


@pytest.mark.parametrize("kind", KINDS)
def test_formats_are_judged_by_content(kind, tmp_path):
    path = tmp_path / "=é leaf [1].txt"
    path.write_bytes(saved(scene(), kind))
    assert gap(read_photo(path), scene()) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
@pytest.mark.parametrize(("orientation", "stored"), [(3, 3), (6, 2), (8, 4), (2, 0), (5, 5)])
def test_exif_rotation(kind, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    photo = read_photo(saved(scene().transpose(Image.Transpose(stored)), kind, exif=exif.tobytes()))
    assert photo.size == (120, 80)
    assert gap(photo, scene()) < 3


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("P", "PNG"), ("L", "JPEG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LA", "PNG"), ("1", "BMP")],
)
def test_modes(mode, kind):
    image = scene().convert(mode)
    assert gap(read_photo(saved(image, kind)), image) < 3


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(kind):
    grey = scene().convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    assert gap(read_photo(saved(deep, kind)), grey) == 0


def test_transparent_parts_are_white_whatever_they_hide():
    image = scene().convert("RGBA")
    image.paste((255, 0, 0, 0), (0, 0, 10, 10))
    assert read_photo(saved(image, "PNG")).image.getpixel((5, 5)) == (255, 255, 255)


def test_colour_profile_is_applied():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    photo = read_photo(saved(Image.new("RGB", (8, 8), (200, 0, 0)), "PNG", icc_profile=swapped))
    assert photo.image.getpixel((0, 0)) == pytest.approx((0, 200, 0), abs=2)


def test_a_large_jpeg_and_png_shrink_alike():
    large = scene(4000, 3000)
    jpeg, png = (
        read_photo(saved(large, "JPEG", quality=95)),
        read_photo(saved(large, "PNG", compress_level=1)),
    )
    assert (jpeg.size, jpeg.image.size) == ((4000, 3000), (1000, 750))
    assert gap(jpeg, png.image) < 1


@pytest.mark.parametrize("size", [(1, 1), (5000, 3), (2, 4000)])
def test_any_aspect_ratio(size):
    assert read_photo(saved(scene(*size), "PNG")).to_array(64).shape == (64, 64, 3)


def test_faulty_metadata_does_not_spoil_a_photo():
    entries = struct.pack(">HHI4sHHI4s", 0x112, 3, 1, b"\0\6", 0x11A, 2, 3, b"72")
    exif = b"Exif\0\0MM\0*\0\0\0\x08\0\2" + entries + bytes(4)
    turned = scene().transpose(Image.Transpose.ROTATE_90)
    assert gap(read_photo(saved(turned, "JPEG", exif=exif)), scene()) < 3


def test_time_and_position():
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:05:04 03:02:01"
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (1, 30, 0), 3: "E", 4: (32, 15, 0)})
    photo = read_photo(saved(scene(), "JPEG", exif=exif))
    assert (photo.taken, photo.position) == (datetime(2026, 5, 4, 3, 2, 1), (-1.5, 32.25))
    assert not photo.image.info


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"hello", "not a JPEG"), (saved(scene(), "GIF"), "not a JPEG")],
)
def test_bad_files_are_named_with_the_cause(content, cause):
    with pytest.raises(UnreadablePhoto, match=f"leaf.jpg: .*{cause}"):
        read_photo(content, "leaf.jpg")


@pytest.mark.parametrize("kind", KINDS)
def test_cut_off_files_are_refused(kind):
    content = saved(Image.effect_noise((200, 200), 60).convert("RGB"), kind)
    with pytest.raises(UnreadablePhoto, match="cut off"):
        read_photo(content[: len(content) * 2 // 3])


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT")


@pytest.mark.parametrize("size", [14_500, 100_000])
def test_too_many_pixels_are_refused_from_the_header(size):
    with pytest.raises(UnreadablePhoto, match="210 megapixels"):
        read_photo(png_header(size, size))


def test_a_file_that_cannot_seek(leaf_path):
    class Pipe(io.BytesIO):
        seek = None

        def seekable(self):
            return False

    assert read_photo(Pipe(leaf_path.read_bytes())).image == read_photo(leaf_path).image


def test_too_many_bytes(tmp_path):
    with (tmp_path / "big.jpg").open("wb") as file:
        file.truncate(MAX_PHOTO_BYTES + 1)
    with pytest.raises(UnreadablePhoto, match="100 MB"):
        read_photo(tmp_path / "big.jpg")


def test_folders_are_walked_without_clutter_or_loops(tmp_path):
    for name in ("b/x.JPG", "a/no-ending", "__MACOSX/x.jpg", "a/._x.jpg", "Thumbs.db"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(saved(scene(), "JPEG"))
    (tmp_path / "notes.txt").write_text("not a photo")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert list(expand_sources([tmp_path])) == [tmp_path / "a/no-ending", tmp_path / "b/x.JPG"]


SAMPLES = [saved(scene(40, 30), kind) for kind in KINDS]


@settings(max_examples=400)
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.integers(0, 600), st.integers(0, 255)), max_size=6),
    st.integers(0, 4000),
)
def test_any_damage_gives_a_photo_or_a_message(content, changes, length):
    damaged = bytearray(content)
    for index, value in changes:
        damaged[index % len(damaged)] = value
    try:
        assert read_photo(bytes(damaged[:length]), "x").to_array(32).shape == (32, 32, 3)
    except UnreadablePhoto as error:
        assert str(error).startswith("x: ")


@pytest.mark.parametrize("as_path", [False, True])
def test_a_region_is_read_upright_at_full_resolution(as_path, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (1400, 2000, 3), np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored = Image.fromarray(pixels).transpose(Image.Transpose.ROTATE_90)
    (path := tmp_path / "a.png").write_bytes(saved(stored, "PNG", exif=exif, compress_level=0))
    photo = read_photo(path if as_path else io.BytesIO(path.read_bytes()))
    assert photo.image.size == (1000, 700)
    np.testing.assert_array_equal(
        photo.read_region((0.5, 0.25, 0.6, 0.5)), pixels[350:700, 1000:1200]
    )
    with pytest.raises(LeafLensError, match="box must be"):
        photo.read_region((0.5, 0, 0.4, 1))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_large_transparent_photo_equals_its_flattened_copy(mode):
    pixels = np.random.default_rng(0).integers(0, 256, (1301, 1283, 4), np.uint8)
    content = encode_image(Image.fromarray(pixels).convert(mode), "PNG")
    layer = Image.open(io.BytesIO(content)).convert("RGBA")
    expected = Image.new("RGB", layer.size, "white")
    expected.paste(layer, mask=layer)
    np.testing.assert_array_equal(read_photo(content).image, expected.reduce(2))
