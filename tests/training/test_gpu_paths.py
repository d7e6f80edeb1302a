"""Every path that a GPU would take, on CPUs that stand in for it."""

import keras
import numpy as np
import pytest
from helpers import chain, close, easy, linear, needs_tensorflow, normal

from convbook import ConvbookError, chapter, layers, models, training
from convbook.devices import engines, feed
from convbook.models import towers
from convbook.training import Recipe
from convbook.training.health import TrainingFailed
from convbook.training.step import Learner, Step

pytestmark = needs_tensorflow


@pytest.mark.as_gpu
@pytest.mark.parametrize(
    ("precision", "xla", "replicas"),
    [
        ("float32", False, 2),
        ("float32", True, 1),
        ("float16", True, 2),  # T4
        ("float16", False, 1),
        ("bfloat16", True, 2),  # A100
    ],
)
@pytest.mark.parametrize("model", ["alexnet-cifar", "nin-mnist", "densenet-bc-10-4", "resnet-8"])
def test_every_family_learns_on_a_gpus_paths(gpus, model, precision, xla, replicas):
    gpus("Tesla T4", 2)
    run = training.train(
        model, easy(8, 4), replicas=replicas, precision=precision, xla=xla, epochs=6,
        normalisation="standardize", crop=12, frame=16, rate=0.03,
        options={"dropout": 0.1} if model != "resnet-8" else {},
    )  # fmt: skip
    assert run.record["execution"] == {
        "precision": precision, "replicas": replicas, "workers": 1, "xla": xla,
    }  # fmt: skip
    assert run.history[-1]["loss"] < run.history[0]["loss"]
    assert {layer.dtype_policy.name for layer in run.network.layers} == {"float32"}


@pytest.mark.as_gpu
@pytest.mark.parametrize("model", ["alexnet", "nin-imagenet"])
def test_the_photo_networks_step_as_on_a_t4(gpus, model):
    gpus("Tesla T4", 2)
    run = training.train(model, easy(2, 2), epochs=1, frame=72, crop=68)
    assert np.isfinite(run.history[0]["loss"])


@pytest.mark.parametrize(
    ("card", "count", "device", "precision"),
    [
        ("Tesla P100", 1, "Tesla P100", "float32"),
        ("Tesla T4", 1, "Tesla T4", "float16"),
        ("NVIDIA A100", 3, "3 x NVIDIA A100", "bfloat16"),
    ],
)
def test_the_defaults_follow_the_cards(gpus, capsys, card, count, device, precision):
    assert not engines.create().xla
    gpus(card, count)
    record = training.train(linear, easy(), epochs=1).record
    assert capsys.readouterr().out.splitlines()[0] == f"Device: {device}"
    assert record["hardware"]["gpus"] == [card] * count
    assert record["execution"] == {
        "precision": precision, "replicas": count, "workers": 1, "xla": True,
    }  # fmt: skip
    with pytest.raises(ConvbookError, match=f"4 GPUs are needed and {count} are visible"):
        training.train(linear, easy(), replicas=4)


def test_any_sequence_of_runs_works_in_one_process(gpus):
    gpus("Tesla P100", 3)
    for classes, replicas in ((4, 2), (3, 2), (2, 3), (4, 1)):
        dataset = easy(classes=classes)
        run = training.train(linear, dataset, epochs=1, replicas=replicas)
        assert training.evaluate(run.model, dataset, replicas=2) == run.record["test"]


def test_the_chapters_compute_with_all_of_float32(gpus):
    import tensorflow as tf

    convolution, x = keras.layers.Conv2D(4, 3), normal(1, 8, 8, 16)
    exact = convolution(x)
    gpus("NVIDIA A100")
    tf.config.experimental.enable_tensor_float_32_execution(True)  # as in a new process
    assert np.abs(convolution(x) - exact).max() > 1e-4
    chapter.begin()
    close(convolution(x), exact, 1e-6)


