"""The dataset type, and how its images are dealt into batches."""

import functools
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from PIL import Image

from convbook.data import photos
from convbook.errors import ConvbookError, check_count

FILLER = -1  # the label of a repeated image that only fills up a batch
Frame: TypeAlias = tuple[int, int, int]  # height, width, channels
Shape: TypeAlias = tuple[int | None, int | None, int]  # sides are `None` where they vary
Batch: TypeAlias = tuple[np.ndarray, np.ndarray]  # uint8 images, int32 labels


@dataclass(frozen=True)
class Plan:
    """One pass over a split, as one worker sees it.

    Every batch has the same number of rows, and every replica an equal share of them. Where
    images run short, the batch's own are repeated with the label `FILLER`. So a step is
    compiled once, no replica is ever empty, and each image counts exactly once.

    Attributes:
        batch_size: Images in a batch, over all replicas and workers.
        seed: Fixes a shuffled order. `None` keeps the stored order.
        skip: Batches to leave out at the start.
        replicas: Replicas on all workers together.
        workers: Processes that share the pass.
        worker: Which of them this is.
    """

    batch_size: int
    seed: int | None = None
    skip: int = 0
    replicas: int = 1
    workers: int = 1
    worker: int = 0

    @property
    def rows(self) -> np.ndarray:
        """This worker's places in each batch."""
        padded = -(-self.batch_size // self.replicas) * self.replicas
        return np.arange(padded, dtype="int32").reshape(self.workers, -1)[self.worker]

    def deal(self, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each batch of `count` stored images: which to read, and which of those count."""
        order = np.arange(count)
        if self.seed is not None:
            np.random.default_rng(self.seed).shuffle(order)
        for start in range(self.skip * self.batch_size, count, self.batch_size):
            batch = order[start : start + self.batch_size]
            yield batch[self.rows % len(batch)], self.rows < len(batch)


class Split(ABC):
    """Labelled images that can be read in batches."""

    shape: Shape

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def part(self, start: int, stop: int) -> "Split":
        """The images from `start` up to `stop`."""

    @abstractmethod
    def batches(self, plan: Plan, frame: Frame) -> Iterator[Batch]:
        """The batches of `plan`, with each image scaled to cover `frame` and cut to it."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A string that changes when the images or labels do."""

    def image(self, place: int) -> np.ndarray:
        """One image, at its own size if all share one."""
        height, width, channels = self.shape
        frame = (height or 256, width or 256, channels)
        return next(self.part(place, place + 1).batches(Plan(1), frame))[0][0]

    def name_of(self, place: int) -> str:
        """How to refer to one image."""
        return f"image {place}"


class ArraySplit(Split):
    """A split that is held in memory."""

    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.images, self.labels = images, labels.astype("int32")
        self.shape = images.shape[1:]

    def __len__(self) -> int:
        return len(self.labels)

    def part(self, start: int, stop: int) -> "ArraySplit":
        return ArraySplit(self.images[start:stop], self.labels[start:stop])

    def batches(self, plan: Plan, frame: Frame) -> Iterator[Batch]:
        for indices, real in plan.deal(len(self)):
            images = self.images[indices]
            if self.shape != frame:
                flat = images[..., 0] if self.shape[-1] == 1 else images
                images = np.stack([photos.fit(Image.fromarray(image), frame) for image in flat])
            yield images, np.where(real, self.labels[indices], FILLER)

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.ascontiguousarray(self.images).data)
        digest.update(self.labels.tobytes())
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Dataset:
    """A training split, a test split, and the names of their classes."""

    name: str
    classes: tuple[str, ...]
    train: Split
    test: Split

    def limit(self, count: int) -> "Dataset":
        """Keep the first `count` images of each split."""
        check_count("limit", count)
        train, test = (split.part(0, min(count, len(split))) for split in (self.train, self.test))
        return replace(self, train=train, test=test)

    def hold_out(self, count: int) -> "Dataset":
        """Test on the last `count` training images, so that tuning never sees the test split."""
        total = len(self.train)
        if check_count("holdout", count) >= total:
            raise ConvbookError(f"`holdout` must be less than the {total} training images.")
        cut = total - count
        return replace(self, train=self.train.part(0, cut), test=self.train.part(cut, total))


def from_arrays(train: Batch, test: Batch, classes: Sequence[str], name: str = "arrays") -> Dataset:
    """A dataset from two pairs of images and labels.

    Args:
        train: uint8 images of shape (N, height, width) or (N, height, width, 1 or 3), and N
            indices into `classes`.
        test: The same for testing.
        classes: The name of each class.
        name: What records call the dataset.
    """

    def split(images: np.ndarray, labels: np.ndarray) -> ArraySplit:
        images, labels = np.asarray(images), np.ravel(labels)
        images = images[..., None] if images.ndim == 3 else images
        if images.dtype != np.uint8 or images.ndim != 4 or images.shape[-1] not in (1, 3):
            raise ConvbookError(
                "Images must be uint8 of shape (N, height, width, 1 or 3), "
                f"not {images.dtype} of shape {images.shape}."
            )
        if not 0 < len(images) == len(labels) or not np.isin(labels, range(len(classes))).all():
            raise ConvbookError(
                f"Give each split at least one image, and each image one label from 0 to "
                f"{len(classes) - 1}."
            )
        return ArraySplit(images, labels)

    return Dataset(name, tuple(map(str, classes)), split(*train), split(*test))
