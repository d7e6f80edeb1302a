"""Putting an untrained classifier together, and fitting its preprocessing to the data."""

import contextlib
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import keras
import numpy as np

from convbook.classifier import Classifier
from convbook.data import Dataset, Plan
from convbook.data.dataset import FILLER
from convbook.data.framing import Frame
from convbook.preprocessing import ClassNames, pipeline
from convbook.training.networks import Network, all_options
from convbook.training.recipe import Recipe

VALUES_IN_A_BATCH = 16_000_000
MOST_VALUES_TO_FIT = 400_000_000  # all of CIFAR, or 2,000 photos


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's and NumPy's generators, and put them back afterwards.

    Keras takes the seeds of its initializers and random layers from Python's.
    """
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


def assemble(
    network: Network,
    recipe: Recipe,
    frame: Frame,
    classes: Sequence[str],
    precision: str = "float32",
) -> Classifier:
    """An untrained model from pixels (0 to 255) to logits."""
    steps = pipeline.make(asdict(recipe))
    shape = (recipe.crop or frame[0], recipe.crop or frame[1], frame[2])
    layers = network.build(shape, len(classes), recipe.options, precision)
    names = ClassNames(classes, json.dumps(all_options(network, recipe.options)))
    return Classifier.assemble(frame, steps, layers, names)


def _inherit(layer: keras.Layer, fitted: keras.Layer | None) -> bool:
    """Take over another layer's statistics, if they fit. Those of grey serve for each colour."""
    pairs = list(zip(layer.weights, fitted.get_weights(), strict=True)) if fitted else []
    if not pairs or any(value.shape not in (weight.shape, (1,)) for weight, value in pairs):
        return False
    for weight, value in pairs:
        weight.assign(np.broadcast_to(value, weight.shape))
    return True


def adapt(model: Classifier, dataset: Dataset, fitted: Sequence[keras.Layer] = ()) -> None:
    """Fit the preprocessing to the training images, or to a fixed random sample of many.

    Args:
        fitted: Layers whose statistics are taken over by those of the same name.
    """
    inherited, values = {layer.name: layer for layer in fitted}, int(np.prod(model.frame))
    plan = Plan(min(len(dataset.train), max(1, VALUES_IN_A_BATCH // values)), seed=0)

    def batches(earlier: Sequence[keras.Layer]) -> Iterator[np.ndarray]:
        wanted = range(0, MOST_VALUES_TO_FIT, plan.batch_size * values)
        stored = dataset.train.batches(plan, model.frame)
        for _, (images, labels) in zip(wanted, stored, strict=False):
            x: Any = images[labels != FILLER].astype("float32")
            for layer in earlier:
                x = layer(x)
            yield np.asarray(x)

    for index, layer in enumerate(model.preprocessing):
        if hasattr(layer, "adapt") and not _inherit(layer, inherited.get(layer.name)):
            layer.adapt(batches(model.preprocessing[:index]))
