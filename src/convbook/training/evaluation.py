"""Test error, from one view or ten, and from one model or several."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from convbook import data as datasets
from convbook import models, preprocessing, startup
from convbook.data import Dataset, Split
from convbook.data.dataset import FILLER, Batch
from convbook.errors import ConvbookError
from convbook.layers import backend
from convbook.training import engine as engines
from convbook.training.classifier import classes_of
from convbook.training.engine import Engine, Tensors
from convbook.training.packing import Packing
from convbook.training.progress import progress_bar


class Predictor:
    """A model in inference mode, on an engine.

    Args:
        model: From pixels to logits.
        engine: Where it runs.
        held: The packing and state of a `Learner`, to follow its weights without copying them.
    """

    def __init__(
        self, model: keras.Model, engine: Engine, held: tuple[Packing, Tensors] | None = None
    ) -> None:
        self.model, self.engine = model, engine
        self.packing = held[0] if held else Packing(model)
        state = held[1] if held else engine.hold(self.packing.arrays(), {})
        self.frame = model.input_shape[1:]
        self._forward = engine.compile(self._probabilities)
        self._program = engine.program(self._step, state)

    def _probabilities(self, state: Tensors, images: Any) -> Any:
        with self.packing.scope(state):
            return ops.softmax(self.model(ops.cast(images, "float32"), training=False))

    def _step(self, state: Tensors, batch: Tensors) -> tuple[Tensors, Tensors]:
        probabilities = self._forward(state, batch["images"])
        return {}, {"probabilities": probabilities, "labels": batch["labels"]}

    def batch_size(self, count: int) -> int:
        """How many of `count` images to take at once."""
        each = (32 if self.frame[0] > 64 else 100) * (1 if backend.on_cpu() else 5)
        return min(count, self.engine.replicas * each)

    def __call__(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The class probabilities and labels of the real images in all workers' batches."""
        return self._collect(self._start(batch))

    def _start(self, batch: Batch) -> Tensors:
        return self._program({"images": batch[0], "labels": batch[1]})

    @staticmethod
    def _collect(outputs: Tensors) -> tuple[np.ndarray, np.ndarray]:
        labels = np.asarray(outputs["labels"])
        return np.asarray(outputs["probabilities"])[labels != FILLER], labels[labels != FILLER]

    def over(self, split: Split, verbose: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The class probabilities and labels of a whole split, in its stored order."""
        plan = self.engine.plan(self.batch_size(len(split)))
        started = []  # the device works ahead, and is waited for only at the end
        with progress_bar(len(split), 0, verbose) as bar:
            for batch in split.batches(plan, self.frame):
                started.append(self._start(batch))
                bar.update(min(plan.batch_size, len(split) - bar.n))
        results = map(self._collect, started)
        probabilities, labels = map(np.concatenate, zip(*results, strict=True))
        return probabilities, labels


class TenCropPredictor(Predictor):
    """Averages the probabilities of the corner and centre crops and their mirror images."""

    def __init__(self, model: keras.Model, engine: Engine) -> None:
        if not any(isinstance(layer, preprocessing.Crop) for layer in model.layers):
            raise ConvbookError("This model was trained without crops: evaluate it on one view.")
        super().__init__(model, engine)

    def _probabilities(self, state: Tensors, images: Any) -> Any:
        x = ops.cast(images, "float32")
        with self.packing.scope(state):
            for layer in self.model.layers[1:]:
                if isinstance(layer, preprocessing.Crop):
                    x = ops.concatenate(layer.ten_views(x))
                else:
                    x = layer(x, training=False)
        return ops.mean(ops.reshape(ops.softmax(x), (10, -1, x.shape[-1])), 0)

    def batch_size(self, count: int) -> int:
        return min(count, -(-super().batch_size(10 * count) // 10))


def score(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Top-1 and top-5 error in percent, and the number of images."""
    if not np.isfinite(probabilities).all():
        raise ConvbookError("The model's outputs are not numbers: train it with a lower rate.")
    ranking = np.argsort(-probabilities, axis=-1, kind="stable")[:, :5]
    hits = ranking == labels[:, None]
    return {
        "error": round(100 * float(np.mean(~hits[:, 0])), 4),
        "top5_error": round(100 * float(np.mean(~hits.any(-1))), 4),
        "count": len(labels),
    }


def _columns(model: keras.Model, dataset: Dataset) -> list[int]:
    """Which of the model's outputs stands for each class of the dataset, and then the rest."""
    known = classes_of(model)
    if known == dataset.classes:
        return list(range(len(known)))
    if unknown := [name for name in dataset.classes if name not in known]:
        raise ConvbookError(
            f"The model does not know the class {unknown[0]!r} of {dataset.name}: "
            "evaluate it on data with the classes that it was trained on."
        )
    first = [known.index(name) for name in dataset.classes]
    return first + sorted(set(range(len(known))) - set(first))


def evaluate(
    model: keras.Model | str | Path | Sequence[keras.Model | str | Path],
    data: Dataset | str = "sample",
    *,
    ten_crop: bool = False,
    replicas: int | None = None,
    limit: int | None = None,
    verbose: bool = False,
) -> dict[str, Any]:
    """The `error` and `top5_error` (in percent) and the `count` of a dataset's test split.

    Args:
        model: A run's model or its file. A list of them is an ensemble, which averages its
            members' probabilities.
        data: A dataset, or a name for `data.load`.
        ten_crop: Average over ten views of each image.
        replicas: Devices to use; by default all GPUs.
        limit: Use only this many images.
        verbose: Show a progress bar.
    """
    startup.start()
    engine = engines.create(replicas)
    members = [
        member if isinstance(member, keras.Model) else models.load_model(str(member))
        for member in (model if isinstance(model, list | tuple) else [model])
    ]
    dataset = data if isinstance(data, Dataset) else datasets.load(data)
    dataset = dataset if limit is None else dataset.limit(limit)

    total = 0.0
    for member, columns in [(member, _columns(member, dataset)) for member in members]:
        predictor = (TenCropPredictor if ten_crop else Predictor)(member, engine)
        probabilities, labels = predictor.over(dataset.test, verbose)
        total = total + probabilities[:, columns]
    return score(np.asarray(total) / len(members), labels)
