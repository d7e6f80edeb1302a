"""What is known of some trained weights, and how they get into a network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import keras
import numpy as np

from convbook.classifier import Classifier
from convbook.data.framing import Framing
from convbook.data.seen import Seen
from convbook.errors import ConvbookError
from convbook.layers import backend

GREY_FROM_COLOUR = np.array([[0.299], [0.587], [0.114]], "float32")  # as Pillow weighs them


def head_of(network: keras.Model) -> keras.Layer:
    """The last layer with weights. In a layer that is made of layers, it is the last of those."""
    last = network.weights[-1]
    owners = [part for part in backend.all_layers(network) if any(w is last for w in part.weights)]
    return owners[-1]


@dataclass(frozen=True)
class Source:
    """Trained weights, and all that their file says about them. What it does not say is empty.

    Attributes:
        path: The file.
        arrays: Gives the values for a network, in the order of its weights.
        name: The name of the network in the catalogue.
        options: All of the network's options.
        num_classes: The number of logits. It is `None` for a network without its classifier.
        input_shape: What the network takes.
        frame: What the preprocessing takes.
        preprocessing: The layers before the network, with their statistics.
        classes: The name of each logit.
        model: The whole Keras model, if the file holds one.
        original: The saved network, unless a run built it from its name. It may have been edited.
        loads_whole: Whether the file can only be loaded with its last layer.
    """

    path: Path
    arrays: Callable[[keras.Model], Sequence[np.ndarray]]
    name: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    num_classes: int | None = None
    input_shape: tuple | None = None
    frame: tuple[int, int, int] | None = None
    preprocessing: Sequence[keras.Layer] = ()
    classes: tuple[str, ...] = ()
    model: keras.Model | None = None
    original: keras.Model | None = None
    loads_whole: bool = False

    @property
    def framing(self) -> Framing:
        """How the images were read that the weights were trained on."""
        return self.model.framing if isinstance(self.model, Classifier) else Framing()

    @property
    def seen(self) -> Seen:
        """The photos that the weights are known to have been trained on."""
        return self.model.seen if isinstance(self.model, Classifier) else Seen()

    def has_head_for(self, classes: Sequence[str]) -> bool:
        """Whether the last layer serves these classes: by their names, or else by their number."""
        if self.classes:
            return self.classes == tuple(classes)
        return self.loads_whole or self.num_classes == len(classes)

    def fill(self, network: keras.Model, head: Literal["keep", "new", "absent"] = "keep") -> None:
        """Copy the weights into `network`, or name the first that does not fit.

        Args:
            head: Whether the network takes the source's last layer, stays with its own new one,
                or was built without any.
        """
        values, weights = self.arrays(network), network.weights
        if self.frame and self.frame[2] == 1 and weights[0].shape[2:3] == (3,):
            # The first kernel starts by making the image grey, and can learn to use its colour.
            values = [values[0] * GREY_FROM_COLOUR, *values[1:]]
        if head == "new":
            weights = weights[: -len(head_of(network).weights)]
        for weight, value in zip(weights, values, strict=False):
            if weight.shape == value.shape:
                weight.assign(value)
            elif not (head == "new" and self._has_a_row_for_each_class(weight, value, network)):
                raise ConvbookError(
                    f"{self.path} has {value.shape} where {weight.path} needs "
                    f"{tuple(weight.shape)}: use weights that were made for {network.name} with "
                    "these classes and channels."
                )
        most = {"keep": len(weights), "new": len(weights) + 2, "absent": len(values)}[head]
        if not len(weights) <= len(values) <= most:
            raise ConvbookError(
                f"{self.path} has {len(values)} weights and {network.name} has "
                f"{len(network.weights)}: use weights that were made for it. Weights without a "
                "classifier can be fine-tuned, or built with `include_top=False`."
            )

    def _has_a_row_for_each_class(self, weight: Any, value: Any, network: keras.Model) -> bool:
        """NIN's dense head has such a layer before the last one, which has to be new too."""
        return (value.shape[-1], weight.shape[-1]) == (self.num_classes, network.output_shape[-1])
