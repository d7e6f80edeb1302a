"""The picture of a run's history."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from convbook import style


def curves(history: Sequence[dict[str, Any]]) -> Figure:
    """Loss, error and learning rate against the epoch, from a record's `history`."""
    figure, ((loss, error, rate),) = style.panels(1, 3, (8, 2.7))

    def draw(panel: Any, key: str, colour: str, **kwargs: Any) -> None:
        epochs, values = zip(*((entry["epoch"], entry[key]) for entry in history), strict=True)
        panel.plot(epochs, values, color=colour, marker="." if len(epochs) < 40 else "", **kwargs)

    draw(loss, "loss", style.BLUE)
    draw(error, "error", style.BLUE, label="training")
    draw(error, "test_error", style.ORANGE, label="test", linestyle="--")
    draw(rate, "rate", style.GREY)
    error.legend(frameon=False)
    for panel, label in (
        (loss, "training loss"),
        (error, "error (%)"),
        (rate, "mean learning rate"),
    ):
        panel.set(xlabel="epoch", ylabel=label, ylim=(0, panel.get_ylim()[1] * 1.05))
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    return figure
