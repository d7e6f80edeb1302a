"""The muon recipe, against its plain definition in NumPy."""

import keras
import numpy as np
import pytest
from helpers import TENSORFLOW, chain, close, easy, interrupted, linear, normal, same_weights
from keras import layers as stock

from convbook import ConvbookError, models, training
from convbook.devices import engines, feed
from convbook.training import Recipe, optimizers
from convbook.training.optimizers.adam import Adam
from convbook.training.optimizers.muon import Muon, orthogonalise
from convbook.training.step import Learner, Step

RECIPE = Recipe(
    "r", 1, 8, 0.05, nesterov=True, optimizer="muon", adam_factor=0.3,
    decay={"*/kernel": 0.2}, rate_factors={"second/*": 2},
)  # fmt: skip


def by_svd(matrix):
    """The Newton-Schulz steps, applied to the singular values themselves."""
    u, s, vt = np.linalg.svd(matrix.astype("float64"), full_matrices=False)
    s /= np.linalg.norm(s)
    for _ in range(5):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    return u * s @ vt


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (9, 9), (1, 5)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape):
    matrices = normal(3, *shape) * np.array([1, 1e3, 0], "float32")[:, None, None]
    found = np.asarray(orthogonalise(keras.ops.array(matrices)))
    for one, matrix in zip(found[:2], matrices, strict=False):
        close(one, by_svd(matrix), 1e-4)
    values = np.linalg.svd(found[0], compute_uv=False)
    assert values.min() > 0.68 and values.max() < 1.21
    assert not found[2].any()
    close(orthogonalise(keras.ops.array(matrices), "bfloat16"), found, 0.15)


def network(dtype=None):
    """Three kernels that share a stack, of which one is wide; one alone; and a last one."""
    keras.utils.set_random_seed(0)
    settings = {"activation": "tanh", "dtype": dtype}
    return chain((4, 4, 1), [
        stock.Conv2D(12, 3, padding="same", name="first", **settings),
        stock.Conv2D(5, 1, name="second", **settings),
        stock.Conv2D(12, 3, name="third", **settings),
        stock.Conv2D(12, 1, name="fourth", **settings),
        stock.Flatten(),
        stock.Dense(3, name="last"),
    ])  # fmt: skip


IMAGES = np.random.default_rng(0).integers(0, 3, (3, 8, 4, 4, 1), "uint8")
LABELS = np.random.default_rng(1).integers(0, 3, (3, 8), "int32")


def gradients(model, images, labels):
    def loss(values):
        logits, _ = model.stateless_call(values, [], images.astype("float32"))
        return keras.ops.mean(keras.ops.sparse_categorical_crossentropy(labels, logits, True))

    values = [keras.ops.array(w) for w in model.get_weights()]
    if not TENSORFLOW:
        return pytest.importorskip("jax").grad(loss)(values)
    with pytest.importorskip("tensorflow").GradientTape() as tape:
        tape.watch(values)
        total = loss(values)
    return tape.gradient(total, values)


def plain_training():
    """One weight at a time. Adam is Keras's own."""
    model, velocities, adams = network(), {}, {}
    for images, labels in zip(IMAGES, LABELS, strict=True):
        for weight, gradient in zip(model.weights, gradients(model, images, labels), strict=True):
            rate, path = 0.1 if "second" in weight.path else 0.05, weight.path
            if weight.name == "kernel":
                weight.assign(weight * (1 - rate * 0.2))
            if weight.name == "bias" or path == "last/kernel":
                size = 0.3 if weight.name == "bias" else 4 * 48**-0.5
                adam = keras.optimizers.Adam(rate * size, beta_2=0.99, epsilon=1e-9)
                adams.setdefault(path, adam).apply([gradient], [weight])
                continue
            gradient = np.reshape(gradient, (-1, weight.shape[-1]))
            velocities[path] = 0.9 * velocities.get(path, 0) + gradient
            direction = by_svd(np.asarray(gradient + 0.9 * velocities[path]))
            direction *= max(1, direction.shape[1] / direction.shape[0]) ** 0.5
            weight.assign(weight.numpy() - rate * direction.reshape(weight.shape))
    return model.get_weights()


