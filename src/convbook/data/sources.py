"""From a name to a dataset."""

from importlib import resources

import numpy as np

from convbook.data.dataset import Batch, Dataset, from_arrays
from convbook.errors import ConvbookError

SAMPLE_CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


def _sample(split: str) -> Batch:
    file = resources.files("convbook.data") / "sample" / f"{split}.npz"
    with file.open("rb") as stream, np.load(stream) as arrays:
        return arrays["images"], arrays["labels"]


def load(name: str = "sample") -> Dataset:
    """Open the bundled Fashion-MNIST "sample", or a labelled image set of tensorflow-datasets.

    >>> len(load("sample").train)
    10000
    """
    if name == "sample":
        return from_arrays(_sample("train"), _sample("test"), SAMPLE_CLASSES, name)
    try:
        from convbook.data import tfds
    except ModuleNotFoundError as error:
        raise ConvbookError(
            f"Reading {name} needs {error.name}: install it, or pass `data.from_arrays(...)`."
        ) from error
    return tfds.load(name)
