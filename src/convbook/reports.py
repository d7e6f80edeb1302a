"""Results as the command line prints them."""

import csv
import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from convbook import terminal

if TYPE_CHECKING:
    from convbook.classifier import Classifier
    from convbook.inference.predict import Prediction

FORMULA_SIGNS = ("=", "+", "-", "@")  # with these a spreadsheet takes a cell for a formula


def _interval(result: dict[str, Any]) -> str:
    return "{:.1f} to {:.1f}".format(*result["interval"])


def summary(test: dict[str, Any]) -> str:
    """One line on what `evaluate` returns. Records of version 0.1.0 have less to say."""
    parts = [f"error {test['error']:.2f}%"]
    if "interval" in test:
        parts[0] += f" (95% interval {_interval(test)})"
        parts.append(f"balanced error {test['balanced_error']:.2f}%")
    if test["top5_error"] is not None:
        parts.append(f"top-5 {test['top5_error']:.2f}%")
    return ", ".join([*parts, f"{test['count']} images"])


def classes(test: dict[str, Any]) -> str:
    """A table of the error and the precision in each class."""
    rows = [("class", "images", "error", "95% interval", "precision", "")]
    for name, own in test["per_class"].items():
        precision = "-" if own["precision"] is None else f"{own['precision']:.2f}%"
        mark = "too few images" * own["too_few"]
        rows.append((name, own["count"], f"{own['error']:.2f}%", _interval(own), precision, mark))
    return terminal.table(rows)


def mistakes(found: Sequence[dict[str, Any]]) -> str:
    """A table of what `Assessment.mistakes` returns."""
    rows = [(m["image"], m["label"], m["predicted"], f"{m['probability']:.1%}") for m in found]
    return terminal.table([("mistake", "class", "taken for", "at"), *rows], 3)


def predictions(answers: Sequence["Prediction"]) -> str:
    """A table with a line for each of an image's likeliest classes."""
    rows = [
        ("" if rank else answer.path, label, f"{probability:.1%}")
        for answer in answers
        for rank, (label, probability) in enumerate(answer.classes)
    ]
    return terminal.table([("image", "class", "probability"), *rows], 2)


def _as_text(cell: object) -> str:
    text = terminal.plain(cell)
    return f"'{text}" if text.lstrip().startswith(FORMULA_SIGNS) else text


def predictions_as_csv(answers: Sequence["Prediction"], top: int) -> str:
    """A row for each image: its path, and its `top` likeliest classes with their probabilities."""
    ranks = ["", *(f"_{rank}" for rank in range(2, top + 1))]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["path", *(name + rank for rank in ranks for name in ("label", "probability"))])
    for answer in answers:
        cells = (cell for label, p in answer.classes for cell in (_as_text(label), f"{p:.6f}"))
        writer.writerow([_as_text(answer.path), *cells])
    return text.getvalue()


def export_input(model: "Classifier") -> str:
    """What an export takes, in a sentence."""
    height, width, channels = model.frame
    fit = "fit and padded with grey" if model.framing.whole else "cover it and cut to the middle"
    return (
        f"It takes float32 {'grey' if channels == 1 else 'RGB'} pixels from 0 to 255, of shape "
        f"(batch, {height}, {width}, {channels}): an upright photo, scaled to {fit}."
    )
