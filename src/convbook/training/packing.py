"""A model's hundreds of variables as a few flat vectors.

Variables that training treats alike share a vector. The optimizer, the sum over replicas and a
checkpoint then handle a few large tensors, and the model runs as a pure function of them.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from convbook.layers.backend import Tensor
from convbook.training.engine import Tensors

ALONE = 1_000_000  # a variable of this size is not worth copying into a shared vector
MOVING = ("moving_mean", "moving_variance")


@dataclass(frozen=True)
class Pack:
    """Variables that share a vector, with their multiple of the rate and their weight decay."""

    variables: list[keras.Variable]
    rate_factor: float = 0.0
    decay: float = 0.0
    device: str | None = None

    def placed(self) -> contextlib.AbstractContextManager:
        """A context that puts operations on this pack's device, if it has its own."""
        return keras.device(self.device) if self.device else contextlib.nullcontext()

    def join(self, value_of: Callable[[keras.Variable], Tensor]) -> Tensor:
        """The vector that holds `value_of` each variable."""
        return ops.concatenate([ops.reshape(value_of(v), (-1,)) for v in self.variables])

    def split(self, vector: Tensor) -> list[tuple[keras.Variable, Tensor]]:
        """Each variable with its part of `vector`."""
        ends = np.cumsum([math.prod(v.shape) for v in self.variables])[:-1].tolist()
        with self.placed():
            parts = ops.split(vector, ends) if ends else [vector]
            return [
                (v, ops.reshape(p, v.shape)) for v, p in zip(self.variables, parts, strict=True)
            ]


class Packing:
    """The packs of a model, by name.

    Attributes:
        weights: What gradient descent changes.
        statistics: BatchNorm's moving averages.
        constants: What training leaves alone, such as a whitening matrix.
        seeds: The states of the random layers. Training sets them anew for each step.
    """

    def __init__(
        self,
        model: keras.Model,
        rule_for: Callable[[str], tuple[float, float]] = lambda _: (0.0, 0.0),
        placed: bool = False,
    ) -> None:
        def packs(kind: str, variables: Iterable[keras.Variable]) -> dict[str, Pack]:
            groups: dict[tuple, list] = defaultdict(list)
            for index, v in enumerate(variables):
                rule = rule_for(v.path) if v.trainable else (0.0, 0.0)
                own = index if math.prod(v.shape) >= ALONE else None
                groups[*rule, v.value.device if placed else None, own].append(v)
            return {
                f"{kind}{index}": Pack(group, *key[:3])
                for index, (key, group) in enumerate(groups.items())
            }

        fixed, stored = model.non_trainable_weights, set(map(id, model.weights))
        self.weights = packs("weights", model.trainable_weights)
        self.statistics = packs("statistics", (v for v in fixed if v.name in MOVING))
        self.constants = packs("constants", (v for v in fixed if v.name not in MOVING))
        self.seeds = [v for v in model.variables if id(v) not in stored]
        self.packs = self.weights | self.statistics | self.constants

    def arrays(self) -> dict[str, np.ndarray]:
        """The model's present values."""
        return {
            name: np.concatenate([np.ravel(v.numpy()) for v in pack.variables])
            for name, pack in self.packs.items()
        }

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Write vectors back to the model's variables."""
        for name, pack in self.packs.items():
            for variable, value in pack.split(arrays[name]) if name in arrays else ():
                variable.assign(value)

    def scope(self, state: Tensors, seeds: Tensor | None = None) -> Any:
        """A context in which the model reads `state` in place of its variables."""
        pairs = [pair for name, pack in self.packs.items() for pair in pack.split(state[name])]
        if seeds is not None:
            pairs += [(v, ops.cast(seeds[i], v.dtype)) for i, v in enumerate(self.seeds)]
        return keras.StatelessScope(pairs)
