"""DenseNet's dense block."""

import functools
from typing import Any

import keras
from keras import ops

from convbook.errors import check_count, check_images, check_number
from convbook.layers import backend, dense_pass
from convbook.layers.backend import Shape, Tensor
from convbook.layers.batch_norm import BatchNormReLU
from convbook.layers.convolution import Convolution


def plain_convolution(filters: int, kernel_size: int, **kwargs: Any) -> Convolution:
    """A convolution as DenseNet's authors make it: no bias, and He's rule on the fan-out."""
    initializer = keras.initializers.VarianceScaling(2.0, "fan_out", "untruncated_normal")
    return Convolution(
        filters, kernel_size, use_bias=False, kernel_initializer=initializer, **kwargs
    )


class Composite(keras.layers.Layer):
    """The paper's composite function H: batch normalisation, ReLU, convolution, dropout."""

    def __init__(
        self, filters: int, kernel_size: int, dropout: float, synchronized: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        policy = self.dtype_policy
        self.norm = BatchNormReLU(synchronized, dtype=policy, name="norm")
        self.conv = plain_convolution(filters, kernel_size, dtype=policy, name="conv")
        self.drop = keras.layers.Dropout(dropout, dtype=policy, name="drop") if dropout else None

    def build(self, input_shape: Shape) -> None:
        self.norm.build(input_shape)
        self.conv.build(input_shape)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        x = self.conv(self.norm(inputs, training=training), training=training)
        return self.drop(x, training=training) if self.drop else x

    def as_tensors(self, x: Tensor) -> dense_pass.Unit:
        """The weights, and a dropout mask for images like `x`."""
        kernel = ops.cast(self.conv.kernel, self.compute_dtype)
        unit = dense_pass.Unit(self.norm.gamma, self.norm.beta, kernel, ())
        if not self.drop:
            return unit
        ones = ops.ones((*ops.shape(x)[:3], self.conv.filters), self.compute_dtype)
        return unit._replace(mask=(self.drop(ones, training=True),))


@keras.saving.register_keras_serializable("convbook")
class DenseBlock(keras.layers.Layer):
    """Layers that each read all earlier maps and add k new ones.

    The output is the input followed by every layer's new maps. Training memory grows linearly
    with `num_layers`: see `convbook.layers.dense_pass`.

    >>> DenseBlock(num_layers=12, growth_rate=12)(ops.ones((1, 32, 32, 16))).shape[-1]
    160

    Args:
        num_layers: Number of layers.
        growth_rate: The paper's k, the number of maps that a layer adds.
        bottleneck: Whether each layer first reduces its input to 4k maps (DenseNet-B).
        dropout: Rate of the dropout that follows every convolution.
        synchronized: Whether replicas pool their batch statistics.
    """

    def __init__(
        self,
        num_layers: int,
        growth_rate: int,
        bottleneck: bool = False,
        dropout: float = 0.0,
        synchronized: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_layers = check_count("num_layers", num_layers)
        self.growth_rate = check_count("growth_rate", growth_rate)
        self.bottleneck = bottleneck
        self.dropout = check_number("dropout", dropout, "[0, 1)")
        self.synchronized = synchronized

        composite = functools.partial(
            Composite, dropout=dropout, synchronized=synchronized, dtype=self.dtype_policy
        )
        stages = [(4 * growth_rate, 1), (growth_rate, 3)] if bottleneck else [(growth_rate, 3)]
        # A flat list: Keras 3.13 silently leaves a list of lists out of a saved model.
        self.composites = [
            composite(filters, size, name=f"layer{layer + 1}_{size}x{size}")
            for layer in range(num_layers)
            for filters, size in stages
        ]

    def by_layer(self) -> list[list[Composite]]:
        """For each layer, its bottleneck if it has one, and its 3 x 3 convolution."""
        step = 2 if self.bottleneck else 1
        return [self.composites[i : i + step] for i in range(0, len(self.composites), step)]

    def build(self, input_shape: Shape) -> None:
        channels = check_images(type(self).__name__, input_shape)
        for index, layer in enumerate(self.by_layer()):
            maps = channels + index * self.growth_rate
            for composite in layer:
                composite.build((*input_shape[:3], maps))
                maps = composite.conv.filters

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if training and all(composite.norm.trainable for composite in self.composites):
            units = [[part.as_tensors(inputs) for part in layer] for layer in self.by_layer()]
            outputs, statistics = backend.with_gradient(
                lambda nest: dense_pass.run(nest[0], nest[1], self.synchronized), (inputs, units)
            )
            for composite, measured in zip(self.composites, statistics, strict=True):
                composite.norm.remember(measured)
            return outputs

        for layer in self.by_layer():
            new = inputs
            for composite in layer:
                new = composite(new, training=training)
            inputs = ops.concatenate([inputs, new], axis=-1)
        return inputs

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:3], input_shape[3] + self.num_layers * self.growth_rate)

    def get_config(self) -> dict[str, Any]:
        names = ("num_layers", "growth_rate", "bottleneck", "dropout", "synchronized")
        return super().get_config() | {name: getattr(self, name) for name in names}
