"""Random changes of colour."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
from keras import ops

from convbook.errors import check_images, check_number
from convbook.preprocessing.base import RandomStep, Tensor, covariance


@keras.saving.register_keras_serializable("convbook")
class PCAColour(RandomStep):
    """AlexNet's lighting noise: adds Σ αᵢ λᵢ pᵢ to every pixel, with one draw of α an image.

    pᵢ are the principal components of the training pixels' colours. λᵢ are the standard
    deviations along them, as in the authors' code; the paper's eigenvalues would move a pixel
    by hundreds of grey levels.

    Args:
        std: Standard deviation of each αᵢ.
    """

    arguments = ("std",)

    def __init__(self, std: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.std = check_number("std", std, "[0, inf)")

    def build(self, input_shape: tuple) -> None:
        channels = check_images(type(self).__name__, input_shape)
        self.components = self.statistic("components", (channels, channels), "zeros")

    def adapt(self, batches: Iterable[np.ndarray]) -> None:
        """Find the principal components of the pixels in `batches`."""
        _, matrix = covariance(batch.reshape(-1, batch.shape[-1]) for batch in batches)
        variances, directions = np.linalg.eigh(matrix)
        self.components.assign((directions * np.sqrt(variances.clip(0))).T)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        shape = (ops.shape(inputs)[0], inputs.shape[-1])
        alpha = keras.random.normal(shape, stddev=self.std, seed=self.seeds)
        return inputs + ops.matmul(alpha, self.components)[:, None, None]


@keras.saving.register_keras_serializable("convbook")
class ColourJitter(RandomStep):
    """Scales brightness, contrast and saturation, each by a factor within 1 ± `strength`."""

    arguments = ("strength",)

    def __init__(self, strength: float = 0.4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.strength = check_number("strength", strength, "[0, 1]")

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not training:
            return inputs
        factors = 1 + self.strength * (2 * self.uniform(inputs, 3, 1, 1, 1) - 1)
        brightness, contrast, saturation = ops.unstack(factors, axis=1)
        grey = ops.image.rgb_to_grayscale(inputs) if inputs.shape[-1] == 3 else inputs
        level = ops.mean(grey, (1, 2, 3), keepdims=True)
        # The three are linear and commute, so their order does not matter.
        return brightness * (level + contrast * (grey - level + saturation * (inputs - grey)))
