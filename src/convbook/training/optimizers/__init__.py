"""The optimizers, one to a file, and the choice between them."""

from convbook.training.optimizers.base import Optimizer, Signal
from convbook.training.optimizers.choice import for_weights

__all__ = ["Optimizer", "Signal", "for_weights"]
