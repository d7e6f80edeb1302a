"""A user's own network gets all that a named one gets, and is never trained wrongly."""

import json
import random

import keras
import numpy as np
import pytest
from helpers import close, easy, interrupted, needs_tensorflow, normal, same_weights
from keras import layers as stock
from keras import ops
from packaging.version import Version

from convbook import ConvbookError, models, training
from convbook.training import Recipe, own_models

QUIET = {"verbose": False, "precision": "float32"}


def around(*make_layers, head=None):
    """A network function with these layers between a convolution and a linear classifier."""

    def network(input_shape, num_classes):
        x = images = keras.Input(input_shape)
        x = stock.Conv2D(6, 3, activation="relu", name="first")(x)
        for make in make_layers:
            x = make()(x)
        x = stock.GlobalAveragePooling2D()(x)
        return keras.Model(images, stock.Dense(num_classes, head, name="last")(x))

    return network


class Gain(keras.Layer):
    """It has a weight, a counter and a loss of its own, and is not registered with Keras."""

    def __init__(self, power=1.0, **kwargs):
        super().__init__(**kwargs)
        self.power = power

    def build(self, shape):
        self.gain = self.add_weight(shape=shape[-1:], initializer="ones", name="gain")
        self.calls = self.add_weight(shape=(), initializer="zeros", dtype="int32", trainable=False)

    def call(self, x, training=False):
        if training:
            self.calls.assign_add(1)
        self.add_loss(0.1 * ops.mean(ops.square(x)))
        return x * self.gain * self.power


class Noise(keras.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.seeds = keras.random.SeedGenerator()

    def call(self, x, training=False):
        # The noise is float32, so this layer fails in half precision under TensorFlow.
        return x + 0.1 * keras.random.normal(ops.shape(x), seed=self.seeds) if training else x


def regularised():
    return stock.Conv2D(
        5, 1, kernel_regularizer=keras.regularizers.L1L2(0.01, 0.05),
        activity_regularizer=keras.regularizers.L2(1e-4),
        kernel_constraint=keras.constraints.MaxNorm(0.7, axis=2),
    )  # fmt: skip


EVERYTHING = around(
    lambda: stock.RandomBrightness(0.5, (-9, 9)),  # its `training` is true by default
    regularised,
    lambda: stock.Conv2D(5, 1, trainable=False, name="frozen"),
    lambda: stock.BatchNormalization(name="norm"),
    lambda: Gain(name="own"),
)


def test_a_function_trains_to_the_weights_of_the_name_that_it_builds():
    def network(input_shape, num_classes):
        return models.build("densenet-bc-10-4", num_classes, input_shape, dropout=0.2)

    settings = {"epochs": 2, "batch_size": 16, "precision": "bfloat16", "verbose": False}
    named = training.train("densenet-bc-10-4", easy(), options={"dropout": 0.2}, **settings)
    same_weights(training.train(network, easy(), **settings).model, named.model)


@pytest.mark.parametrize("replicas", [1, pytest.param(2, marks=needs_tensorflow)])
def test_penalties_constraints_frozen_layers_and_state_are_as_in_fit(replicas):
    is_old = Version(keras.__version__) < Version("3.16")  # 3.16 averages, so it never skips
    if replicas > 1 and is_old and own_models.sums_activity_penalties():
        pytest.skip("with this Keras the network is refused, as the next test shows")
    dataset = easy(train=12)
    network = around(regularised, lambda: stock.Conv2D(5, 1, trainable=False), Gain)
    model = network((16, 16, 3), 4)
    recipe = Recipe("plain", 4, 12, 0.05, drops=(), normalisation="unit")
    before = model.get_weights()
    run = training.train(model, dataset, recipe=recipe, replicas=replicas, **QUIET)
    for left, original in zip(model.get_weights(), before, strict=True):
        np.testing.assert_array_equal(left, original)  # the caller's model is not touched

    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.05, 0.9), loss)
    model.fit(dataset.train.images / 255, dataset.train.labels, epochs=4, verbose=0)
    for got, expected in zip(run.network.get_weights(), model.get_weights(), strict=True):
        close(got, expected, 1e-4)
    assert sum(np.array_equal(*pair) for pair in zip(model.get_weights(), before, strict=True)) == 2


