"""Test error, from one view or ten, and from one model or several."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from convbook import startup, terminal
from convbook.classifier import Classifier
from convbook.data import Dataset, folders, imagenet, sources
from convbook.data.album import PhotoSplit
from convbook.devices import engines
from convbook.errors import ConvbookError, check_choice, check_count
from convbook.inference.assessment import Assessment
from convbook.inference.predictor import PRECISIONS, Predictor, TenCropPredictor
from convbook.models.builder import load


def _columns(model: Classifier, dataset: Dataset) -> list[int]:
    """Which of the model's outputs stands for each class of the dataset, and then the rest."""
    known = {name: column for column, name in enumerate(model.classes)}
    if model.classes == dataset.classes:
        return list(range(len(dataset.classes)))
    names = [n if n in known else imagenet.class_names().get(n, n) for n in dataset.classes]
    if unknown := [name for name in names if name not in known]:
        raise ConvbookError(
            f"The model does not know the class {unknown[0]!r} of {dataset.name}: "
            "evaluate it on data with the classes that it was trained on."
        )
    first = [known[name] for name in names]
    return first + sorted(set(known.values()) - set(first))


def _dataset(
    data: Dataset | str | Path, labels: str | Path | None, members: Sequence[Classifier]
) -> Dataset:
    """The data, without the photos that any of the models was trained on."""
    if isinstance(data, Dataset):
        dataset = data
    elif sources.is_folder(data):
        dataset = folders.load_to_test(Path(data), labels, members[0].frame, members[0].framing)
    else:
        dataset = sources.load(data)
    seen = functools.reduce(operator.or_, (member.seen for member in members))
    if seen and isinstance(dataset.test, PhotoSplit):
        return replace(dataset, test=dataset.test.without(seen, "the model"))
    return dataset


def assess(
    model: Any,
    data: Dataset | str | Path = "sample",
    *,
    labels: str | Path | None = None,
    ten_crop: bool = False,
    replicas: int | None = None,
    limit: int | None = None,
    batch_size: int | None = None,
    precision: str = "auto",
    verbose: bool = False,
) -> Assessment:
    """Run a model on a dataset's test split.

    Args:
        model: What `load` takes. A list is an ensemble, which averages its members' probabilities.
        data: A dataset, or a name for `data.load`. Of a folder with no ready-made split, all
            images count. Photos that the model was trained on never do, nor their copies.
        labels: A CSV file that gives the class of each of a folder's images.
        ten_crop: Average over ten views of each image.
        replicas: Devices to use; by default all GPUs.
        limit: Use only this many images.
        batch_size: Images at a time. The default suits the hardware and the images' size.
        precision: "auto" runs `densenet-121` in bfloat16 on a CPU that has instructions for it.
            "float32" never rounds.
        verbose: Show a progress bar.
    """
    if batch_size is not None:
        check_count("batch_size", batch_size)
    check_choice("precision", precision, PRECISIONS)
    sources.check(data, labels)
    startup.start()
    engine = engines.create(replicas)
    given = model if isinstance(model, list | tuple) else [model]
    with terminal.progress_bar("Opening the model", verbose=verbose):
        members = [Classifier.of(load(member)) for member in given]
    if len({frozenset(member.classes) for member in members}) > 1:
        raise ConvbookError("The models have different classes: evaluate them one at a time.")
    dataset = _dataset(data, labels, members)
    dataset = dataset if limit is None else dataset.limit(limit)

    names = tuple(members[0].classes[column] for column in _columns(members[0], dataset))
    total = 0.0
    predictor_class = TenCropPredictor if ten_crop else Predictor
    for member in members:
        predictor = predictor_class(member, engine, precision=precision)
        probabilities, truth = predictor.over(
            dataset.test.framed(member.framing), verbose, batch_size
        )
        total = total + probabilities[:, _columns(member, replace(dataset, classes=names))]
    return Assessment(np.asarray(total) / len(members), truth, names, dataset.test)


def evaluate(model: Any, data: Dataset | str | Path = "sample", **options: Any) -> dict[str, Any]:
    """The `error` in percent with its 95% `interval`, the `count` of images, and more.

    The `balanced_error` is the mean of the classes' errors. `top5_error` is `None` for five classes
    or fewer. `per_class` has each class's `error`, `interval`, `count` and `precision`, and whether
    it has `too_few` images to judge by.

    It takes the arguments of `assess`.
    """
    return assess(model, data, **options).test
