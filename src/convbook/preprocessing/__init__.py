"""Keras layers between pixels and a network. They take whole batches and compute in float32.

Random layers draw afresh for each image, and only in training. Layers with an `adapt` method
learn their statistics from batches of training images.
"""

from convbook.preprocessing.class_names import ClassNames
from convbook.preprocessing.colour import ColourJitter, PCAColour
from convbook.preprocessing.contrast import (
    GlobalContrastNormalization,
    LocalContrastNormalization,
    ZCAWhitening,
)
from convbook.preprocessing.crops import Crop, Mirror, ResizedCrop
from convbook.preprocessing.means import MeanImage, Standardize

__all__ = [
    "ClassNames",
    "ColourJitter",
    "Crop",
    "GlobalContrastNormalization",
    "LocalContrastNormalization",
    "MeanImage",
    "Mirror",
    "PCAColour",
    "ResizedCrop",
    "Standardize",
    "ZCAWhitening",
]
