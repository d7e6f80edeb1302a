"""Batch normalisation with its ReLU, in pieces that a dense block can share between layers.

With x̂ = (x - mean) / √(variance + ε) and y = relu(γ x̂ + β), the backward pass has two halves.
`through_activation` takes the gradient of y to those of γ, β and x̂. `through_statistics` takes
that of x̂ to that of x. The second half is linear and knows nothing of γ and β, so layers that
normalise the same channels can add up their gradients of x̂ and pay for it once.

Where TensorFlow's own operations are faster than these pieces, they take their place.
"""

from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import ops

from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.layers.fast import native_batch_norm as native

EPSILON = 1e-5  # Torch's, which the DenseNet authors used
PIXELS = (0, 1, 2)


def _moments(x: Tensor) -> Tensor:
    x = ops.cast(x, keras.backend.result_type(x.dtype, "float32"))
    mean = ops.mean(x, PIXELS)
    return ops.stack([mean, ops.mean(ops.square(x - mean), PIXELS)])


def measure(x: Tensor, synchronized: bool) -> Tensor:
    """The batch's statistics: a row of means and a row of variances, one entry a channel."""
    statistics = backend.fuse(_moments, x, training=True)
    if not synchronized:
        return statistics
    mean = backend.replica_mean(statistics[0])
    return ops.stack([mean, backend.replica_mean(statistics[1] + (statistics[0] - mean) ** 2)])


def remember(norms: Sequence[keras.Layer], measured: Sequence[Tensor]) -> None:
    """`BatchNormReLU.remember` for many layers, as a few operations on one long vector."""
    averages = [average for norm in norms for average in (norm.moving_mean, norm.moving_variance)]
    sizes = [average.shape[0] for average in averages]
    momenta = np.repeat([norm.momentum for norm in norms for _ in range(2)], sizes)
    old = ops.concatenate([average.value for average in averages])
    new = ops.concatenate([ops.reshape(statistics, (-1,)) for statistics in measured])
    moved = momenta.astype(averages[0].dtype) * old + (1 - momenta).astype(averages[0].dtype) * new
    parts = ops.split(moved, np.cumsum(sizes)[:-1].tolist())
    for average, part in zip(averages, parts, strict=True):
        average.assign(part)


def scale_and_shift(statistics: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    """The a and b for which γ x̂ + β = a x + b."""
    scale = gamma * ops.rsqrt(statistics[1] + EPSILON)
    return scale, beta - statistics[0] * scale


def _activate(x: Tensor, statistics: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    scale, shift = scale_and_shift(statistics, gamma, beta)
    return ops.cast(ops.relu(ops.cast(x, gamma.dtype) * scale + shift), x.dtype)


def activate(x: Tensor, statistics: Tensor, gamma: Tensor, beta: Tensor, training: bool) -> Tensor:
    """relu(γ x̂ + β)."""
    if native.suits(x):
        return native.activate(x, statistics, gamma, beta, EPSILON)
    return backend.fuse(_activate, x, statistics, gamma, beta, training=training)


def _through_activation(
    upstream: Tensor, y: Tensor, x: Tensor, statistics: Tensor, gamma: Tensor, total: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    passed = ops.cast(ops.where(y > 0, upstream, ops.zeros((), y.dtype)), gamma.dtype)
    d_beta = ops.sum(passed, PIXELS)
    d_gamma = ops.sum(passed * (ops.cast(x, gamma.dtype) - statistics[0]), PIXELS)
    d_gamma *= ops.rsqrt(statistics[1] + EPSILON)
    d_normal = passed * gamma
    if total is not None:
        d_normal += ops.cast(total[..., : gamma.shape[0]], gamma.dtype)
    return ops.cast(d_normal, y.dtype), d_gamma, d_beta


def through_activation(
    upstream: Tensor,
    y: Tensor,
    x: Tensor,
    statistics: Tensor,
    gamma: Tensor,
    total: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of x̂, γ and β. That of x̂ is added to the first channels of `total`."""
    return backend.fuse(
        _through_activation, upstream, y, x, statistics, gamma, total, training=True
    )


def _through_statistics(d_normal: Tensor, x: Tensor, statistics: Tensor, sums: Tensor) -> Tensor:
    mean, inverse = statistics[0], ops.rsqrt(statistics[1] + EPSILON)
    batch, height, width, _ = ops.shape(x)
    means = sums / ops.cast(batch * height * width, sums.dtype)
    normal = (ops.cast(x, mean.dtype) - mean) * inverse
    d_x = (ops.cast(d_normal, mean.dtype) - means[0] - normal * means[1]) * inverse
    return ops.cast(d_x, x.dtype)


def gradient_sums(gamma: Tensor, d_gamma: Tensor, d_beta: Tensor) -> Tensor:
    """Σ dx̂ and Σ x̂ dx̂ over the batch, which the parameters' gradients already hold."""
    return gamma * ops.stack([d_beta, d_gamma])


def through_statistics(
    d_normal: Tensor, x: Tensor, statistics: Tensor, sums: Tensor, synchronized: bool
) -> Tensor:
    """The gradient of x: (dx̂ - mean(dx̂) - x̂ mean(x̂ dx̂)) / √(variance + ε)."""
    if synchronized:
        sums = backend.replica_mean(sums)
    return backend.fuse(_through_statistics, d_normal, x, statistics, sums, training=True)


def normalise(x: Tensor, gamma: Tensor, beta: Tensor, synchronized: bool) -> tuple[Tensor, Tensor]:
    """The forward pass in training: y, and the batch's statistics."""
    if native.suits(x) and not synchronized:
        return native.normalise(x, gamma, beta, EPSILON)
    statistics = measure(x, synchronized)
    return activate(x, statistics, gamma, beta, training=True), statistics


def gradients(
    upstream: Tensor, y: Tensor, x: Tensor, statistics: Tensor, gamma: Tensor, synchronized: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The backward pass: the gradients of x, γ and β."""
    if native.suits(x) and not synchronized:
        return native.gradients(upstream, y, x, statistics, gamma, EPSILON)
    d_normal, d_gamma, d_beta = through_activation(upstream, y, x, statistics, gamma)
    sums = gradient_sums(gamma, d_gamma, d_beta)
    return through_statistics(d_normal, x, statistics, sums, synchronized), d_gamma, d_beta


def train(
    synchronized: bool, inputs: tuple[Tensor, Tensor, Tensor]
) -> tuple[Tensor, Tensor, Callable]:
    """From x, γ and β to y, the batch's statistics and the backward pass."""
    x, gamma, beta = inputs
    y, statistics = normalise(x, gamma, beta, synchronized)
    return y, statistics, lambda d_y: gradients(d_y, y, x, statistics, gamma, synchronized)
