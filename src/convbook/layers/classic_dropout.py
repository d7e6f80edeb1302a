"""Dropout as it was in 2012."""

import keras

from convbook.layers.backend import Tensor


@keras.saving.register_keras_serializable("convbook")
class ClassicDropout(keras.layers.Dropout):
    """Zeroes a share `rate` of its inputs in training, and scales all by 1 - `rate` in testing.

    Keras's `Dropout` scales up in training instead. At a rate of one half, that acts on the
    next layer like twice the initial weights and four times the learning rate, so the recipes
    of AlexNet and Network In Network need the original.
    """

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        return super().call(inputs, training=training) * (1 - self.rate)
