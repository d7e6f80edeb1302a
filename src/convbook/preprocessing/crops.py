"""Crops and mirror images."""

import math
from typing import Any

import keras
from keras import ops

from convbook.errors import ConvbookError, check_count, check_images
from convbook.preprocessing.base import RandomStep, Tensor


@keras.saving.register_keras_serializable("convbook")
class Mirror(RandomStep):
    """Swaps left and right in half of the training images."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        return ops.where(self.uniform(inputs, 1, 1, 1) < 0.5, ops.flip(inputs, 2), inputs)


@keras.saving.register_keras_serializable("convbook")
class Crop(RandomStep):
    """Cuts a window from each image: anywhere in training, and else from the centre.

    Args:
        size: Side of the window. `None` keeps the image's size, so that the crop is a shift.
        padding: Zeros added on every side first.
    """

    arguments = ("size", "padding")

    def __init__(self, size: int | None = None, padding: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size if size is None else check_count("size", size)
        self.padding = check_count("padding", padding, least=0)

    def build(self, input_shape: tuple) -> None:
        check_images(type(self).__name__, input_shape, fixed_size=True)
        self.height, self.width = self.compute_output_shape(input_shape)[1:3]
        self.spare_rows = input_shape[1] + 2 * self.padding - self.height
        self.spare_columns = input_shape[2] + 2 * self.padding - self.width
        if min(self.spare_rows, self.spare_columns) < 0:
            raise ConvbookError(
                f"A crop of {self.size} does not fit in {input_shape[1]} x {input_shape[2]} "
                "pixels: lower `size`."
            )

    def _pad(self, images: Tensor) -> Tensor:
        margin = (self.padding, self.padding)
        return ops.pad(images, [(0, 0), margin, margin, (0, 0)]) if self.padding else images

    def _at(self, padded: Tensor, top: int, left: int) -> Tensor:
        return padded[:, top : top + self.height, left : left + self.width]

    def _random(self, images: Tensor) -> Tensor:
        images = self._pad(images)
        batch, rows, columns, channels = ops.shape(images)
        top, left = (
            keras.random.randint((batch, 1, 1), 0, spare + 1, seed=self.seeds)
            for spare in (self.spare_rows, self.spare_columns)
        )
        row = ops.arange(batch)[:, None, None] * rows + top + ops.arange(self.height)[:, None]
        pixels = row * columns + left + ops.arange(self.width)
        return ops.take(ops.reshape(images, (-1, channels)), pixels, axis=0)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if training:
            return self._random(inputs)
        if self.size is None:
            return inputs
        return self._at(self._pad(inputs), self.spare_rows // 2, self.spare_columns // 2)

    def ten_views(self, images: Tensor) -> list[Tensor]:
        """The four corner windows and the central one, and then their mirror images."""
        bottom, right, padded = self.spare_rows, self.spare_columns, self._pad(images)
        corners = [(0, 0), (0, right), (bottom, 0), (bottom, right), (bottom // 2, right // 2)]
        views = [self._at(padded, *corner) for corner in corners]
        return views + [ops.flip(view, 2) for view in views]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        batch, height, width, channels = input_shape
        return (batch, self.size or height, self.size or width, channels)


@keras.saving.register_keras_serializable("convbook")
class ResizedCrop(Crop):
    """In training, stretches a random part of each image to `size`, as DenseNet does on ImageNet.

    The part has 8% to 100% of the area and an aspect ratio from 3/4 to 4/3; a side that would
    stick out is cut to fit. Outside training the layer is a `Crop`.
    """

    def _random(self, images: Tensor) -> Tensor:
        area, aspect, top, left = ops.unstack(self.uniform(images, 4, 1, 1), axis=1)
        scale = ops.sqrt(0.08 + 0.92 * area)
        stretch = ops.exp((aspect - 0.5) * math.log(4 / 3))

        def interpolation(share: Tensor, place: Tensor, source: int, target: int) -> Tensor:
            length = ops.minimum(share, 1.0) * source
            steps = (ops.arange(target, dtype="float32")[:, None] + 0.5) / target
            centres = ops.clip(place * (source - length) + steps * length - 0.5, 0, source - 1)
            return ops.relu(1 - ops.abs(centres - ops.arange(source, dtype="float32")))

        rows = interpolation(scale / stretch, top, images.shape[1], self.height)
        columns = interpolation(scale * stretch, left, images.shape[2], self.width)
        return ops.einsum("njw,niwc->nijc", columns, ops.einsum("nih,nhwc->niwc", rows, images))
