"""Test error, from one view or ten, and from one model or several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from convbook import preprocessing, startup
from convbook.data import Dataset, Split, folders, imagenet, sources
from convbook.data.dataset import FILLER, Batch
from convbook.errors import ConvbookError
from convbook.layers import backend
from convbook.terminal import progress_bar
from convbook.training import engine as engines
from convbook.training import pretrained
from convbook.training.assessment import Assessment
from convbook.training.classifier import classes_of, files_seen
from convbook.training.engine import Engine, Tensors
from convbook.training.packing import Packing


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


def _columns(model: keras.Model, dataset: Dataset) -> list[int]:
    """Which of the model's outputs stands for each class of the dataset, and then the rest."""
    known = {name: column for column, name in enumerate(classes_of(model))}
    if classes_of(model) == dataset.classes:
        return list(range(len(dataset.classes)))
    names = [n if n in known else imagenet.class_names().get(n, n) for n in dataset.classes]
    if unknown := [name for name in names if name not in known]:
        raise ConvbookError(
            f"The model does not know the class {unknown[0]!r} of {dataset.name}: "
            "evaluate it on data with the classes that it was trained on."
        )
    first = [known[name] for name in names]
    return first + sorted(set(known.values()) - set(first))


def _dataset(data: Dataset | str | Path, members: Sequence[keras.Model]) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if not sources.is_folder(data):
        return sources.load(data)
    seen = np.concatenate([files_seen(member) for member in members])
    return folders.load_to_test(Path(data), members[0].input_shape[1:], seen)


def assess(
    model: keras.Model | str | Path | Sequence[keras.Model | str | Path],
    data: Dataset | str | Path = "sample",
    *,
    ten_crop: bool = False,
    replicas: int | None = None,
    limit: int | None = None,
    verbose: bool = False,
) -> Assessment:
    """Run a model on a dataset's test split.

    Args:
        model: What `load` takes. A list is an ensemble, which averages its members' probabilities.
        data: A dataset, or a name for `data.load`. Of a folder with no ready-made split, all
            images count that the model was not trained on.
        ten_crop: Average over ten views of each image.
        replicas: Devices to use; by default all GPUs.
        limit: Use only this many images.
        verbose: Show a progress bar.
    """
    startup.start()
    engine = engines.create(replicas)
    members = list(map(pretrained.load, model if isinstance(model, list | tuple) else [model]))
    if len({frozenset(classes_of(member)) for member in members}) > 1:
        raise ConvbookError("The models have different classes: evaluate them one at a time.")
    dataset = _dataset(data, members)
    dataset = dataset if limit is None else dataset.limit(limit)

    names = tuple(classes_of(members[0])[column] for column in _columns(members[0], dataset))
    total = 0.0
    for member in members:
        predictor = (TenCropPredictor if ten_crop else Predictor)(member, engine)
        probabilities, labels = predictor.over(dataset.test, verbose)
        total = total + probabilities[:, _columns(member, replace(dataset, classes=names))]
    return Assessment(np.asarray(total) / len(members), labels, names, dataset.test)


def evaluate(model: Any, data: Dataset | str | Path = "sample", **options: Any) -> dict[str, Any]:
    """The `error` and `top5_error` in percent, the `count` of images, and the same `per_class`.

    It takes the arguments of `assess`.
    """
    return assess(model, data, **options).test
