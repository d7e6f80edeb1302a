"""The layer that lets a saved model carry its class names."""

from collections.abc import Sequence
from typing import Any

import keras

from convbook.preprocessing.base import Step, Tensor


@keras.saving.register_keras_serializable("convbook")
class ClassNames(Step):
    """Passes logits through unchanged, and stores what a model's users need to know of it.

    Args:
        classes: The name of each logit.
        options: The options that the network was built with, as JSON, for fine-tuning.
        seen: Hashes of the image files that it was trained on, in base 64, for evaluating.
    """

    arguments = ("classes", "options", "seen")

    def __init__(
        self, classes: Sequence[str], options: str = "{}", seen: str = "", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.classes, self.options, self.seen = tuple(classes), options, seen

    def call(self, inputs: Tensor) -> Tensor:
        return inputs
