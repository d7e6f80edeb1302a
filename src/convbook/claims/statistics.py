"""From the records of runs to an effect with its 95% interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import stats

from convbook import models
from convbook.claims import measures
from convbook.claims.experiment import Experiment, Trial

Records: TypeAlias = Mapping[str, dict[str, Any]]  # by the name of the trial


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. The ends are NaN where too few runs give none."""

    value: float
    low: float = math.nan
    high: float = math.nan


def mean(values: Sequence[float]) -> Estimate:
    """The mean, with Student's interval."""
    return difference(values, ())


def difference(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The difference of the means of two independent samples, with Welch's interval."""
    samples = [np.asarray(sample) for sample in (first, second) if len(sample)]
    value = float(sum(sign * s.mean() for sign, s in zip((1, -1), samples, strict=False)))
    if min(map(len, samples)) < 2 or math.isnan(value):
        return Estimate(value)
    variances = [(s.var(ddof=1) / len(s), len(s) - 1) for s in samples]
    total = sum(variance for variance, _ in variances)
    if total == 0:
        return Estimate(value, value, value)
    freedom = 1 / sum((variance / total) ** 2 / n for variance, n in variances)
    margin = float(stats.t.ppf(0.975, freedom) * math.sqrt(total))
    return Estimate(value, value - margin, value + margin)


def proportion(percent: float, count: int) -> Estimate:
    """A percentage of `count` images, with Wilson's interval."""
    low, high = stats.binomtest(round(percent * count / 100), count).proportion_ci(0.95, "wilson")
    return Estimate(percent, 100 * float(low), 100 * float(high))


@dataclass(frozen=True)
class Reading:
    """One number for each seed of an experiment.

    Attributes:
        measure: What `measures.read` takes.
        together: For an ensemble's measure, how many runs make one number.
        partners: An experiment whose runs join each ensemble too.
    """

    experiment: Experiment
    measure: str = "error"
    together: int = 1
    partners: Experiment | None = None

    def trials(self) -> list[Trial]:
        """The runs whose records hold the numbers."""
        wanted, own = frozenset({self.measure} & measures.MEASURES.keys()), self.experiment
        guests = (
            [Trial(self.partners, n) for n in range(self.partners.seeds)] if self.partners else []
        )
        return [
            Trial(own, last, wanted, (*guests, *(Trial(own, last - n) for n in others)))
            for others in [range(1, self.together)]
            for last in range(self.together - 1, own.seeds * self.together, self.together)
        ]

    def values(self, records: Records) -> list[float]:
        return [measures.read(records[trial.name], self.measure) for trial in self.trials()]


@dataclass(frozen=True, init=False)
class Statistic:
    """What a claim computes from its readings. An experiment stands for its test error."""

    readings: tuple[Reading, ...]

    def __init__(self, *readings: Reading | Experiment) -> None:
        wrapped = tuple(r if isinstance(r, Reading) else Reading(r) for r in readings)
        object.__setattr__(self, "readings", wrapped)

    def estimate(self, records: Records) -> Estimate:
        raise NotImplementedError

    def varied(
        self, change: Callable[[Experiment], Experiment], together: float = math.inf
    ) -> Self:
        """This statistic of changed experiments, with at most `together` runs in an ensemble."""
        return type(self)(
            *(
                replace(
                    reading,
                    experiment=change(reading.experiment),
                    together=int(min(reading.together, together)),
                    partners=reading.partners and change(reading.partners),
                )
                for reading in self.readings
            )
        )


class Mean(Statistic):
    """The mean over the seeds."""

    def estimate(self, records: Records) -> Estimate:
        return mean(self.readings[0].values(records))


class Error(Statistic):
    """The mean error. That of a single run gets the interval of drawing its test images anew."""

    def estimate(self, records: Records) -> Estimate:
        values, (trial, *more) = self.readings[0].values(records), self.readings[0].trials()
        return mean(values) if more else proportion(values[0], records[trial.name]["test"]["count"])


class Difference(Statistic):
    """The first reading minus the second; run by run if both are of the same experiment."""

    def estimate(self, records: Records) -> Estimate:
        first, second = (reading.values(records) for reading in self.readings)
        if self.readings[0].experiment == self.readings[1].experiment:
            return mean(np.subtract(first, second).tolist())
        return difference(first, second)


class Ratio(Statistic):
    """The first reading over the second, from the difference of their logarithms."""

    def estimate(self, records: Records) -> Estimate:
        logs = difference(*(np.log(reading.values(records)).tolist() for reading in self.readings))
        return Estimate(*map(math.exp, (logs.value, logs.low, logs.high)))


@dataclass(frozen=True)
class SizeRatio:
    """The ratio of two published networks' parameters, which needs no run."""

    larger: str
    smaller: str
    readings: tuple[Reading, ...] = ()

    def estimate(self, records: Records) -> Estimate:
        sizes = [models.describe(name).parameters for name in (self.larger, self.smaller)]
        return Estimate(*[sizes[0] / sizes[1]] * 3)

    def varied(self, *_: Any) -> Self:
        return self
