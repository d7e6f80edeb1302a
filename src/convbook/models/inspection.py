"""Looking inside a trained network."""

import keras
import numpy as np

from convbook import layers
from convbook.classifier import Classifier
from convbook.errors import ConvbookError
from convbook.layers import backend
from convbook.layers.backend import Tensor

IMAGES_AT_ONCE = 100


def _passes_on(operation: keras.Operation) -> bool:
    """Whether a layer leaves a batch of vectors as it is, outside training."""
    kind = type(operation)
    if isinstance(operation, keras.layers.Activation):
        return operation.activation is keras.activations.linear
    return kind in (keras.layers.Dropout, keras.layers.Flatten, keras.layers.Identity)


def _last_operations(network: keras.Model) -> list[keras.Operation]:
    """The operations that do something outside training, from the last to the first."""
    return [operation for operation in network.operations[::-1] if not _passes_on(operation)]


def linear_head(network: keras.Model) -> keras.layers.Dense | None:
    """The dense layer that gives the logits, if the network ends in one."""
    last = _last_operations(network)[0]
    is_linear = type(last) is keras.layers.Dense and last.activation is keras.activations.linear
    return last if is_linear and last.use_bias and len(last.input.shape) == 2 else None


def _global_pooling(network: keras.Model) -> keras.Layer | None:
    operation = _last_operations(network)[1 if linear_head(network) else 0]
    return operation if isinstance(operation, keras.layers.GlobalAveragePooling2D) else None


class Probe:
    """Gives the input of one layer of a trained model's network, for uint8 images."""

    def __init__(self, model: keras.Model, layer: str) -> None:
        self.model = Classifier.of(model)
        network = self.model.network
        self.first_part = keras.Model(network.input, network.get_layer(layer).input)
        self._compiled = backend.traced(self._compute)

    def _compute(self, x: Tensor) -> Tensor:
        return self.first_part(self.model.preprocess(x), training=False)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        starts = range(0, len(images), IMAGES_AT_ONCE)
        parts = (np.asarray(images[n : n + IMAGES_AT_ONCE], "float32") for n in starts)
        return np.concatenate([self._compiled(part) for part in parts])


def pools_globally(model: keras.Model) -> bool:
    """Whether a trained model has class maps."""
    return _global_pooling(Classifier.of(model).network) is not None


class ClassMaps(Probe):
    """Gives one map for each class, as (N, rows, columns, classes). Its mean is the class's logit.

    NIN computes these maps itself. In a DenseNet or ResNet the linear classifier commutes with
    the pooling, which gives the class activation maps of Zhou et al. (2016).
    """

    def __init__(self, model: keras.Model) -> None:
        network = Classifier.of(model).network
        if not (pooling := _global_pooling(network)):
            raise ConvbookError(f"{network.name} does not pool globally, and so has no class maps.")
        super().__init__(model, pooling.name)
        self.head = linear_head(network)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        maps = super().__call__(images)
        return maps @ self.head.kernel.numpy() + self.head.bias.numpy() if self.head else maps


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
    readers = [*(t.composite.conv for t in transitions), linear_head(network)]
    tables = []
    for block, reader in zip(blocks, readers, strict=True):
        targets: list = [*(layer[0].conv for layer in block.by_layer()), reader]
        edges = targets[0].kernel.shape[2] + block.growth_rate * np.arange(block.num_layers)
        table = np.full((len(targets), len(targets)), np.nan)
        for column, target in enumerate(targets):
            sources = np.split(np.abs(target.kernel.numpy()), edges[:column], axis=-2)
            table[: column + 1, column] = [source.mean() for source in sources]
        tables.append(table)
    return tables
