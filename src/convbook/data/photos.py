"""From a picture file to the pixels that a model takes. Training and prediction both come here."""

import collections
import contextlib
import io
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from convbook.data import depth, likeness
from convbook.data.framing import MIDDLE, Frame, Framing

MOST_PIXELS = 16384 * 12288  # the 200 megapixels of today's largest phone photos
MOST_PNG_TEXT = 64 * 2**20  # bytes; Pillow's own limit of 1 MB is less than some editors write
DRAFT_SIDE = 512  # of the decoded JPEG from which its thumbnail is made
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "PPM")
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif"),
    *(".tif", ".tiff", ".bmp", ".gif", ".ppm", ".pgm", ".pbm"),
}
ORIENTATION = 0x0112  # the EXIF tag
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
TOO_LARGE = "it has over 200 megapixels"
QUIET = ("ignore", None, Warning, re.compile(r"PIL\."), 0)  # an entry of `warnings.filters`


class Unreadable(Exception):
    """A file gives no image. The message says why."""


class _PillowSettings:
    """Has Pillow leave the size limits and the complaints to this module, while any file is read.

    They are settings of the whole process. So the first thread to enter changes them, and the
    last to leave puts them back.
    """

    def __init__(self) -> None:
        self.lock, self.readers = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            self.readers += 1
            if self.readers == 1:
                self.pixels, self.text = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
                Image.MAX_IMAGE_PIXELS = self.pixels and max(self.pixels, MOST_PIXELS)
                PngImagePlugin.MAX_TEXT_CHUNK = max(self.text, MOST_PNG_TEXT)
                warnings.filters.insert(0, QUIET)  # type: ignore[attr-defined]

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.readers -= 1
            if self.readers == 0:
                Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = self.pixels, self.text
                with contextlib.suppress(ValueError):  # another thread has reset the filters
                    warnings.filters.remove(QUIET)  # type: ignore[attr-defined]


_pillow_settings = _PillowSettings()


def _open(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=FORMATS)
    except UnidentifiedImageError:
        import pillow_heif  # used directly, since its plugin would change Pillow for the caller

        if not pillow_heif.is_supported(path):
            raise
        return pillow_heif.HeifImageFile(path)


def _guarded[T](path: Path, use: Callable[[Image.Image], T]) -> T:
    try:
        if path.is_dir():
            # `listing.walk` could not list this folder. Trying again raises the reason.
            os.scandir(path).close()
        if not path.is_file():
            raise Unreadable("it is no regular file, or a broken link")
        with _pillow_settings, _open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Unreadable(TOO_LARGE)
            return use(image)
    except Unreadable:
        raise
    except depth.TooDark as error:
        raise Unreadable(str(error)) from error
    except Image.DecompressionBombError as error:
        raise Unreadable(TOO_LARGE) from error
    except UnidentifiedImageError as error:
        empty = path.stat().st_size == 0
        raise Unreadable("it is empty" if empty else "it is in no known image format") from error
    except Exception as error:  # each decoder has errors of its own
        cause = getattr(error, "strerror", None) or "it is damaged or cut off"
        raise Unreadable(cause.lower()) from error


def _orientation(image: Image.Image) -> int:
    """EXIF's number for how the picture is stored. Where that cannot be read, it is upright."""
    if image.format == "TIFF":
        return 1  # Pillow turns these itself
    try:
        # A PNG's own `getexif` would decode all its pixels, to look for a tag after them.
        return int(Image.Image.getexif(image).get(ORIENTATION, 1))
    except Exception:  # the parser has many errors for damaged tags, and none harms the pixels
        return 1


@dataclass(frozen=True)
class Header:
    """The upright size and the channels (1 or 3) of a file, and whether it has over 8 bits."""

    height: int
    width: int
    channels: int
    is_deep: bool


