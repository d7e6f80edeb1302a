"""A folder of image files as a dataset."""

import itertools
import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from convbook import terminal
from convbook.data import layout, old_split, survey
from convbook.data.album import Album, PhotoSplit
from convbook.data.dataset import Dataset
from convbook.data.framing import Frame, Framing, Shape
from convbook.data.seen import Seen
from convbook.errors import ConvbookError

LARGEST_KEPT = 256  # side of the decoded images, if no model asks for another
CLASSES_SHOWN = 50


def default_frame(shape: Shape) -> Frame:
    """Small images of one size keep it. All others become squares."""
    height, width, channels = shape
    if height and width and max(height, width) <= LARGEST_KEPT:
        return height, width, channels
    return LARGEST_KEPT, LARGEST_KEPT, channels


def _find(path: Path, labels: str | Path | None) -> layout.Layout:
    with terminal.progress_bar("Listing the photos"):
        return layout.find(path, None if labels is None else Path(labels))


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
        parts = (*self.layout.train.values(), *self.layout.test.values())
        self.survey = survey.of_files(list(itertools.chain(*parts)))

    def _refuse_empty(self, filled: Collection[str], what: str) -> None:
        if empty := sorted(set(self.classes) - set(filled)):
            raise ConvbookError(
                f"The class {empty[0]!r} of {self.path} is empty, with no {what}: add some, or "
                "remove it."
            )

    def _splits(self, album: Album, seen: Seen) -> tuple[PhotoSplit, PhotoSplit]:
        if not self.layout.test:
            held = album.held_out(seen)
            return album.split(~held), album.split(held)
        is_validation = album.is_validation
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
        album = Album(self.layout.train, self.layout.test, self.classes, frame, framing)
        _remarks(self.layout, album, self.classes)
        train, test = old_split.splits(album) if is_old_run else self._splits(album, seen or Seen())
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
    album = Album({}, part, tuple(part), frame, framing)
    _remarks(found, album, tuple(part))
    test = album.split(album.is_validation)
    return Dataset(_name(path), tuple(part), test.part(0, 0), test)
