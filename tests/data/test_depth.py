"""Files of more than 8 bits keep their contrast, on one scale for the whole set."""

import struct
import zlib

import numpy as np
import pytest
from helpers import save, scene

from convbook import ConvbookError, data
from convbook.data import Plan, photos

FRAME = (24, 24, 1)


def pattern(number):
    """Values from 0 to 1. The pictures of odd numbers reach only a half."""
    grey = np.asarray(scene(number, FRAME[:2]).convert("L"), float)
    grey = (grey - grey.min()) / np.ptp(grey)
    grey[0, :4] = 0, 0, 1, 1
    return grey / (1 + number % 2)


def with_stray(values, stray):
    values[5, 5] = stray
    return values


def assert_read_as_patterns(root):
    split = data.load(root).train
    images, _ = next(split.batches(Plan(len(split)), FRAME))
    for place, image in enumerate(images):
        if (number := int(split.name_of(place)[-6:-4])) < 20:
            assert np.sum(np.abs(image[..., 0] - 255 * pattern(number)) > 1.5) <= 1


@pytest.mark.parametrize(
    ("suffix", "stored"),
    [
        ("png", lambda x: (1023 * x).round().astype("uint16")),
        ("png", lambda x: with_stray((1023 * x).round(), 65535).astype("uint16")),
        ("png", lambda x: (30000 + 900 * x).round().astype("uint16")),
        ("tif", lambda x: (65535 * x).round().astype("uint16")),
        ("tif", lambda x: with_stray(x, 1.02).astype("float32")),
        ("tif", lambda x: with_stray(x, np.nan).astype("float32")),
        ("tif", lambda x: (255 * x).round().astype("int32")),
        ("tif", lambda x: (3000 * x - 1000).round().astype("int32")),
        ("tif", lambda x: (1e-3 * x).astype("float32")),
    ],
)
def test_a_set_keeps_its_contrast_and_its_differences_in_brightness(tmp_path, suffix, stored):
    for number in range(8):
        save(stored(pattern(number)), tmp_path / "ab"[number % 2] / f"{number:02}.{suffix}")
    assert_read_as_patterns(tmp_path)


def test_one_file_of_a_wider_range_does_not_darken_the_rest(tmp_path):
    for number in range(21):
        pixels = (65535 if number == 20 else 1023) * pattern(number)
        save(pixels.round().astype("uint16"), tmp_path / "ab"[number % 2] / f"{number:02}.png")
    assert_read_as_patterns(tmp_path)


def test_files_on_two_scales_are_refused(tmp_path):
    save(pattern(0).astype("float32"), tmp_path / "a" / "0.tif")
    save((4095 * pattern(2)).astype("uint16"), tmp_path / "b" / "1.tif")
    with pytest.raises(ConvbookError, match=r"0\.tif, are on another scale"):
        data.load(tmp_path)


def test_with_no_scale_a_file_is_read_as_a_viewer_shows_it_or_is_refused(tmp_path):
    for pixels in (with_stray(pattern(0), 1.02).astype("float32"), (255 * pattern(0)).astype("i4")):
        save(pixels, tmp_path / "x.tif")
        assert (
            np.median(np.abs(photos.read(tmp_path / "x.tif", FRAME)[..., 0] - 255 * pattern(0))) < 1
        )
    save((1023 * pattern(0)).astype("uint16"), tmp_path / "x.png")
    with pytest.raises(photos.Unreadable, match="reach only 1023 of 65535"):
        photos.read(tmp_path / "x.png", FRAME)


def test_ten_bits_of_colour_in_sixteen_are_refused(tmp_path):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    def write(brightest):
        header = chunk(b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0))
        pixels = chunk(b"IDAT" + zlib.compress(struct.pack(">BHHH", 0, brightest, 0, 0)))
        (tmp_path / "x.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND"))
        return tmp_path / "x.png"

    assert photos.read(write(65535), (1, 1, 3)).ravel().tolist() == [255, 0, 0]
    with pytest.raises(photos.Unreadable, match="16-bit colour"):
        photos.read(write(1023), (1, 1, 3))
