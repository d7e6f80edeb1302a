"""Reading trained weights from a file."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy

from convbook.errors import ConvbookError
from convbook.models import named

NORM = ("weight", "bias", "running_mean", "running_var")


def load_model(path: str | Path) -> keras.Model:
    """Open a `.keras` file, in Keras's safe mode."""
    path = weights_file(path)
    if not zipfile.is_zipfile(path) or path.suffix != ".keras":
        raise ConvbookError(
            f"{path} is not a whole Keras model: give the `model.keras` of a finished run."
        )
    try:
        return keras.saving.load_model(path, compile=False)
    except Exception as error:  # Keras passes on whatever zip, JSON or HDF5 raise
        raise ConvbookError(
            f"{path} is damaged, or from a newer Keras than {keras.__version__}: "
            "copy it again, or upgrade Keras."
        ) from error


def _torchvision_names(model: keras.Model) -> list[str]:
    """torchvision's name for each weight of a DenseNet, in the order of `model.weights`."""

    def norm(prefix: str) -> list[str]:
        return [f"features.{prefix}.{part}" for part in NORM]

    names, blocks = [], 0
    for layer in model.layers:
        if layer.name == "stem":
            names.append("features.conv0.weight")
        elif layer.name in ("stem_norm", "head_norm"):
            names += norm("norm5" if blocks else "norm0")
        elif layer.name.startswith("block"):
            blocks += 1
            for number, composites in enumerate(layer.by_layer(), start=1):
                prefix = f"denseblock{blocks}.denselayer{number}"
                for index in range(1, len(composites) + 1):
                    names += norm(f"{prefix}.norm{index}")
                    names.append(f"features.{prefix}.conv{index}.weight")
        elif layer.name.startswith("transition"):
            names += [*norm(f"{layer.name}.norm"), f"features.{layer.name}.conv.weight"]
    if not blocks:
        raise ConvbookError(f"Only DenseNets read .safetensors: give {model.name} a .keras file.")
    return [*names, "classifier.weight", "classifier.bias"]


def _read_torchvision(model: keras.Model, path: Path) -> list[np.ndarray]:
    try:
        tensors = safetensors.numpy.load_file(path)
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise ConvbookError(f"{path} cannot be read ({error}): fetch it again.") from error
    names = _torchvision_names(model)
    missing = [name for name in names if name not in tensors]
    extra = [name for name in tensors if name not in names and "num_batches" not in name]
    if missing or extra:
        fault = f"lacks {missing[0]}" if missing else f"has an extra {extra[0]}"
        raise ConvbookError(f"{path} {fault}: use weights that were made for {model.name}.")
    # Torch stores (output, input, rows, columns).
    ordered = (tensors[name].astype("float32") for name in names)
    return [t.transpose(2, 3, 1, 0) if t.ndim == 4 else t.T for t in ordered]


def weights_file(source: str | Path) -> Path:
    """The file that a name, a run folder or a path stands for."""
    if named.is_name(source):
        return named.locate(str(source))
    path = Path(source) / "model.keras" if Path(source).is_dir() else Path(source)
    if not path.is_file():
        raise ConvbookError(
            f"There is no file {path}: give a finished run's `model.keras`, or a name from "
            "`convbook list`."
        )
    return path


def set_weights(model: keras.Model, values: Sequence[np.ndarray], origin: Path) -> None:
    """`model.set_weights`, with a message that names the first weight that does not fit."""
    torch = origin.suffix == ".safetensors"
    names = _torchvision_names(model) if torch else [weight.path for weight in model.weights]
    for name, weight, value in zip(names, model.weights, values, strict=False):
        if weight.shape != value.shape:
            raise ConvbookError(
                f"{origin} has {value.shape} where {name} needs {tuple(weight.shape)}: "
                f"use weights that were made for {model.name} with these classes and channels."
            )
    if len(values) != len(model.weights):
        raise ConvbookError(
            f"{origin} has {len(values)} weights and {model.name} has {len(model.weights)}: "
            "use weights that were made for it."
        )
    model.set_weights(values)


def load_weights(model: keras.Model, source: str | Path, any_classes: bool = False) -> None:
    """Fill `model` from a name, a run's `.keras`, a `.weights.h5` or torchvision's `.safetensors`.

    With `any_classes`, a head for another number of classes is passed over.
    """
    path = weights_file(source)
    if path.name.endswith(".weights.h5"):
        try:
            model.load_weights(path)
        except (OSError, ValueError) as error:
            raise ConvbookError(
                f"{path} is damaged or does not fit: use weights that were made for {model.name}."
            ) from error
        return
    if path.suffix == ".safetensors":
        values = _read_torchvision(model, path)
    elif path.parent == named.SHIPPED:
        with np.load(path) as stored:
            values = [stored[key].astype("float32") for key in stored if key.startswith("network")]
    else:
        saved = load_model(path)
        inner = [layer for layer in saved.layers if isinstance(layer, keras.Model)]
        values = (inner[0] if inner else saved).get_weights()
    if any_classes and values[-1].shape != model.weights[-1].shape:
        values[-2:] = [weight.numpy() for weight in model.weights[-2:]]
    set_weights(model, values, path)
