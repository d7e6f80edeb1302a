"""Plots of the claims' results and of their runs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from convbook import models, style
from convbook.claims import Result
from convbook.claims.claim import CONTRADICTED, HELD, INCONCLUSIVE
from convbook.training.run import Run, record_of

VERDICTS = {
    HELD: (style.BLUE, "o"),
    CONTRADICTED: (style.ORANGE, "X"),
    INCONCLUSIVE: (style.GREY, "s"),
}


def effects(results: Iterable[Result], xlabel: str, zero: float | None = 0.0) -> Figure:
    """Each result's estimate and interval, beside the paper's figure. `zero` is "no effect"."""
    rows = [(r, r.estimate) for r in results if r.estimate and not math.isnan(r.estimate.value)]
    figure, ((panel,),) = style.panels(1, 1, (7.5, 1.3 + 0.27 * len(rows)))
    for y, (result, estimate) in enumerate(rows):
        colour, marker = VERDICTS[result.verdict]
        panel.plot([estimate.low, estimate.high], [y, y], color=colour)
        panel.plot(estimate.value, y, marker, color=colour, markersize=5, label=result.verdict)
        if result.claim.figure is not None:
            panel.plot(result.claim.figure, y, "k|", markersize=11, mew=1.5, label="published")
    names = [r.claim.name + f", {r.recipe} recipe" * r.claim.is_headline for r, _ in rows]
    panel.set_yticks(range(len(rows)), names, fontsize=9)
    panel.set(xlabel=xlabel, ylim=(len(rows) - 0.5, -0.5))
    panel.grid(axis="x", alpha=0.25)
    if zero is not None:
        panel.axvline(zero, color="black", linewidth=0.7)
    handles, labels = panel.get_legend_handles_labels()
    entries = dict(sorted(zip(labels, handles, strict=True), key=lambda pair: pair[0]))
    figure.legend(
        entries.values(), entries, loc="outside upper center", ncols=4, frameon=False, fontsize=9
    )
    return figure


def _parameters(record: dict[str, Any]) -> int:
    return record.get("parameters") or models.describe(record["settings"]["model"]).parameters


def efficiency(families: Mapping[str, Sequence[Run | dict[str, Any]]]) -> Figure:
    """Test error against trainable parameters, with a dot for each run or record."""
    figure, ((panel,),) = style.panels(1, 1, (7, 3.3))
    for runs, (colour, marker) in zip(families.values(), style.looks(), strict=False):
        records = list(map(record_of, runs))
        sizes = np.array(list(map(_parameters, records))) / 1e3
        errors = np.array([record["test"]["error"] for record in records])
        panel.plot(sizes, errors, marker, color=colour, markersize=5)
        steps = np.unique(sizes)
        panel.plot(steps, [errors[sizes == size].mean() for size in steps], color=colour, lw=1)
    panel.set(xlabel="parameters (thousands)", ylabel="test error (%)", xlim=(0, None))
    style.legend(panel, panel.lines[::2], families)
    return figure
