import json
import resource
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import plain
import pytest
from helpers import TENSORFLOW, chain, classifier, close, easy, finish, launch, linear, same_weights

from convbook import ConvbookError, data, preprocessing, training
from convbook.devices import hardware, memory
from convbook.training import Recipe, image_size, networks


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    dataset = data.Dataset(
        "easy", ("猫", "crème brûlée [2]", "c", "$d$"), easy().train, easy().test
    )
    settings = {"epochs": 8, "batch_size": 16, "precision": "float32", "tensorboard": TENSORFLOW}
    return training.train("densenet-bc-10-4", dataset, folder, **settings), dataset, folder


def test_batch_norm_keeps_up_with_a_short_run(finished):
    run, dataset, _ = finished
    assert np.mean(np.argmax(run.model(dataset.test.images), -1) == dataset.test.labels) > 0.9
    assert run.error < 10


def test_the_run_folder(finished):
    run, dataset, folder = finished
    record = json.loads((folder / "record.json").read_text("utf-8"))
    assert record["test"] == training.evaluate(folder / "model.keras", dataset)
    assert (record["format_version"], record["seed"], record["test"]["count"]) == (1, 0, 32)
    assert tuple(record["classes"]) == dataset.classes
    assert record["backend"] == keras.backend.backend()
    assert record["libraries"]["keras"] == keras.__version__
    assert record["hardware"]["cores"] >= 1
    assert [(entry["epoch"], entry["images"]) for entry in run.history] == [
        (epoch, 64) for epoch in range(1, 9)
    ]
    assert record["history"] == run.history
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert not (folder / "checkpoints").exists()


@pytest.mark.skipif(not TENSORFLOW, reason="needs TensorBoard")
def test_tensorboard_gets_the_history(finished):
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    run, _, folder = finished
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Tensors("loss")
    assert {event.step: float(make_ndarray(event.tensor_proto)) for event in events} == (
        pytest.approx({entry["epoch"]: entry["loss"] for entry in run.history})
    )


@pytest.mark.parametrize("imports", ["convbook, keras", "keras, convbook"])
def test_a_new_process_gets_the_logits_and_the_classes(finished, imports, tmp_path):
    run, dataset, folder = finished
    np.save(tmp_path / "x.npy", dataset.test.images)
    script = f"""
import sys, json, numpy as np, {imports}
model = keras.saving.load_model(sys.argv[1], safe_mode=True)
logits = model.predict(np.load("x.npy"), verbose=0).tolist()
print(json.dumps([logits, model.get_layer("classes").classes]))
"""
    out, _ = finish(launch("-c", script, folder / "model.keras", cwd=tmp_path))
    logits, classes = json.loads(out)
    close(np.array(logits), run.model(dataset.test.images))
    assert tuple(classes) == dataset.classes


def test_steps_equal_stock_fit_with_an_l2_penalty():
    """Three epochs of one short batch, with momentum and decay."""
    dataset = easy(train=10)
    recipe = Recipe("test", 3, 16, 0.02, drops=(), decay={"*": 0.1}, label_smoothing=0.2)
    settings = {"recipe": recipe, "precision": "float32", "options": {"init": "he"}}
    ours = training.train("alexnet-cifar", dataset, **settings)
    stock = training.train("alexnet-cifar", dataset, rate=0, **settings).model
    for weight in stock.trainable_weights:
        weight.regularizer = keras.regularizers.L2(0.1 / 2)
    stock.compile(
        keras.optimizers.SGD(0.02, 0.9),
        keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.2),
    )
    stock.fit(dataset.train.images, np.eye(4)[dataset.train.labels], epochs=3, verbose=0)
    for got, expected in zip(ours.model.get_weights(), stock.get_weights(), strict=True):
        close(got, expected, 1e-3)


def test_a_seed_fixes_the_run():
    first, again, other = (
        training.train("nin-mnist", easy(8, 4), seed=seed, epochs=1, normalisation="unit").model
        for seed in (1, 1, 2)
    )
    same_weights(first, again)
    assert not np.array_equal(first.get_weights()[0], other.get_weights()[0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate": 1e12, "clip_norm": None}, "diverged"),
        ({"rate": 30, "options": {"activate_classes": True, "width": 0.1}}, "collapsed"),
        ({"rate": 0, "epochs": 7, "options": {"init": "paper"}}, "no better than guessing"),
    ],
)
def test_a_failed_run_says_why_and_leaves_no_result(tmp_path, changes, message):
    settings = {"epochs": 3, "batch_size": 4, "normalisation": "unit", "precision": "float32"}
    with pytest.raises(ConvbookError, match=message):
        training.train("nin-mnist", easy(), tmp_path, **settings | changes)
    assert {path.name for path in tmp_path.iterdir()} <= {".lock", "curves.png", "checkpoints"}


def test_a_failure_keeps_the_checkpoints_and_lets_another_run_take_the_folder(tmp_path):
    settings = {"batch_size": 1, "epochs": 2, "normalisation": "none", "precision": "float32"}

    def blind(shape, classes):
        without_tint = keras.layers.LayerNormalization((1, 2))
        layers = [without_tint, keras.layers.Rescaling(1e-3), keras.layers.Flatten()]
        return chain(shape, [*layers, keras.layers.Dense(classes)])

    with pytest.raises(ConvbookError, match="no better than guessing"):
        training.train(blind, easy(), tmp_path, rate=0, **settings)
    kept = {path.name: path.read_bytes() for path in tmp_path.glob("checkpoints/step-*")}
    assert kept
    assert training.train(linear, easy(), tmp_path).error == 0
    assert {path.name: path.read_bytes() for path in tmp_path.glob("failed-1/*")} == kept


