"""The seam between a step's mathematics and the backend that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from convbook.data import Plan
from convbook.errors import ConvbookError, check_count
from convbook.layers import backend

Tensors: TypeAlias = dict[str, Any]
Step: TypeAlias = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]


class Engine(ABC):
    """Runs pure functions on every replica, over state that stays on the devices."""

    replicas = 1  # on all workers together
    workers = 1
    worker = 0
    xla = True

    def plan(self, batch_size: int, seed: int | None = None, skip: int = 0) -> Plan:
        """This process's part in a pass over a split."""
        return Plan(batch_size, seed, skip, self.replicas, self.workers, self.worker)

    @abstractmethod
    def hold(self, arrays: Mapping[str, np.ndarray], devices: Mapping[str, str]) -> Tensors:
        """Give each replica a copy of the chief's `arrays`; `devices` places some by name."""

    @abstractmethod
    def read(self, value: Any) -> np.ndarray:
        """This process's copy of one entry of a state."""

    @abstractmethod
    def program(self, step: Step, state: Tensors) -> Callable[[Tensors], Tensors]:
        """Turn `step(state, batch) -> (changes, outputs)` into a function of the batch.

        The arrays of a batch are split evenly between this process's replicas. `changes` are
        written to the state, and the outputs of all replicas are joined.
        """

    @abstractmethod
    def gradients(self, function: Callable, weights: Tensors) -> tuple[Tensors, Any]:
        """The gradient of the first result of `function(weights)`, and its second result."""

    def compile(self, function: Callable) -> Callable:
        """Compile a part of a step that needs no other replica, if `xla` is on."""
        return function

    def sum(self, tensors: Tensors) -> Tensors:
        """Inside a step, add up each tensor over all replicas."""
        return tensors


class JaxEngine(Engine):
    """One device under JAX."""

    def hold(self, arrays: Mapping[str, np.ndarray], devices: Mapping[str, str]) -> Tensors:
        return {name: backend.jax.numpy.array(array) for name, array in arrays.items()}

    def read(self, value: Any) -> np.ndarray:
        return np.array(value)

    def program(self, step: Step, state: Tensors) -> Callable[[Tensors], Tensors]:
        def advance(before: Tensors, batch: Tensors) -> tuple[Tensors, Tensors]:
            changes, outputs = step(before, batch)
            return before | changes, outputs

        compiled = backend.jax.jit(advance, donate_argnums=0)  # the state stays where it is

        def run(batch: Tensors) -> Tensors:
            after, outputs = compiled(state, batch)
            state.update(after)
            return outputs

        return run

    def gradients(self, function: Callable, weights: Tensors) -> tuple[Tensors, Any]:
        return backend.jax.grad(function, has_aux=True)(weights)


def create(replicas: int | None = None, xla: bool | None = None, towers: bool = False) -> Engine:
    """The engine for the current backend. See `train` for the arguments."""
    if replicas is not None:
        check_count("replicas", replicas)
    if backend.TENSORFLOW:
        from convbook.training.strategy import StrategyEngine

        return StrategyEngine(replicas, xla, towers)
    if (replicas or 1) > 1 or towers:
        raise ConvbookError("Under JAX there is one device: use TensorFlow for several.")
    return JaxEngine()
