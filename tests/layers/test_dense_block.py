"""The dense block's own backward pass, against automatic differentiation of stock layers."""

import h5py
import keras
import numpy as np
import pytest
from helpers import chain, close, needs_tensorflow, normal, randomise, value_and_gradients
from scipy import stats

from convbook import layers


def stock_block(block, shape):
    """The same block from Keras's layers, with the same weights and the same dropout seeds."""
    x = inputs = keras.Input(shape[1:])
    for layer in block.by_layer():
        new = x
        for composite in layer:
            conv = composite.conv
            new = keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(new)
            new = keras.layers.Conv2D(conv.filters, conv.kernel_size, 1, "same", use_bias=False)(
                keras.layers.ReLU()(new)
            )
            if composite.drop:
                drop = keras.layers.Dropout(block.dropout)
                drop.seed_generator.state.assign(composite.drop.seed_generator.state)
                new = drop(new)
        x = keras.layers.Concatenate()([x, new])
    model = keras.Model(inputs, x)
    model.set_weights(block.get_weights())
    return model


@pytest.mark.parametrize("xla", [False, True])
@pytest.mark.parametrize(
    ("depth", "k", "bottleneck", "dropout"),
    [(3, 2, False, 0.3), (3, 2, True, 0.3), (5, 9, True, 0), (6, 4, True, 0)],
)
def test_gradients_masks_and_statistics_equal_the_stock_blocks(
    depth, k, bottleneck, dropout, xla, monkeypatch
):
    monkeypatch.setattr("convbook.layers.fast.dense_loops.LAYERS_IN_A_LOOP", 2)
    block, x = layers.DenseBlock(depth, k, bottleneck, dropout), normal(4, 5, 6, 3) + 2
    block.build(x.shape)
    randomise(block)
    stock, upstream = stock_block(block, x.shape), normal(4, 5, 6, 3 + depth * k, seed=3)

    ours, theirs = (value_and_gradients(m, x, upstream, xla=xla) for m in (block, stock))
    for got, expected in zip(*map(keras.tree.flatten, (ours, theirs)), strict=True):
        close(got, expected, 2e-4)

    block(x, training=True), stock(x, training=True)
    for got, expected in zip(block.get_weights(), stock.get_weights(), strict=True):
        close(got, expected)


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("channels", [5, 16])  # 16 take TensorFlow's own operations
def test_a_normalisation_equals_the_stock_one_with_its_gradients(channels, training):
    x, upstream = normal(3, 2, 2, channels) + 2, normal(3, 2, 2, channels, seed=1)
    ours = chain(x.shape[1:], [layers.BatchNormReLU()])
    norm = keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5)
    stock = chain(x.shape[1:], [norm, keras.layers.ReLU()])
    stock.set_weights(randomise(ours))
    results = (value_and_gradients(m, x, upstream, training) for m in (ours, stock))
    for got, expected in zip(*map(keras.tree.flatten, results), strict=True):
        close(got, expected, 2e-4)
    ours(x, training=training), stock(x, training=training)
    close(np.array(ours.get_weights()), stock.get_weights())


def test_one_step_of_stock_fit_moves_the_statistics_once():
    block = layers.DenseBlock(2, 2, bottleneck=True)
    model = keras.Sequential([keras.Input((4, 4, 3)), block])
    model.compile("sgd", "mse")
    before = block.by_layer()[0][0].conv.kernel.numpy()
    x = normal(8, 4, 4, 3)
    model.fit(x - x.mean((0, 1, 2)) + 1, normal(8, 4, 4, 7), batch_size=8, verbose=0)
    for layer in block.by_layer():
        close(layer[0].norm.moving_mean.numpy()[:3], [0.1] * 3)
    assert not np.allclose(block.by_layer()[0][0].conv.kernel.numpy(), before)