@needs_tensorflow
def test_a_penalty_that_keras_sums_over_the_batch_is_refused_on_replicas(monkeypatch, tmp_path):
    monkeypatch.setattr(own_models, "sums_activity_penalties", lambda: True)
    arguments = (around(regularised), easy(), tmp_path)
    with pytest.raises(ConvbookError, match="replicas=1"):
        training.train(*arguments, epochs=1, replicas=2, **QUIET)
    assert len(training.train(*arguments, epochs=1, replicas=1, **QUIET).history) == 1


@pytest.mark.parametrize("momentum", [0.0, 0.5, 0.99, 0.999])
def test_moving_averages_are_right_after_one_step_with_any_momentum(momentum):
    def network(input_shape, num_classes):
        images, norm = keras.Input(input_shape), stock.BatchNormalization(momentum=momentum)
        x = stock.GlobalAveragePooling2D()(norm(images) * norm(images))  # it is used twice
        return keras.Model(images, stock.Dense(num_classes)(x))

    dataset = easy(train=8)
    run = training.train(
        network, dataset, epochs=1, normalisation="unit", mirror=False, shift=0, **QUIET
    )
    mean, variance = (weight.numpy() for weight in run.network.non_trainable_weights)
    close(mean, dataset.train.images.mean((0, 1, 2)) / 255, 1e-3)
    close(variance, dataset.train.images.var((0, 1, 2)) / 255**2, 1e-2)


def test_a_high_momentum_does_not_lag_behind_the_weights():
    def trained(momentum):
        pair = [lambda: stock.Conv2D(8, 3), lambda: stock.BatchNormalization(momentum=momentum)]
        network = around(*pair * 2)
        return training.train(network, easy(), recipe="short", epochs=6, batch_size=8, **QUIET)

    slow, quick = trained(0.999), trained(0.9)
    assert (slow.error, slow.record["settings"]["recipe"]["rate"]) == (0, 0.2)
    close(slow.model(easy().test.images), quick.model(easy().test.images), 1e-3)


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
@pytest.mark.parametrize("built", [False, True])
def test_mixed_precision(precision, built):
    seen = set()

    class Witness(keras.Layer):
        def call(self, x):
            seen.add(keras.backend.standardize_dtype(x.dtype))
            return x

    network = around(Witness, Gain)
    model = network((16, 16, 3), 4) if built else network
    run = training.train(model, easy(), epochs=4, batch_size=8, precision=precision, verbose=False)
    assert (precision in seen, run.record["execution"]["precision"]) == (True, precision)
    assert run.history[-1]["loss"] < run.history[0]["loss"]
    assert {layer.compute_dtype for layer in run.network.layers} == {"float32"}


@needs_tensorflow
def test_layers_that_fail_in_half_precision_get_float32_by_default(monkeypatch):
    def choose(wanted):
        return wanted.replace("auto", "bfloat16")

    monkeypatch.setattr("convbook.devices.hardware.choose_precision", choose)
    run = training.train(around(Noise), easy(), epochs=1)
    assert run.record["execution"]["precision"] == "float32"
    with pytest.raises(ConvbookError, match=r"In bfloat16, network fails in line \d+ of test_own"):
        training.train(around(Noise), easy(), epochs=1, precision="bfloat16")


def interrupt(*arguments, **settings):
    with interrupted(5):
        training.train(*arguments, **settings)


def test_a_built_model_resumes_exactly_though_it_is_built_anew(tmp_path, monkeypatch):
    network = around(
        lambda: stock.Conv2D(5, 1, trainable=False), stock.BatchNormalization, Noise, Gain
    )
    settings = {"epochs": 2, "batch_size": 16, **QUIET}
    first = network((16, 16, 3), 4)
    unbroken = training.train(first, easy(), **settings)
    interrupt(first, easy(), tmp_path, **settings)
    for _ in range(2):  # it resumes, and then has finished
        resumed = training.train(network((16, 16, 3), 4), easy(), tmp_path, **settings)
        same_weights(resumed.model, unbroken.model)
    assert training.evaluate(tmp_path, easy()) == unbroken.record["test"]


