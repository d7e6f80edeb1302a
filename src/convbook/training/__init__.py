"""Training, and using what was trained."""

from convbook.classifier import Classifier, classes_of
from convbook.inference.assessment import Assessment
from convbook.inference.evaluate import assess, evaluate
from convbook.inference.export import export
from convbook.inference.predict import Prediction, predict
from convbook.intervals import Estimate
from convbook.models.builder import load
from convbook.training.compare import Comparison, compare
from convbook.training.recipe import Recipe
from convbook.training.recipes import recipe_for
from convbook.training.run import Run
from convbook.training.train import train

__all__ = [
    "Assessment",
    "Classifier",
    "Comparison",
    "Estimate",
    "Prediction",
    "Recipe",
    "Run",
    "assess",
    "classes_of",
    "compare",
    "evaluate",
    "export",
    "load",
    "predict",
    "recipe_for",
    "train",
]
