"""Results as a table, in a terminal and in a notebook."""

import html
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from convbook.claims.claim import CONTRADICTED, HELD
from convbook.claims.results import Result

LEFT = 'style="text-align: left"'  # inline, since Colab has no style sheet of ours
MARKS = {HELD: "✓&nbsp;", CONTRADICTED: "✗&nbsp;"}


def effect(result: Result) -> str:
    """Such as "1.20 (0.80 to 1.60)"."""
    if not (estimate := result.estimate):
        return "-"
    return "not reached" if math.isnan(estimate.value) else str(estimate)


def _value(result: Result) -> str:
    value, _, interval = effect(result).partition(" (")
    return value + f"<br><small>{interval.rstrip(')')}</small>" * bool(interval)


def _figure(result: Result) -> str:
    return "-" if result.claim.figure is None else f"{result.claim.figure:.2f}"


def _conditions(result: Result) -> str:
    """What the runs were, and how they differ from the paper's."""
    if not result.estimate:
        return result.reason
    text = "Counted."
    if result.records:
        runs = "1 run" if len(result.records) == 1 else f"{len(result.records)} runs"
        text = "; ".join([f"{runs} of the {result.recipe} recipe", *result.departures]) + "."
    return " ".join(filter(None, [text, result.reason, result.claim.note]))


@dataclass(frozen=True)
class Table(Sequence[Result]):
    """Results, which show as text or HTML.

    Attributes:
        origin: "Recorded" or "Just computed".
        fresh: Results that were just computed, to show beside recorded ones.
    """

    results: tuple[Result, ...]
    origin: str
    fresh: tuple[Result, ...] = ()

    def beside(self, fresh: "Table") -> "Table":
        """This table with a further column, for what was just computed.

        Results at the quick scale are left out, since a dozen steps give nothing but noise.
        """
        return replace(self, fresh=tuple(result for result in fresh if result.scale != "quick"))

    def _fresh(self, result: Result) -> list[Result]:
        return [other for other in self.fresh if other.claim == result.claim]

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: Any) -> Any:
        return self.results[index]

    def _lines(self) -> Iterator[str]:
        yield f"{'CLAIM':30}{'SCALE':7}{'PAPER':>6}  {self.origin.upper() + ' (95%)':27}VERDICT"
        for result in self:
            claim = result.claim
            row = f"{claim.name:30}{result.scale:7}{_figure(result):>6}  {effect(result):26} "
            yield row + result.verdict
            text = f"{claim.statement} {claim.effect}. {_conditions(result)}"
            yield from textwrap.wrap(text, 96, initial_indent="    ", subsequent_indent="    ")
            if not result.estimate:
                yield f"    {result.command}"
            for other in self._fresh(result):
                yield f"    Just computed, {other.scale}: {effect(other)}, {other.verdict}"

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        names = ["Paper", f"{self.origin} (95%)", "Verdict"]
        if self.fresh:
            names.append("Just computed")
        rows = [f"<tr>{''.join(f'<th {LEFT}>{name}</th>' for name in names)}</tr>"]
        for result in self:
            claim = result.claim
            statement, source, what = map(
                html.escape, (claim.statement, claim.source, claim.effect)
            )
            verdict = MARKS.get(result.verdict, "") + result.verdict
            cells = [_figure(result), _value(result), verdict]
            for other in self._fresh(result):
                cells.append(f"{_value(other)}<br>{other.verdict}")
            small = f"{html.escape(_conditions(result))} <code>{result.command}</code>"
            wide = f'<td colspan="{len(names)}" {LEFT}>'
            rows += [
                f'<tr class="statement">{wide}<b>{statement}</b> ({source})<br>{what}:</td></tr>',
                f"<tr>{''.join(f'<td {LEFT}>{cell}</td>' for cell in cells)}</tr>",
                f"<tr>{wide}<small>{small}</small></td></tr>",
            ]
        return "\n".join(['<table class="claims">', *rows, "</table>"])
