"""Batch normalisation with its ReLU as TensorFlow's own operations, which need no compiling."""

from keras import ops

from convbook.layers import backend
from convbook.layers.backend import Tensor

CHANNEL_MULTIPLE = 16  # for other numbers of channels, oneDNN's code is ten times slower


def suits(x: Tensor) -> bool:
    """Whether the operations are the fastest way to normalise `x`."""
    return (
        not backend.under_xla()
        and backend.on_cpu()  # on a GPU they keep other statistics for the backward pass
        and x.dtype in ("float32", "bfloat16")
        and x.shape[-1] % CHANNEL_MULTIPLE == 0
    )


def normalise(x: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """relu(γ x̂ + β), and the batch's statistics that give x̂."""
    outputs = backend.tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=epsilon, is_training=True
    )
    # Unlike `batch_variance`, this variance is divided by the number of values and not one less.
    return ops.relu(outputs.y), ops.stack([outputs.reserve_space_1, outputs.reserve_space_2])


def activate(x: Tensor, statistics: Tensor, gamma: Tensor, beta: Tensor, epsilon: float) -> Tensor:
    """relu(γ x̂ + β), with the given statistics."""
    mean, variance = ops.unstack(statistics)
    outputs = backend.tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=mean, variance=variance, epsilon=epsilon,
        is_training=False,
    )  # fmt: skip
    return ops.relu(outputs.y)


def gradients(
    upstream: Tensor, y: Tensor, x: Tensor, statistics: Tensor, gamma: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of x, γ and β, given that of the `y` from `normalise`."""
    operations, (mean, variance) = backend.tf.raw_ops, ops.unstack(statistics)
    d_x, d_gamma, d_beta, *_ = operations.FusedBatchNormGradV3(
        y_backprop=operations.ReluGrad(gradients=upstream, features=y), x=x, scale=gamma,
        reserve_space_1=mean, reserve_space_2=variance, reserve_space_3=[], epsilon=epsilon,
    )  # fmt: skip
    return d_x, d_gamma, d_beta
