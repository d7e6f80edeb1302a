"""Counts, sizes and first weights, against the papers and their authors' files."""

import functools

import keras
import numpy as np
import plain
import pytest
from helpers import close, normal, randomise, value_and_gradients

from convbook import ConvbookError, catalogue, layers, models

build = functools.lru_cache(4)(models.build)
COUNTS = {
    "alexnet": 60_965_224,
    "alexnet-half": 59_798_312,
    "alexnet-conv6": 60_965_224 + 590_080,
    "alexnet-cifar": 2_112_970,
    "nin-cifar": 966_986,
    "nin-cifar-caffe": 966_986,
    "nin-svhn": 1_986_026,
    "nin-mnist": 349_674,
    "nin-imagenet": 7_595_176,
    "nin-baseline": 4_864 + 2 * 102_464 + 4 * 4 * (9 * 64 + 1) * 10 + 1_610,
    "densenet-40-12": 1_037_818,
    "densenet-100-12": 7_096_858,
    "densenet-100-24": 27_480_346,
    "densenet-bc-100-12": 793_150,
    "densenet-bc-250-24": 15_582_382,
    "densenet-bc-190-40": 25_881_390,
    "densenet-121": 8_062_504,
    "densenet-161": 28_900_936,
    "densenet-169": 14_307_880,
    "densenet-201": 20_242_984,
    "densenet-264": 33_736_232,
}


def shapes(model, *prefixes):
    return [layer.output.shape[1:] for layer in model.layers if layer.name.startswith(prefixes)]


def trainable(model):
    return sum(np.prod(weight.shape) for weight in model.trainable_weights)


@pytest.mark.parametrize(("name", "count"), COUNTS.items())
def test_parameter_count(name, count):
    assert catalogue.MODELS.keys() <= COUNTS.keys()
    assert build(name).count_params() == count


def test_counts_with_other_classes_and_sizes():
    assert build("nin-cifar", 100).count_params() == 984_356
    assert trainable(build("densenet-bc-100-12", 100)) == 800_032
    assert build("alexnet-cifar", None, (32, 32, 3)).count_params() == 3_672_906
    assert build("alexnet", towers=False).count_params() == 62_378_344
    assert build("nin-cifar", head="dense").count_params() == 966_986 + 6_410


@pytest.mark.parametrize(("name", "millions"), [("resnet-110", 1.7), ("resnet-164", 1.7)])
def test_resnets_have_the_size_in_the_densenet_paper(name, millions):
    model = build(name)
    assert round(trainable(model) / 1e6, 1) == millions
    on_path = [w for w in model.weights if w.name == "kernel" and "shortcut" not in w.path]
    assert f"resnet-{len(on_path)}" == name


def test_summaries_count_the_arithmetic():
    alexnet = models.summarise(build("alexnet"))
    assert (alexnet.parameters, alexnet.multiplications) == (60_965_224, 724_406_816)
    small = {row.name: row for row in models.summarise(build("alexnet-cifar")).rows}
    assert small["local4"].multiplications == 6 * 6 * 9 * 64 * 32
    # torchvision states 2.83 G for its DenseNet-121.
    assert round(models.summarise(build("densenet-121")).multiplications / 1e9, 2) == 2.83


def test_feature_map_sizes():
    assert shapes(build("alexnet"), "conv", "pool") == [
        *[(55, 55, 96), (27, 27, 96), (27, 27, 256), (13, 13, 256)],
        *[(13, 13, 384), (13, 13, 384), (13, 13, 256), (6, 6, 256)],
    ]
    sides = [shape[0] for shape in shapes(build("alexnet", overlap=False), "conv", "pool")]
    assert sides == [55, 28, 26, 13, 13, 13, 11, 6]
    for name, expected in [("cifar", [32, 16, 8]), ("mnist", [28, 14, 7])]:
        assert [shape[0] for shape in shapes(build(f"nin-{name}"), "mlpconv")] == expected
    assert [shape[0] for shape in shapes(build("nin-imagenet"), "mlpconv")] == [54, 27, 13, 6]


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("densenet-40-12", [160, 160, 304, 304, 448]),
        ("densenet-c-40-12", [160, 80, 224, 112, 256]),
        ("densenet-b-40-12", [88, 88, 160, 160, 232]),
        ("densenet-bc-100-12", [216, 108, 300, 150, 342]),
    ],
)
def test_densenet_channels(name, channels):
    found = shapes(build(name), "block", "transition")
    assert found == [(side, side, c) for side, c in zip([32, 16, 16, 8, 8], channels, strict=True)]


@pytest.mark.parametrize(
    ("name", "options", "path", "mean", "std"),
    [
        ("alexnet", {}, "conv3/kernel", 0, 0.01),
        ("alexnet", {}, "conv1/bias", 0, 0),
        ("alexnet", {}, "conv2/bias", 1, 0),
        ("alexnet", {}, "conv3/bias", 0, 0),
        ("alexnet", {}, "fc7/bias", 1, 0),
        ("alexnet", {"init": "2012"}, "conv4/kernel", 0, 0.03),
        ("alexnet-cifar", {}, "conv1/kernel", 0, 1e-4),
        ("alexnet-cifar", {}, "local3/kernel", 0, 0.04),
        ("nin-cifar", {}, "mlpconv1/conv2/kernel", 0, 0.05),
        ("nin-cifar", {"num_classes": 100}, "mlpconv1/conv1/kernel", 0, 0.001),
        ("nin-imagenet", {}, "mlpconv4/conv3/kernel", 0, 0.01),
        ("densenet-40-12", {}, "block3/layer12_3x3/conv/kernel", 0, (2 / (9 * 12)) ** 0.5),
        ("densenet-40-12", {}, "classifier/kernel", 0, (3 * 448) ** -0.5),
    ],
)
def test_first_weights(name, options, path, mean, std):
    keras.utils.set_random_seed(0)
    (values,) = (w.numpy() for w in build(name, **options).weights if w.path == path)
    assert values.std() == pytest.approx(std, rel=0.04)
    assert values.mean() == pytest.approx(mean, abs=std / 10)


