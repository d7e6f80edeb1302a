"""A network together with its preprocessing and class names: the model that a run saves."""

import base64
import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from convbook import catalogue, models, preprocessing
from convbook.data import Dataset, Plan, Split
from convbook.data.dataset import FILLER, Frame, Shape
from convbook.data.disk import PhotoSplit
from convbook.errors import ConvbookError
from convbook.training.recipes import Recipe

TINY = 48  # images up to this side keep their size in the networks that are made for them
MOST_VALUES_TO_FIT = 400_000_000  # all of CIFAR, or 2,000 photos


def choose_frame(model: str, recipe: Recipe, shape: Shape) -> Frame:
    """The size at which a model takes images of a shape."""
    height, width, channels = shape
    if (
        not catalogue.lookup(model).for_photos
        and height is not None
        and width is not None
        and (recipe.crop or 16) <= min(height, width)
        and max(height, width) <= TINY
    ):
        return height, width, channels
    return recipe.frame, recipe.frame, channels


def _steps(recipe: Recipe) -> list[keras.Layer]:
    colour = []
    if recipe.jitter:
        colour.append(preprocessing.ColourJitter(recipe.jitter, name="jitter"))
    if recipe.pca:
        colour.append(preprocessing.PCAColour(recipe.pca, name="pca"))

    normalisers: dict[str, Any] = {
        "standardize": preprocessing.Standardize,
        "mean-image": preprocessing.MeanImage,
        "gcn": preprocessing.GlobalContrastNormalization,
        "zca": preprocessing.ZCAWhitening,
        "lcn": preprocessing.LocalContrastNormalization,
        "unit": lambda name: keras.layers.Rescaling(1 / 255, dtype="float32", name=name),
    }
    kind = recipe.normalisation
    names = [kind] if kind in normalisers else kind.split("-")
    steps = [*colour, *(normalisers[name](name=name) for name in names)]

    if recipe.resized_crop:
        steps.insert(0, preprocessing.ResizedCrop(recipe.crop, name="crop"))
    elif recipe.crop or recipe.shift:
        # After normalisation, so that the padding has the mean colour.
        steps.append(preprocessing.Crop(recipe.crop, recipe.shift, name="crop"))
    if recipe.mirror:
        steps.append(preprocessing.Mirror(name="mirror"))
    return steps


@contextlib.contextmanager
def _policy(precision: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision if precision == "float32" else f"mixed_{precision}")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def chain(frame: Frame, layers: Sequence[keras.Layer]) -> keras.Model:
    """A model that applies `layers` in turn."""
    x = pixels = keras.Input(frame, name="pixels")
    for layer in layers:
        x = layer(x)
    return keras.Model(pixels, x, name="classifier")


def assemble(
    model: str, recipe: Recipe, frame: Frame, classes: Sequence[str], precision: str = "float32"
) -> keras.Model:
    """An untrained model from pixels (0 to 255) to logits."""
    steps = _steps(recipe)
    shape = (recipe.crop or frame[0], recipe.crop or frame[1], frame[2])
    with _policy(precision):
        network = models.build(model, len(classes), shape, **recipe.options)
    options = json.dumps(recipe.options, default=lambda activation: activation.__name__)
    return chain(
        frame, [*steps, network, preprocessing.ClassNames(classes, options, name="classes")]
    )


def adapt(classifier: keras.Model, dataset: Dataset, source: keras.Model | None = None) -> None:
    """Fit the preprocessing to the training images, or to a fixed random sample of many.

    A step that the `source` of the first weights has too keeps its statistics from there.
    """
    inherited = {layer.name: layer for layer in source.layers} if source else {}
    frame = classifier.input_shape[1:]
    values = int(np.prod(frame))
    plan = Plan(min(len(dataset.train), max(1, 16_000_000 // values)), seed=0)

    def batches(earlier: list[keras.Layer]) -> Iterator[np.ndarray]:
        wanted = range(0, MOST_VALUES_TO_FIT, plan.batch_size * values)
        for _, (images, labels) in zip(wanted, dataset.train.batches(plan, frame), strict=False):
            x: Any = images[labels != FILLER].astype("float32")
            for layer in earlier:
                x = layer(x)
            yield np.asarray(x)

    for index, layer in enumerate(classifier.layers):
        if hasattr(layer, "adapt") and layer.name in inherited:
            layer.set_weights(inherited[layer.name].get_weights())
        elif hasattr(layer, "adapt"):
            layer.adapt(batches(classifier.layers[1:index]))


def network_of(classifier: keras.Model) -> keras.Model:
    """The part of a run's model that `models.build` made."""
    return classifier.layers[-2]


def classes_of(classifier: keras.Model) -> tuple[str, ...]:
    """The class names that a run's model carries."""
    last = classifier.layers[-1]
    if not isinstance(last, preprocessing.ClassNames):
        raise ConvbookError(
            f"{classifier.name} carries no preprocessing or class names: use a run's `model.keras`."
        )
    return tuple(last.classes)


def remember_files(classifier: keras.Model, split: Split, source: keras.Model | None) -> None:
    """Note the image files that a model or its `source` is trained on, to never test on them."""
    digests = files_seen(source) if source else np.zeros(0, "<u8")
    if isinstance(split, PhotoSplit):
        digests = np.union1d(digests, split.digests[split.indices]).astype("<u8")
    classifier.layers[-1].seen = base64.b64encode(digests.tobytes()).decode()


def files_seen(classifier: keras.Model) -> np.ndarray:
    """The hashes that `remember_files` noted."""
    return np.frombuffer(base64.b64decode(classifier.layers[-1].seen), "<u8")
