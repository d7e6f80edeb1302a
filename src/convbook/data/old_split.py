"""The split of a folder that version 0.1.0 made, so that the runs which it began can go on."""

import numpy as np

from convbook.data.album import Album, PhotoSplit, short_hash


def _held_out(album: Album) -> np.ndarray:
    """A fifth of each class's distinct pixels, in the order of the files' hashes."""
    pictures = [short_hash(album.rows.read(row).tobytes()) for row in np.c_[: len(album.files)]]
    order, sides = np.argsort(album.file_hashes, kind="stable"), dict[int, bool]()
    for label in np.unique(album.labels):
        distinct = list(dict.fromkeys(pictures[row] for row in order[album.labels[order] == label]))
        fresh = [picture for picture in distinct if picture not in sides]
        wanted = max(1, round(0.2 * len(distinct))) if len(distinct) > 1 else 0
        wanted -= sum(sides.get(picture, False) for picture in distinct)
        sides |= {picture: place < wanted for place, picture in enumerate(fresh)}
    return np.array([sides[picture] for picture in pictures])


def splits(album: Album) -> tuple[PhotoSplit, PhotoSplit]:
    """The training and the test split."""
    held = album.is_validation if album.is_validation.any() else _held_out(album)
    return album.split(~held, album.file_hashes), album.split(held, album.file_hashes)
