"""The folded DenseNet computes what the layers do, or is not used."""

import keras
import numpy as np
import pytest
from helpers import chain, classifier, close, easy, needs_tensorflow, normal, randomise, save
from keras import ops

from convbook import ConvbookError, layers, models, training
from convbook.devices import hardware
from convbook.inference import folded

pytestmark = needs_tensorflow
X = normal(3, 16, 16, 3)


def photo_stem(name="densenet-121"):
    """The ImageNet DenseNets' layers, in a small network that has one of their names."""
    from convbook.models.densenet import densenet

    images = keras.Input((32, 32, 3))
    logits = densenet(images, 4, (2, 2), 8, True, 0.5, imagenet_stem=True)
    return keras.Model(images, logits, name=name)


@pytest.mark.parametrize("name", ["densenet-bc-16-6", "densenet-10-5", "densenet-c-7-4", None])
def test_it_equals_the_layers(name):
    network = models.build(name, 4, X.shape[1:], dropout=0.5) if name else photo_stem()
    randomise(network)  # half of the γ are negative
    x = normal(3, *network.input_shape[1:])
    assert folded.can_fold(network)
    close(folded.fold(network, "float32")(x), network(x))
    rounded = folded.fold(network, "bfloat16")(x)
    close(rounded, network(x), 0.03)
    assert rounded.dtype == "float32" and np.abs(rounded - network(x)).max() > 1e-4


def test_bfloat16_does_not_round_a_normalisations_shift():
    network = chain((1, 1, 16), [layers.BatchNormReLU()])
    ones = np.ones(16, "float32")
    network.set_weights([ones, 0 * ones, 100.2 * ones, ones])  # bfloat16 has 100 and 100.5
    close(
        folded.fold(network, "bfloat16")(101 * ones.reshape(1, 1, 1, 16))[0, 0, 0], 0.8 * ones, 0.01
    )


class Doubled(layers.DenseBlock):
    def call(self, inputs, training=False):
        return 2 * super().call(inputs, training)


class Gated(layers.DenseBlock):
    def composite_function(self, name):
        return [*super().composite_function(name), keras.layers.Activation("tanh")]


class Negated(layers.Transition):
    def call(self, inputs, training=False):
        return -super().call(inputs, training)


def test_edited_and_foreign_layers_run_as_they_are_written():
    parts = [layers.DenseBlock(1, 2), Doubled(1, 2), Gated(1, 2), Negated()]
    parts += [layers.Convolution(4, 3, activation="tanh"), keras.layers.Dropout(0.5)]
    network = chain(X.shape[1:], parts)
    randomise(network)
    assert folded.can_fold(network)
    close(folded.fold(network, "float32")(X), network(X))


def test_a_network_with_branches_or_a_repeated_layer_is_not_folded():
    images = keras.Input(X.shape[1:])
    maps, twice = layers.DenseBlock(1, 3)(images), layers.BatchNormReLU()
    branch = keras.layers.Add()([maps, layers.BatchNormReLU()(maps)])
    for outputs in (branch, twice(twice(maps)), ops.tanh(maps)):
        assert not folded.can_fold(keras.Model(images, outputs))


def test_only_densenet_121_is_rounded_and_only_with_the_instructions(monkeypatch, tmp_path):
    dataset = easy(side=32)
    save(dataset.test.images[0], tmp_path / "one.png")
    monkeypatch.setattr(hardware, "gpus", list)

    def is_rounded(network, flags, **settings):
        monkeypatch.setattr(hardware, "_cpu_field", lambda _: flags)
        steps = [keras.layers.Rescaling(1 / 255)]
        model = classifier((32, 32, 3), steps, network, dataset.classes)
        exact = np.asarray(ops.softmax(model(dataset.test.images.astype("float32"))))
        found = training.assess(model, dataset, **settings).probabilities
        (answer,) = training.predict(model, tmp_path, **settings)
        assert answer.classes[0][1] == pytest.approx(found[0].max(), abs=1e-5)
        return np.abs(found - exact).max() > 1e-5

    assert is_rounded(photo_stem(), "avx2 avx512_bf16")
    assert not is_rounded(photo_stem(), "avx2 avx512_bf16", precision="float32")
    assert not is_rounded(photo_stem(), "avx2")
    assert not is_rounded(photo_stem("densenet-201"), "avx2 avx512_bf16")
    assert not is_rounded(models.build("densenet-bc-10-4", 4), "avx2 avx512_bf16")
    with pytest.raises(ConvbookError, match="precision"):
        training.assess("nin-mnist@mnist", precision="float16")
