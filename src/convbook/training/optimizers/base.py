"""What every optimizer gets in a step, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from convbook.layers.backend import Shape, Tensor


class Signal(NamedTuple):
    """What a step tells the optimizer of one vector of weights.

    Attributes:
        gradient: That of the loss is `scale * gradient`.
        scale: Clips the gradient, and undoes float16's loss scale.
        rate: The learning rate of these weights.
        count: The number of this step, from 1.
    """

    gradient: Tensor
    scale: Tensor
    rate: Tensor
    count: Tensor


@dataclass(frozen=True)
class Optimizer(ABC):
    """How some weights are updated. Weights with equal optimizers share one flat vector.

    Attributes:
        slots: Names the vectors that the optimizer carries from step to step. They start at zero.
        rate_factor: The multiple of the recipe's learning rate.
        decay: The weight decay.
        momentum: The share of the velocity that a step keeps.
    """

    slots: ClassVar[tuple[str, ...]] = ("velocity",)
    rate_factor: float
    decay: float
    momentum: float

    @abstractmethod
    def update(
        self, weights: Tensor, slots: Sequence[Tensor], signal: Signal, shapes: Sequence[Shape]
    ) -> Sequence[Tensor]:
        """The next weights, and then the next slots. `shapes` are those of the variables."""
