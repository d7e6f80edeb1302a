"""Batch normalisation with its ReLU, in pieces that a dense block can share between layers.

With x̂ = (x - mean) / deviation and y = relu(γ x̂ + β), the backward pass has two halves.
`through_activation` takes the gradient of y to those of γ, β and x̂. `through_statistics` takes
that of x̂ to that of x. The second half is linear and knows nothing of γ and β, so layers that
normalise the same maps can add up their gradients of x̂ and pay for it once.
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from convbook.errors import check_images
from convbook.layers import backend
from convbook.layers.backend import Shape, Tensor

MOMENTUM = 0.9  # Torch's constants, which the DenseNet authors used
EPSILON = 1e-5
PIXELS = (0, 1, 2)


def _moments(x: Tensor) -> Tensor:
    x = ops.cast(x, keras.backend.result_type(x.dtype, "float32"))
    mean = ops.mean(x, PIXELS)
    return ops.stack([mean, ops.mean(ops.square(x - mean), PIXELS)])


def measure(x: Tensor, synchronized: bool) -> Tensor:
    """The batch's statistics: a row of means and a row of variances, one entry a map."""
    statistics = backend.fuse(_moments, x, training=True)
    if not synchronized:
        return statistics
    mean = backend.replica_mean(statistics[0])
    return ops.stack([mean, backend.replica_mean(statistics[1] + (statistics[0] - mean) ** 2)])


def _affine(statistics: Tensor, gamma: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
    scale = gamma * ops.rsqrt(statistics[1] + EPSILON)
    return scale, beta - statistics[0] * scale


def _activate(x: Tensor, statistics: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    scale, shift = _affine(statistics, gamma, beta)
    return ops.cast(ops.relu(ops.cast(x, gamma.dtype) * scale + shift), x.dtype)


def activate(x: Tensor, statistics: Tensor, gamma: Tensor, beta: Tensor, training: bool) -> Tensor:
    """relu(γ x̂ + β)."""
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
    """The gradients of x̂, γ and β. That of x̂ is added to the leading maps of `total`."""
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
    """The gradient of `x`, from that of x̂ and its `gradient_sums`."""
    if synchronized:
        sums = backend.replica_mean(sums)
    return backend.fuse(_through_statistics, d_normal, x, statistics, sums, training=True)


@keras.saving.register_keras_serializable("convbook")
class BatchNormReLU(keras.layers.Layer):
    """Batch normalisation and then ReLU, with momentum 0.9 and epsilon 1e-5.

    It has the four weights of `keras.layers.BatchNormalization`, in the same order.

    Args:
        synchronized: Whether the replicas of a `tf.distribute` strategy pool their statistics.
            They must have equally many images.
    """

    momentum = MOMENTUM
    epsilon = EPSILON

    def __init__(self, synchronized: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.synchronized = synchronized

    def build(self, input_shape: Shape) -> None:
        shape = (check_images(type(self).__name__, input_shape),)

        def vector(name: str, initializer: str, trainable: bool) -> keras.Variable:
            return self.add_weight(
                shape=shape,
                initializer=initializer,
                trainable=trainable,
                autocast=False,
                aggregation="mean",
                name=name,
            )

        self.gamma = vector("gamma", "ones", True)
        self.beta = vector("beta", "zeros", True)
        self.moving_mean = vector("moving_mean", "zeros", False)
        self.moving_variance = vector("moving_variance", "ones", False)

    def _moving_statistics(self) -> Tensor:
        return ops.stack([self.moving_mean.value, self.moving_variance.value])

    def remember(self, statistics: Tensor) -> None:
        """Move the averages that inference uses towards a batch's statistics."""
        moved = MOMENTUM * self._moving_statistics() + (1 - MOMENTUM) * statistics
        self.moving_mean.assign(moved[0])
        self.moving_variance.assign(moved[1])

    def _train(self, inputs: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Callable]:
        x, gamma, beta = inputs
        statistics = measure(x, self.synchronized)
        y = activate(x, statistics, gamma, beta, training=True)

        def backward(upstream: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            d_normal, d_gamma, d_beta = through_activation(upstream, y, x, statistics, gamma)
            sums = gradient_sums(gamma, d_gamma, d_beta)
            d_x = through_statistics(d_normal, x, statistics, sums, self.synchronized)
            return d_x, d_gamma, d_beta

        return y, statistics, backward

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        gamma, beta = map(backend.tensor, (self.gamma, self.beta))
        if not (training and self.trainable):
            return activate(inputs, self._moving_statistics(), gamma, beta, training=False)
        outputs, statistics = backend.with_gradient(self._train, (inputs, gamma, beta))
        self.remember(statistics)
        return outputs

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"synchronized": self.synchronized}
