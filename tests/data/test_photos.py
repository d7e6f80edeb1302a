"""Every file gives the picture that a viewer shows."""

import struct
import time
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from convbook.data import photos

pillow_heif.register_heif_opener()  # for writing the test's files
FRAME = (32, 48, 3)
COLOURS = np.array([[[200, 30, 30], [30, 160, 60]], [[40, 60, 210], [230, 220, 40]]], "uint8")
PICTURE = COLOURS.repeat(16, 0).repeat(24, 1)


def corners(path, frame=FRAME):
    return photos.read(path, frame)[4::23, 4::39].astype(int)


# What the camera stored, by the EXIF standard's table of where row 0 and column 0 lie.
STORED = {
    1: lambda x: x,
    2: lambda x: x[:, ::-1],
    3: lambda x: x[::-1, ::-1],
    4: lambda x: x[::-1],
    5: lambda x: x.swapaxes(0, 1),
    6: lambda x: np.rot90(x),
    7: lambda x: x[::-1, ::-1].swapaxes(0, 1),
    8: lambda x: np.rot90(x, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "heic"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_loads_upright(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation](PICTURE)).save(
        tmp_path / f"x.{suffix}", exif=exif.tobytes()
    )
    np.testing.assert_allclose(corners(tmp_path / f"x.{suffix}"), COLOURS, atol=12)
    assert photos.header(tmp_path / f"x.{suffix}") == photos.Header(*FRAME, is_deep=False)


def exif_with(*entries):
    """EXIF from raw entries: a tag, a type, a count and four bytes."""
    table = b"".join(struct.pack(">HHI4s", *entry) for entry in entries)
    return b"Exif\0\0MM\0*\0\0\0\x08" + struct.pack(">H", len(entries)) + table + bytes(4)


TURNED = (0x0112, 3, 1, b"\0\6")


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    ("exif", "orientation"),
    [
        (exif_with(TURNED, (0x011A, 2, 3, b"72")), 6),  # the resolution as text
        (exif_with((0x010F, 4, 1, b"\0\0\0\1"), TURNED), 6),  # the maker as a number
        (exif_with(TURNED, (0x8769, 2, 3, b"ab")), 6),  # a pointer that is none
        (exif_with((0x0112, 2, 2, b"6")), 6),  # the orientation as text
        (exif_with((0x0112, 3, 1, b"\0\x63")), 1),
        (b"Exif\0\0" + bytes(40), 1),
    ],
    ids=range(6),
)
def test_odd_tags_do_not_spoil_sound_pixels(tmp_path, suffix, exif, orientation):
    Image.fromarray(STORED[orientation](PICTURE)).save(tmp_path / f"x.{suffix}", exif=exif)
    np.testing.assert_allclose(corners(tmp_path / f"x.{suffix}"), COLOURS, atol=12)
    assert photos.header(tmp_path / f"x.{suffix}") == photos.Header(*FRAME, is_deep=False)


def test_much_text_in_a_png_is_read_past(tmp_path):
    notes, limit = PngImagePlugin.PngInfo(), PngImagePlugin.MAX_TEXT_CHUNK
    notes.add_itxt("XML:com.adobe.xmp", "<x/>" * 1_000_000, zip=True)
    Image.fromarray(PICTURE).save(tmp_path / "x.png", pnginfo=notes)
    np.testing.assert_array_equal(corners(tmp_path / "x.png"), COLOURS)
    assert limit == PngImagePlugin.MAX_TEXT_CHUNK


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled(tmp_path, suffix):
    Image.fromarray(np.array([[0, 32768, 65535]], "uint16")).save(tmp_path / f"x.{suffix}")
    assert photos.read(tmp_path / f"x.{suffix}", (1, 3, 1)).ravel().tolist() == [0, 128, 255]


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *(("CMYK", "JPEG"), ("CMYK", "TIFF"), ("RGBA", "PNG"), ("P", "PNG"), ("P", "GIF")),
        *(("RGB", kind) for kind in ("HEIF", "AVIF", "BMP", "WEBP", "PNG")),
    ],
)
def test_the_contents_decide_and_not_the_name(tmp_path, mode, kind):
    image = Image.fromarray(PICTURE)
    (image.quantize(4) if mode == "P" else image.convert(mode)).save(tmp_path / "x.JPG", kind)
    np.testing.assert_allclose(corners(tmp_path / "x.JPG"), COLOURS, atol=12)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_lies_on_white(tmp_path, mode):
    image = Image.new("RGBA", (48, 32), (0, 0, 0, 0))
    image.paste((0, 0, 0, 255), (0, 0, 48, 16))
    image.convert(mode).save(tmp_path / "x.png")
    assert corners(tmp_path / "x.png")[:, 0].tolist() == [[0] * 3, [255] * 3]


def test_a_colour_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    Image.fromarray(PICTURE[..., ::-1]).save(tmp_path / "x.png", icc_profile=swapped)
    np.testing.assert_allclose(corners(tmp_path / "x.png"), COLOURS, atol=2)
    Image.fromarray(PICTURE).save(tmp_path / "y.png", icc_profile=b"damaged")
    np.testing.assert_array_equal(corners(tmp_path / "y.png"), COLOURS)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "TIFF", "BMP"])
def test_a_cut_off_file_is_unreadable(tmp_path, kind):
    path = tmp_path / "x.jpg"
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (99, 99, 3), "uint8")).save(
        path, kind
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(photos.Unreadable):
        photos.read(path, FRAME)


def test_200_megapixels_load(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "x.jpg")
    np.testing.assert_allclose(photos.read(tmp_path / "x.jpg", FRAME), 90, atol=1)


@pytest.mark.parametrize("side", [14_300, 60_000])
def test_more_are_refused_from_the_header(tmp_path, side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "x.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    (result,) = photos.each(lambda path: photos.read(path, FRAME), [tmp_path / "x.png"])
    assert "over 200 megapixels" in str(result)


def test_each_keeps_the_order():
    assert list(photos.each(lambda n: time.sleep(n % 3 / 1e3) or n, range(99))) == list(range(99))
