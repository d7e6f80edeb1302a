"""Running a model on batches of images, outside training."""

import contextlib
import functools
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from convbook import preprocessing
from convbook.classifier import Classifier
from convbook.data import Split
from convbook.data.dataset import FILLER, Batch
from convbook.devices import hardware
from convbook.devices.engine import Engine, Tensors
from convbook.devices.feed import prefetched
from convbook.devices.flat_weights import FlatWeights
from convbook.errors import ConvbookError
from convbook.inference import folded
from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.terminal import progress_bar

PRECISIONS = ("auto", "float32")
# In bfloat16, this network's labels agree with float32's on over 99% of Imagenette's photos.
# No other has been measured.
MEASURED_IN_BFLOAT16 = "densenet-121"


def _dtype(network: keras.Model, precision: str) -> str:
    may_round = network.name == MEASURED_IN_BFLOAT16
    return hardware.choose_precision(precision) if may_round else "float32"


class Predictor:
    """A model in inference mode, on an engine.

    Args:
        model: From pixels to logits. Unless it is `held`, it must be a `Classifier`.
        engine: Where it runs.
        held: The flat weights and state of a model in training, to use them without a copy.
        precision: "auto" allows bfloat16 on a CPU that has instructions for it.
    """

    def __init__(
        self,
        model: keras.Model,
        engine: Engine,
        held: tuple[FlatWeights, Tensors] | None = None,
        precision: str = "float32",
    ) -> None:
        self.model, self.engine, self.frame = model, engine, model.input_shape[1:]
        self.preprocessing: Sequence[keras.Layer] = () if held else model.preprocessing
        network = model if held else self.part()
        self.network: Callable = functools.partial(network, training=False)
        self.is_folded = not held and folded.can_fold(network)
        if held:
            self.flat, state = held
        elif self.is_folded:  # it has its own copy of the weights
            self.network, state = folded.fold(network, _dtype(model.network, precision)), {}
        else:
            self.flat = FlatWeights(model)
            state = engine.hold(self.flat.arrays(), {})
        # On a CPU, XLA is slower, and TensorFlow 2.22's turns bfloat16 class maps into NaN.
        self._forward = self._with_state if backend.on_cpu() else engine.compile(self._with_state)
        self._program = engine.program(self._step, state)

    def part(self) -> keras.Model:
        """The part of the classifier's network that is run."""
        return self.model.network

    def outputs(self, x: Tensor) -> Tensor:
        """What `part` gives for a batch of pixels."""
        for layer in self.preprocessing:
            x = layer(x, training=False)
        return ops.cast(self.network(x), "float32")

    def compute(self, x: Tensor) -> Tensor:
        """The class probabilities of one replica's images."""
        return ops.softmax(self.outputs(x))

    def _with_state(self, state: Tensors, images: Tensor) -> Tensor:
        with contextlib.nullcontext() if self.is_folded else self.flat.scope(state):
            return self.compute(ops.cast(images, "float32"))

    def _step(self, state: Tensors, batch: Tensors) -> tuple[Tensors, Tensors]:
        probabilities = self._forward(state, batch["images"])
        return {}, {"probabilities": probabilities, "labels": batch["labels"]}

    def batch_size(self, count: int) -> int:
        """How many of `count` images to take at once."""
        each = (32 if self.frame[0] > 64 else 100) * (1 if backend.on_cpu() else 5)
        return min(count, self.engine.replicas * each)

    def __call__(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The class probabilities and labels of the real images in all workers' batches."""
        return self._collect(self._start(batch))

    def _start(self, batch: Batch) -> Tensors:
        return self._program({"images": batch[0], "labels": batch[1]})

    @staticmethod
    def _collect(outputs: Tensors) -> tuple[np.ndarray, np.ndarray]:
        labels = np.asarray(outputs["labels"])
        return np.asarray(outputs["probabilities"])[labels != FILLER], labels[labels != FILLER]

    def over(
        self, split: Split, verbose: bool = False, batch_size: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The class probabilities and labels of a whole split, in its stored order."""
        plan = self.engine.plan(batch_size or self.batch_size(len(split)))
        started = []  # the device works ahead, and is waited for only at the end
        with progress_bar("Testing", len(split), verbose=verbose) as bar:
            for batch in prefetched(split.batches(plan, self.frame)):
                started.append(self._start(batch))
                bar.advance(plan.batch_size)
        results = map(self._collect, started)
        probabilities, labels = map(np.concatenate, zip(*results, strict=True))
        return probabilities, labels


class TenCropPredictor(Predictor):
    """Averages the probabilities of the corner and centre crops and their mirror images."""

    def __init__(self, model: Classifier, engine: Engine, precision: str = "float32") -> None:
        if not any(isinstance(layer, preprocessing.Crop) for layer in model.preprocessing):
            raise ConvbookError("This model was trained without crops: evaluate it on one view.")
        super().__init__(model, engine, precision=precision)

    def compute(self, x: Tensor) -> Tensor:
        for layer in self.preprocessing:
            if isinstance(layer, preprocessing.Crop):
                x = ops.concatenate(layer.ten_views(x))
            else:
                x = layer(x, training=False)
        x = self.network(x)
        return ops.mean(ops.reshape(ops.softmax(x), (10, -1, x.shape[-1])), 0)

    def batch_size(self, count: int) -> int:
        return min(count, -(-super().batch_size(10 * count) // 10))
