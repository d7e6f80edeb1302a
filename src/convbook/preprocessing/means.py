"""Normalisation by the training set's means."""

from collections.abc import Iterable

import keras
import numpy as np

from convbook.errors import check_images
from convbook.preprocessing.base import Step, Tensor, covariance


@keras.saving.register_keras_serializable("convbook")
class MeanImage(Step):
    """Subtracts the mean training image, and leaves the pixels' units as they are (AlexNet)."""

    def build(self, input_shape: tuple) -> None:
        check_images(type(self).__name__, input_shape, fixed_size=True)
        self.mean = self.statistic("mean", input_shape[1:], "zeros")

    def adapt(self, batches: Iterable[np.ndarray]) -> None:
        """Average the images in `batches`."""
        count, total = 0, np.zeros(self.mean.shape)
        for batch in batches:
            count += len(batch)
            total += batch.sum(0, "float64")
        self.mean.assign(total / count)

    def call(self, inputs: Tensor) -> Tensor:
        return inputs - self.mean


@keras.saving.register_keras_serializable("convbook")
class Standardize(Step):
    """Gives each colour channel mean 0 and standard deviation 1 on the training set (DenseNet)."""

    def build(self, input_shape: tuple) -> None:
        channels = check_images(type(self).__name__, input_shape)
        self.mean = self.statistic("mean", (channels,), "zeros")
        self.std = self.statistic("std", (channels,), "ones")

    def adapt(self, batches: Iterable[np.ndarray]) -> None:
        """Measure each channel of the images in `batches`."""
        mean, matrix = covariance(batch.reshape(-1, batch.shape[-1]) for batch in batches)
        std = np.sqrt(matrix.diagonal().clip(0))
        self.mean.assign(mean)
        self.std.assign(np.where(std > 0, std, 1))

    def call(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) / self.std
