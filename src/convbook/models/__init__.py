"""The papers' networks, by name."""

from convbook.models.builder import build, options
from convbook.models.summary import describe, summarise
from convbook.models.weights import load_model

__all__ = ["build", "describe", "load_model", "options", "summarise"]
