"""What a model got right and wrong on a test split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from convbook import intervals
from convbook.data import Split
from convbook.data.album import PhotoSplit
from convbook.errors import ConvbookError

NOT_NUMBERS = "The model's outputs are not numbers: train it with a lower learning rate."
ENOUGH_PICTURES = 20  # with fewer, even no mistake at all leaves an error of one in six possible


def _percent(flags: np.ndarray) -> float:
    return round(100 * float(np.mean(flags)), 4)


def error_rate(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The top-1 error in percent."""
    return _percent(probabilities.argmax(-1) != labels)


def _error(is_wrong: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    """Copies of a picture are right or wrong together, and so count once in the interval."""
    estimate = intervals.proportion(_percent(is_wrong), len(np.unique(groups)))
    interval = [round(estimate.low, 4), round(estimate.high, 4)]
    return {"error": estimate.value, "interval": interval, "count": len(is_wrong)}


def score(
    probabilities: np.ndarray,
    labels: np.ndarray,
    classes: Sequence[str],
    groups: np.ndarray | None = None,
) -> dict[str, Any]:
    """What `evaluate` returns. `groups` has a number for each image, which its copies share."""
    if not np.isfinite(probabilities).all():
        raise ConvbookError(NOT_NUMBERS)
    groups = np.arange(len(labels)) if groups is None else groups
    ranking = np.argsort(-probabilities, axis=-1, kind="stable")[:, :5]
    answers, misses = ranking[:, 0], ranking != labels[:, None]
    per_class: dict[str, dict[str, Any]] = {}
    for label in np.unique(labels):
        own, chosen = labels == label, answers == label
        per_class[classes[label]] = _error(misses[own, 0], groups[own]) | {
            "precision": _percent(own[chosen]) if chosen.any() else None,
            "too_few": len(np.unique(groups[own])) < ENOUGH_PICTURES,
        }
    return _error(misses[:, 0], groups) | {
        "balanced_error": round(float(np.mean([own["error"] for own in per_class.values()])), 4),
        "top5_error": _percent(misses.all(-1)) if probabilities.shape[-1] > 5 else None,
        "per_class": per_class,
    }


@dataclass(frozen=True)
class Assessment:
    """A model's probabilities for the images of a split.

    Attributes:
        probabilities: A row for each image, and a column for each of `classes`.
        labels: The true column of each image.
    """

    probabilities: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]
    split: Split

    @property
    def test(self) -> dict[str, Any]:
        """What `evaluate` returns."""
        groups = self.split.groups() if isinstance(self.split, PhotoSplit) else None
        return score(self.probabilities, self.labels, self.classes, groups)

    def confusion(self) -> tuple[np.ndarray, list[str]]:
        """The count of each true class (row) and predicted class (column), and their names.

        Classes that only the model knows share a last column.
        """
        size = int(self.labels.max()) + 1
        table = np.zeros((size, size + 1), int)
        np.add.at(table, (self.labels, self.probabilities.argmax(-1).clip(max=size)), 1)
        names = [*self.classes[:size], "(other)"]
        return (table, names) if table[:, -1].any() else (table[:, :-1], names[:-1])

    def mistakes(self, count: int = 10) -> list[dict[str, Any]]:
        """The wrong answers of which the model was surest."""
        answers, confidence = self.probabilities.argmax(-1), self.probabilities.max(-1)
        wrong = np.flatnonzero(answers != self.labels)
        return [
            {
                "image": self.split.name_of(n),
                "index": n,
                "label": self.classes[self.labels[n]],
                "predicted": self.classes[answers[n]],
                "probability": float(confidence[n]),
            }
            for n in wrong[np.argsort(-confidence[wrong], kind="stable")][:count].tolist()
        ]
