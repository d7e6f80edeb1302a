"""Figures for the book. Each function takes models, records or arrays and returns a Figure."""

from convbook.figures.diagrams import dense_connections, two_towers
from convbook.figures.images import gallery
from convbook.figures.plots import cost_by_layer, feature_reuse, lines
from convbook.training.curves import curves

__all__ = [
    "cost_by_layer",
    "curves",
    "dense_connections",
    "feature_reuse",
    "gallery",
    "lines",
    "two_towers",
]
