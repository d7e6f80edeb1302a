"""A dense block's training pass, forward and backward, in memory that is linear in its depth.

Layer l reads X_l = [x_0, ..., x_(l-1)] and computes

    x_l = conv_l(relu(γ_l X̂_l + β_l)),    where X̂_l = (X_l - mean) / standard deviation.

The result equals automatic differentiation of the plain block, with two savings.

1. The statistics of a channel are the same for every layer that reads it, so they are measured
   once. Backward, the gradient of x̂_j is summed over all layers l > j that read it, and that sum
   passes through the statistics once:

       ∂L/∂x_j = (its share of the output's gradient) + through_statistics(Σ_l ∂L/∂x̂_j).

2. X_l is the first channels of the block's output, so it need not be kept. The backward pass
   cuts it out again, and repeats the cheap scale, shift and ReLU.

With a bottleneck, each layer has a second composite function, whose input only it reads.
Under XLA, `dense_loops.py` does the same in a form that compiles sooner.
"""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
from keras import ops

from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.layers.fast import batch_norm, dense_loops
from convbook.layers.fast.composite import Parameters, composite, composite_gradients, parameters
from convbook.layers.fast.originals import is_original


class Kept(NamedTuple):
    """What the forward pass keeps of one layer for the backward pass."""

    newest: Tensor  # x_(l-1), which this layer is the first to read
    statistics: Tensor  # of X_l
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
    output = newest = x
    kept: list[Kept] = []
    for first, *second in layers:
        statistics = batch_norm.measure(newest, synchronized)
        if kept:
            statistics = ops.concatenate([kept[-1].statistics, statistics], axis=-1)
        layer, new = Kept(newest, statistics), composite(first, output, statistics)
        if second:
            layer = Kept(newest, statistics, new, batch_norm.measure(new, synchronized))
            new = composite(second[0], layer.bottleneck, layer.bottleneck_statistics)
        kept.append(layer)
        output, newest = ops.concatenate([output, new], axis=-1), new
    return output, kept


def _backward(
    output: Tensor,
    kept: Sequence[Kept],
    layers: Sequence[Sequence[Parameters]],
    synchronized: bool,
    d_output: Tensor,
) -> tuple[Tensor, list[list[Parameters]]]:
    through_statistics = functools.partial(batch_norm.through_statistics, synchronized=synchronized)
    *d_parts, d_new = ops.split(d_output, [layer.statistics.shape[-1] for layer in kept], axis=-1)
    total = total_sums = None  # Σ_l ∂L/∂X̂_l over the layers so far, and its `gradient_sums`
    gradients: list[list[Parameters]] = []

    for (first, *second), layer, d_part in reversed(list(zip(layers, kept, d_parts, strict=True))):
        d_second = []
        if second:
            x = backend.channels_after([d_new], layer.bottleneck, layer.bottleneck.shape[-1])
            reads = (x, layer.bottleneck_statistics)
            d_normal, sums, d_own = composite_gradients(second[0], *reads, d_new)
            d_new = through_statistics(d_normal, *reads, sums)
            d_second.append(d_own)

        # The work waits for the layer before, so that few layers are in memory at a time.
        width, size = layer.statistics.shape[-1], layer.newest.shape[-1]
        after = [total, gradients[0][0].kernel] if gradients else [d_new]
        x = backend.channels_after(after, output, width)
        total, sums, d_first = composite_gradients(first, x, layer.statistics, d_new, total)
        total_sums = sums if total_sums is None else sums + total_sums[:, :width]
        gradients.insert(0, [d_first, *d_second])

        # No earlier layer reads this layer's newest channels, so their gradient is now complete.
        d_normal, statistics, sums = (
            backend.window(whole, -1, width - size, size)
            for whole in (total, layer.statistics, total_sums)
        )
        d_new = d_part + through_statistics(d_normal, layer.newest, statistics, sums)
    return d_new, gradients


def train(block: keras.Layer, inputs: Tensor) -> Tensor:
    """The output of a dense block in training. Its moving averages are updated too."""

    def forward(arguments: tuple) -> tuple[Tensor, list[Tensor], Callable]:
        x, layers = arguments
        output, kept = _forward(x, layers, block.synchronized)
        measured = [
            s for k in kept for s in (k.statistics, k.bottleneck_statistics) if s is not None
        ]
        backward = functools.partial(_backward, output, kept, layers, block.synchronized)
        return output, measured, backward

    layers = [[parameters(part, inputs) for part in layer] for layer in block.by_layer()]
    if backend.under_xla() and not block.synchronized and dense_loops.are_alike(layers):
        output, measured = dense_loops.train(inputs, layers)
    else:
        output, measured = backend.with_gradient(forward, (inputs, layers))
    batch_norm.remember([part.norm for part in block.composites], measured)
    return output
