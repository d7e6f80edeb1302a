"""Starting from trained weights: their preprocessing and options, and training the head alone."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np

from convbook.classifier import Classifier
from convbook.data import Dataset, Plan, Split
from convbook.data.disk import DiskSplit, Rows
from convbook.devices.engine import Engine
from convbook.errors import ConvbookError
from convbook.inference.predictor import Predictor
from convbook.layers.backend import Tensor
from convbook.models import inspection
from convbook.models.weights.source import Source
from convbook.preprocessing import Mirror
from convbook.terminal import ProgressBar, progress_bar
from convbook.training import assembly
from convbook.training.networks import NamedNetwork, Network
from convbook.training.recipe import Recipe

IMAGES_FOR_SCALING = 2000


def inherited_options(
    source: Source, network: Network, recipe: Recipe, classes: tuple[str, ...]
) -> dict[str, Any]:
    """The options that make `network` the one that the source was trained in.

    They replace the recipe's. An option that the recipe does not set is left out at its default.
    """
    if isinstance(network, NamedNetwork) != bool(source.name):
        return recipe.options  # the source's options are those of another function
    options = {
        key: value
        for key, value in source.options.items()
        if key in recipe.options or value != network.options.get(key, value)
    }
    if not source.has_head_for(classes):  # a new head is made as the recipe wants it
        own = network.entry.family.head_options
        options |= {key: value for key, value in recipe.options.items() if key in own}
    return recipe.options | options


def fill(model: Classifier, source: Source, dataset: Dataset) -> None:
    """Give a new model the source's weights and statistics, and its head if the classes match."""
    source.fill(model.network, "keep" if source.has_head_for(model.classes) else "new")
    assembly.adapt(model, dataset, source.preprocessing)
    model.remember(source.seen)


class Features(Predictor):
    """Computes the input of a model's last layer."""

    def __init__(
        self, model: Classifier, engine: Engine, head: keras.Layer, precision: str
    ) -> None:
        self.head, self.width = head, head.input.shape[-1]
        super().__init__(model, engine, precision=precision)

    def part(self) -> keras.Model:
        return keras.Model(self.model.network.input, self.head.input)

    def compute(self, x: Tensor) -> Tensor:
        return self.outputs(x)

    def of(self, split: Split, batch_size: int, mirror: bool, bar: ProgressBar) -> DiskSplit:
        """The features of a split, as images of two pixels: the second is for the mirror image."""
        rows = Rows((1, 2, self.width), "float32", len(split))
        labels: list[int] = []
        for images, given in split.batches(self.engine.plan(batch_size), self.frame):
            features, own = self((images, given))
            mirrored = self((images[:, :, ::-1], given))[0] if mirror else features
            rows.write(len(labels), np.stack([features, mirrored], 1))
            labels += own.tolist()
            bar.advance(len(own))
        return DiskSplit(rows, np.arange(len(split)), np.array(labels), split.fingerprint)


class Head:
    """A model's last layer alone, on features that are computed once.

    Args:
        trained: Whether the last layer starts from its present weights, and not from zero.
        mirror: Whether half of the training images are mirrored.
        precision: Of the training images' features, as for `Predictor`. The test images' are in
            float32, since the record reports on them.

    Attributes:
        dataset: The features.
        model: From features to logits. It centres and scales them, which `merge` folds away.
    """

    def __init__(
        self,
        model: Classifier,
        dataset: Dataset,
        engine: Engine,
        trained: bool,
        verbose: bool,
        mirror: bool = False,
        precision: str = "float32",
    ) -> None:
        if not (layer := inspection.linear_head(model.network)):
            raise ConvbookError(
                f"{model.network.name} ends in no dense layer: use the fine-tune recipe."
            )
        self.layer, exact = layer, Features(model, engine, layer, "float32")
        may_round = exact.is_folded and precision != "float32"
        quick = Features(model, engine, layer, "auto") if may_round else exact
        size = exact.batch_size(max(len(dataset.train), len(dataset.test)))
        count = len(dataset.train) + len(dataset.test)
        with progress_bar("Computing the features", count, verbose=verbose) as bar:
            train = quick.of(dataset.train, size, mirror, bar)
            test = exact.of(dataset.test, size, False, bar)
        self.dataset = replace(dataset, train=train, test=test)

        plan = Plan(min(len(train), IMAGES_FOR_SCALING), seed=0)
        some, _ = next(train.batches(plan, train.shape))
        self.mean = some.mean((0, 1, 2))
        self.scale = 1 / (float(np.std(some - self.mean)) or 1)
        self.dense = keras.layers.Dense(layer.units, kernel_initializer="zeros", name="head")
        centre = keras.layers.Rescaling(self.scale, (-self.scale * self.mean).tolist())
        inputs = keras.Input(train.shape)
        # In training, `Mirror` swaps the features of an image and of its mirror image at random.
        chosen = Mirror()(inputs)[:, 0, 0]
        self.model = keras.Model(inputs, self.dense(centre(chosen)))
        if trained:
            kernel, bias = layer.get_weights()
            self.dense.set_weights([kernel / self.scale, bias + self.mean @ kernel])

    def merge(self) -> None:
        """Write the trained head into the whole model."""
        kernel, bias = self.dense.get_weights()
        self.layer.set_weights([self.scale * kernel, bias - self.scale * self.mean @ kernel])