@pytest.mark.parametrize(
    ("replicas", "xla", "precision", "tolerance"),
    [
        (1, False, "float32", 1e-3),
        (1, True, "float32", 1e-3),
        (2, False, "float32", 1e-3),
        (4, True, "float32", 1e-3),
        (1, False, "float16", 0.05),
        (2, True, "float16", 0.05),
    ],
)
def test_three_steps_equal_the_plain_definition(replicas, xla, precision, tolerance):
    if not TENSORFLOW and (replicas > 1 or not xla):
        pytest.skip("JAX has one replica, and always compiles")
    model = network("mixed_float16" if precision == "float16" else None)
    start = model.get_weights()
    learner = Learner(model, RECIPE, engines.create(replicas, xla), precision=precision)
    for number, batch in enumerate(zip(IMAGES, LABELS, strict=True)):
        learner.learn(feed.send_batch(batch, learner.engine), [Step(number, 8, 0.05, True)])
    learner.flat.assign(learner.arrays(learner.flat.weights))
    for before, found, expected in zip(start, model.get_weights(), plain_training(), strict=True):
        assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected - before)


def test_a_float16_overflow_leaves_the_weights_and_every_slot_alone():
    saved = {"loss_scale": np.float32(2**24)}
    learner = Learner(
        network("mixed_float16"), RECIPE, engines.create(1), 0, "float16", saved=saved
    )
    names = [name for name in learner.state if "weights" in name]
    assert any(name.startswith("squares") for name in names)
    before = learner.arrays(names)
    learner.learn(feed.send_batch((IMAGES[0], LABELS[0]), learner.engine), [Step(0, 8, 1, True)])
    assert learner.skipped() == 1
    np.testing.assert_equal(learner.arrays(names), before)


def kinds(model):
    optimizer_of = optimizers.for_weights(model, RECIPE)
    return {weight.path: type(optimizer_of(weight)) for weight in model.trainable_weights}


def test_muon_takes_the_hidden_kernels_that_it_can_afford():
    def by_muon(model):
        return [path.removesuffix("/kernel") for path, kind in kinds(model).items() if kind is Muon]

    assert by_muon(models.build("alexnet", 10, (67, 67, 3))) == [f"conv{n}" for n in range(1, 6)]
    assert by_muon(models.build("alexnet-cifar")) == ["conv1", "conv2", "local3", "local4"]
    nin = kinds(models.build("nin-cifar"))
    assert list(nin.values()).count(Muon) == 8 and nin["mlpconv3/conv3/kernel"] is Adam
    parts = [stock.DepthwiseConv2D(3), stock.Flatten(), stock.Dense(4, name="hidden")]
    assert by_muon(chain((4, 4, 2), [*parts, stock.Dense(2)])) == ["hidden"]


def test_the_learning_rate_rises_stays_and_falls_in_a_line():
    recipe = Recipe("r", 2, 1, 8, warmup=0.2, plateau=0.6)
    rates = [recipe.rate_at(step, 5) for step in range(10)]
    assert rates == pytest.approx([4, 8, 8, 8, 8, 8, 8, 6, 4, 2])
    assert Recipe("r", 2, 1, 8, drops=(0.5,), plateau=0.6).rate_at(5, 5) == pytest.approx(0.8)


@pytest.mark.parametrize("change", [{"optimizer": "adam"}, {"plateau": 1}, {"adam_factor": -1}])
def test_wrong_settings_are_refused(change):
    with pytest.raises(ConvbookError, match=next(iter(change))):
        Recipe("r", 1, 1, 1, **change)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def train(out=None):
        settings = {"epochs": 2, "batch_size": 16, "options": {"dropout": 0.2}, "verbose": False}
        return training.train("densenet-bc-10-4", easy(), out, recipe="muon", **settings)

    with interrupted(after=3):
        train(tmp_path)
    same_weights(train(tmp_path).model, train().model)


def test_muon_is_the_default_and_a_folder_keeps_the_short_recipe(tmp_path):
    def recipe(out, **settings):
        run = training.train(
            linear, easy(), out, epochs=2, batch_size=16, verbose=False, **settings
        )
        return run.record["settings"]["recipe"]

    assert recipe(None)["optimizer"] == recipe(None, recipe="nin-cifar")["optimizer"] == "muon"
    with interrupted(after=3):
        recipe(tmp_path, recipe="short")
    assert recipe(tmp_path) == recipe(None, recipe="short")


@pytest.mark.parametrize("first", ["short", "muon"])
def test_seeds_and_arms_that_join_a_comparison_take_its_default_recipe(first, tmp_path):
    def recipes(arms, **settings):
        result = training.compare(arms, easy(), tmp_path, epochs=1, verbose=False, **settings)
        return {
            name: {run.record["settings"]["recipe"]["name"] for run in runs}
            for name, runs in result.runs.items()
        }

    arms = {"base": linear, "sgd": {"model": linear, "recipe": "short"}}
    recipes(arms, seeds=1, recipe=first)
    arms["new"] = {"model": linear, "recipe": "densenet-40-12"}
    assert recipes(arms, seeds=2) == {"base": {first}, "sgd": {"short"}, "new": {first}}
