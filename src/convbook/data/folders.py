"""A folder of image files as a dataset."""

import itertools
import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from convbook import terminal
from convbook.data import depth, layout, old_split, photos
from convbook.data.album import Album, PhotoSplit
from convbook.data.dataset import Dataset
from convbook.data.framing import Frame, Framing, Shape, proportioned
from convbook.data.seen import Seen
from convbook.errors import ConvbookError

T = TypeVar("T")

LARGEST_KEPT = 256  # side of the decoded images, if no model asks for another
NOMINAL_HEIGHT = 1000
CLASSES_SHOWN = 50


def default_frame(shape: Shape) -> Frame:
    """Small images of one size keep it. All others keep their proportions."""
    height, width, channels = shape
    if height and width and max(height, width) <= LARGEST_KEPT:
        return height, width, channels
    return proportioned(LARGEST_KEPT, shape)


def _typical_shape(headers: Collection[photos.Header]) -> Shape:
    """The size that all images share, or else a large one of their average proportions."""
    channels = max((header.channels for header in headers), default=3)
    sizes = [(header.height, header.width) for header in headers]
    if len(set(sizes)) == 1:
        return *sizes[0], channels
    ratio = math.exp(np.mean([math.log(width / height) for height, width in sizes] or [0]))
    return NOMINAL_HEIGHT, round(NOMINAL_HEIGHT * ratio), channels


def _find(path: Path, labels: str | Path | None) -> layout.Layout:
    with terminal.progress_bar("Listing the photos"):
        return layout.find(path, None if labels is None else Path(labels))


def _labelled(parts: Sequence[layout.Classes], classes: Sequence[str]) -> tuple[list, list]:
    """The files of some splits in one list, and the number of each one's class."""
    numbers = {name: number for number, name in enumerate(classes)}
    pairs = [(file, numbers[name]) for part in parts for name in part for file in part[name]]
    return [file for file, _ in pairs], [label for _, label in pairs]


def _remarks(found: layout.Layout, album: Album, classes: Sequence[str]) -> None:
    for note in found.notes:
        terminal.remark(note)
    if others := found.others:
        kinds = Counter(Path(path).suffix.lower() or "no suffix" for path in others).most_common(5)
        listed = ", ".join(f"{count} {kind}" for kind, count in kinds)
        terminal.remark(f"Left out what is no image ({listed}), such as {others[0]}.")
    first: dict[int, int] = {}
    for row, picture in enumerate(album.hashes.tolist()):
        other = first.setdefault(picture, row)
        if album.labels[other] != album.labels[row]:
            pair = f"{album.files[other]} and {album.files[row]}"
            terminal.remark(f"One picture is in two classes: {pair}.")
    if uniform := [repr(classes[label]) for label in np.unique(album.labels[album.copies.uniform])]:
        terminal.remark(
            f"Most pictures of {', '.join(uniform[:5])} are nearly the same, and count as "
            "distinct: the error says nothing about other scenes."
        )


def _name(folder: Path) -> str:
    return terminal.plain(Path(os.path.abspath(folder)).name)  # noqa: PTH100, a link keeps its name


