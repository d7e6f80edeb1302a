"""A model's hundreds of variables as a few flat vectors.

Variables that training treats alike share a vector. The optimizer, the sum over replicas and a
checkpoint then handle a few large tensors, and the model runs as a pure function of them.
"""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from convbook.devices.engine import Tensors
from convbook.layers.backend import Tensor

LARGEST_SHARED = 1_000_000  # a larger variable is not worth copying into a shared vector
MOVING_AVERAGES = ("moving_mean", "moving_variance")


@dataclass(frozen=True)
class Group:
    """Variables that share a vector, with their optimizer if they are being trained."""

    variables: list[keras.Variable]
    optimizer: Any = None
    device: str | None = None

    def on_device(self) -> contextlib.AbstractContextManager:
        """A context that puts operations on this group's device, if it has its own."""
        return keras.device(self.device) if self.device else contextlib.nullcontext()

    def join(self, value_of: Callable[[keras.Variable], Tensor]) -> Tensor:
        """The vector that holds `value_of` each variable."""
        return ops.concatenate([ops.reshape(value_of(v), (-1,)) for v in self.variables])

    def split(self, vector: Tensor) -> list[tuple[keras.Variable, Tensor]]:
        """Each variable with its part of `vector`."""
        ends = np.cumsum([math.prod(v.shape) for v in self.variables])[:-1].tolist()
        with self.on_device():
            parts = ops.split(vector, ends) if ends else [vector]
            return [
                (v, ops.reshape(p, v.shape)) for v, p in zip(self.variables, parts, strict=True)
            ]


class Scope(keras.StatelessScope):
    """A stateless scope that also counts how often each variable is assigned, by its `id`."""

    def __init__(self, pairs: list[tuple[keras.Variable, Tensor]]) -> None:
        super().__init__(pairs, collect_losses=True)
        self.assignments: Counter[int] = Counter()

    def add_update(self, update: tuple[keras.Variable, Tensor]) -> None:
        self.assignments[id(update[0])] += 1
        super().add_update(update)


class FlatWeights:
    """The groups of a model's variables, by name.

    Args:
        optimizer_of: Gives each trainable weight's optimizer.
        by_device: Whether the variables are on different devices, and must stay there.

    Attributes:
        weights: What gradient descent changes.
        statistics: BatchNorm's moving averages.
        constants: The other weights, such as frozen ones or a whitening matrix.
        seeds: The states of the random layers. Training sets them anew for each step.
    """

    def __init__(
        self,
        model: keras.Model,
        optimizer_of: Callable[[keras.Variable], Hashable] = lambda _: None,
        by_device: bool = False,
    ) -> None:
        def grouped(kind: str, variables: Iterable[keras.Variable]) -> dict[str, Group]:
            alike: dict[tuple, list] = defaultdict(list)
            for index, v in enumerate(variables):
                optimizer = optimizer_of(v) if kind == "weights" else None
                alone = index if math.prod(v.shape) >= LARGEST_SHARED else None
                alike[optimizer, v.value.device if by_device else None, v.dtype, alone].append(v)
            return {
                f"{kind}{index}": Group(members, *key[:2])
                for index, (key, members) in enumerate(alike.items())
            }

        fixed, stored = model.non_trainable_weights, set(map(id, model.weights))
        self.weights = grouped("weights", model.trainable_weights)
        self.statistics = grouped("statistics", (v for v in fixed if v.name in MOVING_AVERAGES))
        self.constants = grouped("constants", (v for v in fixed if v.name not in MOVING_AVERAGES))
        self.seeds = [v for v in model.variables if id(v) not in stored]
        self.groups = self.weights | self.statistics | self.constants

    def arrays(self) -> dict[str, np.ndarray]:
        """The model's present values."""
        return {
            name: np.concatenate([np.ravel(v.numpy()) for v in group.variables])
            for name, group in self.groups.items()
        }

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Write vectors back to the model's variables."""
        for name in self.groups.keys() & arrays.keys():
            for variable, value in self.groups[name].split(arrays[name]):
                variable.assign(value)

    def scope(self, state: Tensors, seeds: Any = None) -> Scope:
        """A context in which the model reads `state` in place of its variables."""
        pairs = [pair for name, group in self.groups.items() for pair in group.split(state[name])]
        if seeds is not None:
            pairs += [(v, ops.cast(seeds[i], v.dtype)) for i, v in enumerate(self.seeds)]
        return Scope(pairs)
