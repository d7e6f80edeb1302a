"""Starting from trained weights: their preprocessing, a new head, and recipes for little data."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from convbook import catalogue, preprocessing, terminal
from convbook.data import Dataset, Plan, Split
from convbook.data.disk import DiskSplit, Rows
from convbook.errors import ConvbookError
from convbook.models import named
from convbook.models.inspection import Probe
from convbook.models.weights import load_weights, set_weights, weights_file
from convbook.training import classifier, pretrained
from convbook.training.engine import Engine, Tensors
from convbook.training.evaluation import Predictor
from convbook.training.recipes import NORMALISATIONS, Recipe


@dataclass(frozen=True)
class Source:
    """The first weights of a run.

    Attributes:
        model: They with their preprocessing, if the file tells it.
    """

    path: Path
    model: keras.Model | None

    @classmethod
    def open(cls, weights: str | Path, name: str) -> "Source":
        path, model = weights_file(weights), None
        if named.is_name(weights) or path.suffix == ".keras":
            model = pretrained.load(weights)
            if not isinstance(model.layers[-1], preprocessing.ClassNames):
                return cls(path, None)
            if (made_for := classifier.network_of(model).name) != name:
                raise ConvbookError(f"{weights} is for {made_for}: train that, and not {name}.")
        elif path.suffix == ".safetensors" and catalogue.lookup(name).for_photos:
            model = pretrained.from_torchvision(name, path, ["unknown"])
        return cls(path, model)

    def suit(self, recipe: Recipe) -> Recipe:
        """`recipe`, with the preprocessing and the options that the weights were trained with."""
        if self.model is None:
            return recipe
        steps = {step.name: step for step in self.model.layers[1:-2]}
        known = {
            kind: kind in steps or kind.partition("gcn-")[2] in steps for kind in NORMALISATIONS
        }
        stored = json.loads(self.model.layers[-1].options)
        return replace(
            recipe,
            normalisation=max(known, key=known.__getitem__),
            crop=steps["crop"].size if "crop" in steps else None,
            options=recipe.options | stored,
        )

    def fill(self, model: keras.Model) -> None:
        """Give a new model these weights. It keeps its own head if the classes differ."""
        network = classifier.network_of(model)
        if self.model is None:
            load_weights(network, self.path, any_classes=True)
            return
        values = classifier.network_of(self.model).get_weights()
        if classifier.classes_of(self.model) != classifier.classes_of(model):
            values[-2:] = [weight.numpy() for weight in network.weights[-2:]]
        set_weights(network, values, self.path)


def default_recipe(model: str) -> str:
    """The large networks keep their features, which is quick and needs few photos."""
    entry = catalogue.lookup(model)
    return "head" if entry.for_photos and entry.builder != "nin" else "fine-tune"


class Features(Predictor):
    """What a model's last layer reads."""

    def __init__(self, model: keras.Model, engine: Engine, head: keras.Layer) -> None:
        super().__init__(model, engine)
        self.probe, self.width = Probe(model, head.name), head.input.shape[-1]

    def _probabilities(self, state: Tensors, images: Any) -> Any:
        with self.packing.scope(state):
            return self.probe.symbolic(ops.cast(images, "float32"))

    def of(self, split: Split, batch_size: int, verbose: bool) -> DiskSplit:
        """The features of a split, as images of one pixel."""
        rows = Rows((1, 1, self.width), "float32", len(split))
        labels: list[int] = []
        with terminal.progress_bar(len(split), 0, verbose) as bar:
            for batch in split.batches(self.engine.plan(batch_size), self.frame):
                features, own = self(batch)
                rows.write(len(labels), features)
                labels += own.tolist()
                bar.update(len(own))
        return DiskSplit(rows, np.arange(len(split)), np.array(labels), split.fingerprint)


class Head:
    """A model's last layer alone, on features that are computed once.

    Attributes:
        dataset: The features.
        model: From features to logits. It centres and scales them, which `merge` folds away.
    """

    def __init__(self, model: keras.Model, dataset: Dataset, engine: Engine, verbose: bool) -> None:
        network = classifier.network_of(model)
        self.layer = network.layers[-2]
        if not isinstance(self.layer, keras.layers.Dense):
            raise ConvbookError(f"{network.name} ends in no dense layer: use the fine-tune recipe.")
        features = Features(model, engine, self.layer)
        size = features.batch_size(max(len(dataset.train), len(dataset.test)))
        train, test = (features.of(split, size, verbose) for split in (dataset.train, dataset.test))
        self.dataset = replace(dataset, train=train, test=test)

        some, _ = next(train.batches(Plan(min(len(train), 2000), seed=0), train.shape))
        self.mean = some.mean((0, 1, 2))
        self.scale = 1 / (float(np.std(some - self.mean)) or 1)
        self.dense = keras.layers.Dense(self.layer.units, kernel_initializer="zeros", name="head")
        centre = keras.layers.Rescaling(self.scale, (-self.scale * self.mean).tolist())
        self.model = classifier.chain(train.shape, [centre, keras.layers.Flatten(), self.dense])

    def merge(self) -> None:
        """Write the trained head into the whole model."""
        kernel, bias = self.dense.get_weights()
        self.layer.set_weights([self.scale * kernel, bias - self.scale * self.mean @ kernel])
