"""One training step, as a pure function that any engine can run."""

from collections.abc import Mapping

import keras
import numpy as np
from keras import ops

from convbook.data.dataset import FILLER, Batch
from convbook.layers import backend, batch_norm
from convbook.layers.backend import Tensor
from convbook.training import optimizer
from convbook.training.engine import Engine, Tensors
from convbook.training.packing import Packing
from convbook.training.recipes import Recipe

COUNT, RATE, KEEP, DEBIAS = range(4)  # a step's scalars, which travel to the device as one row


class Learner:
    """A model in training: its weights, velocities and running totals, held by an engine.

    Nothing else is state. The rate and every random draw follow from the seed and the number of
    the step, so a resumed run repeats an unbroken one, and no two replicas draw alike.
    """

    def __init__(
        self,
        model: keras.Model,
        recipe: Recipe,
        engine: Engine,
        seed: int = 0,
        scale_loss: bool = False,
        placed: bool = False,
        saved: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.model, self.recipe, self.engine = model, recipe, engine
        self.seed, self.scale_loss = seed, scale_loss
        self.packing = Packing(model, recipe.rule_for, placed)

        arrays = self.packing.arrays()
        devices = {name: pack.device for name, pack in self.packing.packs.items() if pack.device}
        for name in self.packing.weights:
            arrays[f"velocity_{name}"] = np.zeros_like(arrays[name])
        devices |= {f"velocity_{name}": device for name, device in devices.items()}
        arrays["totals"] = np.zeros(2, "float32")  # this epoch's loss and mistakes
        arrays["loss_scale"] = np.array(optimizer.FIRST_LOSS_SCALE, "float32")
        self.state = engine.hold(arrays | dict(saved or {}), devices)

        self._differentiate = engine.compile(self._gradients)
        self._apply = engine.compile(self._changes)
        self._program = engine.program(self._step, self.state)

    def _gradients(self, state: Tensors, batch: Tensors) -> Tensors:
        """This replica's share of the gradients, of the new statistics and of the totals."""
        labels, smoothing = batch["labels"], self.recipe.label_smoothing

        def objective(weights: Tensors) -> tuple[Tensor, Tensors]:
            with self.packing.scope(state | weights, batch["seeds"]) as scope:
                logits = self.model(ops.cast(batch["images"], "float32"), training=True)
            real = ops.cast(labels != FILLER, "float32")
            surprise = -ops.log_softmax(logits)
            truth = ops.one_hot(ops.maximum(labels, 0), logits.shape[-1])
            loss = ops.sum(real * ops.sum(truth * surprise, -1))
            smoothed = (1 - smoothing) * loss + smoothing * ops.sum(real * ops.mean(surprise, -1))
            mistakes = ops.sum(real * ops.cast(ops.argmax(logits, -1) != labels, "float32"))
            extras = {
                name: pack.join(scope.get_current_value) / self.engine.replicas
                for name, pack in self.packing.statistics.items()
            }
            scale = state["loss_scale"] if self.scale_loss else 1.0
            return smoothed * scale / batch["scalars"][0, COUNT], extras | {
                "totals": ops.stack([loss, mistakes])
            }

        weights = {name: state[name] for name in self.packing.weights}
        gradients, extras = self.engine.gradients(objective, weights)
        return gradients | extras

    def _changes(self, state: Tensors, sums: Tensors, batch: Tensors) -> Tensors:
        """The next state, from the sums over all replicas."""
        recipe, weights = self.recipe, self.packing.weights
        scale = 1 / state["loss_scale"] if self.scale_loss else ops.ones(())
        if recipe.clip_norm or self.scale_loss:
            squares = []
            for name, pack in weights.items():
                with pack.placed():
                    squares.append(
                        backend.fuse(optimizer.sum_of_squares, sums[name], training=True)
                    )
            norm = ops.sqrt(sum(squares)) * scale
            if recipe.clip_norm:
                scale *= recipe.clip_norm / ops.maximum(norm, recipe.clip_norm)

        changes = {}
        for name, pack in weights.items():
            with pack.placed():
                changes[name], changes[f"velocity_{name}"] = backend.fuse(
                    optimizer.descend,
                    *(state[name], state[f"velocity_{name}"], sums[name], scale),
                    batch["scalars"][0, RATE] * pack.rate_factor,
                    *(pack.decay, recipe.momentum, recipe.nesterov),
                    training=True,
                )
        for name in self.packing.statistics:
            changes[name] = state[name] + (sums[name] - state[name]) * batch["scalars"][0, DEBIAS]
        if self.scale_loss:
            finite = ops.isfinite(norm)
            changes = {name: ops.where(finite, new, state[name]) for name, new in changes.items()}
            changes["loss_scale"] = optimizer.next_loss_scale(state["loss_scale"], finite)
        return changes | {"totals": state["totals"] * batch["scalars"][0, KEEP] + sums["totals"]}

    def _step(self, state: Tensors, batch: Tensors) -> tuple[Tensors, Tensors]:
        sums = self.engine.sum(self._differentiate(state, batch))
        return self._apply(state, sums, batch), {}

    def step(self, batch: Batch, count: int, number: int, rate: float, first: bool) -> None:
        """Learn from this worker's part of a batch.

        Args:
            batch: Images and labels.
            count: The real images in the whole batch, over all workers.
            number: How many steps came before this one.
            rate: The learning rate.
            first: Whether the totals start again from zero.
        """
        local = self.engine.replicas // self.engine.workers
        shape = (local * max(1, len(self.packing.seeds)), 2)
        random = np.random.default_rng([self.seed, number, self.engine.worker])
        # Moving averages start at an arbitrary 0 and 1. This removes that start from them, so
        # that inference is right after a few steps too. It soon equals 1.
        debias = 1 / (1 - batch_norm.MOMENTUM ** (number + 1))
        self._program(
            {"images": batch[0], "labels": batch[1]}
            | {"seeds": random.integers(2**30, size=shape, dtype="int32")}
            | {"scalars": np.array([[count, rate, not first, debias]] * local, "float32")}
        )

    def totals(self) -> tuple[float, float]:
        """The summed loss and the number of mistakes in this epoch so far."""
        loss, mistakes = self.engine.read(self.state["totals"])
        return float(loss), float(mistakes)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that training has changed."""
        changing = (name for name in self.state if name not in self.packing.constants)
        return {name: self.engine.read(self.state[name]) for name in changing}
