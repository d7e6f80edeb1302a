"""A network as a table: each layer's output, parameters and arithmetic."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import keras

from convbook import layers
from convbook.models.builder import build


@dataclass(frozen=True)
class Row:
    """One layer. `multiplications` are those of its plain definition's kernels, for one image."""

    name: str
    shape: tuple[int, ...]
    parameters: int
    multiplications: int


def _multiplications(layer: keras.Layer) -> int:
    weights = sum(math.prod(w.shape) for w in layer.weights if w.name == "kernel")
    if not weights or isinstance(layer, layers.LocallyConnected):
        return weights
    maps = layer.input if isinstance(layer, layers.Transition) else layer.output
    return weights * math.prod(maps.shape[1:-1])


@dataclass(frozen=True)
class Summary:
    """The rows of a network. It prints as a table."""

    rows: tuple[Row, ...]

    @property
    def parameters(self) -> int:
        """Trainable parameters, which is what the papers count."""
        return sum(row.parameters for row in self.rows)

    @property
    def multiplications(self) -> int:
        return sum(row.multiplications for row in self.rows)

    def __repr__(self) -> str:
        total = Row("total", (), self.parameters, self.multiplications)
        lines = [f"{'layer':13}{'output':>15}{'parameters':>13}{'multiplications':>17}"]
        lines += [
            f"{row.name:13}{' x '.join(map(str, row.shape)):>15}"
            f"{row.parameters:13,}{row.multiplications:17,}"
            for row in (*self.rows, total)
        ]
        return "\n".join(lines)


def summarise(model: keras.Model) -> Summary:
    """Tabulate a network from `build`, without the layers that only pad or reshape."""
    silent = (keras.layers.ZeroPadding2D, keras.layers.Flatten, keras.layers.Activation)
    return Summary(
        tuple(
            Row(
                layer.name,
                tuple(layer.output.shape[1:]),
                sum(math.prod(weight.shape) for weight in layer.trainable_weights),
                _multiplications(layer),
            )
            for layer in model.layers
            if not isinstance(layer, silent)
        )
    )


def describe(name: str, *args: Any, **changes: Any) -> Summary:
    """`summarise(build(...))`, without the time and the memory that drawing the weights takes."""

    def without_weights() -> keras.Model:
        with keras.StatelessScope(initialize_variables=False):
            return build(name, *args, **changes)

    # Keras would draw them later after all, from a list that each thread keeps.
    with ThreadPoolExecutor(1) as thread:
        return summarise(thread.submit(without_weights).result())
