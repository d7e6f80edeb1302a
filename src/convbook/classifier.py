"""A trained model: preprocessing, a network and the names of its classes."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import keras

from convbook.data.framing import Framing
from convbook.data.seen import Seen
from convbook.errors import ConvbookError


@keras.saving.register_keras_serializable("convbook")
class Classifier(keras.Model):
    """A Keras model from pixels (0 to 255) to logits, whose parts have names.

    `training.train` makes one, and `training.load` opens one.
    """

    @classmethod
    def assemble(
        cls,
        frame: tuple[int, int, int],
        preprocessing: Sequence[keras.Layer],
        network: keras.Model,
        class_names: keras.Layer,
    ) -> "Classifier":
        """Join the parts. `class_names` is a `preprocessing.ClassNames` layer."""
        x = pixels = keras.Input(frame, name="pixels")
        for layer in (*preprocessing, network, class_names):
            x = layer(x)
        return cls(pixels, x, name="classifier")

    @classmethod
    def of(cls, model: keras.Model) -> "Classifier":
        """`model` with named parts. It must have been assembled as a classifier."""
        if not is_classifier(model):
            raise ConvbookError(
                f"{model.name} carries no preprocessing or class names: use a run's `model.keras`."
            )
        return model if isinstance(model, cls) else cls(model.input, model.output, name=model.name)

    @property
    def frame(self) -> tuple[int, int, int]:
        """The height, width and channels of the images that the model takes."""
        return self.input_shape[1:]

    @property
    def preprocessing(self) -> tuple[keras.Layer, ...]:
        """The layers before the network, which normalise the images and augment them."""
        before = self.layers[: self.layers.index(self.network)]
        return tuple(layer for layer in before if not isinstance(layer, keras.layers.InputLayer))

    @property
    def network(self) -> keras.Model:
        """The part that is trained, from normalised pixels to logits."""
        return next(layer for layer in self.layers if isinstance(layer, keras.Model))

    @property
    def class_names(self) -> keras.Layer:
        """The `ClassNames` layer, which stores `classes`, `options`, `framing` and `seen`."""
        return self.get_layer("classes")

    @property
    def classes(self) -> tuple[str, ...]:
        """The name of each logit."""
        return tuple(self.class_names.classes)

    @property
    def options(self) -> dict[str, Any]:
        """All the options that the network was built with, those left at their defaults too."""
        return json.loads(self.class_names.options)

    @property
    def framing(self) -> Framing:
        """How a photo is fitted to `frame`, as in training."""
        stored = json.loads(self.class_names.framing)
        levels = stored.get("levels")
        return Framing(stored.get("whole", False), levels and tuple(levels))

    def keep_framing(self, framing: Framing) -> None:
        """Store how the training images are read."""
        self.class_names.framing = json.dumps(asdict(framing))

    @property
    def seen(self) -> Seen:
        """The photos that the model was trained on, and so is never tested on."""
        return Seen.from_text(self.class_names.pictures, self.class_names.seen)

    def remember(self, seen: Seen) -> None:
        """Add to the photos that the model was trained on."""
        self.class_names.pictures, self.class_names.seen = (self.seen | seen).as_text()

    def call(self, inputs: Any, training: bool | None = None, **kwargs: Any) -> Any:
        if training is None:  # unless they are told, Keras's augmentation layers assume training
            return self(inputs, training=False, **kwargs)
        return super().call(inputs, training=training, **kwargs)

    def preprocess(self, pixels: Any, training: bool = False) -> Any:
        """What the network gets for a batch of images."""
        x = keras.ops.cast(pixels, "float32")
        for step in self.preprocessing:
            x = step(x, training=training)
        return x


def is_classifier(model: keras.Model) -> bool:
    """Whether a model carries class names, as opposed to being a bare network."""
    return any(layer.name == "classes" and hasattr(layer, "seen") for layer in model.layers)


def network_of(model: Any) -> keras.Model:
    """The network of a run or of a classifier. A bare network is its own."""
    if isinstance(model, keras.Model):
        return Classifier.of(model).network if is_classifier(model) else model
    return model.network


def classes_of(classifier: keras.Model) -> tuple[str, ...]:
    """The class names that a run's model carries."""
    return Classifier.of(classifier).classes
