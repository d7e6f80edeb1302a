"""Trained models with their preprocessing and class names, from a name or a file.

Those in the package are plain arrays, which every version of Keras can take.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from convbook import models
from convbook.data import imagenet
from convbook.models import named
from convbook.models.weights import load_weights
from convbook.training import classifier
from convbook.training.recipes import Recipe, recipe_for

FORMAT = 1
WHITENING_STEP = 2.0**-12
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # torchvision's, for pixels from 0 to 1


def _pack(weight: keras.Variable) -> np.ndarray:
    values = weight.numpy()
    if weight.path != "zca/matrix":
        return values.astype("float16" if weight.name == "kernel" else "float32")
    # The matrix is symmetric and mostly near zero, so its high bytes compress to almost nothing.
    steps = np.round(values[np.triu_indices(len(values))] / WHITENING_STEP) + 128
    return steps.astype("<i2").view("uint8").reshape(-1, 2).T.copy()


def _unpack(weight: keras.Variable, stored: np.ndarray) -> np.ndarray:
    if weight.path != "zca/matrix":
        return stored.astype("float32")
    upper = np.zeros(weight.shape, "float32")
    upper[np.triu_indices(len(upper))] = stored.T.copy().view("<i2")[:, 0] - 128
    return (upper + np.triu(upper, 1).T) * WHITENING_STEP


def write(path: Path, model: keras.Model, record: dict[str, Any]) -> None:
    """Store a run's model for the package, with its kernels in half precision."""
    header = {key: record["settings"][key] for key in ("model", "recipe")}
    header |= {key: record[key] for key in ("classes", "backend")}
    header |= {"format_version": FORMAT, "frame": model.input_shape[1:]}
    network = classifier.network_of(model).weights
    arrays = {f"network_{n}": _pack(weight) for n, weight in enumerate(network)}
    arrays |= {weight.path: _pack(weight) for weight in model.weights[: -len(network)]}
    np.savez_compressed(path, header=json.dumps(header), **arrays)  # type: ignore[arg-type]


def _read(path: Path) -> keras.Model:
    with np.load(path) as stored:
        header = json.loads(stored["header"].item())
        recipe, frame = Recipe(**header["recipe"]), tuple(header["frame"])
        model = classifier.assemble(header["model"], recipe, frame, header["classes"])
        for weight in (weight for step in model.layers[:-2] for weight in step.weights):
            weight.assign(_unpack(weight, stored[weight.path]))
    load_weights(classifier.network_of(model), path)
    return model


def from_torchvision(name: str, weights: Path, classes: Sequence[str]) -> keras.Model:
    """An ImageNet DenseNet with torchvision's weights, and the preprocessing that they expect."""
    recipe = recipe_for(name, "short", "imagenet2012")
    model = classifier.assemble(name, recipe, (recipe.frame, recipe.frame, 3), classes)
    load_weights(classifier.network_of(model), weights, any_classes=True)
    model.get_layer("standardize").set_weights([255 * np.array(MEAN), 255 * np.array(STD)])
    return model


def load(source: keras.Model | str | Path) -> keras.Model:
    """A trained model, from pixels (0 to 255) to logits.

    >>> load("nin-mnist@mnist").input_shape
    (None, 28, 28, 1)

    Args:
        source: A name that `convbook list` shows, a run's `model.keras` or its folder, or a model.
    """
    if isinstance(source, keras.Model):
        return source
    if not named.is_name(source):
        return models.load_model(source)
    path = named.locate(str(source))
    if str(source) == named.IMAGENET:
        return from_torchvision("densenet-121", path, tuple(imagenet.class_names().values()))
    return _read(path)
