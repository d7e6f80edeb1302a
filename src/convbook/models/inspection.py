"""Looking inside a trained network."""

from typing import Any

import keras
import numpy as np

from convbook import layers
from convbook.errors import ConvbookError

IMAGES_AT_ONCE = 100


def activations(model: keras.Model, images: Any, layer: str, inputs: bool = False) -> np.ndarray:
    """What a layer of a run's model puts out for uint8 images or, with `inputs`, what it reads."""
    *steps, network, _ = model.layers[1:]
    found = network.get_layer(layer)
    inner = keras.Model(network.input, found.input if inputs else found.output)
    results = []
    for start in range(0, len(images), IMAGES_AT_ONCE):
        x = np.asarray(images[start : start + IMAGES_AT_ONCE], "float32")
        for step in (*steps, inner):
            x = step(x, training=False)
        results.append(np.asarray(x))
    return np.concatenate(results)


def class_maps(model: keras.Model, images: Any) -> np.ndarray:
    """One map for each class, of shape (N, rows, columns, classes). Its mean is the class's logit.

    NIN computes these maps itself. In a DenseNet or ResNet the linear classifier commutes with
    the pooling, which gives the class activation maps of Zhou et al. (2016).
    """
    network = model.layers[-2]
    names = [layer.name for layer in network.layers]
    if "average" not in names:
        raise ConvbookError(f"{network.name} does not pool globally, and so has no class maps.")
    maps = activations(model, images, "average", inputs=True)
    if "classifier" not in names:
        return maps
    kernel, bias = network.get_layer("classifier").get_weights()
    return maps @ kernel + bias


def top_tenth(maps: np.ndarray) -> np.ndarray:
    """By how much each image's highest tenth of activations exceed the rest; zero elsewhere."""
    return np.maximum(maps - np.quantile(maps, 0.9, axis=(1, 2, 3), keepdims=True), 0)


def colour_shares(kernel: np.ndarray) -> np.ndarray:
    """For each filter, the share of its squared weights that a grey image cannot excite."""
    colour = kernel - kernel.mean(2, keepdims=True)
    return np.square(colour).sum((0, 1, 2)) / np.square(kernel).sum((0, 1, 2))


def reuse_tables(network: keras.Model) -> list[np.ndarray]:
    """For each dense block, the mean absolute weight from each source (row) to each target.

    The first source is the block's input. The last target is the transition or the classifier
    that reads the block. Where a source comes after its target, the entry is NaN.
    """
    blocks = [layer for layer in network.layers if isinstance(layer, layers.DenseBlock)]
    transitions = [layer for layer in network.layers if isinstance(layer, layers.Transition)]
    readers = [*(t.composite.conv for t in transitions), network.get_layer("classifier")]
    tables = []
    for block, reader in zip(blocks, readers, strict=True):
        targets = [*(layer[0].conv for layer in block.by_layer()), reader]
        edges = targets[0].kernel.shape[2] + block.growth_rate * np.arange(block.num_layers)
        table = np.full((len(targets), len(targets)), np.nan)
        for column, target in enumerate(targets):
            sources = np.split(np.abs(target.kernel.numpy()), edges[:column], axis=-2)
            table[: column + 1, column] = [source.mean() for source in sources]
        tables.append(table)
    return tables
