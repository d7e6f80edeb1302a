"""The classes of image files."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from convbook import startup, terminal
from convbook.classifier import Classifier
from convbook.data import listing, photos
from convbook.devices import engines
from convbook.errors import ConvbookError, check_choice, check_count
from convbook.inference.assessment import NOT_NUMBERS
from convbook.inference.predictor import PRECISIONS, Predictor
from convbook.models.builder import load


@dataclass(frozen=True)
class Prediction:
    """One file's likeliest classes with their probabilities or, if it has none, the `fault`."""

    path: Path
    classes: tuple[tuple[str, float], ...] = ()
    fault: str = ""

    def as_json(self) -> dict[str, Any]:
        ranked = [{"label": label, "probability": p} for label, p in self.classes]
        return {"path": str(self.path), "predictions": ranked}


def _reachable(path: Path) -> Path | Prediction:
    try:
        return path if path.exists() else Prediction(path, fault="there is no such file")
    except OSError as error:
        return Prediction(path, fault=str(error.strerror).lower())


def _files(paths: Sequence[str | Path]) -> Iterator[Path | Prediction]:
    for path in map(Path, paths):
        if listing.is_directory(path):
            yield from (images := list(filter(listing.is_image, listing.walk(path))))
            if not images:
                yield Prediction(path, fault="it is a folder with no images")
        else:
            yield _reachable(path)


def predict(
    model: Any,
    paths: Sequence[str | Path] | str | Path,
    top: int = 3,
    verbose: bool = False,
    precision: str = "auto",
) -> Iterator[Prediction]:
    """Classify files, and the images at any depth in folders, a batch at a time.

    Args:
        model: What `load` takes.
        paths: Files and folders. One that cannot be read gives a `Prediction` with a `fault`.
        top: How many classes to give for each image.
        verbose: Show a progress bar.
        precision: As for `assess`.
    """
    check_count("top", top)
    check_choice("precision", precision, PRECISIONS)
    startup.start()
    with terminal.progress_bar("Opening the model and listing the photos", verbose=verbose):
        loaded = Classifier.of(load(model))
        classes = loaded.classes
        predictor = Predictor(loaded, engines.create(1), precision=precision)
        found = list(_files([paths] if isinstance(paths, str | Path) else paths))
    yield from (entry for entry in found if isinstance(entry, Prediction))
    files = [entry for entry in found if isinstance(entry, Path)]

    size = predictor.batch_size(len(files))
    read = functools.partial(photos.read, frame=loaded.frame, framing=loaded.framing)
    decoded = zip(files, photos.each(read, files), strict=True)
    with terminal.progress_bar("Predicting", len(files), verbose=verbose) as bar:
        while batch := list(itertools.islice(decoded, size)):
            images = np.zeros((size, *predictor.frame), "uint8")  # one size, so compiled once
            for row, (_, image) in enumerate(batch):
                images[row] = 0 if isinstance(image, photos.Unreadable) else image
            probabilities, _ = predictor((images, np.zeros(size, "int32")))
            if not np.isfinite(probabilities).all():
                raise ConvbookError(NOT_NUMBERS)
            for (path, image), own in zip(batch, probabilities, strict=False):
                if isinstance(image, photos.Unreadable):
                    yield Prediction(path, fault=str(image))
                else:
                    best = np.argsort(-own, kind="stable")[:top]
                    yield Prediction(path, tuple((classes[n], float(own[n])) for n in best))
            bar.advance(len(batch))
