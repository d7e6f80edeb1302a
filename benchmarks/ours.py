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
from watched import Watched, random_images, watching_steps  # noqa: E402

from convbook import catalogue, layers, models, training  # noqa: E402
from convbook.devices import hardware  # noqa: E402
from convbook.training import provenance  # noqa: E402


def machine() -> dict[str, Any]:
    precision = hardware.choose_precision()
    side = 8192 if hardware.gpus() else 2048
    a = keras.ops.cast(keras.random.normal((side, side)), precision)
    products = rate(lambda: float(keras.ops.matmul(a, a)[0, 0]), 1)
    return provenance.describe() | {"precision": precision, "flops": products * 2 * side**3}


def timed_recipe() -> training.Recipe:
    """With the peers' optimizer, and the preprocessing and augmentation of colour photos."""
    return training.recipe_for(REQUEST["model"], REQUEST.get("recipe", "short"), "cifar10")


def operations(layer: keras.Layer) -> list[list]:
    """A layer as plain operations."""
    config = layer.get_config()
    if isinstance(layer, layers.MLPConv):
        steps = [step for part in layer.convolutions for step in (*operations(part), ["relu"])]
        return steps if layer.activate_last else steps[:-1]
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
    side = REQUEST["side"] or entry.input_shape[0]
    model = models.build(REQUEST["model"], None, (side, side, 3), **timed_recipe().options)
    summary = models.summarise(model)
    first = next(row.multiplications for row in summary.rows if row.multiplications)
    opening = model.get_layer(summary.rows[1].name)  # the first row is the input
    if isinstance(opening, layers.MLPConv):
        first = np.prod(opening.weights[0].shape) * np.prod(opening.output.shape[1:3])
    return {
        "side": side,
        "classes": entry.classes,
        "parameters": summary.parameters,
        # Forward, and two gradients; the images need none.
        "flops": int(2 * (3 * summary.multiplications - first)),
        "operations": [
            operation
            for layer in model.layers
            if layer.name not in ("images", "logits")
            for operation in operations(layer)
        ],
    }


def speed() -> dict[str, Any]:
    """The second of two whole epochs of `train`, which is what the command line calls."""
    recipe, batch = timed_recipe(), REQUEST["batch"]
    side = REQUEST["side"] + (recipe.frame - recipe.crop if recipe.crop else 0)
    recipe = replace(recipe, frame=side, crop=recipe.crop and REQUEST["side"])
    work, most = (5e13, 400) if hardware.gpus() else (8e11, 45)
    steps = int(np.clip(work / (REQUEST["flops"] * batch), 3, most))
    dataset = random_images(steps * batch, side, REQUEST["classes"])
    result, times, second_epoch = {}, [], contextlib.ExitStack()

    def before(done: int) -> None:
        if done == steps:
            second_epoch.enter_context(alone())
            times.append(time.perf_counter())

    def after(done: int) -> None:
        result.setdefault("start", time.perf_counter() - STARTED)
        if done == 2 * steps:
            speed = steps * batch / (time.perf_counter() - times.pop())
            result.update(train=speed, memory=peak_megabytes())
            second_epoch.close()

    with watching_steps(after, before):
        run = training.train(
            REQUEST["model"], dataset, recipe=recipe, epochs=2, batch_size=batch,
            precision=REQUEST.get("precision", "auto"), verbose=False,
        )  # fmt: skip
    assert run.network.input_shape[1] == REQUEST["side"]
    if TOGETHER:
        return result
    test = Watched(dataset.train, lambda: times.append(time.perf_counter()))
    training.assess(run.model, replace(dataset, test=test), batch_size=batch)
    # One batch is read ahead, so the third is asked for when the first is done.
    return result | {"infer": (steps - 1) * batch / (time.perf_counter() - times[2])}


class Measured(Exception):
    """Ends a run whose figures have been taken."""


def memory() -> dict[str, Any]:
    """The process's peak after one step and, if asked, what a second step adds while it runs."""
    batch, result = REQUEST["batch"], {}

    def status(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) * 1024 / 1e6

    def after(step: int) -> None:
        if step == 1:
            result["memory"] = peak_megabytes()
            if not REQUEST["tensors"]:
                raise Measured
            Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the peak so far
            result["step"] = -status("VmRSS:")
        elif step == 2:
            result["step"] += status("VmHWM:")
            raise Measured

    dataset = random_images(2 * batch, 32, 10)
    with contextlib.suppress(Measured), watching_steps(after):
        training.train(
            REQUEST["model"], dataset, recipe=timed_recipe(), batch_size=batch,
            precision="float32", xla=REQUEST["xla"], replicas=1, verbose=False,
        )  # fmt: skip
    return result


def one_pixel(input_shape: tuple, num_classes: int) -> keras.Model:
    """One layer that reads one pixel, so that the compiled step has next to nothing to do."""
    images = keras.Input(input_shape)
    return keras.Model(images, keras.layers.Dense(num_classes)(images[:, 0, 0]))


def host() -> dict[str, Any]:
    """The milliseconds of a step on large images, if the device has `room` bytes for them."""
    dataset = random_images(40 * 128, 256, 2)
    dataset.train.images[:, 0, 0] = dataset.train.labels[:, None]  # or the run would collapse
    with mock.patch("convbook.devices.memory.room_for_images", lambda: REQUEST["room"]):
        run = training.train(
            one_pixel, dataset, frame=256, batch_size=128, epochs=6, shift=0,
            normalisation="none", precision="float32", xla=True, verbose=False,
        )  # fmt: skip
    return {"step": 1000 * np.median([entry["seconds"] for entry in run.history[1:]]) / 40}


def first_step() -> dict[str, Any]:
    """The seconds from the call of `train` to the end of its first step, under XLA."""

    def after(_steps: int) -> None:
        raise Measured

    dataset, started = random_images(128, 32, 10), time.perf_counter()
    with contextlib.suppress(Measured), watching_steps(after):
        training.train(
            REQUEST["model"], dataset, recipe=timed_recipe(), batch_size=REQUEST["batch"],
            precision="bfloat16", xla=True, verbose=False,
        )  # fmt: skip
    return {"seconds": time.perf_counter() - started}


tasks = {task.__name__: task for task in (machine, describe, speed, memory, host, first_step)}
print(json.dumps(tasks[REQUEST["task"]]()))
