"""The training pass of `dense_block.py` for XLA, with a few loops in place of many layers.

XLA compiles every layer on its own, since each has another width. Here neighbouring layers are
padded to one width and become the turns of a loop, which is compiled once. All feature maps lie in
one tensor, which has its full width from the start, and each turn writes its new ones into that.

The statistics of a channel are the same for every layer that reads it, so they are measured once.
Backward, the gradient of x̂_j is summed over all layers l > j that read it, and that sum passes
through the statistics once:

    ∂L/∂x_j = (its share of the output's gradient) + through_statistics(Σ_l ∂L/∂x̂_j).
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
from keras import ops

from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.layers.fast import batch_norm, composite
from convbook.layers.fast.composite import Parameters, widened

LAYERS_IN_A_LOOP = 8  # more would compile sooner, and waste more work on the padding
CHANNEL_MULTIPLE = 8  # which a GPU's half-precision convolutions want

Layer = Sequence[Parameters]  # one composite function, or two with a bottleneck


class Loop(NamedTuple):
    """What the forward pass keeps of one loop for the backward pass."""

    stack: Layer  # with a row for each turn
    start: int  # the first channel that the loop wrote
    bottlenecks: list[Tensor]  # the 1 x 1 convolutions' outputs and their statistics, or nothing


class Upstream(NamedTuple):
    """What the backward pass brings to a layer from the later ones."""

    d_new: Tensor  # the gradient of the layer's own feature maps
    total: Tensor  # Σ_l ∂L/∂X̂_l over the later layers
    total_sums: Tensor  # the `gradient_sums` of that


def are_alike(layers: Sequence[Layer]) -> bool:
    """Whether the layers differ in nothing but the width of their input."""
    forms = {
        tuple((own.kernel.shape[0], own.kernel.shape[-1], len(own.masks)) for own in layer)
        for layer in layers
    }
    return len(forms) == 1


def _composite(own: Parameters, x: Tensor, statistics: Tensor) -> Tensor:
    """Batch normalisation with the given statistics, ReLU, convolution and dropout."""
    y = batch_norm.activate(x, statistics, own.gamma, own.beta, training=True)
    return composite.convolve(own, y)


def _gradients(
    own: Parameters, x: Tensor, statistics: Tensor, upstream: Tensor, total: Tensor = None
) -> tuple[Tensor, Tensor, Parameters]:
    """Return `total` plus the gradient of x̂, its `gradient_sums`, and the gradients of `own`."""
    y = batch_norm.activate(x, statistics, own.gamma, own.beta, training=True)
    d_y, d_kernel = composite.through_convolution(own, y, upstream)
    total, d_gamma, d_beta = batch_norm.through_activation(d_y, y, x, statistics, own.gamma, total)
    sums = batch_norm.gradient_sums(own.gamma, d_gamma, d_beta)
    return total, sums, composite.as_gradients(own, d_gamma, d_beta, d_kernel)


def _stacked(layers: Sequence[Layer], width: int) -> Layer:
    """One layer of `width` input channels, whose tensors have a row for each of `layers`."""
    alike = [[composite.padded(first, width), *second] for first, *second in layers]
    return keras.tree.map_structure(lambda *rows: ops.stack(rows), *alike)


def _row(stacks: Any, turn: Tensor) -> Any:
    return keras.tree.map_structure(lambda x: backend.moving_window(x, 0, turn, 1)[0], stacks)


def _with_row(stacks: Any, turn: Tensor, rows: Any) -> Any:
    return keras.tree.map_structure(
        lambda x, row: backend.with_window(x, 0, turn, row[None]), stacks, rows
    )


def _forward_loop(
    maps: Tensor, statistics: Tensor, stack: Layer, start: int
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Fill in the channels from `start` on. Also return any bottlenecks and their statistics."""
    (turns, width), k = stack[0].gamma.shape, stack[-1].kernel.shape[-1]

    def layer(turn: Tensor, state: tuple) -> tuple:
        (maps, statistics, kept), (first, *second) = state, _row(stack, turn)
        new = _composite(first, maps[..., :width], statistics[:, :width])
        if second:
            bottleneck = [new, batch_norm.measure(new, synchronized=False)]
            kept, new = _with_row(kept, turn, bottleneck), _composite(second[0], *bottleneck)
        place, measured = start + k * turn, batch_norm.measure(new, synchronized=False)
        maps = backend.with_window(maps, -1, place, new)
        return maps, backend.with_window(statistics, -1, place, measured), kept

    kept = []
    if len(stack) > 1:
        narrow = stack[1].gamma.shape[1]
        kept.append(ops.zeros((turns, *ops.shape(maps)[:3], narrow), maps.dtype))
        kept.append(ops.zeros((turns, 2, narrow), statistics.dtype))
    return ops.fori_loop(0, turns, layer, (maps, statistics, kept))


