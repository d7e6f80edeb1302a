"""AlexNet's local response normalisation."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from convbook.errors import ConvbookError, check_count, check_images, check_number
from convbook.layers import backend
from convbook.layers.backend import Shape, Tensor


def _window_sum(x: Tensor, size: int) -> Tensor:
    """Each channel plus its neighbours, clipped at both ends."""
    padded = ops.pad(x, [(0, 0), (size // 2, size // 2)])
    windows = [padded[:, start : start + x.shape[-1]] for start in range(size)]
    return sum(windows[1:], windows[0])


def _rows(x: Tensor, towers: int) -> Tensor:
    """One row for each pixel of each tower, in at least float32: squares overflow float16."""
    rows = ops.reshape(x, (-1, x.shape[-1] // towers))
    return ops.cast(rows, keras.backend.result_type(x.dtype, "float32"))


def _inhibition(a: Tensor, size: int, alpha: float, beta: float, k: float) -> tuple[Tensor, Tensor]:
    """The base of the denominator, and the factor that multiplies `a`."""
    base = k + alpha * _window_sum(a * a, size)
    if beta != 0.75:
        return base, base**-beta
    root = ops.rsqrt(base)  # two square roots cost far less than a power
    return base, root * ops.sqrt(root)


def _forward(x: Tensor, towers: int, *constants: Any) -> Tensor:
    a = _rows(x, towers)
    return ops.reshape(ops.cast(a * _inhibition(a, *constants)[1], x.dtype), ops.shape(x))


def _backward(
    x: Tensor, upstream: Tensor, towers: int, size: int, alpha: float, beta: float, k: float
) -> Tensor:
    a, upstream = _rows(x, towers), _rows(upstream, towers)
    base, factor = _inhibition(a, size, alpha, beta, k)
    direct = upstream * factor
    gradient = direct - 2 * alpha * beta * a * _window_sum(direct * a / base, size)
    return ops.reshape(ops.cast(gradient, x.dtype), ops.shape(x))


@keras.saving.register_keras_serializable("convbook")
class LocalResponseNormalization(keras.layers.Layer):
    """Divides each activation a by (k + α Σ a²)^β, summed over n neighbouring channels.

    >>> y = LocalResponseNormalization()(ops.full((1, 1, 1, 7), 100.0))
    >>> round(float(y[0, 0, 0, 3]), 3)
    23.237

    Args:
        size: The paper's n, the width of the window. Odd.
        alpha: The paper's α. It multiplies the sum; Caffe and PyTorch divide theirs by n.
        beta: The paper's β.
        k: The paper's k.
        towers: The channels form this many equal groups, and no window spans two of them.
    """

    def __init__(
        self,
        size: int = 5,
        alpha: float = 1e-4,
        beta: float = 0.75,
        k: float = 2.0,
        towers: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.size = check_count("size", size)
        if size % 2 == 0:
            raise ConvbookError(f"`size` must be odd, so that the window has a middle, not {size}.")
        self.alpha = check_number("alpha", alpha, "[0, inf)")
        self.beta = check_number("beta", beta, "[0, inf)")
        self.k = check_number("k", k, "(0, inf)")
        self.towers = check_count("towers", towers)

    def build(self, input_shape: Shape) -> None:
        channels = check_images(type(self).__name__, input_shape)
        if channels % self.towers:
            raise ConvbookError(f"`towers` must divide the {channels} maps, not be {self.towers}.")

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        settings = (self.towers, self.size, self.alpha, self.beta, self.k)

        def normalise(x: Tensor) -> tuple[Tensor, list, Callable]:
            def backward(upstream: Tensor) -> Tensor:
                return backend.fuse(_backward, x, upstream, *settings, training=training)

            return backend.fuse(_forward, x, *settings, training=training), [], backward

        return backend.with_gradient(normalise, inputs)[0]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        names = ("size", "alpha", "beta", "k", "towers")
        return super().get_config() | {name: getattr(self, name) for name in names}
