"""Rebuild the bundled sample from Debian's `dataset-fashion-mnist` package.

It takes the first images of each class and deals them out in turn, so that the first 10 n images
of a split hold n of each class.
"""

import gzip
from pathlib import Path

import numpy as np

SOURCE = Path("/usr/share/datasets/fashion-mnist")
TARGET = Path(__file__).parents[1] / "src" / "convbook" / "data" / "sample"


def read(name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((SOURCE / name).read_bytes()), "uint8", offset=header)


for split, prefix, per_class in (("train", "train", 1000), ("test", "t10k", 200)):
    images = read(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1)
    labels = read(f"{prefix}-labels-idx1-ubyte.gz", 8)
    chosen = np.column_stack([np.flatnonzero(labels == c)[:per_class] for c in range(10)]).ravel()
    np.savez_compressed(TARGET / f"{split}.npz", images=images[chosen], labels=labels[chosen])
