"""From the records of runs to an effect with its 95% interval."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from convbook import models
from convbook.claims import measures
from convbook.claims.experiment import Experiment, Trial
from convbook.intervals import Estimate, difference, mean, proportion

type Records = Mapping[str, dict[str, Any]]  # by the name of the trial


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
        experiment, measured = self.experiment, frozenset({self.measure} & measures.MEASURES.keys())
        partners = (
            [Trial(self.partners, n) for n in range(self.partners.seeds)] if self.partners else []
        )
        trials = []
        for first in range(0, experiment.seeds * self.together, self.together):
            last = first + self.together - 1  # an ensemble is measured when its last run ends
            earlier = (Trial(experiment, seed) for seed in reversed(range(first, last)))
            trials.append(Trial(experiment, last, measured, (*partners, *earlier)))
        return trials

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
    """The mean error. A single run gets the binomial interval for its number of test images."""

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
