"""The files in a folder, without the litter that systems leave there."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from convbook.data import photos
from convbook.errors import ConvbookError

JUNK = re.compile(r"\..*|__MACOSX|__pycache__|@eaDir|Thumbs\.db|desktop\.ini|Icon\r", re.I | re.S)


def _entries(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(os.listdir(folder)) if not JUNK.fullmatch(name)]  # noqa: PTH208


def is_directory(path: Path) -> bool:
    """Unlike `Path.is_dir`, this does not raise for want of a permission."""
    return os.path.isdir(path)  # noqa: PTH112


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """All files at any depth, in a fixed order. Links are followed, but never in a circle.

    A folder that cannot be listed stands for its files, and is reported when it is read.
    """
    if (real := folder.resolve()) in above:
        return
    try:
        entries = _entries(folder)
    except OSError:
        yield folder
        return
    for path in entries:
        yield from walk(path, above | {real}) if is_directory(path) else [path]


def is_image(path: Path) -> bool:
    """Whether a file is meant as an image: by its name, or else by its first bytes."""
    if path.suffix.lower() in photos.SUFFIXES or is_directory(path):
        return True
    try:
        return bool(photos.header(path))
    except photos.Unreadable as error:
        return str(error) == photos.TOO_LARGE


def has_images(folder: Path) -> bool:
    """Whether there is an image at any depth."""
    return any(map(is_image, walk(folder)))


def level(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folders and the images that lie directly in a folder."""
    try:
        entries = _entries(folder)
    except OSError as error:
        raise ConvbookError(
            f"{folder} cannot be read ({error.strerror}): check its name and permissions."
        ) from error
    files = [path for path in entries if not is_directory(path)]
    return list(filter(is_directory, entries)), list(filter(is_image, files))


def as_text(name: str) -> str:
    """A name in Unicode's composed form. Bytes that are no UTF-8 are spelt out."""
    text = name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text)
