"""The described network in stock Keras layers, stepped by `fit`'s own training function."""

from timing import BURST, REQUEST, time_peer  # isort: skip

import itertools
from typing import Any

import keras
import numpy as np
from keras import layers, ops

TENSORFLOW = keras.backend.backend() == "tensorflow"


class LRN(layers.Layer):
    def __init__(self, size: int, alpha: float, beta: float, k: float, towers: int) -> None:
        super().__init__(dtype="float32")
        self.radius, self.alpha, self.beta, self.k, self.towers = size // 2, alpha, beta, k, towers

    def call(self, x: Any) -> Any:
        maps = ops.reshape(x, (-1, x.shape[1], x.shape[2] * self.towers, x.shape[3] // self.towers))
        if TENSORFLOW:
            import tensorflow as tf

            y = tf.nn.lrn(maps, self.radius, self.k, self.alpha, self.beta)
        else:
            index = np.arange(maps.shape[-1])
            band = (abs(index[:, None] - index) <= self.radius).astype("float32")
            y = maps * (self.k + self.alpha * ((maps * maps) @ band)) ** -self.beta
        return ops.reshape(y, (-1, *x.shape[1:]))


class Local(layers.Layer):
    def __init__(self, filters: int) -> None:
        super().__init__()
        self.filters = filters

    def build(self, shape: tuple) -> None:
        self.kernel = self.add_weight(shape=(*shape[1:3], 9 * shape[3], self.filters))
        self.bias = self.add_weight(shape=(*shape[1:3], self.filters), initializer="zeros")

    def call(self, x: Any) -> Any:
        padded, (rows, columns) = ops.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), x.shape[1:3]
        windows = [padded[:, i : i + rows, j : j + columns] for i, j in np.ndindex(3, 3)]
        return ops.einsum("nijp,ijpf->nijf", ops.concatenate(windows, -1), self.kernel) + self.bias


def apply(x: Any, operations: list[list]) -> Any:
    for kind, *a in operations:
        if kind == "concatenate":
            x = layers.Concatenate()([x, apply(x, a[0])])
        elif kind == "norm":
            x = layers.ReLU()(layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x))
        elif kind == "conv":
            x = layers.Conv2D(*a[:4], groups=a[4], use_bias=a[5])(x)
        elif kind == "pool":
            x = (layers.MaxPooling2D if a[0] == "max" else layers.AveragePooling2D)(a[1], 2, a[2])(
                x
            )
        else:
            x = {
                "average": layers.GlobalAveragePooling2D,
                "dense": layers.Dense,
                "dropout": layers.Dropout,
                "flatten": layers.Flatten,
                "local": Local,
                "lrn": LRN,
                "pad": layers.ZeroPadding2D,
                "relu": layers.ReLU,
            }[kind](*a)(x)
    return x


if REQUEST["precision"] != "float32":
    keras.config.set_dtype_policy(f"mixed_{REQUEST['precision']}")
shape = (REQUEST["batch"], REQUEST["side"], REQUEST["side"], 3)
inputs = keras.Input(shape[1:])
model = keras.Model(inputs, apply(inputs, REQUEST["operations"]))
assert sum(np.prod(w.shape) for w in model.trainable_weights) == REQUEST["parameters"]
model.compile(
    keras.optimizers.SGD(1e-3, momentum=0.9, nesterov=True),
    keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    jit_compile=REQUEST.get("xla", False) if TENSORFLOW else "auto",
)
images = keras.random.normal(shape)
labels = keras.random.randint(shape[:1], 0, REQUEST["classes"])


def train() -> object:
    if BURST == 1:
        return model.train_on_batch(images, labels)
    batches = (batch for batch in itertools.repeat((images, labels)))
    return model.fit(batches, steps_per_epoch=BURST, shuffle=False, verbose=0)


time_peer(train, lambda: model.predict_on_batch(images), keras.__version__)
