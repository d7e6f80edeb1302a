"""Writing a model for other runtimes."""

import contextlib
import importlib.util
import io
import json
import tempfile
import warnings
from pathlib import Path

import keras

from convbook import startup
from convbook.errors import ConvbookError, check_choice
from convbook.layers import backend
from convbook.layers.backend import Tensor
from convbook.models.stock import as_stock
from convbook.training import pretrained
from convbook.training.classifier import classes_of

SUFFIXES = {"keras": ".keras", "saved-model": "", "onnx": ".onnx", "litert": ".tflite"}


def _convert(model: keras.Model, kind: str, path: Path) -> None:
    if kind == "keras":
        model.save(path)
        return
    tf = backend.tf
    signature = [tf.TensorSpec(model.input_shape, "float32", name="pixels")]

    def named(pixels: Tensor) -> dict[str, Tensor]:
        return {"logits": model(pixels)}

    if kind == "onnx":
        import tf2onnx

        function = tf.function(named, autograph=False)
        tf2onnx.convert.from_function(function, signature, opset=17, output_path=str(path))
        return
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", named, signature)
    if kind == "saved-model":  # as `keras.Model.export` has it
        archive.add_endpoint("serve", lambda pixels: model(pixels), signature)
    folder = path if kind == "saved-model" else path.with_name("saved")
    archive.write_out(str(folder), verbose=False)
    if kind == "litert":
        converter = tf.lite.TFLiteConverter.from_saved_model(str(folder))
        path.write_bytes(converter.convert())


def export(model: keras.Model | str | Path, format: str, out: str | Path) -> Path:
    """Write a float32 model from pixels (0 to 255) to logits, which runs without convbook.

    The class names go beside it, in the JSON file that is returned. Nothing is overwritten.

    Args:
        model: What `load` takes.
        format: "keras", "saved-model", "onnx" or "litert".
        out: The new file or, for a SavedModel, folder.
    """
    suffix, out = SUFFIXES[check_choice("format", format, SUFFIXES)], Path(out)
    if format == "keras" and out.suffix != suffix:
        raise ConvbookError(f"Keras opens only files that end in .keras: rename {out}.")
    if out.exists():
        raise ConvbookError(f"{out} exists already: remove it, or use another name.")
    names = out.with_name(f"{out.name}.classes.json")
    if format != "keras" and not backend.TENSORFLOW:
        raise ConvbookError(f"Writing {format} needs TensorFlow: unset KERAS_BACKEND.")
    if format == "onnx" and not importlib.util.find_spec("tf2onnx"):
        raise ConvbookError("Writing ONNX needs tf2onnx: install it, or convbook's `export` extra.")

    startup.start()
    loaded = pretrained.load(model)
    classes = json.dumps(classes_of(loaded), ensure_ascii=False, indent=1) + "\n"
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".partial-") as scratch:
            partial = Path(scratch) / f"model{suffix}"
            with (
                startup.without_chatter(),
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                _convert(as_stock(loaded), format, partial)
            names.write_text(classes, "utf-8")
            partial.rename(out)
    except OSError as error:
        raise ConvbookError(f"{out} cannot be written ({error.strerror}): use another.") from error
    return names