def header(path: Path) -> Header:
    """What a file says of itself before its pixels."""

    def describe(image: Image.Image) -> Header:
        width, height = image.size[::-1] if _orientation(image) in (5, 6, 7, 8) else image.size
        is_grey = image.mode in ("1", "L", "LA") or depth.is_deep(image)
        return Header(height, width, 1 if is_grey else 3, depth.is_deep(image))

    return _guarded(path, describe)


def extent(path: Path) -> depth.Extent:
    """The range of the values in a file of more than 8 bits."""
    return _guarded(path, depth.extent)


def _draft_side(frame: Frame, framing: Framing) -> int:
    """The size at which a JPEG is decoded for a frame: at least twice the frame's.

    For whole photos it is mostly the thumbnail's size too, so that one decoding serves both.
    """
    return max(2 * min(frame[:2]), DRAFT_SIDE) if framing.whole else 2 * max(frame[:2])


def _decode(image: Image.Image, side: int) -> Image.Image:
    """The upright picture. A JPEG is decoded at as little as an eighth, but no less than `side`."""
    image.draft(None, (side, side))
    depth.load(image)
    turn = UPRIGHT.get(_orientation(image))
    return image if turn is None else image.transpose(turn)


def _eight_bits(image: Image.Image, levels: depth.Levels | None) -> Image.Image:
    """The image in a mode that can be scaled smoothly, with transparency as a channel."""
    if depth.is_deep(image):
        return depth.to_eight_bits(image, levels)
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _as_shown(image: Image.Image, profile: bytes | None) -> Image.Image:
    """sRGB, on white."""
    alpha = image.getchannel("A") if image.mode == "RGBA" else None
    image = image.convert("RGB") if alpha else image
    if profile and image.mode != "L":
        try:
            target = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), target, outputMode="RGB")  # type: ignore[assignment]
        except ImageCms.PyCMSError:
            pass  # viewers too ignore a profile that is damaged, or for another colour space
    if alpha:
        return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    return image


def _fitted(image: Image.Image, frame: Frame, framing: Framing) -> np.ndarray:
    small = framing.scale(_eight_bits(image, framing.levels), frame)
    return framing.fit(_as_shown(small, image.info.get("icc_profile")), frame)


def _thumbnail(image: Image.Image) -> np.ndarray:
    """It depends on nothing but the picture: not on the model, nor on the other photos."""
    levels = depth.own_levels(image) if depth.is_deep(image) else None
    small = likeness.shrink(_eight_bits(image, levels))
    return likeness.thumbnail(_as_shown(small, image.info.get("icc_profile")))


def read(path: Path, frame: Frame, framing: Framing = MIDDLE) -> np.ndarray:
    """A file as a viewer shows it, fitted to `frame`. For a model, give its `framing` too."""
    side = _draft_side(frame, framing)
    return _guarded(path, lambda image: _fitted(_decode(image, side), frame, framing))


def read_with_thumbnail(
    path: Path, frame: Frame, framing: Framing
) -> tuple[np.ndarray, np.ndarray]:
    """What `read` gives, and the thumbnail by which the picture is recognised."""

    def both(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
        decoded = _decode(image, DRAFT_SIDE)
        if image.format in ("JPEG", "MPO") and _draft_side(frame, framing) != DRAFT_SIDE:
            return read(path, frame, framing), _thumbnail(decoded)
        return _fitted(decoded, frame, framing), _thumbnail(decoded)

    return _guarded(path, both)


def each[T](function: Callable[[Path], T], paths: Iterable[Path]) -> Iterator[T | Unreadable]:
    """`function` of each path in order, on several threads, with few results held at a time."""

    def attempt(path: Path) -> T | Unreadable:
        try:
            return function(path)
        except Unreadable as error:
            return Unreadable(str(error))  # without the traceback, which holds the image

    threads = min(8, os.cpu_count() or 1)
    waiting: collections.deque[Future] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        for path in paths:
            waiting.append(pool.submit(attempt, path))
            if len(waiting) > 8 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
