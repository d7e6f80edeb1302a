"""A dense block's training pass, forward and backward, in linear memory.

It computes what automatic differentiation of the plain block would, with two savings.

- Every layer normalises the same maps with the same batch statistics. So a map is measured
  once, and its gradient goes back through the statistics once.
- Each layer's input is the start of the block's output. So only each layer's own maps
  are kept, and the backward pass redoes the cheap scale, shift and ReLU.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from convbook.layers import backend, batch_norm
from convbook.layers.backend import Tensor
from convbook.layers.convolution import convolve

_convolve = functools.partial(convolve, training=True)


class Unit(NamedTuple):
    """The tensors of one composite function. `mask` holds one dropout mask, or none."""

    gamma: Tensor
    beta: Tensor
    kernel: Tensor
    mask: tuple[Tensor, ...]


def _forward(unit: Unit, x: Tensor, statistics: Tensor) -> Tensor:
    y = _convolve(batch_norm.activate(x, statistics, unit.gamma, unit.beta, True), unit.kernel)
    return y * unit.mask[0] if unit.mask else y


def _backward(
    unit: Unit,
    x: Tensor,
    statistics: Tensor,
    upstream: Tensor,
    signals: list[Tensor],
    total: Tensor = None,
) -> tuple[Tensor, Tensor, Unit]:
    """Return `total` plus the gradient of x̂, its `gradient_sums`, and the unit's gradients.

    The work starts only once all `signals` exist, so that few layers' inputs are alive at a time.
    """
    if unit.mask:
        upstream *= unit.mask[0]
    x = backend.maps_after(signals, x, unit.gamma.shape[0])
    y = batch_norm.activate(x, statistics, unit.gamma, unit.beta, training=True)
    d_y, d_kernel = backend.pull_back(_convolve, [y, unit.kernel], upstream)
    total, d_gamma, d_beta = batch_norm.through_activation(d_y, y, x, statistics, unit.gamma, total)
    sums = batch_norm.gradient_sums(unit.gamma, d_gamma, d_beta)
    return total, sums, Unit(d_gamma, d_beta, d_kernel, tuple(map(ops.zeros_like, unit.mask)))


def run(
    x: Tensor, layers: list[list[Unit]], synchronized: bool
) -> tuple[Tensor, list[Tensor], Callable]:
    """Return the block's output, the batch statistics of every unit, and the backward pass."""
    measure = functools.partial(batch_norm.measure, synchronized=synchronized)
    through_statistics = functools.partial(batch_norm.through_statistics, synchronized=synchronized)

    maps = new = x
    added = []  # the block's input, and each layer's new maps
    shared: list[Tensor] = []  # for each layer, the statistics of all maps that it reads
    bottlenecks: list[tuple[Tensor, Tensor]] = []
    measured = []
    for first, *second in layers:
        added.append(new)
        shared.append(ops.concatenate([*shared[-1:], measure(new)], axis=-1))
        measured.append(shared[-1])
        new = _forward(first, maps, shared[-1])
        if second:
            measured.append(measure(new))
            bottlenecks.append((new, measured[-1]))
            new = _forward(second[0], *bottlenecks[-1])
        maps = ops.concatenate([maps, new], axis=-1)

    def backward(upstream: Tensor) -> tuple[Tensor, list[list[Unit]]]:
        widths = [0, *(statistics.shape[-1] for statistics in shared)]
        *d_outputs, d_new = ops.split(upstream, widths[1:], axis=-1)
        total = sums = None  # the gradient of the normalised maps, over the layers so far
        gradients: list[list[Unit]] = []
        for index, (first, *second) in reversed(list(enumerate(layers))):
            d_second = []
            if second:
                d_normal, share, d_unit = _backward(second[0], *bottlenecks[index], d_new, [d_new])
                d_new = through_statistics(d_normal, *bottlenecks[index], share)
                d_second.append(d_unit)
            signals = [total, gradients[0][0].kernel] if gradients else [d_new]
            total, share, d_first = _backward(first, maps, shared[index], d_new, signals, total)
            sums = share if sums is None else share + sums[:, : widths[index + 1]]
            gradients.insert(0, [d_first, *d_second])

            # No earlier layer reads this layer's newest inputs, so their gradient is complete.
            start, size = widths[index], widths[index + 1] - widths[index]
            d_normal, statistics, share = (
                backend.window(whole, -1, start, size) for whole in (total, shared[index], sums)
            )
            d_new = d_outputs[index] + through_statistics(d_normal, added[index], statistics, share)
        return d_new, gradients

    return maps, measured, backward
