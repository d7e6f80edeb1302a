"""Getting images to the devices in time, so that these never wait for the host."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from convbook.data import ArraySplit, Plan, Split
from convbook.data.dataset import FILLER, Batch
from convbook.data.disk import DiskSplit
from convbook.data.framing import Frame
from convbook.devices import memory
from convbook.devices.engine import Engine


class Batches(NamedTuple):
    """The batches of one or more steps.

    Attributes:
        pixels: Images that are on the devices already.
        places: For each step, a row with the place of each of its images among the `pixels`.
        labels: For each step, a row with their labels.
    """

    pixels: Any
    places: np.ndarray
    labels: np.ndarray


def prefetched[T](items: Iterator[T]) -> Iterator[T]:
    """The same items. Another thread makes the next one while the caller works on the last."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def send_batch(batch: Batch, engine: Engine) -> Batches:
    """Give each replica its share of one batch."""
    images, labels = batch
    shares = np.split(images, engine.local_replicas)
    places = np.tile(np.arange(len(shares[0])), len(shares))
    return Batches(engine.send(shares), places[None], labels[None])


def _can_stay(split: Split, frame: Frame) -> bool:
    # A stream has no order to index, and a subclass may change its images on each pass.
    if type(split).batches not in (ArraySplit.batches, DiskSplit.batches):
        return False
    (image,), _ = next(split.batches(Plan(1), frame))
    return len(split) * image.nbytes <= memory.room_for_images()


class Feed:
    """A split's batches, on an engine's devices. Both of its ways give the same batches.

    A split that fits is sent once, and a step then needs only the places of its images. Of a
    larger one, the next batch is read and sent while the devices work.
    """

    def __init__(self, split: Split, frame: Frame, engine: Engine) -> None:
        self.split, self.frame, self.engine = split, frame, engine
        self.pixels = None
        if _can_stay(split, frame):
            images, self._labels = next(split.batches(Plan(len(split)), frame))
            self.pixels = engine.send([images] * engine.local_replicas)

    def batches(self, plan: Plan, most_steps: Callable[[], int]) -> Iterator[Batches]:
        """The batches of `plan`, up to `most_steps()` at a time."""
        if self.pixels is None:
            read = self.split.batches(plan, self.frame)
            yield from prefetched(send_batch(batch, self.engine) for batch in read)
            return
        dealt = plan.deal(len(self.split))
        while steps := list(itertools.islice(dealt, most_steps())):
            places, real = map(np.stack, zip(*steps, strict=True))
            yield Batches(self.pixels, places, np.where(real, self._labels[places], FILLER))
