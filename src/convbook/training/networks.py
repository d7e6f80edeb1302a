"""What `train` accepts as a network: a name, a function, `FILE.py:FUNCTION` or a Keras model."""

import contextlib
import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import keras

from convbook import catalogue
from convbook.errors import ConvbookError
from convbook.models import architecture, user_code
from convbook.training import own_models

type NetworkLike = str | Callable[..., keras.Model] | keras.Model


@contextlib.contextmanager
def _policy(name: str) -> Iterator[None]:
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def policy_for(precision: str) -> str:
    """Keras's name for computing in a precision, with float32 weights."""
    return precision if precision == "float32" else f"mixed_{precision}"


class NamedNetwork:
    """A network of the catalogue.

    Attributes:
        name: What records call it.
        entry: Decides its recipes and the size of its images.
        options: The options that it takes, with their defaults.
        input_shape: Set if the network has been built already.
        file: The Python file that it came from, if any.
    """

    input_shape: tuple | None = None
    file: user_code.File | None = None

    def __init__(self, name: str) -> None:
        self.name, self.entry, self.options = (
            name,
            catalogue.lookup(name),
            architecture.options(name),
        )

    def check_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        return architecture.check_options(self.name, options)

    def build(self, shape: tuple, classes: int, options: dict, precision: str) -> keras.Model:
        """A new network from normalised pixels to logits."""
        with _policy(policy_for(precision)):
            return architecture.untrained(self.name, classes, shape, **options)


class OwnNetwork:
    """A user's function or model. It has the attributes and methods of `NamedNetwork`."""

    # Its images and its default recipe are those of the small DenseNets.
    entry = catalogue.lookup("densenet-bc-40-12")

    def __init__(self, made: Callable | keras.Model, file: user_code.File | None = None) -> None:
        self.file, self.input_shape = file, None
        self._shares_layers: bool | None = None  # between the results of two calls
        if isinstance(made, keras.Model):
            self.function: Callable = lambda *_: made
            self.name = re.sub(r"_\d+$", "", made.name)  # Keras numbers the models of a process
            if inputs := getattr(made, "inputs", None):
                self.input_shape = tuple(inputs[0].shape[1:])
        else:
            self.function = made
            self.name = getattr(getattr(made, "func", made), "__name__", type(made).__name__)
        further = list(inspect.signature(self.function).parameters.values())[2:]
        self.options = {
            p.name: p.default for p in further if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        }

    def check_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        try:
            inspect.signature(self.function).bind(None, None, **options)
        except TypeError as error:
            raise ConvbookError(
                f"{self.name} cannot be called with an input shape, a number of classes and the "
                f"options {dict(options)} ({error}): change its arguments or the options."
            ) from error
        return dict(options)

    def build(self, shape: tuple, classes: int, options: dict, precision: str) -> keras.Model:
        def call() -> keras.Model:
            with _policy(policy_for(precision)), user_code.explained(self.name):
                made = self.function(shape, classes, **options)
                return own_models.as_functional(made, self.name, shape, classes)

        network = call()
        if self._shares_layers is None:
            self._shares_layers = bool(set(map(id, network.weights)) & set(map(id, call().weights)))
        if self._shares_layers:  # they were built before, and belong to the caller
            network = own_models.copy(network, self.name)
        if self._shares_layers or precision == "float32":
            own_models.set_policy(network, policy_for(precision))
        own_models.avoid_hangs(network)
        return network


type Network = NamedNetwork | OwnNetwork


def all_options(network: Network, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Every option's value, for storing. Those of a user's function count if JSON can hold them."""
    options = network.options | dict(changes)
    if isinstance(network, OwnNetwork):
        plain = (bool, int, float, str, list, tuple, type(None))
        options = {key: value for key, value in options.items() if isinstance(value, plain)}
    return json.loads(architecture.as_json(options))


def resolve(model: NetworkLike | Path) -> Network:
    """The network that `train`'s first argument stands for."""
    if callable(model):
        return OwnNetwork(model)
    if not isinstance(model, str | Path):
        raise ConvbookError(
            f"A {type(model).__name__} is no network: give a name, a function or a `keras.Model`."
        )
    if not (match := re.fullmatch(r"(.+\.py)(?::(.*))?", str(model))):
        return NamedNetwork(str(model))
    file = user_code.File.read(match[1])
    defined = file.run()
    if not callable(defined.get(match[2])):
        own = [k for k, v in defined.items() if inspect.isfunction(v) and v.__globals__ is defined]
        raise ConvbookError(
            f"{model} names no function: write {match[1]}:FUNCTION, where the file has "
            f"{', '.join(own) or 'no function yet'}."
        )
    return OwnNetwork(defined[match[2]], file)