def scaled(by, in_training=1.0):
    class Scale(keras.Layer):
        def call(self, x, training=False):
            return x * by * (in_training if training else 1)

    return Scale


def test_an_edited_network_is_not_resumed(tmp_path, monkeypatch):
    def network(scale=None, rate=0.1, frozen=False, activation="relu"):
        return around(
            scale or scaled(1.0),
            lambda: stock.Dropout(rate),
            lambda: stock.Conv2D(4, 1, activation=activation, trainable=not frozen),
        )

    settings = {"epochs": 2, "batch_size": 16, **QUIET}
    interrupt(network(), easy(), tmp_path, **settings)
    edits = [{"scale": scaled(1.1)}, {"scale": scaled(1.0, 1.1)}, {"rate": 0.1001}]
    for edit in [*edits, {"frozen": True}, {"activation": "gelu"}]:
        with pytest.raises(ConvbookError, match="before that network was edited"):
            training.train(network(**edit), easy(), tmp_path, **settings)
    assert len(training.train(network(), easy(), tmp_path, **settings).history) == 2


def test_layers_that_a_function_shares_with_its_caller_are_left_alone():
    body = keras.Sequential([keras.Input((16, 16, 3)), stock.Conv2D(4, 3)])
    before = body.get_weights()

    def network(input_shape, num_classes):
        return keras.Sequential([body, stock.Flatten(), stock.Dense(num_classes)])

    run = training.train(network, easy(), epochs=1, precision="bfloat16", verbose=False)
    np.testing.assert_array_equal(body.get_weights()[0], before[0])
    assert body.layers[0].compute_dtype == "float32"
    assert not np.array_equal(run.network.get_weights()[0], before[0])


class Subclassed(keras.Model):
    def __init__(self, classes, **kwargs):
        super().__init__(**kwargs)
        self.conv, self.head = stock.Conv2D(4, 3), stock.Dense(classes)

    def call(self, x):
        return self.head(ops.mean(self.conv(x), (1, 2)))

    def get_config(self):
        return {"classes": self.head.units}


def my_activation(x):
    return x * ops.tanh(ops.softplus(x))


@pytest.mark.parametrize(
    "network",
    [lambda shape, classes: Subclassed(classes), around(lambda: stock.Activation(my_activation))],
    ids=["subclassed-model", "own-activation"],
)
def test_other_ways_to_write_a_network_train_and_open(network, tmp_path):
    run = training.train(network, easy(), tmp_path, epochs=4, batch_size=8, **QUIET)
    assert run.error < 30
    close(training.load(tmp_path)(easy().test.images), run.model(easy().test.images))


def test_recipes_options_and_sizes():
    def network(input_shape, num_classes, dropout=0.0, width=3):
        return around(lambda: stock.Conv2D(width, 1), lambda: stock.Dropout(dropout))(
            input_shape, num_classes
        )

    def recipe(model=network, **settings):
        run = training.train(model, easy(4, 4, side=32), epochs=1, **QUIET, **settings)
        return Recipe(**run.record["settings"]["recipe"]), run.model

    own, model = recipe(options={"width": 2})
    assert (own.name, own.rate, model.options) == ("muon", 0.02, {"dropout": 0.0, "width": 2})
    borrowed, model = recipe(recipe="alexnet-cifar:paper")
    assert (borrowed.rate, model.network.input_shape) == (0.001, (None, 24, 24, 3))
    assert recipe(recipe="nin-mnist")[0].options == {"dropout": 0.1}
    assert recipe(network((20, 24, 3), 4))[1].frame == (20, 24, 3)
    grey = training.train(network((20, 24, 1), 10), "sample", limit=4, epochs=1, **QUIET)
    assert grey.model.frame == (20, 24, 1)


