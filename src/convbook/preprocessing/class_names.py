"""The layer that lets a saved model carry its class names."""

from collections.abc import Sequence
from typing import Any

import keras

from convbook.preprocessing.base import Step, Tensor


@keras.saving.register_keras_serializable("convbook")
class ClassNames(Step):
    """Passes logits through unchanged, and stores the name of each in `classes`."""

    arguments = ("classes",)

    def __init__(self, classes: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = tuple(classes)

    def call(self, inputs: Tensor) -> Tensor:
        return inputs
