"""Labelled images from any source, as one type."""

from convbook.data.dataset import ArraySplit, Dataset, Plan, Split, from_arrays
from convbook.data.sources import example_photos, load

__all__ = ["ArraySplit", "Dataset", "Plan", "Split", "example_photos", "from_arrays", "load"]
