"""Gradient descent with momentum and the papers' weight decay."""

from collections.abc import Sequence
from dataclasses import dataclass

from convbook.layers import backend
from convbook.layers.backend import Shape, Tensor
from convbook.training.optimizers.base import Optimizer, Signal


def descend(
    weight: Tensor,
    velocity: Tensor,
    gradient: Tensor,
    scale: Tensor,
    rate: Tensor,
    decay: float,
    momentum: float,
    nesterov: bool,
) -> tuple[Tensor, Tensor]:
    """The next weight and velocity, for a gradient of `scale * gradient`.

    The decay joins the gradient and so gathers momentum. That of `keras.optimizers.SGD` does
    not, and is about ten times weaker.
    """
    gradient = scale * gradient + decay * weight
    if nesterov:  # as in Torch, DenseNet's framework: the learning rate comes last
        velocity = momentum * velocity + gradient
        return weight - rate * (gradient + momentum * velocity), velocity
    velocity = momentum * velocity - rate * gradient  # as in AlexNet's section 5
    return weight + velocity, velocity


@dataclass(frozen=True)
class SGD(Optimizer):
    """The optimizer of all three papers."""

    nesterov: bool

    def update(
        self, weights: Tensor, slots: Sequence[Tensor], signal: Signal, shapes: Sequence[Shape]
    ) -> Sequence[Tensor]:
        tensors = (weights, *slots, signal.gradient, signal.scale, signal.rate)
        settings = (self.decay, self.momentum, self.nesterov)
        return backend.fuse(descend, *tensors, *settings, training=True)
