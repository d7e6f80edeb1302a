"""Which optimizer updates each weight of a model."""

import math
from collections.abc import Callable

import keras

from convbook.training.optimizers.adam import Adam
from convbook.training.optimizers.base import Optimizer
from convbook.training.optimizers.muon import Muon
from convbook.training.optimizers.sgd import SGD
from convbook.training.recipe import Recipe

# Orthogonalising a larger dense kernel would take far longer than the layer itself does.
LARGEST_DENSE_KERNEL = 512 * 512
# The last kernel sets the size of the logits. At the others' pace it holds a short run back.
LAST_KERNEL_FACTOR = 4


def _is_kernel(weight: keras.Variable) -> bool:
    """Whether a weight is a matrix from inputs to outputs. A depthwise kernel is not."""
    return weight.name.endswith("kernel") and len(weight.shape) > 1 and weight.shape[-1] > 1


def for_weights(
    model: keras.Model, recipe: Recipe, precision: str = "float32"
) -> Callable[[keras.Variable], Optimizer]:
    """A function that gives the optimizer of each trainable weight of `model`."""
    kernels = list(filter(_is_kernel, model.weights))

    def optimizer_of(weight: keras.Variable) -> Optimizer:
        shared = (*recipe.rule_for(weight.path), recipe.momentum)
        if recipe.optimizer == "sgd":
            return SGD(*shared, recipe.nesterov)
        if not _is_kernel(weight):
            return Adam(*shared, size=recipe.adam_factor)
        inputs, outputs = math.prod(weight.shape[:-1]), weight.shape[-1]
        if weight is kernels[-1]:
            return Adam(*shared, size=LAST_KERNEL_FACTOR / math.sqrt(inputs))
        if len(weight.shape) == 2 and inputs * outputs > LARGEST_DENSE_KERNEL:
            return Adam(*shared, size=1 / math.sqrt(inputs))  # as far as Muon would move it
        dtype = "bfloat16" if precision == "bfloat16" else "float32"
        return Muon(*shared, recipe.nesterov, dtype, outputs, magnitude=inputs.bit_length() // 3)

    return optimizer_of