def test_class_maps_train_on_a_cpu_in_bfloat16_under_xla():
    def network(input_shape, num_classes):
        maps = layers.MLPConv((48, 48, num_classes), 3, activate_last=False)
        return chain(input_shape, [maps, keras.layers.GlobalAveragePooling2D()])

    run = training.train(network, easy(64, 100), precision="bfloat16", xla=True, batch_size=16)
    assert run.history[-1]["test_error"] == 0


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("alexnet-cifar", {"xla": False, "frame": 32, "precision": "bfloat16"}),
        ("densenet-bc-10-4", {"options": {"synchronized": True}, "mirror": True}),
    ],
)
def test_without_xla_every_operation_of_a_step_has_a_gpu_kernel(gpus, monkeypatch, model, settings):
    import tensorflow as tf
    from tensorflow.python.framework import kernels

    if not tf.test.is_built_with_cuda():
        pytest.skip("this TensorFlow lists no GPU kernels")

    def has_kernel(node):
        def admits(rule):
            return node.attr[rule.name].type in (0, *rule.allowed_values.list.type)

        listed = kernels.get_registered_kernels_for_op(node.op).kernel
        return any(
            kernel.device_type in ("GPU", "DEFAULT") and all(map(admits, kernel.constraint))
            for kernel in listed
        )

    def trace_only(*arguments, original=tf.while_loop, **options):
        original(*arguments, **options)
        raise Traced(tf.compat.v1.get_default_graph().as_graph_def())

    class Traced(Exception):
        pass

    gpus("Tesla T4", 2)
    monkeypatch.setattr(tf, "while_loop", trace_only)
    with pytest.raises(Traced) as traced:
        training.train(model, easy(8, 4), **settings)
    functions = traced.value.args[0].library.function
    nodes = [node for f in functions if not f.attr["_XlaMustCompile"].b for node in f.node_def]
    assert len(nodes) > 500
    on_host = {(node.op, node.device) for node in nodes if not has_kernel(node)}
    assert on_host == {("Split", "/device:CPU:0")}


def test_towers_go_to_the_first_two_gpus(gpus, monkeypatch):
    gpus("Tesla T4", 2)
    asked, device = set(), keras.device
    monkeypatch.setattr(keras, "device", lambda name: asked.add(name) or device(name))
    towers.split(models.build("alexnet", 2, (68, 68, 3)))
    assert asked == {"gpu:0", "gpu:1"}


@pytest.mark.as_gpu
def test_a_device_that_runs_out_of_memory_says_so():
    import tensorflow as tf

    def step(state, batch):
        return {}, {"x": tf.fill([batch["size"][0], 2**20], 1.0)}

    with pytest.raises(ConvbookError, match="ran out of memory: lower the batch size"):
        engines.create().program(step, {})({"size": np.array([2**30], "int32")})


def test_float16_scales_the_loss_and_skips_a_step_that_overflows():
    def step(loss_scale, gain):
        dense = keras.layers.Dense(2, kernel_initializer="zeros", dtype="mixed_float16")
        tail = keras.layers.Rescaling(gain, dtype="float32")
        model = chain((1, 1, 1), [keras.layers.Flatten(), dense, tail])
        saved = {"loss_scale": np.float32(loss_scale)}
        learner = Learner(model, Recipe("r", 1, 1, 1), engines.create(), 0, "float16", saved=saved)
        batch = np.ones((1, 1, 1, 1), "uint8"), np.zeros(1, "int32")
        learner.learn(feed.send_batch(batch, learner.engine), [Step(0, 1, 1.0, True)])
        return learner.arrays(learner.state)

    assert not step(1, 1e-8)["weights0"].any()  # too small for float16
    close(step(2**15, 1e-8)["weights0"], [5e-9, -5e-9] * 2, 0.01)
    overflowed = step(2**20, 1)
    assert not overflowed["weights0"].any()
    assert overflowed["loss_scale"] == 2**19


def loud(input_shape, num_classes):
    """Its outputs overflow float16 for a white image, and for no image of `easy`."""
    only_white = keras.layers.ReLU(threshold=250)
    images = keras.Input(input_shape)
    means = keras.layers.GlobalAveragePooling2D()(images)
    features = (means - 128) / 64 + only_white(means) * 1000
    return keras.Model(images, keras.layers.Dense(num_classes)(features))


def test_a_batch_that_overflows_float16_does_not_end_the_run(gpus, monkeypatch):
    gpus("Tesla T4")
    dataset, scales, learn = easy(), [], Learner.learn
    dataset.train.images[0] = dataset.test.images[0] = 255

    def watched(self, batches, steps):
        learn(self, batches, steps)
        scales.append(self.arrays(["loss_scale"])["loss_scale"])

    monkeypatch.setattr(Learner, "learn", watched)
    settings = {"epochs": 15, "batch_size": 16, "shift": 0, "normalisation": "none", "rate": 0.5}
    run = training.train(loud, dataset, **settings)
    assert run.record["execution"]["precision"] == "float16"
    assert run.error <= 100 / 32
    assert run.history[-1]["error"] == pytest.approx(75 / 4)  # one batch in four counts as guessed
    assert scales[-1] > 2**12  # or the gradients of the other images would underflow

    dataset.train.images[:] = 255
    with pytest.raises(TrainingFailed, match="float16 kept overflowing"):
        training.train(loud, dataset, **settings | {"batch_size": 1})
