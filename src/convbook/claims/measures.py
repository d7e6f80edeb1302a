"""What is measured on a finished run. Each measure gives numbers by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from convbook import training
from convbook.data import Dataset, Plan
from convbook.models import inspection

TRAINING_IMAGES = 10_000
MAPPED_IMAGES = 1000


@dataclass(frozen=True)
class Subject:
    """A run, its data, and the model files of the other members of its ensemble."""

    run: training.Run
    dataset: Dataset
    partners: Sequence[Path] = ()


def _evaluate(model: Any, dataset: Dataset, ten_crop: bool = False) -> dict[str, Any]:
    return training.evaluate(model, dataset, ten_crop=ten_crop, precision="float32")


def gap(subject: Subject) -> dict[str, Any]:
    """Test error minus the error on training images that are shown just as test images are."""
    train = subject.dataset.train
    seen = replace(subject.dataset, test=train.part(0, min(len(train), TRAINING_IMAGES)))
    return {"gap": subject.run.error - _evaluate(subject.run.model, seen)["error"]}


def ten_crops(subject: Subject) -> dict[str, Any]:
    """The errors from ten views."""
    test = _evaluate(subject.run.model, subject.dataset, ten_crop=True)
    return {"ten_crop_error": test["error"], "ten_crop_top5_error": test["top5_error"]}


def ensemble(subject: Subject) -> dict[str, Any]:
    """The ten-crop errors of the ensemble, and its lead over its average member."""
    members = [subject.run.model, *subject.partners]
    test = _evaluate(members, subject.dataset, ten_crop=True)
    alone = [_evaluate(m, subject.dataset, ten_crop=True)["error"] for m in members]
    return {
        "ensemble_error": test["error"],
        "ensemble_top5_error": test["top5_error"],
        "ensemble_gain": float(np.mean(alone)) - test["error"],
    }


def towers(subject: Subject) -> dict[str, Any]:
    """The percentage of coloured first-layer filters in each tower, and their difference."""
    colour = inspection.colour_shares(subject.run.network.get_layer("conv1").kernel.numpy())
    shares = 100 * np.mean(colour.reshape(2, -1) > 0.5, axis=1)
    return {"coloured_filters": shares.tolist(), "colour_gap": float(np.ptp(shares))}


def class_maps(subject: Subject) -> dict[str, Any]:
    """How often the true class's map holds the most of an image's top tenth of activations."""
    model, test = subject.run.model, subject.dataset.test
    plan = Plan(min(len(test), MAPPED_IMAGES))
    images, labels = next(test.batches(plan, model.frame))
    strongest = inspection.top_tenth(inspection.ClassMaps(model)(images)).sum((1, 2)).argmax(-1)
    return {"true_map_strongest": 100 * float(np.mean(strongest == labels))}


def reuse(subject: Subject) -> dict[str, Any]:
    """The four findings of the DenseNet paper's Figure 5."""
    tables = inspection.reuse_tables(subject.run.network)
    layers = [[table[: n + 1, n] for n in range(1, len(table) - 1)] for table in tables]
    far = [column[:-1].mean() / column[-1] for block in layers for column in block]
    least = [column.argmin() == 0 for block in layers[1:] for column in block]
    early, late = zip(*(np.array_split(table[1:, -1], 2) for table in tables), strict=True)
    shares = [first.mean() / second.mean() for first, second in zip(early, late, strict=True)]
    return {
        "far_over_near": float(np.mean(far)),
        "transition_early_over_late": float(np.mean(shares[:-1])),
        "input_weighted_least": 100 * float(np.mean(least)),
        "classifier_late_over_early": float(1 / shares[-1]),
    }


MEASURES: dict[str, Callable[[Subject], dict[str, Any]]] = {
    "gap": gap,
    "ten_crop_error": ten_crops,
    "ten_crop_top5_error": ten_crops,
    "ensemble_error": ensemble,
    "ensemble_top5_error": ensemble,
    "ensemble_gain": ensemble,
    "colour_gap": towers,
    "true_map_strongest": class_maps,
    "far_over_near": reuse,
    "transition_early_over_late": reuse,
    "input_weighted_least": reuse,
    "classifier_late_over_early": reuse,
}


def epochs_to(history: Sequence[dict[str, Any]], error: float) -> float:
    """When the training error first fell to `error` percent, or NaN if it never did.

    An epoch's error is its mean, and so stands at its middle. Between those, it is a line.
    """
    times = [0.0, *(entry["epoch"] - 0.5 for entry in history)]
    errors = [100.0, *(entry["error"] for entry in history)]
    for n in range(1, len(errors)):
        if errors[n] <= error:
            return float(np.interp(error, [errors[n], errors[n - 1]], [times[n], times[n - 1]]))
    return float("nan")


def read(record: dict[str, Any], measure: str) -> float:
    """A number from a record: one of `test`, one of `MEASURES`, or "epochs_to_N"."""
    if measure.startswith("epochs_to_"):
        return epochs_to(record["history"], float(measure.removeprefix("epochs_to_")))
    return (record["test"] | record.get("measured", {}))[measure]
