"""Training, and using what was trained."""

from convbook.training.assessment import Assessment
from convbook.training.classifier import classes_of
from convbook.training.evaluation import assess, evaluate
from convbook.training.exporting import export
from convbook.training.job import Run
from convbook.training.prediction import Prediction, predict
from convbook.training.pretrained import load
from convbook.training.recipes import Recipe, recipe_for
from convbook.training.run import train

__all__ = [
    "Assessment",
    "Prediction",
    "Recipe",
    "Run",
    "assess",
    "classes_of",
    "evaluate",
    "export",
    "load",
    "predict",
    "recipe_for",
    "train",
]