def _backward_loop(
    maps: Tensor, statistics: Tensor, d_maps: Tensor, upstream: Upstream, loop: Loop
) -> tuple[Upstream, Layer]:
    """Go back through a loop's layers. Also return the gradients of its stack."""
    stack, start, kept = loop
    (turns, width), k = stack[0].gamma.shape, stack[-1].kernel.shape[-1]
    through_statistics = functools.partial(batch_norm.through_statistics, synchronized=False)

    def layer(done: Tensor, state: tuple) -> tuple:
        (d_new, total, total_sums, d_stack), turn = state, turns - 1 - done
        (first, *second), d_second = _row(stack, turn), []
        if second:
            bottleneck, measured = _row(kept, turn)
            d_normal, sums, d_own = _gradients(second[0], bottleneck, measured, d_new)
            d_new, d_second = through_statistics(d_normal, bottleneck, measured, sums), [d_own]
        reads = maps[..., :width], statistics[:, :width]
        total, sums, d_first = _gradients(first, *reads, d_new, total)
        total_sums += sums

        # No earlier layer reads this layer's newest channels, so their gradient is now complete.
        d_part, *newest = (
            backend.moving_window(whole, -1, start + k * (turn - 1), k)
            for whole in (d_maps, total, maps, statistics, total_sums)
        )
        d_stack = _with_row(d_stack, turn, [d_first, *d_second])
        return d_part + through_statistics(*newest), total, total_sums, d_stack

    d_new, total, total_sums = upstream
    zeros = keras.tree.map_structure(ops.zeros_like, stack)
    *after, d_stack = ops.fori_loop(
        0, turns, layer, (d_new, total[..., :width], total_sums[:, :width], zeros)
    )
    return Upstream(*after), d_stack


def train(inputs: Tensor, layers: Sequence[Layer]) -> tuple[Tensor, list[Tensor]]:
    """The block's output, and the batch statistics of each composite function."""
    channels, k = inputs.shape[-1], layers[0][-1].kernel.shape[-1]
    full_width, firsts = channels + k * len(layers), range(0, len(layers), LAYERS_IN_A_LOOP)

    def stacked(group: Sequence[Layer]) -> Layer:
        needed = max(k, group[-1][0].gamma.shape[0])
        width = CHANNEL_MULTIPLE * math.ceil(needed / CHANNEL_MULTIPLE)
        return _stacked(group, min(width, full_width))

    def forward(arguments: tuple) -> tuple[Tensor, tuple, Callable]:
        x, stacks = arguments
        measured = batch_norm.measure(x, synchronized=False)
        maps, statistics, loops = widened(x, full_width), widened(measured, full_width), []
        for first, stack in zip(firsts, stacks, strict=True):
            maps, statistics, kept = _forward_loop(maps, statistics, stack, channels + k * first)
            loops.append(Loop(stack, channels + k * first, kept))

        def backward(d_maps: Tensor) -> tuple[Tensor, list[Layer]]:
            upstream = Upstream(d_maps[..., -k:], ops.zeros_like(maps), ops.zeros_like(statistics))
            d_stacks: list[Layer] = []
            for loop in reversed(loops):
                upstream, d_stack = _backward_loop(maps, statistics, d_maps, upstream, loop)
                d_stacks.insert(0, d_stack)
            d_part, total, sums = (
                whole[..., :channels] for whole in (d_maps, upstream.total, upstream.total_sums)
            )
            return d_part + batch_norm.through_statistics(total, x, measured, sums, False), d_stacks

        of_loops = [loop.bottlenecks[1] for loop in loops if loop.bottlenecks]
        return maps, (statistics, of_loops), backward

    stacks = [stacked(layers[first : first + LAYERS_IN_A_LOOP]) for first in firsts]
    output, (statistics, narrow) = backend.with_gradient(forward, (inputs, stacks))
    of_bottlenecks = (row for stack in narrow for row in ops.unstack(stack))
    return output, [
        next(of_bottlenecks) if place else statistics[:, : own.gamma.shape[0]]
        for layer in layers
        for place, own in enumerate(layer)
    ]
