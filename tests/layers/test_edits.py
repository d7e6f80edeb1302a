"""However a reader changes a layer, training and inference both compute the changed function."""

import shutil
from pathlib import Path

import keras
import numpy as np
import plain
import pytest
from helpers import close, finish, launch, normal, randomise, value_and_gradients
from keras import ops

import convbook
from convbook import layers
from convbook.layers import dense_block, lrn, transition
from convbook.layers.fast import dense_block as fast
from convbook.layers.fast import originals

X = normal(4, 6, 6, 4)


def test_the_fast_forms_know_the_formulas_as_they_stand():
    functions = [lrn.local_response_normalization, dense_block.dense_block, transition.transition]
    functions += [layers.BatchNormReLU.call, layers.Convolution.call, layers.Composite.call]
    functions += [layers.BatchNormReLU.remember, layers.DenseBlock.call, layers.Transition.call]
    found = {f.__qualname__: hex(originals.checksum(f.__code__)) for f in functions}
    assert found == {name: hex(value) for name, value in originals.CHECKSUMS.items()}
    assert fast.can_train(layers.DenseBlock(2, 2, bottleneck=True, dropout=0.1))


def edit_activation(composite):
    composite.conv.activation = keras.activations.tanh


def edit_call(composite):
    call = composite.call
    composite.call = lambda inputs, training=False: ops.tanh(call(inputs, training))


class TanhConvolution(layers.Convolution):
    def call(self, inputs):
        return ops.tanh(super().call(inputs))


def edit_part(composite):
    conv = composite.conv
    composite.conv = TanhConvolution(conv.filters, conv.kernel_size, use_bias=False)


class TanhBlock(layers.DenseBlock):
    def __init__(self, *args, activation="tanh", **kwargs):
        super().__init__(*args, **kwargs)
        self.extra = activation  # set after the base class's constructor, as anyone would

    def composite_function(self, name):
        return [*super().composite_function(name), keras.layers.Activation(self.extra)]


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("edit", [edit_activation, edit_call, edit_part, None])
def test_an_edited_dense_block(edit, training):
    block = layers.DenseBlock(2, 3) if edit else TanhBlock(2, 3)
    for composite in block.composites if edit else ():
        edit(composite)
    block.build(X.shape)
    randomise(block)
    weights = [
        [w.numpy().astype("float64") for w in (*c.norm.weights, c.conv.kernel)]
        for c, *_ in block.by_layer()
    ]

    def definition(x):
        for own in weights:
            x = np.concatenate([x, np.tanh(plain.composite(x, own, training))], -1)
        return x

    upstream, direction = normal(4, 6, 6, 10, seed=1), normal(*X.shape, seed=2).astype("float64")
    y, (gradient, *_) = value_and_gradients(block, X, upstream, training)
    close(y, definition(X.astype("float64")))
    slope = (
        (definition(X + 1e-7 * direction) - definition(X - 1e-7 * direction)) * upstream
    ).sum() / 2e-7
    assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("edit", [edit_activation, edit_call])
def test_an_edited_transition_pools_last(edit):
    layer = layers.Transition(0.5)
    layer.build(X.shape)
    edit(layer.composite)
    expected = np.tanh(plain.composite(X, randomise(layer), training=True))
    close(layer(X, training=True), plain.pool(expected, 2, np.mean, ceil=False))


def test_an_edit_to_a_formula_in_its_file_takes_effect(tmp_path):
    ignore = shutil.ignore_patterns("*.npz", "*.json", "__pycache__")
    copy = shutil.copytree(Path(convbook.__file__).parent, tmp_path / "convbook", ignore=ignore)
    for file, before, after in [
        ("lrn.py", "return a / ops", "return 0 * a / ops"),
        ("mlpconv.py", "x = activation(x)", "x = 0 * x"),
        ("dense_block.py", "concatenate([x, new]", "concatenate([0 * x, 0 * new]"),
        ("transition.py", "average_pool(x,", "average_pool(0 * x,"),
    ]:
        text = (copy / "layers" / file).read_text("utf-8")
        (copy / "layers" / file).write_text(text.replace(before, after), "utf-8")
    script = """
import numpy as np
from convbook.layers import *
x = np.random.default_rng(0).random((2, 4, 4, 4), "float32")
for layer in LocalResponseNormalization(), MLPConv((9,)), DenseBlock(1, 2), Transition():
    print(np.any(layer(x, training=True)), np.any(layer(x)))
"""
    assert finish(launch("-c", script, cwd=tmp_path))[0].split() == ["False"] * 8
