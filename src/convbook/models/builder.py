"""From a name to a network."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import keras

from convbook import catalogue
from convbook.errors import ConvbookError, check_count, check_number
from convbook.models import alexnet, densenet, named, nin
from convbook.models.weights import load_weights

BUILDERS: dict[str, Callable] = {
    "alexnet": alexnet.alexnet,
    "alexnet_cifar": alexnet.alexnet_cifar,
    "nin": nin.nin,
    "nin_baseline": nin.baseline,
    "densenet": densenet.densenet,
    "resnet": densenet.resnet,
}
RANGES = {"dropout": "[0, 1)", "width": "(0, 16]"}


def options(name: str) -> dict[str, Any]:
    """The options that `build` takes for a model, with their published values."""
    parameters = inspect.signature(BUILDERS[catalogue.lookup(name).builder]).parameters
    return {key: p.default for key, p in parameters.items() if p.kind is p.KEYWORD_ONLY}


def check_options(name: str, changes: Mapping[str, Any]) -> None:
    """Refuse options that the model does not have, and values of the wrong kind."""
    known = options(name)
    for key, value in changes.items():
        if key not in known:
            raise ConvbookError(f"{name} has no option `{key}`: use {', '.join(known)}.")
        if isinstance(known[key], bool) and not isinstance(value, bool):
            raise ConvbookError(f"`{key}` must be true or false, not {value!r}.")
        if key in RANGES:
            check_number(key, value, RANGES[key])
        if key == "activation" and not (callable(value) or hasattr(keras.activations, str(value))):
            raise ConvbookError(f"Keras has no activation called {value!r}: try relu or tanh.")


def build(
    name: str,
    num_classes: int | None = None,
    input_shape: tuple[int | None, int | None, int] | None = None,
    weights: str | Path | None = None,
    **changes: Any,
) -> keras.Model:
    """Build a network from normalised pixels to float32 logits.

    >>> build("nin-cifar").count_params()
    966986

    Args:
        name: A name that `convbook list` shows.
        num_classes: Defaults to the published network's.
        input_shape: Height, width and channels. Defaults to the published network's.
        weights: A trained model's name, a run's `model.keras`, a `.weights.h5` file or, for a
            DenseNet, a `.safetensors` file with torchvision's names.
        changes: Departures from the published network; `options(name)` lists them.
    """
    check_options(name, changes)
    if weights is not None:
        changes = named.options(weights) | changes
    entry = catalogue.lookup(name)
    classes = entry.classes if num_classes is None else check_count("num_classes", num_classes)
    shape = (entry.side, entry.side, entry.channels) if input_shape is None else input_shape
    if len(shape) != 3:
        raise ConvbookError(f"`input_shape` must be (height, width, channels), not {shape}.")

    images = keras.Input(shape, name="images")
    scores = BUILDERS[entry.builder](images, classes, **entry.arguments, **changes)
    logits = keras.layers.Activation("linear", dtype="float32", name="logits")(scores)
    model = keras.Model(images, logits, name=name)
    if weights is not None:
        load_weights(model, weights)
    return model
