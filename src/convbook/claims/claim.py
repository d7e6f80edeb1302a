"""A claim, and the rules that turn its estimate into a verdict."""

import math
from dataclasses import dataclass, replace

from convbook.claims.experiment import Experiment
from convbook.claims.statistics import SizeRatio, Statistic
from convbook.intervals import Estimate

SCALES = ("quick", "short", "paper")
HELD, CONTRADICTED = "held", "contradicted"
INCONCLUSIVE, NOT_RUN = "inconclusive at this scale", "not run"


@dataclass(frozen=True)
class Between:
    """Held if the whole interval lies between two bounds; contradicted if none of it does."""

    low: float = 0.0
    high: float = math.inf

    def verdict(self, estimate: Estimate, figure: float | None, scale: str) -> str:
        if self.low < estimate.low and estimate.high < self.high:
            return HELD
        outside = estimate.high < self.low or self.high < estimate.low
        return CONTRADICTED if outside else INCONCLUSIVE

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"the interval lies above {self.low:.3g}"
        return f"the interval lies between {self.low:.3g} and {self.high:.3g}"


@dataclass(frozen=True)
class Reaches:
    """Held if the error is at most the published one.

    Only the paper's own recipe can contradict it, with an interval that lies wholly above.
    """

    def verdict(self, estimate: Estimate, figure: float | None, scale: str) -> str:
        assert figure is not None
        if round(estimate.value, 6) <= figure:
            return HELD
        return CONTRADICTED if scale == "paper" and estimate.low > figure else INCONCLUSIVE

    def __str__(self) -> str:
        return "the error is at most the published one"


ABOVE_ZERO = Between(0)


@dataclass(frozen=True)
class Claim:
    """What a paper says, and how it is tested.

    Attributes:
        name: For the command line.
        statement: The claim in a sentence.
        source: Where it is published.
        effect: What the statistic means, with its unit.
        figure: The published value of the effect, if there is one.
        short: The statistic at the `short` scale, if the claim can be tested there.
        paper: The statistic with the paper's data, network and schedule.
        rule: From the estimate to the verdict.
        note: What else a reader of the result should know.
        needs: The data or hardware for lack of which the claim has no `paper` record.
    """

    name: str
    statement: str
    source: str
    effect: str
    figure: float | None
    short: Statistic | SizeRatio | None = None
    paper: Statistic | SizeRatio | None = None
    rule: Between | Reaches = ABOVE_ZERO
    note: str = ""
    needs: str = ""

    @property
    def is_headline(self) -> bool:
        """Whether the claim is an error rate, and no comparison."""
        return isinstance(self.rule, Reaches)

    def at(self, scale: str, seeds: int | None = None) -> Statistic | SizeRatio | None:
        """The statistic at a scale, with at most `seeds` seeds in each experiment."""
        statistic = self.paper if scale == "paper" else self.short
        if scale == "quick" and (larger := self.short or self.paper):
            statistic = larger.varied(Experiment.shrunk, 2)
        if statistic and seeds:
            return statistic.varied(lambda e: replace(e, seeds=min(e.seeds, seeds)))
        return statistic