class Folder:
    """A folder of labelled images, whose files have been found but not yet decoded.

    Args:
        labels: A table of file names and labels, if the subfolders are not the classes.

    Attributes:
        shape: The images' size if they share one, and else a large size of their proportions.
        levels: The scale of its files of more than 8 bits, if it has any.
    """

    def __init__(self, path: Path, labels: str | Path | None = None) -> None:
        self.path, self.layout = path, _find(path, labels)
        self.classes = tuple(self.layout.train)
        self._refuse_empty([name for name, files in self.layout.train.items() if files], "images")
        if len(self.classes) < 2:
            raise ConvbookError(
                f"{path} has only one class, {self.classes[0]!r}: give it a subfolder for each of "
                f"two or more, {layout.table_hint(path)}"
            )
        self.files, self.labels = _labelled([self.layout.train, self.layout.test], self.classes)
        headers = self._survey("Measuring the photos", photos.header, self.files)
        self.shape = _typical_shape(headers.values())
        deep = [file for file, header in headers.items() if header.is_deep]
        self.levels = depth.shared_levels(
            self._survey("Measuring their range", photos.extent, deep)
        )

    @staticmethod
    def _survey(label: str, function: Callable[[Path], T], files: Sequence[str]) -> dict[str, T]:
        """`function` of each file that can be read. The others are named when they are decoded."""
        found = {}
        with terminal.progress_bar(label, len(files)) as bar:
            for file, result in zip(files, photos.each(function, map(Path, files)), strict=True):
                if not isinstance(result, photos.Unreadable):
                    found[file] = result
                bar.advance()
        return found

    def _refuse_empty(self, filled: Collection[str], what: str) -> None:
        if empty := sorted(set(self.classes) - set(filled)):
            raise ConvbookError(
                f"The class {empty[0]!r} of {self.path} is empty, with no {what}: add some, or "
                "remove it."
            )

    def _splits(
        self, album: Album, is_validation: np.ndarray, seen: Seen
    ) -> tuple[PhotoSplit, PhotoSplit]:
        if not self.layout.test:
            held = album.held_out(seen)
            return album.split(~held), album.split(held)
        leaks = is_validation & album.with_copies(~is_validation)
        if leaks.any():
            terminal.remark(
                f"Left out {leaks.sum()} validation images that are copies of training images, "
                f"such as {album.files[leaks.argmax()]}."
            )
        return album.split(~is_validation), album.split(is_validation & ~leaks)

    def decode(
        self,
        frame: Frame,
        framing: Framing,
        seen: Seen | None = None,
        verbose: bool = True,
        is_old_run: bool = False,
    ) -> Dataset:
        """The images, with their ready-made split or else about a fifth of each class held out.

        Args:
            seen: The pictures that the first weights were trained on, which are not held out.
            verbose: Show the classes and their counts.
            is_old_run: Whether they are for a run that version 0.1.0 began.
        """
        album = Album(self.files, self.labels, frame, framing)
        _remarks(self.layout, album, self.classes)
        is_validation = album.given >= sum(map(len, self.layout.train.values()))
        if is_old_run:
            train, test = old_split.splits(album, is_validation)
        else:
            train, test = self._splits(album, is_validation, seen or Seen())
        self._refuse_empty({self.classes[n] for n in train.labels}, "readable training images")
        if not len(test):
            raise ConvbookError(
                f"{self.path} has no readable images to spare for validation, other than pictures "
                "that are trained on and their copies: add some."
            )
        if verbose:
            self._show_counts(train, test)
        return Dataset(_name(self.path), self.classes, train, test)

    def _show_counts(self, train: PhotoSplit, test: PhotoSplit) -> None:
        classes = self.classes
        counts = [np.bincount(split.labels, minlength=len(classes)) for split in (train, test)]
        rows = list(itertools.islice(zip(classes, *counts, strict=True), CLASSES_SHOWN))
        rows += [(f"and {len(classes) - len(rows)} more", "", "")] * (len(classes) > len(rows))
        header = ("class", "training", "validation" if self.layout.test else "held out")
        print(terminal.table([header, *rows, ("all", len(train), len(test))]), flush=True)


def load_to_test(path: Path, labels: str | Path | None, frame: Frame, framing: Framing) -> Dataset:
    """A folder's ready-made validation split, or else all its images, as the test split."""
    found = _find(path, labels)
    part = {name: files for name, files in (found.test or found.train).items() if files}
    album = Album(*_labelled([part], tuple(part)), frame, framing)
    _remarks(found, album, tuple(part))
    test = album.split(np.ones(len(album.files), bool))
    return Dataset(_name(path), tuple(part), test.part(0, 0), test)
