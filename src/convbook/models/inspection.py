"""Looking inside a trained network."""

import keras
import numpy as np

from convbook import layers
from convbook.errors import ConvbookError
from convbook.layers import backend
from convbook.layers.backend import Tensor

IMAGES_AT_ONCE = 100


class Probe:
    """Gives what a layer of a run's model reads, for uint8 images."""

    def __init__(self, model: keras.Model, layer: str) -> None:
        *self.steps, network, _ = model.layers[1:]
        self.steps.append(keras.Model(network.input, network.get_layer(layer).input))
        self._compiled = backend.traced(self.symbolic)

    def symbolic(self, x: Tensor) -> Tensor:
        """The same for a float32 tensor."""
        for step in self.steps:
            x = step(x, training=False)
        return x

    def __call__(self, images: np.ndarray) -> np.ndarray:
        starts = range(0, len(images), IMAGES_AT_ONCE)
        parts = (np.asarray(images[n : n + IMAGES_AT_ONCE], "float32") for n in starts)
        return np.concatenate([self._compiled(part) for part in parts])


def pools_globally(model: keras.Model) -> bool:
    """Whether a run's model has class maps."""
    return any(layer.name == "average" for layer in model.layers[-2].layers)


class ClassMaps(Probe):
    """Gives one map for each class, as (N, rows, columns, classes). Its mean is the class's logit.

    NIN computes these maps itself. In a DenseNet or ResNet the linear classifier commutes with
    the pooling, which gives the class activation maps of Zhou et al. (2016).
    """

    def __init__(self, model: keras.Model) -> None:
        network = model.layers[-2]
        if not pools_globally(model):
            raise ConvbookError(f"{network.name} does not pool globally, and so has no class maps.")
        super().__init__(model, "average")
        self.head = network.layers[-2].get_weights()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        maps = super().__call__(images)
        return maps @ self.head[0] + self.head[1] if self.head else maps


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