def test_alexnet_is_the_papers_network():
    model, x = models.build("alexnet", 5, (68, 68, 3)), 80 * normal(2, 68, 68, 3)
    w = iter(randomise(model))

    def normalise_and_pool(x):
        return plain.pool(np.concatenate([plain.lrn(h) for h in np.split(x, 2, -1)], -1), 3)

    h = plain.conv(np.pad(x, [(0, 0), (0, 3), (0, 3), (0, 0)]), next(w), next(w), 4, "valid")
    h = normalise_and_pool(plain.relu(h))
    h = normalise_and_pool(plain.relu(plain.two_towers(h, next(w), next(w))))
    h = plain.relu(plain.conv(h, next(w), next(w)))
    for _ in range(2):
        h = plain.relu(plain.two_towers(h, next(w), next(w)))
    h = plain.pool(h, 3).reshape(2, -1)
    for _ in range(2):
        h = plain.relu(h @ next(w) + next(w)) / 2
    close(model(x), h @ next(w) + next(w))


@pytest.mark.parametrize("shape", [(24, 24, 3), (21, 26, 1)])
def test_alexnet_cifar_is_its_authors_network(shape):
    model, x = models.build("alexnet-cifar", 10, shape), 80 * normal(2, *shape)
    w, constants = iter(randomise(model)), (9, 0.001 / 9, 0.75, 1)
    h = plain.lrn(plain.pool(plain.relu(plain.conv(x, next(w), next(w))), 3), *constants)
    h = plain.pool(plain.lrn(plain.relu(plain.conv(h, next(w), next(w))), *constants), 3)
    for _ in range(2):
        h = plain.relu(plain.locally_connected(h, next(w), next(w)))
    close(model(x), h.reshape(2, -1) @ next(w) + next(w))


def test_alexnet_takes_a_float32_step_at_batch_128():
    x, upstream = normal(128, 224, 224, 3), normal(128, 1000)
    _, gradients = value_and_gradients(build("alexnet"), x, upstream)
    assert all(np.isfinite(gradient).all() and np.any(gradient) for gradient in gradients)


def test_options_switch_what_the_papers_ablate():
    def count(kind, name, **options):
        return sum(isinstance(layer, kind) for layer in build(name, **options).layers)

    lrn, dropout = layers.LocalResponseNormalization, keras.layers.Dropout
    assert [count(lrn, "alexnet-cifar", lrn=on) for on in (True, False)] == [2, 0]
    assert [count(dropout, "alexnet-cifar", dropout=rate) for rate in (0, 0.5)] == [0, 2]
    assert [count(dropout, "nin-mnist", dropout=rate) for rate in (0, 0.5)] == [0, 2]
    assert count(dropout, "nin-mnist", head="dense-dropout") == 3
    assert build("alexnet-cifar", overlap=False).get_layer("pool1").pool_size == (2, 2)
    tanh = build("alexnet-cifar", activation="tanh")
    assert {tanh.get_layer(n).activation for n in ("conv1", "local4")} == {keras.activations.tanh}
    linear = build("nin-cifar", mlpconv=False)
    assert [w.shape for w in linear.weights[::2]] == [
        *[(5, 5, 3, 96), (5, 5, 96, 192), (3, 3, 192, 10)]
    ]


@pytest.mark.parametrize("name", ["alexnet-cifar", "nin-mnist", "densenet-bc-10-4", "resnet-8"])
def test_stock_fit_trains_them_in_mixed_precision(name):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        keras.utils.set_random_seed(0)
        options = {"init": "he", "dropout": 0} if "init" in models.options(name) else {}
        model = models.build(name, 2, (12, 12, 1), **options)
    finally:
        keras.config.set_dtype_policy("float32")
    labels = np.arange(10) % 2
    x = normal(10, 12, 12, 1) + labels[:, None, None, None].astype("float32")
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.SGD(0.003), loss)
    losses = model.fit(x, labels, batch_size=6, epochs=6, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert model.output.dtype == "float32"


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("vgg", {}, "no model called 'vgg'"),
        ("densenet-bc-101-12", {}, r"6n \+ 4, such as 100 or 106"),
        ("densenet-4-12", {}, "such as 7 or 10"),
        ("densenet-40-0", {}, "growth rate from 1"),
        ("densenet-100000-12", {}, "too deep"),
        ("resnet-21", {}, "such as 20 or 26"),
        ("nin-cifar", {"lrn": False}, "no option `lrn`"),
        ("nin-cifar", {"head": "max"}, "`head` must be one of"),
        ("nin-cifar", {"num_classes": 0}, "`num_classes`"),
        ("alexnet-cifar", {"lrn": "no"}, "`lrn` must be true or false"),
        ("alexnet-cifar", {"activation": "rleu"}, "no activation called 'rleu'"),
        ("alexnet", {"input_shape": (28, 28, 1)}, "use larger images"),
        ("densenet-121", {"input_shape": (12, 12, 3)}, "use larger images"),
        ("nin-cifar", {"input_shape": (32, 32)}, "height, width, channels"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(ConvbookError, match=message):
        models.build(name, **arguments)
