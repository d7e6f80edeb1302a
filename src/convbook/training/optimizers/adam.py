"""Adam (Kingma and Ba, 2015), with decoupled weight decay (Loshchilov and Hutter, 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass

from keras import ops

from convbook.layers import backend
from convbook.layers.backend import Shape, Tensor
from convbook.training.optimizers.base import Optimizer, Signal

SQUARES_MOMENTUM = 0.99  # the paper's β₂
EPSILON = 1e-8


def _step(
    weights: Tensor,
    velocity: Tensor,
    squares: Tensor,
    signal: Signal,
    size: float,
    decay: float,
    momentum: float,
) -> tuple[Tensor, Tensor, Tensor]:
    gradient = signal.scale * signal.gradient
    velocity = momentum * velocity + (1 - momentum) * gradient
    squares = SQUARES_MOMENTUM * squares + (1 - SQUARES_MOMENTUM) * gradient**2
    # Both averages start at zero, and these divisions take that start out of them.
    mean = velocity / (1 - ops.power(momentum, signal.count))
    mean_square = squares / (1 - ops.power(SQUARES_MOMENTUM, signal.count))
    direction = mean / (ops.sqrt(mean_square) + EPSILON)
    return weights - signal.rate * (size * direction + decay * weights), velocity, squares


@dataclass(frozen=True)
class Adam(Optimizer):
    """Moves each weight by its mean gradient over the root of its mean squared gradient.

    Attributes:
        size: The multiple of the learning rate by which a steady gradient moves a weight.
    """

    slots = ("velocity", "squares")
    size: float

    def update(
        self, weights: Tensor, slots: Sequence[Tensor], signal: Signal, shapes: Sequence[Shape]
    ) -> Sequence[Tensor]:
        settings = (self.size, self.decay, self.momentum)
        return backend.fuse(_step, weights, *slots, signal, *settings, training=True)
