"""A trained model rewritten in Keras's own layers, for inference where convbook is absent."""

import functools
from collections.abc import Iterable

import keras
import numpy as np
from keras import layers as stock
from keras import ops

from convbook import layers, preprocessing
from convbook.layers.backend import Tensor
from convbook.layers.dense_block import Composite
from convbook.preprocessing.base import Step

ONLY_IN_TRAINING = (
    *(stock.Dropout, preprocessing.Mirror, preprocessing.PCAColour, preprocessing.ColourJitter),
    preprocessing.ClassNames,
)


def _apply(layer: keras.Layer, x: Tensor, *weights: np.ndarray) -> Tensor:
    y = layer(x)
    layer.set_weights(weights)
    return y


@functools.singledispatch
def rewrite(layer: keras.Layer, x: Tensor) -> Tensor:
    """What `layer` makes of the symbolic tensor `x` outside training."""
    if isinstance(layer, ONLY_IN_TRAINING):
        return x
    if isinstance(layer, Step):  # the rest of these have no weights
        return layer.call(x)
    config = layer.get_config() | {"dtype": "float32", "name": None}
    return _apply(type(layer).from_config(config), x, *layer.get_weights())


@rewrite.register
def _network(network: keras.Model, x: Tensor) -> Tensor:
    tensors = {id(network.input): x}
    for layer in network.layers[1:]:
        inputs = keras.tree.map_structure(lambda source: tensors[id(source)], layer.input)
        tensors[id(layer.output)] = rewrite(layer, inputs)
    return tensors[id(network.output)]


@rewrite.register
def _dropout(layer: layers.ClassicDropout, x: Tensor) -> Tensor:
    return stock.Rescaling(1 - layer.rate)(x)


@rewrite.register
def _convolution(layer: layers.Convolution, x: Tensor) -> Tensor:
    # Two towers stay two convolutions, since not every runtime has grouped ones.
    count = layer.towers
    parts = zip(*(np.split(weight, count, -1) for weight in layer.get_weights()), strict=True)
    shape = (layer.filters // count, layer.kernel_size, layer.strides, layer.padding)
    maps = [
        _apply(stock.Conv2D(*shape, activation=layer.activation, use_bias=layer.use_bias), own, *w)
        for own, w in zip(ops.split(x, count, -1) if count > 1 else [x], parts, strict=True)
    ]
    return stock.Concatenate()(maps) if count > 1 else maps[0]


@rewrite.register
def _mlpconv(layer: layers.MLPConv, x: Tensor) -> Tensor:
    return _in_turn(layer.convolutions, x)


@rewrite.register
def _norm(layer: layers.BatchNormReLU, x: Tensor) -> Tensor:
    norm = stock.BatchNormalization(epsilon=layer.epsilon)
    return stock.ReLU()(_apply(norm, x, *layer.get_weights()))


@rewrite.register
def _composite(layer: Composite, x: Tensor) -> Tensor:
    return _in_turn([layer.norm, layer.conv], x)


@rewrite.register
def _dense_block(block: layers.DenseBlock, x: Tensor) -> Tensor:
    for composites in block.by_layer():
        x = stock.Concatenate()([x, _in_turn(composites, x)])
    return x


@rewrite.register
def _transition(layer: layers.Transition, x: Tensor) -> Tensor:
    pooled = stock.AveragePooling2D(2)(rewrite(layer.composite.norm, x))
    return rewrite(layer.composite.conv, pooled)


@rewrite.register
def _lrn(layer: layers.LocalResponseNormalization, x: Tensor) -> Tensor:
    index = np.arange(x.shape[-1])
    tower = index // (len(index) // layer.towers)
    band = (abs(index[:, None] - index) <= layer.size // 2) & (tower[:, None] == tower)
    weights = (layer.alpha * band[None, None], np.full(len(index), layer.k))
    return x * ops.power(_apply(stock.Conv2D(len(index), 1), x * x, *weights), -layer.beta)


@rewrite.register
def _locally_connected(layer: layers.LocallyConnected, x: Tensor) -> Tensor:
    (kernel, bias), size = layer.get_weights(), layer.kernel_size
    padded = stock.ZeroPadding2D(size // 2)(x)
    margins = [(offset, size - 1 - offset) for offset in range(size)]
    windows = [stock.Cropping2D((rows, columns))(padded) for rows in margins for columns in margins]
    positions = bias.shape[0] * bias.shape[1]
    patches = stock.Reshape((positions, -1))(stock.Concatenate()(windows))
    product = stock.EinsumDense(
        "npi,pif->npf", (positions, layer.filters), layer.activation, bias_axes="pf"
    )
    weights = (kernel.reshape(positions, -1, layer.filters), bias.reshape(positions, -1))
    return stock.Reshape(bias.shape)(_apply(product, patches, *weights))


@rewrite.register
def _mean_image(layer: preprocessing.MeanImage, x: Tensor) -> Tensor:
    return stock.Rescaling(1.0, (-layer.mean.numpy()).tolist())(x)


@rewrite.register
def _standardize(layer: preprocessing.Standardize, x: Tensor) -> Tensor:
    mean, std = layer.get_weights()
    return stock.Rescaling((1 / std).tolist(), (-mean / std).tolist())(x)


@rewrite.register
def _whitening(layer: preprocessing.ZCAWhitening, x: Tensor) -> Tensor:
    mean, matrix = layer.get_weights()
    rows = _apply(stock.Dense(len(mean)), stock.Flatten()(x), matrix, -mean @ matrix)
    return stock.Reshape(x.shape[1:])(rows)


def _in_turn(steps: Iterable[keras.Layer], x: Tensor) -> Tensor:
    for step in steps:
        x = rewrite(step, x)
    return x


def as_stock(classifier: keras.Model) -> keras.Model:
    """A run's model, preprocessing included, as a float32 model from "pixels" to "logits"."""
    pixels = keras.Input(classifier.input_shape[1:], name="pixels")
    logits = stock.Identity(name="logits")(_in_turn(classifier.layers[1:], pixels))
    return keras.Model(pixels, logits, name="classifier")
