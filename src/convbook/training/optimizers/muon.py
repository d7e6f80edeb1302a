"""Muon: momentum, orthogonalised by Newton-Schulz steps.

It is by Keller Jordan, Yuchen Jin, Vlado Boza, Jiacheng You, Franz Cesista, Laker Newhouse and
Jeremy Bernstein (2024): https://kellerjordan.github.io/posts/muon/

A kernel is a matrix from a layer's inputs to its outputs. Its gradient U S Vᵀ has a few large
singular values, so gradient descent learns in few directions at a time. Muon steps along U Vᵀ,
which is equally long in all of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from keras import ops

from convbook.layers.backend import Shape, Tensor
from convbook.training.optimizers.base import Optimizer, Signal

NEWTON_SCHULZ_STEPS = 5
A, B, C = 3.4445, -4.7750, 2.0315  # the authors' coefficients
EPSILON = 1e-7


def orthogonalise(matrices: Tensor, dtype: str = "float32") -> Tensor:
    """Bring the singular values of each of a stack of matrices near to 1.

    A step turns each singular value s into A s + B s³ + C s⁵, and keeps the singular vectors. That
    more than triples a small value, and holds a larger one between 0.68 and 1.21.
    """
    if matrices.shape[1] < matrices.shape[2]:  # so that the square matrix below is the smaller one
        return ops.swapaxes(orthogonalise(ops.swapaxes(matrices, 1, 2), dtype), 1, 2)
    norms = ops.sqrt(ops.sum(matrices**2, axis=(1, 2), keepdims=True))
    x = ops.cast(matrices / (norms + EPSILON), dtype)  # no singular value is above 1 now
    for _ in range(NEWTON_SCHULZ_STEPS):
        square = ops.matmul(ops.swapaxes(x, 1, 2), x)
        x = A * x + ops.matmul(x, B * square + C * ops.matmul(square, square))
    return ops.cast(x, matrices.dtype)


def _orthogonalise_each(rows: Tensor, heights: Sequence[int], dtype: str) -> Tensor:
    """Orthogonalise matrices of these `heights`, which lie one below the other in `rows`.

    A DenseNet has a hundred small kernels, and one at a time would be slow. So rows of zeros give
    all of them one height. Those rows stay zero, and change no other.
    """
    is_real = np.arange(max(heights)) < np.array(heights)[:, None]
    places = np.full(is_real.shape, sum(heights))  # where the row of zeros will be
    places[is_real] = np.arange(sum(heights))
    stack = ops.take(ops.pad(rows, [(0, 1), (0, 0)]), places, axis=0)
    padded_rows = ops.reshape(orthogonalise(stack, dtype), (-1, rows.shape[1]))
    return ops.take(padded_rows, np.flatnonzero(is_real), axis=0)


@dataclass(frozen=True)
class Muon(Optimizer):
    """Updates kernels with one number of outputs. A convolution's inputs are its whole window.

    Attributes:
        nesterov: Whether momentum is Nesterov's.
        dtype: What the Newton-Schulz steps compute in.
        outputs: The last side of every kernel.
        magnitude: Keeps kernels with very different numbers of inputs apart, since each is
            padded to the largest.
    """

    nesterov: bool
    dtype: str
    outputs: int
    magnitude: int

    def update(
        self, weights: Tensor, slots: Sequence[Tensor], signal: Signal, shapes: Sequence[Shape]
    ) -> Sequence[Tensor]:
        gradient = signal.scale * signal.gradient
        velocity = self.momentum * slots[0] + gradient
        direction = gradient + self.momentum * velocity if self.nesterov else velocity

        inputs = [math.prod(shape[:-1]) for shape in shapes]
        rows = _orthogonalise_each(ops.reshape(direction, (-1, self.outputs)), inputs, self.dtype)
        # With this factor, the weights of any kernel move by about rate / √inputs.
        factors = np.repeat([math.sqrt(max(1, self.outputs / n)) for n in inputs], inputs)
        direction = ops.reshape(rows * factors.astype("float32")[:, None], (-1,))
        return weights - signal.rate * (direction + self.decay * weights), velocity
