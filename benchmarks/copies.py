"""Measure both mistakes in telling whether two pictures are the same, and the time that it takes.

python benchmarks/copies.py IMAGENETTE

IMAGENETTE has the class folders under `train` and `val`. Fashion-MNIST is tensorflow-datasets'.
"""

import io
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from convbook import data
from convbook.data import likeness

COPIED = 1000
random = np.random.default_rng(1)


def saved_again(image: Image.Image) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=60)
    return Image.open(file)


def noisy(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image)
    return Image.fromarray(random.normal(pixels, 8).clip(0, 255).astype("uint8"))


def shifted(share: float) -> Callable[[Image.Image], Image.Image]:
    """The camera moves right and down, and the edge that it leaves behind is repeated."""

    def shift(image: Image.Image) -> Image.Image:
        large = np.asarray(image.resize((200, 200), Image.Resampling.BICUBIC))
        places = (np.arange(200) + round(200 * share)).clip(max=199)
        return Image.fromarray(large[places][:, places]).resize(
            image.size, Image.Resampling.BICUBIC
        )

    return shift


CHANGES = {
    "Saved again as a JPEG of quality 60": saved_again,
    "Scaled to half": lambda x: x.resize((x.width // 2, x.height // 2), Image.Resampling.LANCZOS),
    "10% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.1),
    "Noise of 8 levels": noisy,
    **{f"Shifted by {share:.0%} both ways": shifted(share) for share in (0.01, 0.02, 0.05)},
}


def signatures(images: Iterable[Image.Image]) -> np.ndarray:
    return np.stack([likeness.signature(likeness.thumbnail(image)) for image in images])


def mistakes(train: list[Image.Image], labels: np.ndarray, test: list[Image.Image]) -> dict:
    """The share of copies that are missed, and of the set's own pictures that count as copies."""
    known, chosen = signatures(train), random.choice(len(train), COPIED, replace=False)
    alone, shares = likeness.find_copies(known, labels), {}
    for name, change in CHANGES.items():
        copies = signatures(change(train[n]) for n in chosen)
        groups = likeness.find_copies(np.r_[known, copies], np.r_[labels, labels[chosen]]).groups
        in_split = np.mean(groups[chosen] != groups[len(known) :])
        shares[name] = (in_split, 1 - likeness.are_copies(copies, known, alone.reaches).mean())
    joined = 1 - len(np.unique(alone.groups)) / len(known)
    left_out = likeness.are_copies(signatures(test), known, alone.reaches).mean()
    return shares | {"The set's own pictures, taken for copies": (joined, left_out)}


def photos(split: str) -> tuple[list[Image.Image], np.ndarray]:
    files = sorted(Path(sys.argv[1]).glob(f"{split}/*/*"))
    labels = np.unique([file.parent.name for file in files], return_inverse=True)[1]
    return [Image.open(file).convert("RGB") for file in files], labels


fashion = data.load("fashion_mnist")
garments = [[Image.fromarray(x[..., 0]) for x in s.images] for s in (fashion.train, fashion.test)]
columns = [
    mistakes(*photos("train"), photos("val")[0]),
    mistakes(garments[0][:10_000], fashion.train.labels[:10_000], garments[1]),
]
print("| | Imagenette, split | `evaluate` | Fashion-MNIST, split | `evaluate` |")
for row in columns[0]:
    print(f"| {row} | {' | '.join(f'{share:.1%}' for own in columns for share in own[row])} |")

many = signatures([*garments[0], *map(noisy, garments[0][:40_000])])
for count in (1000, 10_000, 100_000):
    started = time.perf_counter()
    likeness.find_copies(random.permutation(many)[:count], np.arange(count) % 10)
    print(f"{count:,} pictures: {time.perf_counter() - started:.1f} s")
