"""A split that streams from the disk through `tf.data`, in constant memory."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from convbook.data.dataset import FILLER, Batch, Plan, Split
from convbook.data.framing import MIDDLE, PADDING_GREY, Frame, Framing

SHUFFLE_BUFFER = 2048  # encoded images


def _fit(image: Any, frame: Frame, framing: Framing) -> Any:
    """`Framing.fit` in TensorFlow operations, which run outside Python's lock."""
    height, width, channels = frame
    if framing.whole:
        centred = tf.cast(image, "float32") - PADDING_GREY  # TensorFlow pads with zeros
        image = tf.image.resize_with_pad(centred, height, width, antialias=True) + PADDING_GREY
    else:
        rows, columns = tf.unstack(tf.shape(image)[:2])
        kept_rows = tf.clip_by_value(columns * height // width, 1, rows)
        kept_columns = tf.clip_by_value(rows * width // height, 1, columns)
        image = tf.image.resize_with_crop_or_pad(image, kept_rows, kept_columns)
        image = tf.image.resize(image, (height, width), antialias=True)
    if image.shape[-1] != channels:
        image = (tf.image.rgb_to_grayscale if channels == 1 else tf.image.grayscale_to_rgb)(image)
    return tf.saturate_cast(tf.round(image), "uint8")


@dataclass(frozen=True)
class StreamSplit(Split):
    """Images that are decoded as they are needed.

    Attributes:
        name: Identifies the images, version included.
        read: From (start, stop, seed) to a `tf.data.Dataset` of encoded images with labels.
            A seed shuffles the order of the files.
        decode: From an encoded image to uint8 pixels.
    """

    name: str
    read: Callable[[int, int, int | None], Any]
    decode: Callable[[Any], Any]
    shape: tuple[int | None, int | None, int]
    start: int
    stop: int
    framing: Framing = MIDDLE

    def __len__(self) -> int:
        return self.stop - self.start

    def part(self, start: int, stop: int) -> "StreamSplit":
        return replace(self, start=self.start + start, stop=self.start + stop)

    def framed(self, framing: Framing) -> "StreamSplit":
        return replace(self, framing=framing)

    def batches(self, plan: Plan, frame: Frame) -> Iterator[Batch]:
        rows = plan.rows

        def own_rows(encoded: Any, labels: Any) -> tuple[Any, Any]:
            count = tf.size(labels)
            labels = tf.cast(tf.gather(labels, rows % count), "int32")
            return tf.gather(encoded, rows % count), tf.where(rows < count, labels, FILLER)

        examples = self.read(self.start, self.stop, plan.seed).take(len(self))
        if plan.seed is not None:
            examples = examples.shuffle(SHUFFLE_BUFFER, plan.seed)
        if plan.refill and (missing := -len(self) % plan.batch_size):
            earlier = self.read(self.start, self.stop, None).take(min(missing, len(self)))
            filler = earlier.map(lambda encoded, label: (encoded, tf.cast(FILLER, label.dtype)))
            examples = examples.concatenate(filler)
        # Skipping and sharding come before decoding, which is the costly part.
        examples = examples.batch(plan.batch_size).skip(plan.skip).map(own_rows).unbatch()
        examples = examples.map(
            lambda encoded, label: (_fit(self.decode(encoded), frame, self.framing), label),
            num_parallel_calls=os.cpu_count(),
        )
        options = tf.data.Options()
        options.autotune.enabled = False  # under load, the tuner stalls the end of each epoch
        return examples.batch(len(rows)).prefetch(2).with_options(options).as_numpy_iterator()

    @property
    def fingerprint(self) -> str:
        return f"{self.name}[{self.start}:{self.stop}]"
