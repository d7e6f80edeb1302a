"""What must be known of some image files before they can be decoded for a network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from convbook import terminal
from convbook.data import depth, photos
from convbook.data.framing import Proportions, Shape


@dataclass(frozen=True)
class Survey:
    """The sizes and the depth of a set of images.

    Attributes:
        shape: Their size if they share one, and 3 channels if any has colour.
        levels: The scale of the files of more than 8 bits, if there are any.
    """

    shape: Shape
    proportions: Proportions
    levels: depth.Levels | None = None


def _of_each[T](label: str, function: Callable[[Path], T], files: Sequence[str]) -> dict[str, T]:
    """`function` of each file that can be read. The others are named when they are decoded."""
    found = {}
    with terminal.progress_bar(label, len(files), verbose=bool(files)) as bar:
        for file, result in zip(files, photos.each(function, map(Path, files)), strict=True):
            if not isinstance(result, photos.Unreadable):
                found[file] = result
            bar.advance()
    return found


def of_files(files: Sequence[str]) -> Survey:
    """Read each file's header, and the pixels of those that have more than 8 bits."""
    headers = _of_each("Measuring the photos", photos.header, files)
    sizes = [(header.height, header.width) for header in headers.values()]
    channels = max((header.channels for header in headers.values()), default=3)
    deep = [file for file, header in headers.items() if header.is_deep]
    return Survey(
        (*sizes[0], channels) if len(set(sizes)) == 1 else (None, None, channels),
        Proportions.of(sizes),
        depth.shared_levels(_of_each("Measuring their range", photos.extent, deep)),
    )


def of_shape(shape: Shape) -> Survey:
    """For 8-bit images that are no files."""
    height, width, _ = shape
    return Survey(shape, Proportions.of([(height, width)] if height and width else []))
