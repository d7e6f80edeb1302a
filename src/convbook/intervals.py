"""Estimates with their 95% intervals."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. The ends are NaN where too few runs give none."""

    value: float
    low: float = math.nan
    high: float = math.nan

    def __str__(self) -> str:
        interval = f" ({self.low:.2f} to {self.high:.2f})" if self.low < self.high else ""
        return f"{self.value:.2f}{interval}"


def _estimate(value: float, test: Callable, *samples: Sequence[float]) -> Estimate:
    if min(map(len, samples)) < 2 or math.isnan(value):
        return Estimate(value)
    if not any(map(np.ptp, samples)):  # SciPy would divide by zero
        return Estimate(value, value, value)
    with warnings.catch_warnings(action="ignore"):  # that one sample's values are all equal
        low, high = test(*samples).confidence_interval(0.95)
    return Estimate(value, float(low), float(high))


def mean(values: Sequence[float]) -> Estimate:
    """The mean, with Student's interval."""
    from scipy import stats  # it takes a second to load, and `train` does not need it

    student = functools.partial(stats.ttest_1samp, popmean=0)
    return _estimate(float(np.mean(values)), student, values)


def difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The difference of the means of two independent samples, with Welch's interval."""
    from scipy import stats

    welch = functools.partial(stats.ttest_ind, equal_var=False)
    return _estimate(float(np.mean(first) - np.mean(second)), welch, first, second)


def proportion(percent: float, count: int) -> Estimate:
    """A percentage of `count` images, with Wilson's interval."""
    share, spread = percent / 100, NormalDist().inv_cdf(0.975) ** 2 / count
    centre = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Estimate(percent, 100 * max(centre - half, 0), 100 * min(centre + half, 1))
