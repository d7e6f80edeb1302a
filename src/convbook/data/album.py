"""Image files, decoded once, and the splits that are made of them."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from convbook import terminal
from convbook.data import likeness, photos, shares
from convbook.data.disk import DiskSplit, Rows
from convbook.data.framing import Frame, Framing
from convbook.data.layout import Classes
from convbook.data.seen import Seen
from convbook.errors import ConvbookError


def short_hash(data: bytes) -> int:
    """A number of 64 bits that looks random, and follows from `data`."""
    return int.from_bytes(hashlib.sha256(data).digest()[:8])


class Album:
    """The readable ones among some labelled files. Each is a row of every attribute.

    Attributes:
        rows: The pixels.
        is_validation: Whether the file is in a ready-made validation split.
        hashes: Of the picture's thumbnail, so that a file's name, tags and format do not count.
        signatures: What `likeness` compares.
        copies: Which rows show the same picture.
    """

    def __init__(
        self,
        train: Classes,
        validation: Classes,
        classes: Sequence[str],
        frame: Frame,
        framing: Framing,
    ) -> None:
        numbers = {name: number for number, name in enumerate(classes)}
        entries = [
            (file, numbers[name], part is validation)
            for part in (train, validation)
            for name in part
            for file in part[name]
        ]
        files, labels, is_validation = zip(*entries, strict=True)
        self.rows, self.framing = Rows(frame, "uint8", len(files)), framing
        readable: list[int] = []
        hashes, signatures = [], []

        def decode(path: Path) -> tuple[np.ndarray, int, np.ndarray]:
            pixels, thumbnail = photos.read_with_thumbnail(path, frame, framing)
            return pixels, short_hash(thumbnail.tobytes()), likeness.signature(thumbnail)

        with terminal.progress_bar("Reading the photos", len(files)) as bar:
            for place, result in enumerate(photos.each(decode, map(Path, files))):
                if isinstance(result, photos.Unreadable):
                    terminal.remark(f"Left out {files[place]}: {result}.")
                else:
                    self.rows.write(len(readable), result[0])
                    readable.append(place)
                    hashes.append(result[1])
                    signatures.append(result[2])
                bar.advance()
        if not readable:
            raise ConvbookError("None of the images can be read: give some that can.")

        self.is_validation = np.array(is_validation)[readable]
        self.hashes = np.array(hashes, "uint64")
        self.files, self.labels = [files[n] for n in readable], np.array(labels, "int32")[readable]
        self.signatures = np.stack(signatures)
        with terminal.progress_bar("Looking for copies"):
            self.copies = likeness.find_copies(self.signatures, self.labels)

    @functools.cached_property
    def file_hashes(self) -> np.ndarray:
        """The hash of each file's bytes, by which version 0.1.0 told pictures apart."""
        return np.array([short_hash(Path(file).read_bytes()) for file in self.files], "uint64")

    def with_copies(self, chosen: np.ndarray) -> np.ndarray:
        """For each row, whether it shows the same as one of the `chosen` rows."""
        return np.isin(self.copies.groups, self.copies.groups[chosen])

    def among(self, seen: Seen) -> np.ndarray:
        """For each row, whether a model that remembers `seen` was trained on its picture."""
        known = seen.shows(self.signatures)
        if len(seen.files):
            known |= np.isin(self.file_hashes, seen.files)
        return self.with_copies(known)

    def held_out(self, seen: Seen) -> np.ndarray:
        """For each row, whether it is in the fifth of its class that is not trained on."""
        # A group goes by its shortest name, as a copy that is added later seldom has a shorter one.
        names = [Path(file).name for file in self.files]
        order = np.array(sorted(range(len(names)), key=lambda n: (len(names[n]), names[n])))
        leaders = order[np.unique(self.copies.groups[order], return_index=True)[1]]
        lots, is_seen = self.hashes[leaders] / 2**64, self.among(seen)[leaders]
        return self.with_copies(leaders[shares.held_out(self.labels[leaders], lots, is_seen)])

    def split(self, chosen: np.ndarray, hashes: np.ndarray | None = None) -> "PhotoSplit":
        """The `chosen` rows, in an order that `hashes` fix and the files' names do not."""
        hashes = self.hashes if hashes is None else hashes
        rows = np.flatnonzero(chosen)
        rows = rows[np.lexsort((hashes[rows], self.labels[rows]))]
        rows = rows[shares.mixed(self.labels[rows])]
        identity = f"{short_hash(hashes[rows].tobytes() + self.labels[rows].tobytes()):016x}"
        return PhotoSplit(self.rows, rows, self.labels[rows], identity, self, self.framing)


@dataclass(frozen=True)
class PhotoSplit(DiskSplit):
    """Some rows of an album. In another frame or framing, their files are read again."""

    album: Album
    framing: Framing

    def framed(self, framing: Framing) -> "PhotoSplit":
        return replace(self, framing=framing)

    def _read(self, indices: np.ndarray, frame: Frame) -> np.ndarray:
        if (frame, self.framing) == (self.rows.shape, self.album.framing):
            return self.rows.read(indices)
        paths = [Path(self.album.files[index]) for index in indices]
        images = list(photos.each(lambda path: photos.read(path, frame, self.framing), paths))
        for path, image in zip(paths, images, strict=True):
            if isinstance(image, photos.Unreadable):
                raise ConvbookError(f"{path} cannot be read again ({image}): load the folder anew.")
        return np.stack(images)  # type: ignore[arg-type]

    def name_of(self, place: int) -> str:
        return self.album.files[self.indices[place]]

    def groups(self) -> np.ndarray:
        return self.album.copies.groups[self.indices]

    def as_seen(self) -> Seen:
        """What a model that is trained on this split has to remember."""
        rows = np.column_stack([self.album.signatures, self.album.copies.reaches])
        return Seen(rows[self.indices].astype("float16"))

    def without(self, seen: Seen, whose: str) -> "PhotoSplit":
        """The pictures that are not among `seen`. `whose` names what was trained on those."""
        known = self.album.among(seen)[self.indices]
        if known.all():
            raise ConvbookError(
                f"There is no image to test on that {whose} has not been trained on, itself or as "
                "a copy: give some new ones."
            )
        if not known.any():
            return self
        terminal.remark(f"Left out {known.sum()} images that {whose} was trained on, or copies.")
        return self.select(np.flatnonzero(~known))
