"""What the preprocessing layers have in common."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
from keras import ops

type Tensor = Any


class Step(keras.layers.Layer):
    """A float32 layer whose configuration is the attributes named in `arguments`."""

    arguments: tuple[str, ...] = ()

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32"} | kwargs)

    def __call__(self, inputs: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if keras.backend.is_int_dtype(inputs.dtype):
            inputs = ops.cast(inputs, self.compute_dtype)
        return super().__call__(inputs, *args, **kwargs)

    def statistic(self, name: str, shape: tuple[int, ...], initializer: str) -> keras.Variable:
        """A weight that `adapt` sets and training leaves alone."""
        return self.add_weight(shape=shape, initializer=initializer, trainable=False, name=name)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {name: getattr(self, name) for name in self.arguments}


class RandomStep(Step):
    """A step that draws random numbers."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seeds = keras.random.SeedGenerator()

    def uniform(self, images: Tensor, *shape: int) -> Tensor:
        """Numbers in [0, 1): an array of `shape` for each image."""
        return keras.random.uniform((ops.shape(images)[0], *shape), seed=self.seeds)


def covariance(batches: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance (over N) of the rows of all `batches`, in one pass."""
    count, origin, total, products = 0, np.zeros(()), np.zeros(()), np.zeros(())
    for rows in batches:
        if not count:
            origin = rows.mean(0, "float64").astype("float32")
        rows = rows - origin  # near the mean, float32 products lose nothing to cancellation
        count += len(rows)
        total = total + rows.sum(0, "float64")
        products = products + (rows.T @ rows).astype("float64")
    mean = total / count
    return origin + mean, products / count - np.outer(mean, mean)
