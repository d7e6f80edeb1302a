"""A trained DenseNet rewritten for inference on a CPU, under TensorFlow.

Outside training, batch normalisation is a fixed scale and shift of each channel. After a
convolution, that is folded into the kernel and a bias, so that the convolution, the normalisation
and the ReLU become one operation. The other normalisations are one pass over memory each. Nothing
is compiled, and the weights are prepared once and not for each batch.
"""

import functools
import importlib
import itertools
from collections.abc import Callable, Sequence

import keras
from keras import ops

from convbook import layers
from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.layers.fast import batch_norm
from convbook.layers.fast import native_batch_norm as native
from convbook.layers.fast.dense_block import is_linear_convolution, is_papers_composite
from convbook.layers.fast.originals import is_original
from convbook.layers.fast.transition import can_pool_first

type Stage = Callable[[Tensor], Tensor]


def _in_turn(stages: Sequence[Stage]) -> Stage:
    return lambda x: functools.reduce(lambda y, stage: stage(y), stages, x)


def _scale_and_shift(norm: layers.BatchNormReLU) -> tuple[Tensor, Tensor]:
    gamma, beta, *statistics = map(backend.tensor, norm.weights)
    return batch_norm.scale_and_shift(statistics, gamma, beta)


def _normalisation(norm: layers.BatchNormReLU, dtype: str) -> Stage:
    """A normalisation with its ReLU."""
    gamma, beta, *statistics = map(backend.tensor, norm.weights)
    if dtype == "bfloat16" and len(gamma) % native.CHANNEL_MULTIPLE == 0:
        # This keeps the scale and the shift in float32. Rounding them would change many labels.
        stacked = ops.stack(statistics)
        return lambda x: native.activate(x, stacked, gamma, beta, batch_norm.EPSILON)
    scale, shift = (ops.cast(vector, dtype) for vector in _scale_and_shift(norm))
    kernel = ops.reshape(scale, (1, 1, -1, 1))  # a depthwise convolution is fast at every width
    return lambda x: ops.relu(backend.add_bias(ops.depthwise_conv(x, kernel), shift))


def _convolution(conv: layers.Convolution, dtype: str) -> Stage:
    kernel = ops.cast(backend.tensor(conv.kernel), dtype)
    return lambda x: backend.tf.nn.conv2d(x, kernel, conv.strides, conv.padding.upper())


def _folded(conv: layers.Convolution, norm: layers.BatchNormReLU, dtype: str) -> Stage:
    """A convolution, and then a normalisation with its ReLU."""
    scale, shift = _scale_and_shift(norm)
    kernel, bias = ops.cast(conv.kernel * scale, dtype), ops.cast(shift, dtype)

    def stage(x: Tensor) -> Tensor:
        x = backend.tf.nn.conv2d(x, kernel, conv.strides, conv.padding.upper())
        return ops.relu(backend.add_bias(x, bias))

    return stage


def _dense_layer(composites: Sequence[keras.Layer], dtype: str) -> Stage:
    """One layer of a dense block, with or without a bottleneck."""
    stages = [_normalisation(composites[0].norm, dtype)]
    stages += [_folded(one.conv, two.norm, dtype) for one, two in itertools.pairwise(composites)]
    new_maps = _in_turn([*stages, _convolution(composites[-1].conv, dtype)])
    return lambda x: ops.concatenate([x, new_maps(x)], axis=-1)


def _is_papers(layer: keras.Layer, kind: str, formula: str) -> bool:
    """Whether a layer's `call` and the formula that this uses are both unedited."""
    function = getattr(importlib.import_module(f"convbook.layers.{formula}"), formula)
    return is_original(layer.call, f"{kind}.call") and is_original(function, formula)


def _is_papers_block(layer: keras.Layer) -> bool:
    is_papers = _is_papers(layer, "DenseBlock", "dense_block")
    return is_papers and all(map(is_papers_composite, layer.composites))


def _rewritten(layer: keras.Layer, dtype: str) -> Stage | None:
    """The stage for a layer of a paper's DenseNet, which takes and gives `dtype`."""
    if _is_papers_block(layer):
        return _in_turn([_dense_layer(composites, dtype) for composites in layer.by_layer()])
    if _is_papers(layer, "Transition", "transition") and can_pool_first(layer.composite, False):
        norm, conv = layer.composite.norm, layer.composite.conv
        pool = functools.partial(ops.average_pool, pool_size=2, strides=2)
        return _in_turn([_normalisation(norm, dtype), pool, _convolution(conv, dtype)])
    if is_original(layer.call, "BatchNormReLU.call"):
        return _normalisation(layer, dtype)
    if is_linear_convolution(layer):
        return _convolution(layer, dtype)
    if type(layer) in (keras.layers.ZeroPadding2D, keras.layers.MaxPooling2D):
        return layer.call  # calling the layer itself would cast to float32
    return None


def _is_chain(network: keras.Model) -> bool:
    """Whether each layer reads the one before it, and nothing else."""
    chain = network.operations
    return (
        all(isinstance(layer, keras.Layer) for layer in chain)
        and all(one.output is two.input for one, two in itertools.pairwise(chain))
        and chain[-1].output is network.output
    )


def can_fold(network: keras.Model) -> bool:
    """Whether `network` is a float32 DenseNet that runs on a CPU under TensorFlow."""
    return (
        backend.TENSORFLOW
        and backend.on_cpu()
        and any(map(_is_papers_block, network.layers))
        and all(part.compute_dtype == "float32" for part in backend.all_layers(network))
        and _is_chain(network)
    )


def fold(network: keras.Model, dtype: str) -> Stage:
    """`network` in inference mode, as a function whose convolutions compute in `dtype`.

    Layers of other kinds, such as the classifier, run as they are written and in float32.
    """

    def stage_for(layer: keras.Layer) -> Stage:
        if rewritten := _rewritten(layer, dtype):
            return lambda x: rewritten(ops.cast(x, dtype))
        return lambda x: layer(ops.cast(x, "float32"), training=False)

    return _in_turn([stage_for(layer) for layer in network.layers[1:]])
