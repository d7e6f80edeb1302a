"""From a name to a dataset."""

import re
from collections.abc import Callable
from importlib import resources
from pathlib import Path

import numpy as np

from convbook.data import folders
from convbook.data.dataset import Batch, Dataset, Frame, Shape, from_arrays
from convbook.errors import ConvbookError

SAMPLE_CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


def _sample(split: str) -> Batch:
    file = resources.files("convbook.data") / "sample" / f"{split}.npz"
    with file.open("rb") as stream, np.load(stream) as arrays:
        return arrays["images"], arrays["labels"]


def is_folder(name: str | Path) -> bool:
    """Whether `load` reads `name` as a folder of images."""
    return name != "sample" and (isinstance(name, Path) or Path(name).is_dir())


def load(
    name: str | Path = "sample",
    frame: Callable[[Shape], Frame] = folders.default_frame,
    verbose: bool = True,
) -> Dataset:
    """Open the bundled Fashion-MNIST "sample", a folder, or a set of tensorflow-datasets.

    >>> len(load("sample").train)
    10000

    Args:
        name: A folder goes before a dataset of the same name.
        frame: From the shape that a folder's images share to the one that they are decoded at.
        verbose: Show a folder's classes and counts.
    """
    if is_folder(name):
        return folders.load(Path(name), frame, verbose)
    name = str(name)
    if not re.match(r"\w", name) or Path(name).exists():
        raise ConvbookError(f"There is no folder {name}: give one with a subfolder for each class.")
    if name == "sample":
        return from_arrays(_sample("train"), _sample("test"), SAMPLE_CLASSES, name)
    try:
        from convbook.data import tfds
    except ModuleNotFoundError as error:
        raise ConvbookError(
            f"Reading {name} needs {error.name}: install it, or pass `data.from_arrays(...)`."
        ) from error
    return tfds.load(name)


def example_photos() -> dict[str, Path]:
    """Four photos that are free for any use, by their subject. `sample/photos/CREDITS` has more."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("sample/photos/*.jpg"))}
