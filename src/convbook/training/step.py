"""One training step, as a pure function that any engine can run."""

from collections.abc import Iterable, Mapping

import keras
import numpy as np
from keras import ops

from convbook.data.dataset import FILLER, Batch
from convbook.devices.engine import Engine, Tensors
from convbook.devices.flat_weights import FlatWeights, Group
from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.training import moving_averages, optimizer
from convbook.training.recipe import Recipe

# The places of a step's scalars in the one row that carries them to the device.
IMAGE_COUNT, LEARNING_RATE, KEEP_TOTALS, STEP_COUNT = range(4)


class Learner:
    """A model in training: its weights, velocities and running totals, held by an engine.

    There is no other state. The learning rate and every random draw follow from the seed and the
    number of the step, so a resumed run repeats an unbroken one, and no two replicas draw alike.

    Args:
        scale_loss: Whether to scale the loss, so that float16 gradients do not underflow.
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
        scale_loss: bool = False,
        by_device: bool = False,
        saved: Mapping[str, np.ndarray] | None = None,
        keep_statistics: bool = False,
    ) -> None:
        self.model, self.recipe, self.engine = model, recipe, engine
        self.seed, self.scale_loss, self.keep_statistics = seed, scale_loss, keep_statistics
        self.flat = FlatWeights(model, recipe.rule_for, by_device)
        self._momenta: dict[str, np.ndarray] = {}  # of the groups that the layers assign to

        arrays = self.flat.arrays()
        devices = {name: group.device for name, group in self.flat.groups.items() if group.device}
        for name in self.flat.weights:
            arrays[f"velocity_{name}"] = np.zeros_like(arrays[name])
        devices |= {f"velocity_{name}": device for name, device in devices.items()}
        arrays["totals"] = np.zeros(2, "float32")  # this epoch's loss and mistakes
        arrays["loss_scale"] = np.array(optimizer.FIRST_LOSS_SCALE, "float32")
        self.state = engine.hold(arrays | dict(saved or {}), devices)

        self._differentiate = engine.compile(self._gradients)
        self._apply = engine.compile(self._changes)
        self._program = engine.program(self._step, self.state)

    def _objective(self, state: Tensors, batch: Tensors) -> tuple[Tensor, Tensors]:
        """This replica's share of the loss, of the totals and of what the layers assigned."""
        labels, smoothing = batch["labels"], self.recipe.label_smoothing
        with self.flat.scope(state, batch["seeds"]) as scope:
            logits = self.model(ops.cast(batch["images"], "float32"), training=True)
            penalty = sum(ops.sum(ops.cast(loss, "float32")) for loss in self.model.losses)

        real = ops.cast(labels != FILLER, "float32")
        surprise = -ops.log_softmax(ops.cast(logits, "float32"))
        truth = ops.one_hot(ops.maximum(labels, 0), logits.shape[-1])
        loss = ops.sum(real * ops.sum(truth * surprise, -1))
        smoothed = (1 - smoothing) * loss + smoothing * ops.sum(real * ops.mean(surprise, -1))
        mistakes = ops.sum(real * ops.cast(ops.argmax(logits, -1) != labels, "float32"))

        extras = {"totals": ops.stack([loss, mistakes])}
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
                    squares.append(
                        backend.fuse(optimizer.sum_of_squares, sums[name], training=True)
                    )
            norm = ops.sqrt(sum(squares)) * scale
            if recipe.clip_norm:
                scale *= recipe.clip_norm / ops.maximum(norm, recipe.clip_norm)

        changes = {}
        for name, group in weights.items():
            with group.on_device():
                vector, changes[f"velocity_{name}"] = backend.fuse(
                    optimizer.descend,
                    *(state[name], state[f"velocity_{name}"], sums[name], scale),
                    scalars[LEARNING_RATE] * group.rate_factor,
                    *(group.decay, recipe.momentum, recipe.nesterov),
                    training=True,
                )
                changes[name] = _constrained(group, vector)
        for name, momentum in self._momenta.items():
            move = sums[name] * moving_averages.correction(momentum, scalars[STEP_COUNT])
            if not keras.backend.is_float_dtype(state[name].dtype):
                move = ops.round(move)
            changes[name] = state[name] + ops.cast(move, state[name].dtype)
        if self.scale_loss:
            finite = ops.isfinite(norm)
            changes = {name: ops.where(finite, new, state[name]) for name, new in changes.items()}
            changes["loss_scale"] = optimizer.next_loss_scale(state["loss_scale"], finite)
        return changes | {"totals": state["totals"] * scalars[KEEP_TOTALS] + sums["totals"]}

    def _step(self, state: Tensors, batch: Tensors) -> tuple[Tensors, Tensors]:
        sums = self.engine.sum(self._differentiate(state, batch))
        return self._apply(state, sums, batch), {}

    def step(self, batch: Batch, count: int, number: int, rate: float, first: bool) -> None:
        """Learn from this worker's part of a batch.

        Args:
            batch: Images and labels.
            count: What the summed loss is divided by: the batch size, over all workers.
            number: How many steps came before this one.
            rate: The learning rate.
            first: Whether the totals start again from zero.
        """
        local = self.engine.replicas // self.engine.workers
        shape = (local * max(1, len(self.flat.seeds)), 2)
        random = np.random.default_rng([self.seed, number, self.engine.worker])
        self._program(
            {"images": batch[0], "labels": batch[1]}
            | {"seeds": random.integers(2**30, size=shape, dtype="int32")}
            | {"scalars": np.array([[count, rate, not first, number + 1]] * local, "float32")}
        )

    def totals(self) -> tuple[float, float]:
        """The summed loss and the number of mistakes in this epoch so far."""
        loss, mistakes = self.engine.read(self.state["totals"])
        return float(loss), float(mistakes)

    def arrays(self, names: Iterable[str]) -> dict[str, np.ndarray]:
        """Some of the state, for a checkpoint."""
        return {name: self.engine.read(self.state[name]) for name in names}


def _constrained(group: Group, vector: Tensor) -> Tensor:
    """Apply the constraints of a group's variables, as Keras's optimizers do after a step."""
    if not any(variable.constraint for variable in group.variables):
        return vector
    values = {id(v): v.constraint(x) if v.constraint else x for v, x in group.split(vector)}
    return group.join(lambda variable: values[id(variable)])
