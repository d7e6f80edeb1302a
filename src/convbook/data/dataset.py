"""The dataset type, and how its images are dealt into batches."""

import copy
import functools
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from convbook.data import likeness, shares
from convbook.data.framing import MIDDLE, Frame, Framing, Shape
from convbook.errors import ConvbookError, check_count

FILLER = -1  # the label of an image that only fills up a batch
type Batch = tuple[np.ndarray, np.ndarray]  # uint8 images, int32 labels


@dataclass(frozen=True)
class Plan:
    """One pass over a split, as one worker sees it.

    Every batch has the same number of rows, and every replica an equal share of them. Where
    images run short, others fill the batch with the label `FILLER`. So a step is compiled once,
    no replica is ever empty, each image counts exactly once, and BatchNorm never takes its
    statistics from a handful of images.

    Attributes:
        batch_size: Images in a batch, over all replicas and workers.
        seed: Fixes a shuffled order. `None` keeps the stored order.
        skip: Batches to leave out at the start.
        replicas: Replicas on all workers together.
        workers: Processes that share the pass.
        worker: Which of them this is.
        refill: Whether the last batch is filled with earlier images. If not, it repeats its own.
    """

    batch_size: int
    seed: int | None = None
    skip: int = 0
    replicas: int = 1
    workers: int = 1
    worker: int = 0
    refill: bool = True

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
            real = self.rows < len(batch)
            if self.refill:
                batch = np.concatenate([batch, order[: self.batch_size - len(batch)]])
            yield batch[self.rows % len(batch)], real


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
        """The batches of `plan`, with each image fitted to `frame`."""

    def framed(self, framing: Framing) -> "Split":
        """The same images, to be fitted to a frame in a model's own way."""
        return self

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


class IndexedSplit(Split):
    """A split whose labels are at hand, and from which any images can be chosen."""

    labels: np.ndarray

    @abstractmethod
    def select(self, places: np.ndarray) -> "IndexedSplit":
        """The images at `places`."""

    def groups(self) -> np.ndarray:
        """A number for each image, which it shares with its copies."""
        return np.arange(len(self))


def _as_pillow(images: np.ndarray) -> Iterator[Image.Image]:
    return map(Image.fromarray, images[..., 0] if images.shape[-1] == 1 else images)


class ArraySplit(IndexedSplit):
    """A split that is held in memory."""

    framing = MIDDLE

    def __init__(self, images: np.ndarray, labels: np.ndarray) -> None:
        self.images, self.labels = images, labels.astype("int32")
        self.shape = images.shape[1:]

    def __len__(self) -> int:
        return len(self.labels)

    def part(self, start: int, stop: int) -> "ArraySplit":
        return self.select(slice(start, stop))

    def select(self, places: np.ndarray | slice) -> "ArraySplit":
        return ArraySplit(self.images[places], self.labels[places]).framed(self.framing)

    def framed(self, framing: Framing) -> Self:
        if framing == self.framing:
            return self  # a copy would hash all the images again for its fingerprint
        other = copy.copy(self)
        other.framing = framing
        return other

    def groups(self) -> np.ndarray:
        thumbnails = map(likeness.thumbnail, _as_pillow(self.images))
        signatures = np.stack(list(map(likeness.signature, thumbnails)))
        return likeness.find_copies(signatures, self.labels).groups

    def batches(self, plan: Plan, frame: Frame) -> Iterator[Batch]:
        for indices, real in plan.deal(len(self)):
            images = self.images[indices]
            if self.shape != frame:
                images = np.stack([self.framing.fit(image, frame) for image in _as_pillow(images)])
            yield images, np.where(real, self.labels[indices], FILLER)

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(np.ascontiguousarray(self.images).data)
        digest.update(self.labels.tobytes())
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Dataset:
    """A training split, a test split, and the names of their classes.

    Attributes:
        published: Whether it is a public benchmark, and not a user's own. Its images are stored in
            a random order, and are framed as the papers frame them.
    """

    name: str
    classes: tuple[str, ...]
    train: Split
    test: Split
    published: bool = False

    def limit(self, count: int) -> "Dataset":
        """Keep the first `count` images of each split, of which each class has its share."""
        check_count("limit", count)

        def first(split: Split) -> Split:
            if self.published or not isinstance(split, IndexedSplit):
                return split.part(0, min(count, len(split)))
            return split.select(shares.first(split.labels, count))

        return replace(self, train=first(self.train), test=first(self.test))

    def hold_out(self, count: int) -> "Dataset":
        """Test on the last `count` training images, so that tuning never sees the test split.

        Of a user's own images each class has its share, and copies stay together, even if that
        leaves a few less than `count`.
        """
        train, total = self.train, len(self.train)
        if check_count("holdout", count) >= total:
            raise ConvbookError(f"`holdout` must be less than the {total} training images.")
        if self.published or not isinstance(train, IndexedSplit):
            cut = total - count
            return replace(self, train=train.part(0, cut), test=train.part(cut, total))
        held = shares.last(train.labels, train.groups(), count)
        if not len(held):
            raise ConvbookError(
                f"{count} images cannot be held out without parting copies or emptying a class: "
                "raise `holdout`, or add images."
            )
        kept = np.setdiff1d(np.arange(total), held)
        return replace(self, train=train.select(kept), test=train.select(held))

    def framed(self, framing: Framing) -> "Dataset":
        """The same images, to be fitted to a frame in a model's own way."""
        return replace(self, train=self.train.framed(framing), test=self.test.framed(framing))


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
