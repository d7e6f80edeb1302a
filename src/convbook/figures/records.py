"""Plots of the claims' results and of their runs."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from convbook import models, style
from convbook.claims import Result
from convbook.claims.claim import CONTRADICTED, HELD, INCONCLUSIVE

VERDICTS = {
    HELD: (style.BLUE, "o"),
    CONTRADICTED: (style.ORANGE, "X"),
    INCONCLUSIVE: (style.GREY, "s"),
}
LOOKS = [(style.BLUE, "o"), (style.ORANGE, "s"), (style.GREEN, "^"), (style.PINK, "D")]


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
    names = [r.claim.name + f", {r.scale} recipe" * r.claim.is_headline for r, _ in rows]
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


def histories(
    runs: Mapping[str, Sequence[dict[str, Any]]],
    keys: Sequence[str] = ("error", "test_error"),
    mark: float | None = None,
    top: float | None = None,
) -> Figure:
    """The errors of named groups of records over the epochs, with one line for each seed.

    Args:
        keys: "error" is in training, and dashed if "test_error" is there too.
        mark: Draw a level line at this error.
        top: The highest error that is shown.
    """
    figure, ((panel,),) = style.panels(1, 1, (7, 3.1))
    for (name, records), (colour, _) in zip(runs.items(), LOOKS, strict=False):
        for key in keys:
            label = f"{name}, {'test' if key == 'test_error' else 'training'}"
            dashes = "--" if key == "error" and len(keys) > 1 else "-"
            for seed, record in enumerate(records):
                x, y = zip(
                    *((entry["epoch"], entry[key]) for entry in record["history"]), strict=True
                )
                panel.plot(x, y, dashes, color=colour, linewidth=1, label=None if seed else label)
    if mark is not None:
        panel.axhline(mark, color=style.GREY, linewidth=0.7)
    panel.set(xlabel="epoch", ylabel="error (%)", ylim=(0, top))
    panel.xaxis.get_major_locator().set_params(integer=True)
    panel.legend(frameon=False, fontsize=9)
    return figure


def efficiency(families: Mapping[str, Sequence[dict[str, Any]]]) -> Figure:
    """Test error against trainable parameters, with a dot for each record."""
    figure, ((panel,),) = style.panels(1, 1, (7, 3.3))
    looks = [*LOOKS, (style.GREY, "v")]
    for (name, records), (colour, marker) in zip(families.items(), looks, strict=False):
        sizes = (
            np.array([models.describe(r["settings"]["model"]).parameters for r in records]) / 1e3
        )
        errors = np.array([record["test"]["error"] for record in records])
        panel.plot(sizes, errors, marker, color=colour, markersize=5, label=name)
        steps = np.unique(sizes)
        panel.plot(steps, [errors[sizes == size].mean() for size in steps], color=colour, lw=1)
    panel.set(xlabel="parameters (thousands)", ylabel="test error (%)", xlim=(0, None))
    panel.legend(frameon=False, fontsize=9)
    return figure
