"""A claim's result at one scale: computed from records, never stored."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

from convbook.claims import runner
from convbook.claims.claim import INCONCLUSIVE, NOT_RUN, Claim
from convbook.claims.experiment import Experiment, Trial
from convbook.claims.statistics import Records
from convbook.intervals import Estimate


@dataclass(frozen=True)
class Result:
    """What some runs say of a claim.

    Attributes:
        estimate: The effect with its interval, unless a run is missing.
        verdict: "held", "contradicted", "inconclusive at this scale" or "not run".
        reason: Why, in a sentence.
        records: Those of the runs behind the estimate.
        failed: Whether a run was tried and gave no result.
    """

    claim: Claim
    scale: str
    estimate: Estimate | None
    verdict: str
    reason: str
    records: tuple[dict[str, Any], ...] = ()
    failed: bool = False

    @property
    def command(self) -> str:
        """What runs the claim again."""
        return f"convbook reproduce {self.claim.name} --scale {self.scale}"

    @property
    def recipe(self) -> str:
        """The name of the runs' recipe, or their names if they differ."""
        names = {record["settings"]["recipe"]["name"] for record in self.records}
        return " and ".join(sorted(names))

    @property
    def departures(self) -> list[str]:
        """How the data, networks and schedules differ from the paper's."""
        ours, theirs = self.claim.at(self.scale), self.claim.paper
        if not ours or not theirs or self.scale == "paper":
            return []
        found = []
        for reading, original in zip(ours.readings, theirs.readings, strict=True):
            a, b = reading.experiment, original.experiment
            width = a.recipe.options.get("width", 1)
            found += [
                a.data != b.data and f"{a.data} in place of {b.data}",
                a.limit and f"{a.limit:,} training images",
                a.model != b.model and f"{a.model} in place of {b.model}",
                width != 1 and f"{width:.0%} of the width",
                a.recipe.epochs != b.recipe.epochs
                and f"{a.recipe.epochs} epochs in place of {b.recipe.epochs}",
            ]
        return list(dict.fromkeys(str(text) for text in found if text))


def judge(claim: Claim, scale: str, records: Records, seeds: int | None = None) -> Result:
    """Apply a claim's statistic and rule to the records at hand."""
    statistic = claim.at(scale, seeds)
    if statistic is None:
        other = "paper" if claim.paper else "short"
        return Result(claim, other, None, NOT_RUN, f"It has runs at the {other} scale only.")

    def at_hand(experiment: Experiment) -> Experiment:
        count = next(n for n in itertools.count() if Trial(experiment, n).name not in records)
        return replace(experiment, seeds=min(experiment.seeds, max(count, 2)))

    planned = len(runner.schedule(statistic.readings))
    statistic = statistic.varied(at_hand)
    trials = runner.schedule(statistic.readings)
    if missing := [t for t in trials if not runner.complete(t, records.get(t.name))]:
        reason = f"{missing[0].name} has no record."
        return Result(claim, scale, None, NOT_RUN, (scale == "paper" and claim.needs) or reason)

    estimate = statistic.estimate(records)
    verdict = INCONCLUSIVE
    if scale == "quick" and trials:
        reason = "A few steps on the sample only show that the experiment runs."
    elif math.isnan(estimate.value):
        reason = "A run never reached that training error."
    elif math.isnan(estimate.low):
        reason = "One seed gives no interval."
    else:
        verdict = claim.rule.verdict(estimate, claim.figure, scale)
        reason = f"It holds if {claim.rule}."
    if len(trials) < planned:
        reason = f"Only two of three seeds have run. {reason}"
    return Result(claim, scale, estimate, verdict, reason, tuple(records[t.name] for t in trials))
