"""convbook's side of the benchmark, and the description of a network that the peers build."""

from timing import REQUEST, STARTED, TOGETHER, alone, peak_megabytes, rate  # isort: skip

import contextlib
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import convbook

convbook.start()

import keras  # noqa: E402

from convbook import catalogue, data, layers, models, training  # noqa: E402
from convbook.training import classifier, engine, hardware, provenance  # noqa: E402
from convbook.training.evaluation import Predictor  # noqa: E402
from convbook.training.learner import Learner  # noqa: E402
from convbook.training.loop import Loop  # noqa: E402


def machine() -> dict[str, Any]:
    precision = hardware.choose_precision()
    side = 8192 if hardware.gpus() else 2048
    a = keras.ops.cast(keras.random.normal((side, side)), precision)
    products = rate(lambda: float(keras.ops.matmul(a, a)[0, 0]), 1)
    return provenance.describe() | {"precision": precision, "flops": products * 2 * side**3}


def default_recipe() -> training.Recipe:
    """With the preprocessing and augmentation that colour photos get by default."""
    return training.recipe_for(REQUEST["model"], "short", "cifar10")


def operations(layer: keras.Layer) -> list[list]:
    """A layer as plain operations."""
    config = layer.get_config()
    if isinstance(layer, layers.MLPConv):
        return [operation for part in layer.convolutions for operation in operations(part)]
    if isinstance(layer, layers.DenseBlock):
        return [
            ["concatenate", [op for part in parts for op in [["norm"], *operations(part.conv)]]]
            for parts in layer.by_layer()
        ]
    if isinstance(layer, layers.Transition):
        return [["norm"], *operations(layer.composite.conv), ["pool", "mean", 2, "valid"]]
    if isinstance(layer, layers.Convolution):
        settings = [config[key] for key in ("filters", "kernel_size", "strides", "padding")]
        operation = ["conv", *settings, layer.towers, layer.use_bias]
    else:
        kind, *keys = {
            "BatchNormReLU": ["norm"],
            "ClassicDropout": ["dropout", "rate"],
            "Dropout": ["dropout", "rate"],
            "Dense": ["dense", "units"],
            "Flatten": ["flatten"],
            "GlobalAveragePooling2D": ["average"],
            "LocallyConnected": ["local", "filters"],
            "LocalResponseNormalization": ["lrn", "size", "alpha", "beta", "k", "towers"],
            "MaxPooling2D": ["pool"],
            "ZeroPadding2D": ["pad", "padding"],
        }[type(layer).__name__]
        operation = [kind, *map(config.get, keys)]
        if kind == "pool":
            operation += ["max", layer.pool_size[0], layer.padding]
    return [operation, ["relu"]] if config.get("activation") == "relu" else [operation]


def describe() -> dict[str, Any]:
    entry = catalogue.lookup(REQUEST["model"])
    side = REQUEST["side"] or entry.side
    model = models.build(REQUEST["model"], None, (side, side, 3), **default_recipe().options)
    summary = models.summarise(model)
    first = next(row.multiplications for row in summary.rows if row.multiplications)
    if isinstance(model.layers[1], layers.MLPConv):
        opening = model.layers[1]
        first = np.prod(opening.weights[0].shape) * np.prod(opening.output.shape[1:3])
    return {
        "side": side,
        "classes": entry.classes,
        "parameters": summary.parameters,
        # Forward, and two gradients; the images need none.
        "flops": int(2 * (3 * summary.multiplications - first)),
        "operations": [op for layer in model.layers[1:-1] for op in operations(layer)],
    }


def random_images(count: int, side: int, classes: int) -> data.Dataset:
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (count, side, side, 3), "uint8")
    labels = random.integers(0, classes, count)
    return data.from_arrays((images, labels), (images[:2], labels[:2]), class_names(classes))


def class_names(classes: int) -> list[str]:
    return [str(index) for index in range(classes)]


def speed() -> dict[str, Any]:
    """The second of two whole epochs of `train`, which is what the command line calls."""
    recipe, batch = default_recipe(), REQUEST["batch"]
    side = REQUEST["side"] + (recipe.frame - recipe.crop if recipe.crop else 0)
    recipe = replace(recipe, frame=side, crop=recipe.crop and REQUEST["side"])
    work, most = (5e13, 400) if hardware.gpus() else (8e11, 45)
    steps = int(np.clip(work / (REQUEST["flops"] * batch), 3, most))
    dataset = random_images(steps * batch, side, REQUEST["classes"])
    step, result, learners = Learner.step, {}, []

    def noted(learner: Learner, *args: Any, **kwargs: Any) -> None:
        step(learner, *args, **kwargs)
        if not learners:
            learner.totals()
            result["start"] = time.perf_counter() - STARTED
            learners.append(learner)

    def second_epoch(loop: Loop, _first: int) -> None:
        loop.position.seconds = 0.0
        with alone():
            loop._train(1)
        result.update(train=loop.count / loop.position.seconds, memory=peak_megabytes())
        raise StopIteration

    with (
        mock.patch.object(Learner, "step", noted),
        mock.patch.object(Loop, "_summarise", second_epoch),
        contextlib.suppress(StopIteration),
    ):
        training.train(
            REQUEST["model"], dataset, recipe=recipe, epochs=2, batch_size=batch,
            precision=REQUEST.get("precision", "auto"), verbose=False,
        )  # fmt: skip
    assert classifier.network_of(learners[0].model).input_shape[1] == REQUEST["side"]
    if TOGETHER:
        return result
    predictor = Predictor(learners[0].model, engine.create())
    images = (dataset.train.images[:batch], dataset.train.labels[:batch])
    predictor(images)
    return result | {"infer": rate(lambda: predictor(images), batch, 2)}


def memory() -> dict[str, Any]:
    """The process's peak after one step and, if asked, what a second step adds while it runs."""
    recipe, batch = default_recipe(), REQUEST["batch"]
    model = classifier.assemble(REQUEST["model"], recipe, (32, 32, 3), class_names(10))
    learner = Learner(model, recipe, engine.create(1, REQUEST["xla"]))
    train = random_images(batch, 32, 10).train

    def step() -> float:
        learner.step((train.images, train.labels), batch, 0, 0.01, first=True)
        assert np.isfinite(learner.totals()[0])
        return peak_megabytes()

    def status(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) * 1024 / 1e6

    result = {"memory": step()}
    if REQUEST["tensors"]:
        Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the peak so far
        before = status("VmRSS:")
        step()
        result["step"] = status("VmHWM:") - before
    return result


tasks = {"machine": machine, "describe": describe, "speed": speed, "memory": memory}
print(json.dumps(tasks[REQUEST["task"]]()))
