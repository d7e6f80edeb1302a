"""One training step, as a pure function that any engine can run."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from convbook.data.dataset import FILLER
from convbook.devices.engine import Engine, Tensors
from convbook.devices.feed import Batches
from convbook.devices.flat_weights import FlatWeights, Group
from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.training import loss_scale, moving_averages, optimizers
from convbook.training.recipe import Recipe

# The places of a step's scalars in the one row that carries them to the device.
IMAGE_COUNT, LEARNING_RATE, KEEP_TOTALS, STEP_COUNT = range(4)


class Step(NamedTuple):
    """What a step needs besides its batch.

    Attributes:
        number: How many steps came before this one.
        divisor: What the summed loss is divided by: the batch size, over all workers.
        rate: The learning rate.
        first: Whether the totals start again from zero.
    """

    number: int
    divisor: int
    rate: float
    first: bool


class Learner:
    """A model in training: its weights, optimizers' slots and running totals, held by an engine.

    There is no other state. The learning rate and every random draw follow from the seed and the
    number of the step, so a resumed run repeats an unbroken one, and no two replicas draw alike.

    Args:
        precision: What the model computes in. In float16 the loss is scaled.
        by_device: Whether the model's layers are on different devices.
        saved: What `arrays` returned, to continue from.
        keep_statistics: Whether BatchNorm's moving averages stay as they are.
    """

    def __init__(
        self,
        model: keras.Model,
        recipe: Recipe,
        engine: Engine,
        seed: int = 0,
        precision: str = "float32",
        by_device: bool = False,
        saved: Mapping[str, np.ndarray] | None = None,
        keep_statistics: bool = False,
    ) -> None:
        self.model, self.recipe, self.engine = model, recipe, engine
        self.seed, self.keep_statistics = seed, keep_statistics
        self.scale_loss = precision == "float16"
        self.flat = FlatWeights(model, optimizers.for_weights(model, recipe, precision), by_device)
        self._momenta: dict[str, np.ndarray] = {}  # of the groups that the layers assign to

        arrays = self.flat.arrays()
        devices = {name: group.device for name, group in self.flat.groups.items() if group.device}
        for name, group in self.flat.weights.items():
            for slot in _slots(name, group):
                arrays[slot] = np.zeros_like(arrays[name])
                if group.device:
                    devices[slot] = group.device
        arrays["totals"] = np.zeros(2, "float32")  # this epoch's loss and mistakes
        arrays["loss_scale"] = np.array(loss_scale.FIRST, "float32")
        arrays["skipped"] = np.zeros((), "float32")  # steps in a row that have overflowed float16
        self.state = engine.hold(arrays | dict(saved or {}), devices)

        self._differentiate = engine.compile(self._gradients)
        self._apply = engine.compile(self._changes)
        self._program = engine.repeat(self._step, self.state)

    def _objective(self, state: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
        """This replica's share of the loss, of the totals and of what the layers assigned."""
        labels, smoothing = batch["labels"], self.recipe.label_smoothing
        images = backend.take_rows(batch["pixels"], batch["places"])
        with self.flat.scope(state, batch["seeds"]) as scope:
            logits = self.model(ops.cast(images, "float32"), training=True)
            penalty = sum(ops.sum(ops.cast(loss, "float32")) for loss in self.model.losses)

        real = ops.cast(labels != FILLER, "float32")
        surprise = -ops.log_softmax(ops.cast(logits, "float32"))
        truth = ops.one_hot(ops.maximum(labels, 0), logits.shape[-1])
        loss = ops.sum(real * ops.sum(truth * surprise, -1))
        smoothed = (1 - smoothing) * loss + smoothing * ops.sum(real * ops.mean(surprise, -1))
        mistakes = ops.sum(real * ops.cast(ops.argmax(logits, -1) != labels, "float32"))

        extras = {"totals": ops.stack([loss, mistakes])}
        if self.scale_loss:  # images whose outputs have overflowed float16 count as guessed
            classes, is_number = logits.shape[-1], ops.isfinite(loss)
            guessed = ops.sum(real) * ops.array([math.log(classes), 1 - 1 / classes], "float32")
            extras["totals"] = ops.where(is_number, extras["totals"], guessed)
            extras["overflows"] = 1 - ops.cast(is_number, "float32")
        for name, group in (self.flat.statistics | self.flat.constants).items():
            if any(scope.assignments[id(v)] for v in group.variables) and not self.keep_statistics:
                moved = ops.cast(group.join(scope.get_current_value) - state[name], "float32")
                extras[name] = moved / self.engine.replicas
                self._momenta[name] = moving_averages.momenta(self.model, group, scope)
        total = smoothed / batch["scalars"][0, IMAGE_COUNT] + penalty / self.engine.replicas
        return total * (state["loss_scale"] if self.scale_loss else 1.0), extras

    def _gradients(self, state: Tensors, batch: Tensors) -> Tensors:
        gradients, extras = self.engine.gradients(
            lambda weights: self._objective(state | weights, batch),
            {name: state[name] for name in self.flat.weights},
        )
        return gradients | extras

    def _changes(self, state: Tensors, sums: Tensors, batch: Tensors) -> Tensors:
        """The next state, from the sums over all replicas."""
        recipe, weights, scalars = self.recipe, self.flat.weights, batch["scalars"][0]
        scale = 1 / state["loss_scale"] if self.scale_loss else ops.ones(())
        if recipe.clip_norm or self.scale_loss:
            squares = []
            for name, group in weights.items():
                with group.on_device():
                    squares.append(backend.fuse(_sum_of_squares, sums[name], training=True))
            norm = ops.sqrt(sum(squares)) * scale
            if recipe.clip_norm:
                scale *= recipe.clip_norm / ops.maximum(norm, recipe.clip_norm)

        changes = {}
        for name, group in weights.items():
            with group.on_device():
                rate = scalars[LEARNING_RATE] * group.optimizer.rate_factor
                signal = optimizers.Signal(sums[name], scale, rate, scalars[STEP_COUNT])
                slots, shapes = _slots(name, group), [v.shape for v in group.variables]
                vector, *next_slots = group.optimizer.update(
                    state[name], [state[slot] for slot in slots], signal, shapes
                )
                changes[name] = _constrained(group, vector)
                changes |= dict(zip(slots, next_slots, strict=True))
        for name, momentum in self._momenta.items():
            move = sums[name] * moving_averages.correction(momentum, scalars[STEP_COUNT])
            if not keras.backend.is_float_dtype(state[name].dtype):
                move = ops.round(move)
            changes[name] = state[name] + ops.cast(move, state[name].dtype)
        if self.scale_loss:
            finite = ops.isfinite(norm)
            changes = {name: ops.where(finite, new, state[name]) for name, new in changes.items()}
            changes["skipped"] = ops.where(finite, 0.0, state["skipped"] + 1)
            # Where the outputs themselves have overflowed, the scale is not at fault.
            suits = ops.logical_or(finite, sums["overflows"] > 0)
            changes["loss_scale"] = loss_scale.after_step(state["loss_scale"], suits)
        return changes | {"totals": state["totals"] * scalars[KEEP_TOTALS] + sums["totals"]}

    def _step(self, state: Tensors, batch: Tensors) -> tuple[Tensors, Tensors]:
        sums = self.engine.sum(self._differentiate(state, batch))
        return self._apply(state, sums, batch), {}

    def learn(self, batches: Batches, steps: Sequence[Step]) -> None:
        """Take some steps, each on this worker's part of a batch."""
        local = self.engine.local_replicas
        shape = (local * max(1, len(self.flat.seeds)), 2)

        def seeds(step: Step) -> np.ndarray:
            random = np.random.default_rng([self.seed, step.number, self.engine.worker])
            return random.integers(2**30, size=shape, dtype="int32")

        scalars = [[[s.divisor, s.rate, not s.first, s.number + 1]] * local for s in steps]
        rows = {
            "places": batches.places,
            "labels": batches.labels,
            "seeds": np.stack([seeds(step) for step in steps]),
            "scalars": np.array(scalars, "float32"),
        }
        self._program(batches.pixels, rows)

    def skipped(self) -> int:
        """How many of the newest steps in a row have overflowed float16, and changed nothing."""
        return int(self.engine.read(self.state["skipped"]))

    def totals(self) -> tuple[float, float]:
        """The summed loss and the number of mistakes in this epoch so far."""
        loss, mistakes = self.engine.read(self.state["totals"])
        return float(loss), float(mistakes)

    def arrays(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Some of the state, for a checkpoint."""
        return {name: self.engine.read(self.state[name]) for name in names}


def _slots(name: str, group: Group) -> list[str]:
    """What the state calls the vectors that a group's optimizer keeps."""
    return [f"{slot}_{name}" for slot in group.optimizer.slots]


def _sum_of_squares(x: Tensor) -> Tensor:
    return ops.sum(x * x)


def _constrained(group: Group, vector: Tensor) -> Tensor:
    """Apply the constraints of a group's variables, as Keras's optimizers do after a step."""
    if not any(variable.constraint for variable in group.variables):
        return vector
    values = {id(v): v.constraint(x) if v.constraint else x for v, x in group.split(vector)}
    return group.join(lambda variable: values[id(variable)])
