import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from convbook import intervals
from convbook.claims import measures
from convbook.claims.claim import Between, Claim, Reaches
from convbook.claims.experiment import experiment
from convbook.claims.results import judge
from convbook.claims.statistics import Difference, Estimate, Ratio, Reading
from convbook.models import inspection

A, B = (experiment(name, "nin-mnist", "mnist") for name in "ab")


def records(**errors):
    return {
        trial.name: {"settings": trial.settings, "test": {"error": error, "top5_error": error - 1}}
        for name, values in errors.items()
        for trial, error in zip(Reading(A if name == "a" else B).trials(), values, strict=False)
    }


@given(st.integers(0, 999), st.integers(2, 6), st.integers(2, 6))
def test_the_intervals_are_welchs_and_students(seed, m, n):
    random = np.random.default_rng(seed)
    first, second = random.normal(9, 1, m), random.normal(8, 3, n)
    a, b = first.var(ddof=1) / m, second.var(ddof=1) / n
    welch = (a + b) ** 2 / (a**2 / (m - 1) + b**2 / (n - 1))
    for ours, centre, variance, freedom in [
        (intervals.difference(first, second), first.mean() - second.mean(), a + b, welch),
        (intervals.mean(first), first.mean(), a, m - 1),
    ]:
        margin = stats.t.ppf(0.975, freedom) * math.sqrt(variance)
        assert (ours.low, ours.high) == pytest.approx((centre - margin, centre + margin))


def test_wilsons_interval_by_hand():
    estimate = intervals.proportion(10.0, 100)
    assert (estimate.low, estimate.high) == pytest.approx((5.523, 17.437), abs=1e-3)


def test_readings_of_the_same_runs_are_paired_and_ratios_are_geometric():
    runs = records(a=[2, 8, 32], b=[1, 2, 4])
    assert Difference(A, Reading(A, "top5_error")).estimate(runs) == Estimate(1, 1, 1)
    assert Ratio(A, B).estimate(runs).value == pytest.approx(4)


@pytest.mark.parametrize(
    ("a", "b", "verdict", "reason"),
    [
        ([9.0, 9.1, 9.2], [8.0, 8.1, 8.2], "held", "It holds if the interval lies above 0"),
        ([8.0, 8.1, 8.2], [9.0, 9.1, 9.2], "contradicted", "It holds if"),
        ([7.0, 9.1, 9.9], [8.0, 8.1, 8.2], "inconclusive at this scale", "It holds if"),
        ([9.0, 9.1], [8.0, 8.1, 8.2], "held", "Only two of three seeds"),
        ([9.0], [8.0, 8.1, 8.2], "not run", "a-1 has no record"),
    ],
)
def test_verdicts(a, b, verdict, reason):
    result = judge(Claim("c", "", "", "", 1.0, Difference(A, B)), "short", records(a=a, b=b))
    assert (result.verdict, result.reason.startswith(reason)) == (verdict, True)


def test_a_record_of_other_settings_does_not_count():
    claim = Claim("c", "", "", "", 1.0, Difference(A.but(rate=0.5), B))
    assert judge(claim, "short", records(a=[9, 9, 9], b=[1, 2, 3])).verdict == "not run"


def test_the_rules_at_their_edges():
    assert Between(4, 9).verdict(Estimate(10, 9.5, 11), None, "short") == "contradicted"
    assert Between(4, 9).verdict(Estimate(8, 7, 9.5), None, "short").startswith("inconclusive")
    worse = Estimate(6, 5.5, 6.5)
    assert [Reaches().verdict(worse, 5, scale)[:4] for scale in ("short", "paper")] == [
        "inco",
        "cont",
    ]
    assert Reaches().verdict(worse, 6, "short") == "held"


def test_epochs_to_an_error_are_interpolated_between_the_middles_of_epochs():
    history = [{"epoch": n + 1, "error": error} for n, error in enumerate([60, 30, 20, 26])]
    assert measures.epochs_to(history, 25) == 2.0
    assert math.isnan(measures.epochs_to(history, 19))


def test_grey_filters_have_no_colour_and_opponent_ones_nothing_else():
    kernel = np.array([[1, 1, 1], [1, -1, 0], [1, 0, 0]], float).T[None, None]
    assert inspection.colour_shares(kernel) == pytest.approx([0, 1, 2 / 3])
