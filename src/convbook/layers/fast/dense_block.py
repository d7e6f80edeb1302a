"""A dense block's training pass, forward and backward, in memory that is linear in its depth.

Layer l reads X_l = [x_0, ..., x_(l-1)] and computes

    x_l = conv_l(relu(γ_l X̂_l + β_l)),    where X̂_l = (X_l - mean) / standard deviation.

Automatic differentiation would keep every X_l, and so need memory that grows with the square of the
depth. But X_l is the first channels of the block's output. So the backward pass cuts it out again,
and repeats the cheap scale, shift and ReLU. The gradients are the same.

With a bottleneck, each layer has a second composite function, whose input only it reads.
Under XLA, `dense_loops.py` does the same in a form that compiles sooner.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
from keras import ops

from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.layers.fast import batch_norm, composite, dense_loops
from convbook.layers.fast.composite import Parameters, widened
from convbook.layers.fast.native_batch_norm import CHANNEL_MULTIPLE
from convbook.layers.fast.originals import is_original

MOST_PIECES = 4  # one concatenation copies many narrow tensors slowly


class Kept(NamedTuple):
    """What the forward pass keeps of one layer for the backward pass."""

    width: int  # the channels of X_l, without the padding
    statistics: Tensor  # of X_l, with the padding
    bottleneck: Tensor = None  # the output of the 1 x 1 convolution
    bottleneck_statistics: Tensor = None


def is_linear_convolution(conv: keras.Layer) -> bool:
    """Whether `conv` is an unedited `Convolution` in one tower, with no bias and no activation."""
    return (
        is_original(conv.call, "Convolution.call")
        and (conv.towers, conv.use_bias) == (1, False)
        and conv.activation is keras.activations.linear
    )


def is_papers_composite(layer: keras.Layer) -> bool:
    """Whether `layer` is just BatchNorm, ReLU, a linear convolution and perhaps dropout."""
    if not is_original(layer.call, "Composite.call"):
        return False
    norm, conv, drop = layer.norm, layer.conv, layer.drop
    return (
        is_original(norm.call, "BatchNormReLU.call")
        and is_original(norm.remember, "BatchNormReLU.remember")
        and is_linear_convolution(conv)
        and (conv.strides, conv.padding) == (1, "same")
        and (drop is None or getattr(drop.call, "__func__", None) is keras.layers.Dropout.call)
        and all(part.activity_regularizer is None for part in backend.all_layers(layer))
        and len({part.compute_dtype for part in backend.all_layers(layer)}) == 1
    )


def can_train(block: keras.Layer) -> bool:
    """Whether `train` computes the same as the plain definition of this dense block."""
    return all(len(layer) in (1, 2) for layer in block.by_layer()) and all(
        is_papers_composite(part)
        and part.compute_dtype == block.compute_dtype
        and part.norm.trainable  # a frozen one uses its moving averages
        and part.norm.synchronized == block.synchronized
        for part in block.composites
    )


def _forward(
    x: Tensor, layers: Sequence[Sequence[Parameters]], synchronized: bool
) -> tuple[Tensor, list[Kept]]:
    def apply(own: Parameters, inputs: Tensor) -> tuple[Tensor, Tensor]:
        y, statistics = batch_norm.normalise(inputs, own.gamma, own.beta, synchronized)
        return composite.convolve(own, y), statistics

    pieces, kept = [x], []  # side by side, the pieces are X_l
    for first, *second in layers:
        if len(pieces) > MOST_PIECES:
            pieces = [ops.concatenate(pieces, axis=-1)]
        width = sum(piece.shape[-1] for piece in pieces)
        padding = ops.zeros((*ops.shape(x)[:3], first.gamma.shape[0] - width), x.dtype)
        new, statistics = apply(first, ops.concatenate([*pieces, padding], axis=-1))
        layer = Kept(width, statistics)
        if second:
            bottleneck = new
            new, bottleneck_statistics = apply(second[0], bottleneck)
            layer = Kept(width, statistics, bottleneck, bottleneck_statistics)
        kept.append(layer)
        pieces.append(new)
    return ops.concatenate(pieces, axis=-1), kept


def _backward(
    output: Tensor,
    kept: Sequence[Kept],
    layers: Sequence[Sequence[Parameters]],
    synchronized: bool,
    d_output: Tensor,
) -> tuple[Tensor, list[list[Parameters]]]:
    def through(
        own: Parameters, x: Tensor, statistics: Tensor, upstream: Tensor
    ) -> tuple[Tensor, Parameters]:
        y = batch_norm.activate(x, statistics, own.gamma, own.beta, training=True)
        d_y, d_kernel = composite.through_convolution(own, y, upstream)
        d_x, d_gamma, d_beta = batch_norm.gradients(d_y, y, x, statistics, own.gamma, synchronized)
        return d_x, composite.as_gradients(own, d_gamma, d_beta, d_kernel)

    # `d_maps` is the gradient of `maps` from the block's output and from the layers so far.
    widest, end = layers[-1][0].gamma.shape[0], output.shape[-1]
    maps, d_maps = widened(output, widest), widened(d_output, widest)
    gradients: list[list[Parameters]] = []
    for (first, *second), layer in reversed(list(zip(layers, kept, strict=True))):
        # Only later layers read this layer's new channels, so their gradient is complete.
        d_new, end = backend.window(d_maps, -1, layer.width, end - layer.width), layer.width
        # The work waits for the layer before, so that few layers are in memory at a time.
        after, d_second = [d_new, *(own[0].kernel for own in gradients[:1])], []
        if second:
            x = backend.channels_after(after, layer.bottleneck, layer.bottleneck.shape[-1])
            d_new, d_own = through(second[0], x, layer.bottleneck_statistics, d_new)
            d_second.append(d_own)
        maps = backend.channels_after(after, maps, first.gamma.shape[0])
        d_x, d_first = through(first, maps, layer.statistics, d_new)
        d_maps = backend.window(d_maps, -1, 0, d_x.shape[-1]) + d_x
        gradients.insert(0, [d_first, *d_second])
    return backend.window(d_maps, -1, 0, end), gradients


def _layer_by_layer(
    inputs: Tensor, layers: Sequence[Sequence[Parameters]], synchronized: bool
) -> tuple[Tensor, list[Tensor]]:
    """The block's output, and the batch statistics of each composite function."""

    def forward(arguments: tuple) -> tuple[Tensor, list[Tensor], Callable]:
        x, own = arguments
        output, kept = _forward(x, own, synchronized)
        pairs = [(k.statistics[:, : k.width], k.bottleneck_statistics) for k in kept]
        measured = [statistics for pair in pairs for statistics in pair if statistics is not None]
        return output, measured, functools.partial(_backward, output, kept, own, synchronized)

    def padded(first: Parameters) -> Parameters:
        multiples = math.ceil(first.gamma.shape[0] / CHANNEL_MULTIPLE)
        return composite.padded(first, CHANNEL_MULTIPLE * multiples)

    return backend.with_gradient(forward, (inputs, [[padded(a), *b] for a, *b in layers]))


def train(block: keras.Layer, inputs: Tensor) -> Tensor:
    """The output of a dense block in training. Its moving averages are updated too."""
    layers = [[composite.parameters(part, inputs) for part in layer] for layer in block.by_layer()]
    if backend.under_xla() and not block.synchronized and dense_loops.are_alike(layers):
        output, measured = dense_loops.train(inputs, layers)
    else:
        output, measured = _layer_by_layer(inputs, layers, block.synchronized)
    batch_norm.remember([part.norm for part in block.composites], measured)
    return output
