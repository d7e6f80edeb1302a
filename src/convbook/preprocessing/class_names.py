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
        options: All options that the network was built with, as JSON.
        seen: In models of version 0.1.0, the hashes of the files that they were trained on.
        code: For a user's own network, JSON by which its layers' code is recognised.
        pictures: The signatures of the photos that it was trained on, in base 64.
        framing: How its training images were read, as JSON.
    """

    arguments = ("classes", "options", "seen", "code", "pictures", "framing")

    def __init__(
        self,
        classes: Sequence[str],
        options: str = "{}",
        seen: str = "",
        code: str = "",
        pictures: str = "",
        framing: str = "{}",
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "classes"} | kwargs)
        self.classes, self.options, self.seen, self.code = tuple(classes), options, seen, code
        self.pictures, self.framing = pictures, framing

    def call(self, inputs: Tensor) -> Tensor:
        return inputs