def test_a_network_that_scales_its_pixels_gets_them_raw():
    def network(input_shape, num_classes):
        head = [stock.GlobalAvgPool2D(), stock.Dense(num_classes)]
        return keras.Sequential([stock.RandomFlip(), stock.Rescaling(1 / 255), *head])

    run = training.train(network, easy(), epochs=1, **QUIET)
    close(run.model.preprocess(easy().test.images), easy().test.images)


def test_the_callers_random_numbers_are_left_as_they_were():
    def draws():
        return random.random(), np.random.random()  # noqa: NPY002

    state = random.getstate(), np.random.get_state()  # noqa: NPY002
    expected = draws()
    random.setstate(state[0]), np.random.set_state(state[1])  # noqa: NPY002
    training.train("densenet-bc-10-2", easy(4, 4), epochs=1, **QUIET)
    assert draws() == expected


class Unseeded(keras.Layer):
    def call(self, x, training=False):
        return x + keras.random.normal(ops.shape(x)) if training else x


class Forgetful(Gain):
    def get_config(self):
        return {"name": self.name}


@pytest.mark.parametrize(
    ("network", "settings", "message"),
    [
        (around(head="softmax"), {}, "ends in a softmax"),
        (around(head="sigmoid"), {}, "ends in a sigmoid"),
        (
            lambda s, n: keras.Sequential(
                [stock.Dense(n), stock.Softmax(), stock.GlobalAvgPool2D()]
            ),
            {},
            "ends in a softmax",
        ),
        (around(Unseeded), {}, "SeedGenerator"),
        (around(lambda: stock.SpectralNormalization(stock.Conv2D(2, 1))), {}, "assigns to"),
        (around(lambda: stock.Lambda(lambda x: x * 2)), {}, "in place of a `Lambda`"),
        (around(lambda: Forgetful(2.0)), {}, "`get_config`"),
        (lambda shape, classes: around()(shape, 7), {}, r"to \(7,\).*to 4 logits"),
        (lambda shape, classes: None, {}, "returns a NoneType"),
        (lambda shape, classes: 1 / 0, {}, r"line \d+ of test_own_networks.py with ZeroDivision"),
        (lambda shape: None, {}, "cannot be called with"),
        (
            lambda s, n: keras.Sequential([stock.Flatten(), stock.Dense(n, trainable=False)]),
            {},
            "no trainable",
        ),
        (around(), {"options": {"depth": 3}}, "unexpected keyword argument 'depth'"),
        (around(), {"recipe": "paper"}, "whose recipe"),
        (3, {}, "is no network"),
    ],
)
def test_refusals_come_before_anything_is_written(network, settings, message, tmp_path):
    with pytest.raises(ConvbookError, match=message):
        training.train(network, easy(), tmp_path / "run", **QUIET, **settings)
    assert not list(tmp_path.iterdir())


@needs_tensorflow
def test_a_stock_first_layer_like_alexnets_does_not_hang_at_batch_128():
    def network(input_shape, num_classes):
        first = stock.Conv2D(96, 11, 4, "same", name="first")
        return keras.Sequential([first, stock.GlobalAvgPool2D(), stock.Dense(num_classes)])

    run = training.train(
        network, easy(128, 2, side=50), epochs=1, batch_size=128, frame=224, **QUIET
    )
    first, x = run.network.get_layer("first"), normal(1, 30, 33, 3)
    close(first(x), ops.conv(x, first.kernel, 4, "same") + first.bias)


@needs_tensorflow
def test_every_export_follows_the_users_layers(tmp_path):
    import onnxruntime

    run = training.train(EVERYTHING, easy(), tmp_path / "run", epochs=1, **QUIET)
    pixels = easy().test.images[:3].astype("float32")
    names = training.export(tmp_path / "run", "onnx", tmp_path / "own.onnx")
    (logits,) = onnxruntime.InferenceSession(tmp_path / "own.onnx").run(None, {"pixels": pixels})
    close(logits, run.model(pixels), 1e-4)
    assert json.loads(names.read_text()) == list("abcd")
    for kind in ("keras", "saved-model", "litert"):
        training.export(run, kind, tmp_path / f"own.{kind}")
    close(keras.saving.load_model(tmp_path / "own.keras", {"Gain": Gain})(pixels), logits, 1e-4)