@needs_tensorflow
def test_stock_fit_gives_the_same_under_xla_with_a_short_last_batch():
    def weights(xla):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((4, 4, 3)), layers.DenseBlock(2, 2, bottleneck=True)])
        model.compile("sgd", "mse", jit_compile=xla)
        model.fit(normal(11, 4, 4, 3), normal(11, 4, 4, 7), 8, shuffle=False, verbose=0)
        return np.concatenate([weight.ravel() for weight in model.get_weights()])

    close(weights(True), weights(False))


def test_its_weights_are_saved_in_a_form_that_keras_3_13_reads(tmp_path):
    model = keras.Sequential([keras.Input((4, 4, 3)), layers.DenseBlock(2, 2, bottleneck=True)])
    model.save_weights(tmp_path / "block.weights.h5")
    with h5py.File(tmp_path / "block.weights.h5") as file:
        groups = file["layers/dense_block/composites"]
        assert [sorted(group) for group in groups.values()] == [["conv", "norm", "vars"]] * 4


def test_a_frozen_block_keeps_its_statistics():
    block, x = layers.DenseBlock(2, 2), normal(4, 4, 4, 3)
    block.build(x.shape)
    before = randomise(block)
    block.trainable = False
    close(block(x, training=True), block(x, training=False))
    for got, expected in zip(block.get_weights(), before, strict=True):
        np.testing.assert_array_equal(got, expected)


@needs_tensorflow
def test_an_eager_tape_gives_the_same_gradients():
    import tensorflow as tf

    block, x = layers.DenseBlock(2, 2, True), normal(4, 4, 4, 3)
    upstream = normal(4, 4, 4, 7)
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(block(x, training=True) * upstream)
    expected = value_and_gradients(stock_block(block, x.shape), x, upstream)[1][1:]
    for got, want in zip(tape.gradient(loss, block.trainable_weights), expected, strict=True):
        close(got, want, 2e-3)


@needs_tensorflow
def test_xla_takes_the_images_as_data_and_not_as_a_constant():
    import tensorflow as tf

    block, x = layers.DenseBlock(2, 2), tf.constant(normal(3, 5, 5, 3))
    block.build(x.shape)
    step = tf.function(lambda x: tf.gradients(block(x, training=True) ** 2, x), jit_compile=True)
    assert "f32[3,5,5,3]{3,2,1,0} parameter(0)" in step.experimental_get_compiler_ir(x)("hlo")


@needs_tensorflow
def test_xla_compiles_eight_layers_as_one():
    import tensorflow as tf

    def convolutions(depth):
        block, x = layers.DenseBlock(depth, 2), tf.constant(normal(3, 5, 5, 3))
        block.build(x.shape)
        step = tf.function(lambda x: tf.gradients(block(x, training=True), x), jit_compile=True)
        return step.experimental_get_compiler_ir(x)("hlo").count(" convolution(")

    assert 0 < convolutions(2) == convolutions(8) == convolutions(16) / 2


def test_the_kernels_start_by_hes_rule_on_the_fan_out():
    def kernel(seed):
        keras.utils.set_random_seed(seed)
        composite = layers.Composite(50, 3)
        composite.build((1, 4, 4, 200))
        return composite.conv.kernel.numpy()

    stock = keras.initializers.VarianceScaling(2.0, "fan_out", "untruncated_normal", seed=0)
    assert stats.ks_2samp(kernel(0).ravel(), np.ravel(stock((3, 3, 200, 50)))).statistic < 0.01
    assert (kernel(0) == kernel(0)).all() and (kernel(0) != kernel(1)).all()


def test_a_transitions_dropout_comes_before_its_pooling():
    layer, x = layers.Transition(1.0, dropout=0.5), normal(64, 8, 8, 4)
    zeros = np.mean(np.asarray(layer(x, training=True)) == 0)
    assert 0.05 < zeros < 0.14  # all four cells dropped, or silenced by the ReLU


@pytest.mark.parametrize(("compression", "maps", "left"), [(0.5, 301, 150), (0.29, 100, 29)])
def test_compression_rounds_down(compression, maps, left):
    assert layers.Transition(compression)(normal(1, 2, 2, maps)).shape[-1] == left
