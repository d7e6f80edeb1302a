"""Results as a table, in a terminal and in a notebook."""

import html
import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from convbook.claims.claim import CONTRADICTED, HELD
from convbook.claims.results import Result

MARKS = {HELD: "✓ ", CONTRADICTED: "✗ "}


def effect(result: Result) -> str:
    """Such as "1.20 (0.80 to 1.60)"."""
    if not (estimate := result.estimate):
        return "-"
    if math.isnan(estimate.value):
        return "not reached"
    interval = f" ({estimate.low:.2f} to {estimate.high:.2f})" * (estimate.low < estimate.high)
    return f"{estimate.value:.2f}{interval}"


def _figure(result: Result) -> str:
    return "-" if result.claim.figure is None else f"{result.claim.figure:.2f}"


def _conditions(result: Result) -> str:
    """What the runs were, and how they differ from the paper's."""
    if not result.estimate:
        return result.reason
    text = "Counted."
    if result.records:
        recipes = " and ".join(sorted({r["settings"]["recipe"]["name"] for r in result.records}))
        runs = "1 run" if len(result.records) == 1 else f"{len(result.records)} runs"
        text = "; ".join([f"{runs} of the {recipes} recipe", *result.departures]) + "."
    return " ".join(filter(None, [text, result.reason, result.claim.note]))


@dataclass(frozen=True)
class Table(Sequence[Result]):
    """Results, which show as text or HTML.

    Attributes:
        origin: "Recorded" or "Just computed".
    """

    results: tuple[Result, ...]
    origin: str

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

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        def cell(main: str, small: str = "", code: str = "") -> str:
            parts = [html.escape(main), small and f"<small>{html.escape(small)}</small>"]
            parts.append(code and f"<small><code>{html.escape(code)}</code></small>")
            return f'<td style="text-align: left">{"<br>".join(filter(None, parts))}</td>'

        names = ("Claim", "Paper", f"{self.origin} (95% interval)", "Verdict")
        rows = ["".join(f'<th style="text-align: left">{name}</th>' for name in names)]
        for result in self:
            claim, (value, _, interval) = result.claim, effect(result).partition(" (")
            small = f"{claim.source[0].upper()}{claim.source[1:]}. {claim.effect}. "
            rows.append(
                cell(claim.statement, small + _conditions(result), result.command)
                + cell(_figure(result))
                + cell(value, interval.rstrip(")"))
                + cell(MARKS.get(result.verdict, "") + result.verdict)
            )
        return '<table class="claims">\n' + "".join(f"<tr>{r}</tr>\n" for r in rows) + "</table>"
