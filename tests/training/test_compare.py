import keras
import numpy as np
import pytest
from helpers import easy, same_weights
from scipy import stats

from convbook import ConvbookError, figures, training

SETTINGS = {"epochs": 2, "batch_size": 32, "precision": "float32", "verbose": False}


def linear(input_shape, num_classes):
    return keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(num_classes)])


ARMS = {"base": linear, "$slow$ a/b": {"model": linear, "rate": 1e-4}}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    return training.compare(ARMS, easy(), folder, **SETTINGS), folder


def test_each_arm_and_seed_is_an_ordinary_run(compared):
    result, _ = compared
    alone = training.train(linear, easy(), seed=2, rate=1e-4, **SETTINGS)
    same_weights(result.runs["$slow$ a/b"][2].model, alone.model)
    assert [run.record["seed"] for run in result.runs["base"]] == [0, 1, 2]


def test_the_difference_is_welchs_by_hand(compared):
    result, _ = compared
    base, slow = map(np.array, result.errors.values())
    variances = np.array([base.var(ddof=1), slow.var(ddof=1)]) / 3
    freedom = variances.sum() ** 2 / (variances**2 / 2).sum()
    margin, gap = stats.t.ppf(0.975, freedom) * variances.sum() ** 0.5, slow.mean() - base.mean()
    (estimate,) = result.differences.values()
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx(
        (gap - margin, gap, gap + margin)
    )
    assert f"{gap:.2f} ({gap - margin:.2f} to {gap + margin:.2f})" in str(result)
    assert "It has rate 0.0001, not 0.02." in str(result)


def test_only_what_is_missing_is_trained(compared):
    result, folder = compared
    stamps = {path: path.stat().st_mtime_ns for path in folder.glob("*/model.keras")}
    more = training.compare(
        ARMS | {"named": "densenet-bc-10-2"}, easy(), folder, seeds=1, **SETTINGS
    )
    assert len(stamps) == 6
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}
    assert more.errors["base"] == result.errors["base"][:1]
    assert "one seed gives no interval" in str(more)


def test_figures_take_runs(compared):
    result, _ = compared
    (panel,) = result.figure().axes
    assert len(panel.lines) == 2 * 3 * 2
    label = panel.get_legend().get_texts()[-1]
    assert (label.get_text(), label.get_parse_math()) == ("$slow$ a/b, test", False)

    run = result.runs["base"][0]
    assert figures.curves(run).axes[1].lines[1].get_ydata()[-1] == run.error
    assert (
        figures.efficiency(result.runs).axes[0].lines[0].get_xdata()[0] == (16 * 16 * 3 + 1) * 4e-3
    )
    assert len(figures.histories(dict.fromkeys("abcdefghi", run), ["error"]).axes[0].lines) == 9
    assert figures.top_classes(run, easy().test.images[:2], "ab").axes
    assert figures.cost_by_layer(run).axes


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ({"base": linear}, "two or more arms"),
        ({"a": linear, "A": linear}, "share a folder"),
        ({"a": linear, "b": "vgg"}, "no model called 'vgg'"),
        ({"a": linear, "b": {"rate": 1}}, "has no network"),
        ({"a": linear, "b": {"model": linear, "seed": 1}}, "cannot set `seed`"),
        ({"a": linear, "b": (linear, {"epoch": 1})}, "cannot set `epoch`"),
    ],
)
def test_a_faulty_arm_is_refused_before_any_training(arms, message, tmp_path):
    with pytest.raises(ConvbookError, match=message):
        training.compare(arms, easy(), tmp_path)
    assert not list(tmp_path.iterdir())
