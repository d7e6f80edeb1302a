"""Plots of numbers."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from matplotlib.figure import Figure

from convbook import layers, models, style


def lines(x: Any, series: Mapping[str, Any], xlabel: str, ylabel: str) -> Figure:
    """Up to three named curves over the same `x`."""
    figure, ((panel,),) = style.panels(1, 1, (6, 2.8))
    looks = [(style.BLUE, "-"), (style.ORANGE, "--"), (style.GREEN, ":")]
    for (name, y), (colour, dashes) in zip(series.items(), looks[: len(series)], strict=True):
        panel.plot(x, y, color=colour, linestyle=dashes, label=name)
    panel.set(xlabel=xlabel, ylabel=ylabel)
    panel.legend(frameon=False)
    return figure


def cost_by_layer(model: keras.Model) -> Figure:
    """Each layer's share of a network's parameters and of its multiplications."""
    summary = models.summarise(model)
    rows = [row for row in summary.rows if row.parameters]
    figure, ((panel,),) = style.panels(1, 1, (7, 2.8))
    places = np.arange(len(rows))
    for key, offset, colour in (
        ("parameters", -0.2, style.BLUE),
        ("multiplications", 0.2, style.ORANGE),
    ):
        shares = [100 * getattr(row, key) / getattr(summary, key) for row in rows]
        panel.bar(places + offset, shares, 0.4, color=colour, label=key)
    panel.set_xticks(places, [row.name for row in rows])
    panel.set_ylabel("share of the network (%)")
    panel.legend(frameon=False)
    return figure


def feature_reuse(model: keras.Model) -> Figure:
    """The DenseNet paper's Figure 5: each layer's mean absolute weight on each source of maps.

    Each target layer's column is scaled to its largest entry. The last column of a panel is the
    transition or the classifier that reads the block.
    """
    blocks = [layer for layer in model.layers if isinstance(layer, layers.DenseBlock)]
    transitions = [layer for layer in model.layers if isinstance(layer, layers.Transition)]
    readers = [*(t.composite.conv for t in transitions), model.get_layer("classifier")]
    figure, (axes,) = style.panels(1, len(blocks), (8, 2.9))
    for block, reader, panel in zip(blocks, readers, axes, strict=True):
        targets = [*(layer[0].conv for layer in block.by_layer()), reader]
        edges = block.input.shape[-1] + block.growth_rate * np.arange(block.num_layers)
        table = np.full((len(targets), len(targets)), np.nan)
        for column, target in enumerate(targets):
            sources = np.split(np.abs(target.kernel.numpy()), edges[:column], axis=-2)
            table[: column + 1, column] = [source.mean() for source in sources]
        image = panel.imshow(table / np.nanmax(table, axis=0), vmin=0, vmax=1, cmap="viridis")
        numbers = [str(number + 1) for number in range(block.num_layers)]
        panel.set_xticks(range(len(targets)), [*numbers, "next"])
        panel.set_yticks(range(len(targets)), ["input", *numbers])
        panel.set(title=block.name, xlabel="target layer")
        if len(targets) > 8:
            panel.tick_params(labelsize=5)
    axes[0].set_ylabel("source of the maps")
    figure.colorbar(image, ax=axes, shrink=0.7, label="relative weight")
    return figure
