"""What a training or prediction step needs from the backend that runs it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from convbook.data import Plan

type Tensors = dict[str, Any]
type Step = Callable[[Tensors, Tensors], tuple[Tensors, Tensors]]


class Engine(ABC):
    """Runs pure functions on every replica, over state that stays on the devices."""

    replicas = 1  # on all workers together
    workers = 1
    worker = 0
    xla = True

    @property
    def local_replicas(self) -> int:
        """The replicas of this process."""
        return self.replicas // self.workers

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
    def send(self, images: Sequence[np.ndarray]) -> Any:
        """Put one array on the device of each of this process's replicas, for `repeat`."""

    @abstractmethod
    def program(self, step: Step, state: Tensors) -> Callable[[Tensors], Tensors]:
        """Turn `step(state, batch) -> (changes, outputs)` into a function of the batch.

        The arrays of a batch are split evenly between this process's replicas. `changes` are
        written to the state, and the outputs of all replicas are joined.
        """

    @abstractmethod
    def repeat(self, step: Step, state: Tensors) -> Callable[[Any, Tensors], None]:
        """Like `program`, for several steps in a row that have no outputs.

        The function takes what `send` returned, which each batch gets as its "pixels", and arrays
        whose first axis counts the steps.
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
