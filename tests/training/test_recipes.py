import keras
import numpy as np
import pytest

from convbook import catalogue, data, models, training
from convbook.training import recipe_for
from convbook.training.optimizers import sgd


def rules(model, data="cifar10"):
    recipe = recipe_for(model, "paper", data)
    return {w.path: recipe.rule_for(w.path) for w in models.build(model).trainable_weights}


def test_decay_passes_through_momentum():
    weight, velocity = 1.0, 0.0
    for _ in range(2):
        weight, velocity = sgd.descend(weight, velocity, 0.0, 1.0, 0.1, 0.01, 0.9, False)
    assert weight == pytest.approx(0.997101, abs=1e-9)


@pytest.mark.parametrize("nesterov", [False, True])
def test_without_decay_it_is_kerass_sgd(nesterov):
    variable, stock = keras.Variable(1.0), keras.optimizers.SGD(0.1, 0.9, nesterov)
    weight, velocity = 1.0, 0.0
    for gradient in (0.5, -0.2, 0.9):
        stock.apply([keras.ops.array(gradient)], [variable])
        weight, velocity = sgd.descend(weight, velocity, gradient, 1, 0.1, 0, 0.9, nesterov)
    assert weight == pytest.approx(float(variable.numpy()), abs=1e-6)


def test_each_paper_decays_and_scales_the_right_weights():
    assert set(rules("densenet-bc-10-4").values()) == {(1, 1e-4)}
    assert rules("alexnet") == {
        path: (1, 5e-4 if path.endswith("kernel") else 0) for path in rules("alexnet")
    }
    nin = rules("nin-cifar")
    assert [nin[f"mlpconv3/conv{i}/{k}"] for i in (2, 3) for k in ("kernel", "bias")] == [
        *[(1, 1e-4), (2, 0), (0.1, 1e-4), (0.2, 0)]
    ]
    assert rules("nin-cifar", "cifar100")["mlpconv3/conv3/kernel"] == (1, 5e-4)
    small = rules("alexnet-cifar")
    assert [small[f"{name}/kernel"][1] for name in ("conv2", "local3", "fc10")] == [0, 0.004, 0.01]


@pytest.mark.parametrize(
    ("model", "data", "epochs", "rate", "first_epochs_after_a_drop"),
    [
        ("alexnet", "imagenet2012", 90, 0.01, [26, 52, 80]),
        ("alexnet-cifar", "cifar10", 520, 0.001, [501, 511]),
        ("nin-cifar", "cifar10", 260, 0.1, [201, 231]),
        ("densenet-40-12", "cifar10", 300, 0.1, [150, 225]),
        ("densenet-40-12", "svhn_cropped+extra", 40, 0.1, [21, 31]),
        ("densenet-121", "imagenet2012", 90, 0.1, [31, 61]),
    ],
)
def test_schedules(model, data, epochs, rate, first_epochs_after_a_drop):
    recipe = recipe_for(model, "paper", data)
    rates = np.array([recipe.rate_at(7 * epoch, 7) for epoch in range(recipe.epochs)])
    assert (len(rates), rates[0]) == (epochs, rate)
    assert (np.flatnonzero(np.diff(rates)) + 2).tolist() == first_epochs_after_a_drop
    assert rates[-1] == pytest.approx(rate / 10 ** len(first_epochs_after_a_drop))


def test_a_shortened_paper_schedule_starts_at_the_papers_rate():
    run = training.train("nin-mnist", recipe="paper", epochs=1, limit=4, rate=1e-3)
    assert run.history[0]["rate"] == 1e-3


def test_every_recipe_suits_its_model():
    for name in [*catalogue.MODELS, "densenet-40-12", "resnet-20"]:
        for kind in ("short", "paper"):
            for dataset in ("sample", "cifar10", "svhn_cropped"):
                assert recipe_for(name, kind, dataset).options.keys() <= models.options(name).keys()


def test_only_what_is_known_to_be_safe_is_mirrored():
    names = ("cifar10", "imagenette/320px-v2", "mnist", "svhn_cropped", "gtsrb", "arrays")
    assert [name for name in names if recipe_for("nin-cifar", "short", name).mirror] == [*names[:2]]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("model", ["alexnet-cifar", "nin-mnist", "densenet-bc-10-8"])
def test_the_default_recipes_learn_on_every_seed(model, seed):
    dataset = data.load("sample").limit(1200).hold_out(200)
    assert training.train(model, dataset, seed=seed, epochs=2, batch_size=25).error < 60