def test_a_model_that_is_right_is_kept_though_its_loss_has_hardly_moved():
    settings = {"weights": "alexnet-cifar@cifar10", "rate": 1e-8, "batch_size": 4}
    run = training.train("alexnet-cifar", easy(side=32), recipe="head", **settings)
    assert run.history[-1]["loss"] > 0.99 * np.log(4)
    assert run.error == 0


def test_a_test_split_of_one_picture_and_its_copy_is_no_collapse():
    dataset = replace(easy(), test=easy().test.select(np.array([0, 0])))
    assert training.train(linear, dataset).error == 0


def test_a_short_last_batch_weighs_only_as_much_as_its_images():
    """One image more than a batch must move neither the weights nor the averages much more."""

    def network(shape, classes):
        norm = [keras.layers.GlobalAveragePooling2D(), keras.layers.BatchNormalization(name="norm")]
        return chain(shape, [*norm, keras.layers.Dense(classes, kernel_initializer="zeros")])

    recipe = Recipe("plain", 1, 64, 0.1, drops=(), momentum=0)
    even, odd = (
        training.train(network, easy(count), recipe=recipe, precision="float32").network
        for count in (64, 65)
    )
    close(odd.layers[-1].kernel.numpy(), even.layers[-1].kernel, 0.1)
    close(odd.layers[-1].bias.numpy() + 1, even.layers[-1].bias.numpy() + 1, 0.005)
    variances = (net.get_layer("norm").moving_variance.numpy() for net in (odd, even))
    close(*variances, 0.05)


def test_a_batch_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda: 2e9)
    with pytest.raises(ConvbookError, match=r"10000 images needs about .* 2.0 GB are free"):
        training.train("nin-mnist", "sample", batch_size=10_000)


def test_the_free_memory_follows_a_limit_on_the_process():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 10**9, limits[1]))
    try:
        assert 5e8 < memory.free_bytes() < 1e9
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def untrained(seed, classes="abcdefghij"):
    keras.utils.set_random_seed(seed)
    head = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(len(classes))])
    steps = [keras.layers.Rescaling(0.03, -3), preprocessing.Crop(5), preprocessing.Mirror()]
    return classifier((8, 8, 3), steps, head, classes)


def labelled_by(probabilities, images, classes="abcdefghij"):
    pair = (images, probabilities.argmax(-1))
    return data.from_arrays(pair, pair, classes)


NOISE = np.random.default_rng(0).integers(0, 256, (57, 8, 8, 3), "uint8")


def test_ten_crop_averages_ten_softmaxes():
    model = untrained(0)
    views = [NOISE[:, i : i + 5, j : j + 5] for i, j in [(0, 0), (0, 3), (3, 0), (3, 3), (1, 1)]]
    views += [view[:, :, ::-1] for view in views]
    mean = np.mean([plain.softmax(np.array(model.network(v * 0.03 - 3))) for v in views], 0)
    dataset = labelled_by(mean, NOISE)
    assert training.evaluate(model, dataset, ten_crop=True)["error"] == 0
    assert training.evaluate(model, dataset)["error"] > 20


def test_an_ensemble_averages_probabilities_and_matches_classes_by_name():
    first, second = untrained(0), untrained(1, "jihgfedcba")
    a, b = (plain.softmax(np.array(model(NOISE))) for model in (first, second))
    dataset = labelled_by(a + b[:, ::-1], NOISE)
    assert training.evaluate([first, second], dataset)["error"] == 0
    assert training.evaluate(first, dataset)["error"] > 20
    with pytest.raises(ConvbookError, match="does not know the class 'T-shirt/top'"):
        training.evaluate(first, "sample")


def test_the_frame_suits_the_model():
    def frame(model, side):
        return image_size.usual_frame(
            networks.resolve(model), training.recipe_for(model), easy(1, 1, side).train.shape
        )

    assert frame("densenet-bc-100-12", 224) == (32, 32, 3)
    assert frame("densenet-bc-100-12", 28) == (28, 28, 3)
    assert frame("alexnet-cifar", 16) == (32, 32, 3)
    assert frame("alexnet", 28) == (256, 256, 3)


@pytest.mark.parametrize(
    ("cards", "flags", "expected"),
    [
        ([("T4", 7)], "", "float16"),
        ([("A100", 8)], "", "bfloat16"),
        ([("A100", 8), ("P100", 6)], "avx512_bf16", "float32"),
        ([], "avx2 avx512_bf16", "bfloat16" if TENSORFLOW else "float32"),
        ([], "avx2 fma", "float32"),
    ],
)
def test_precision_follows_the_hardware(monkeypatch, cards, flags, expected):
    monkeypatch.setattr(hardware, "gpus", lambda: cards)
    monkeypatch.setattr(hardware, "_cpu_field", lambda name: flags)
    assert hardware.choose_precision() == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"model": "alexnet-cifar", "epochs": 4, "crop": None},
        {"model": "nin-mnist", "epochs": 3, "batch_size": 32, "rate": 0.1},
        {"model": "densenet-bc-16-12", "epochs": 3},
    ],
    ids=lambda settings: settings["model"],
)
def test_each_family_learns_the_whole_sample_in_a_few_epochs(settings):
    assert training.train(data="sample", verbose=False, **settings).error < 15
