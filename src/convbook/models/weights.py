"""Reading trained weights from a file."""

from pathlib import Path

import keras
import numpy as np
import safetensors.numpy

from convbook.errors import ConvbookError

NORM = ("weight", "bias", "running_mean", "running_var")


def load_model(path: str | Path) -> keras.Model:
    """Open a `.keras` file, in Keras's safe mode."""
    if not Path(path).is_file():
        raise ConvbookError(f"There is no file {path}: give the `model.keras` of a finished run.")
    try:
        return keras.saving.load_model(path, compile=False)
    except Exception as error:  # Keras passes on whatever zip, JSON or HDF5 raise
        raise ConvbookError(
            f"{path} is not a whole Keras model: give the `model.keras` of a finished run."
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
    except (OSError, safetensors.SafetensorError) as error:
        raise ConvbookError(f"{path} cannot be read ({error}): fetch it again.") from error
    names = _torchvision_names(model)
    missing = [name for name in names if name not in tensors]
    extra = [name for name in tensors if name not in names and "num_batches" not in name]
    if missing or extra:
        fault = f"lacks {missing[0]}" if missing else f"has an extra {extra[0]}"
        raise ConvbookError(f"{path} {fault}: use weights that were made for {model.name}.")
    # Torch stores (output, input, rows, columns).
    ordered = (tensors[name] for name in names)
    return [t.transpose(2, 3, 1, 0) if t.ndim == 4 else t.T for t in ordered]


def weights_file(path: str | Path) -> Path:
    """Return `path` if there is such a file."""
    if not Path(path).is_file():
        raise ConvbookError(f"There is no file {path}: give the path of the weights.")
    return Path(path)


def load_weights(model: keras.Model, path: str | Path) -> None:
    """Fill `model` from a run's `.keras`, a `.weights.h5` or torchvision's `.safetensors`."""
    path = weights_file(path)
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
    else:
        saved = load_model(path)
        inner = [layer for layer in saved.layers if isinstance(layer, keras.Model)]
        values = (inner[0] if inner else saved).get_weights()

    for weight, value in zip(model.weights, values, strict=False):
        if weight.shape != value.shape:
            raise ConvbookError(
                f"{path} has {value.shape} where {weight.path} needs {tuple(weight.shape)}: "
                f"use weights that were made for {model.name} with these classes and channels."
            )
    if len(values) != len(model.weights):
        raise ConvbookError(
            f"{path} has {len(values)} weights and {model.name} has {len(model.weights)}: "
            "use weights that were made for it."
        )
    model.set_weights(values)
