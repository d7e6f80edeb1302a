"""The tensors of DenseNet's composite function, and the part of it that follows the ReLU."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
from keras import ops

from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.layers.fast import convolution


class Parameters(NamedTuple):
    """The tensors of one composite function, or their gradients."""

    gamma: Tensor
    beta: Tensor
    kernel: Tensor
    masks: tuple[Tensor, ...]  # one dropout mask, or none


def parameters(layer: keras.Layer, x: Tensor) -> Parameters:
    """The tensors of a `Composite` layer, with a new dropout mask for a batch like `x`."""
    norm, conv, dtype = layer.norm, layer.conv, layer.compute_dtype
    masks = []
    if layer.drop:
        ones = ops.ones((*ops.shape(x)[:3], conv.filters), dtype)
        masks.append(layer.drop(ones, training=True))
    gamma, beta = map(backend.tensor, (norm.gamma, norm.beta))
    return Parameters(gamma, beta, ops.cast(conv.kernel, dtype), tuple(masks))


def widened(x: Tensor, width: int, axis: int = -1) -> Tensor:
    """`x`, with zeros added until an axis has at least this `width`."""
    if x.shape[axis] >= width:
        return x
    margins = [(0, 0)] * len(x.shape)
    margins[axis] = (0, width - x.shape[axis])
    return ops.pad(x, margins)


def padded(own: Parameters, width: int) -> Parameters:
    """The same function of `width` input channels. The added ones have γ = β = 0 and are silent."""
    gamma, beta = widened(own.gamma, width), widened(own.beta, width)
    return Parameters(gamma, beta, widened(own.kernel, width, axis=2), own.masks)


def convolve(own: Parameters, y: Tensor) -> Tensor:
    """The convolution and the dropout."""
    y = convolution.convolve(y, own.kernel, training=True)
    return y * own.masks[0] if own.masks else y


def through_convolution(own: Parameters, y: Tensor, upstream: Tensor) -> Sequence[Tensor]:
    """The gradients of `y` and of the kernel, given that of `convolve(own, y)`."""
    return convolution.gradients(y, own.kernel, upstream * own.masks[0] if own.masks else upstream)


def as_gradients(own: Parameters, d_gamma: Tensor, d_beta: Tensor, d_kernel: Tensor) -> Parameters:
    """The gradients of all of `own`. The masks are not trained."""
    return Parameters(d_gamma, d_beta, d_kernel, tuple(map(ops.zeros_like, own.masks)))
