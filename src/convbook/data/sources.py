"""From a name to a dataset."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib import resources
from pathlib import Path

import numpy as np

from convbook import terminal
from convbook.data import folders
from convbook.data.dataset import Batch, Dataset, from_arrays
from convbook.data.framing import Frame, Framing, Shape
from convbook.errors import ConvbookError

SAMPLE_CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


def _sample(split: str) -> Batch:
    file = resources.files("convbook.data") / "sample" / f"{split}.npz"
    with file.open("rb") as stream, np.load(stream) as arrays:
        return arrays["images"], arrays["labels"]


def is_folder(name: object) -> bool:
    """Whether `load` reads `name` as a folder of images."""
    return isinstance(name, Path) or (
        isinstance(name, str) and name != "sample" and Path(name).is_dir()
    )


def check(data: object, labels: str | Path | None = None) -> None:
    """Refuse what is no dataset, name or folder, and labels for anything but a folder."""
    if not isinstance(data, Dataset | str | Path):
        raise ConvbookError(
            f"A {type(data).__name__} is no dataset: give a name, a folder, or uint8 arrays "
            "through `data.from_arrays`."
        )
    if not isinstance(data, Dataset) and data != "sample" and Path(data).is_file():
        if Path(data).suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx"):
            remedy = f"give the folder of images as the data, with `--labels {data}`"
        else:
            remedy = "if it is an archive, unpack it, and give the folder of images"
        raise ConvbookError(f"{data} is a file, and no folder: {remedy}.")
    if labels is not None and not is_folder(data):
        raise ConvbookError("`labels` are for a folder of images: give one as the data.")


def load(
    name: str | Path = "sample",
    frame: Callable[[Shape], Frame] = folders.default_frame,
    verbose: bool = True,
    *,
    labels: str | Path | None = None,
) -> Dataset:
    """Open the bundled Fashion-MNIST "sample", a folder, or a set of tensorflow-datasets.

    >>> len(load("sample").train)
    10000

    Args:
        name: A folder goes before a dataset of the same name.
        frame: From the shape that a folder's images share to the one that they are decoded at.
        verbose: Show a folder's classes and counts.
        labels: A CSV file that gives the class of each of a folder's images.
    """
    check(name, labels)
    if is_folder(name):
        folder = folders.Folder(Path(name), labels)
        framing = Framing(whole=True, levels=folder.survey.levels)
        return folder.decode(frame(folder.survey.shape), framing, verbose=verbose)
    name = str(name)
    if not re.match(r"\w", name):
        raise ConvbookError(f"There is no folder {name}: give one with a subfolder for each class.")
    if name == "sample":
        sample = from_arrays(_sample("train"), _sample("test"), SAMPLE_CLASSES, name)
        return replace(sample, published=True)
    try:
        with terminal.progress_bar("Loading tensorflow-datasets", verbose=verbose):
            from convbook.data import tfds
    except ModuleNotFoundError as error:
        raise ConvbookError(
            f"Reading {name} needs {error.name}: install it, or pass `data.from_arrays(...)`."
        ) from error
    return tfds.load(name)


def example_photos() -> dict[str, Path]:
    """Four photos that are free for any use, by their subject. `sample/photos/CREDITS` has more."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("sample/photos/*.jpg"))}
