"""Training and evaluation."""

from convbook.training.evaluation import evaluate
from convbook.training.job import Run
from convbook.training.recipes import Recipe, recipe_for
from convbook.training.run import train

__all__ = ["Recipe", "Run", "evaluate", "recipe_for", "train"]
