"""The factor on the loss that keeps float16 gradients from underflowing."""

from keras import ops

from convbook.layers.backend import Tensor

FIRST = 2.0**12
STEPS_TO_DOUBLE = 500


def after_step(scale: Tensor, suits: Tensor) -> Tensor:
    """Halve the loss scale if it made the gradients overflow; if it `suits`, let it grow."""
    return ops.where(suits, ops.minimum(scale * 2 ** (1 / STEPS_TO_DOUBLE), 2.0**24), scale / 2)
