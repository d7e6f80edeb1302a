"""The papers' networks, by name."""

from convbook.models.builder import build, options
from convbook.models.summary import summarise
from convbook.models.weights import load_model

__all__ = ["build", "load_model", "options", "summarise"]
