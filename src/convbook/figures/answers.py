"""Pictures of what a model answers: for one image, and for a whole test split."""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
from matplotlib.figure import Figure

from convbook import style
from convbook.data import photos
from convbook.errors import ConvbookError
from convbook.models import inspection
from convbook.terminal import plain
from convbook.training import Assessment, Classifier, Prediction, Run, load

MOST_CLASSES, MOST_BARS, SHOWN_SIDE = 100, 10, 256


def _short(name: object, width: int = 24) -> str:
    text = plain(name)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _bars(panel: Any, ranked: Sequence[tuple[str, float]], truth: str | None = None) -> None:
    names, shares = zip(*ranked[:MOST_BARS], strict=True)
    colours = [style.ORANGE if name == truth else style.BLUE for name in names]
    panel.barh(range(len(names)), shares, color=colours, alpha=0.4)
    for row, (name, share) in enumerate(zip(names, shares, strict=True)):
        panel.text(0.02, row, _short(name), va="center", fontsize=8, **style.users_text())
        panel.text(0.98, row, f"{share:.0%}", va="center", ha="right", fontsize=8)
    panel.set(xlim=(0, 1), ylim=(max(len(names), 3) - 0.5, -0.5))
    panel.set_axis_off()


def _extent(image: np.ndarray) -> tuple[float, ...]:
    return (0, image.shape[1] / image.shape[0], 0, 1)


def _show(panel: Any, image: np.ndarray) -> None:
    panel.imshow(np.squeeze(image), cmap="gray", vmin=0, vmax=255, extent=_extent(image))
    panel.set_axis_off()


def top_classes(model: keras.Model | Run, images: np.ndarray, truths: Sequence[str]) -> Figure:
    """Images above their five likeliest classes, with the true one in orange."""
    model = Classifier.of(load(model))
    classes, probabilities = model.classes, np.asarray(keras.ops.softmax(model(images)))
    figure, axes = style.panels(2, len(images), (8, 3), height_ratios=(1.3, 1))
    for (above, below), image, own, truth in zip(
        axes.T, images, probabilities, truths, strict=True
    ):
        _show(above, image)
        above.set_title(_short(truth), fontsize=9, **style.users_text())
        _bars(below, [(classes[n], own[n]) for n in np.argsort(-own)[:5]], truth)
    return figure


def predictions(model: keras.Model | Run, answers: Sequence[Prediction]) -> Iterator[Figure]:
    """For each answer: what the network saw, its top classes and, if it has one, the class map."""
    model = Classifier.of(load(model))
    frame, seen = model.frame, model.network.input_shape[1:]
    margin = round(SHOWN_SIDE * (1 - (seen[0] or frame[0]) / frame[0]) / 2)
    maps = inspection.ClassMaps(model) if inspection.pools_globally(model) else None
    for answer in answers:
        shown = (SHOWN_SIDE, SHOWN_SIDE * frame[1] // frame[0], 3)
        image = photos.read(answer.path, shown, model.framing)
        image = image[margin : -margin or None, margin : -margin or None]
        figure, (axes,) = style.panels(1, 3 if maps else 2, (7.5 if maps else 5, 2.85))
        _show(axes[0], image)
        axes[0].set_title(_short(answer.path.name, 32), fontsize=9, **style.users_text())
        _bars(axes[-1], answer.classes)
        if maps:
            best = answer.classes[0][0]
            pixels = photos.read(answer.path, frame, model.framing)
            own = maps(pixels[None])[0, ..., model.classes.index(best)]
            _show(axes[1], image.mean(-1))
            axes[1].imshow(
                own, "inferno", alpha=0.55, interpolation="bicubic", extent=_extent(image)
            )
            axes[1].set_title(f"evidence for {_short(best)}", fontsize=9, **style.users_text())
        yield figure


def confusion(assessment: Assessment) -> Figure:
    """How often each true class (row) got each answer (column)."""
    table, names = assessment.confusion()
    if len(table) > MOST_CLASSES:
        raise ConvbookError(
            f"A confusion matrix shows up to {MOST_CLASSES} classes, not {len(table)}: "
            "list the mistakes instead."
        )
    side = 3 + 0.28 * len(names)
    figure, ((panel,),) = style.panels(1, 1, (side, side))
    shares = table / table.sum(1, keepdims=True).clip(1)
    panel.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(table):
        colour = "white" if shares[row, column] > 0.5 else "black"
        panel.text(column, row, table[row, column], ha="center", va="center", size=8, c=colour)
    labels, text = list(map(_short, names)), style.users_text() | {"fontsize": 9}
    panel.set_xticks(range(len(names)), labels, rotation=45, ha="right", **text)
    panel.set_yticks(range(len(table)), labels[: len(table)], **text)
    panel.set(xlabel="answer", ylabel="true class")
    return figure


def mistakes(assessment: Assessment, count: int = 8) -> Figure:
    """The wrong answers of which the model was surest."""
    figure, (axes,) = style.panels(1, count, (8, 8 / count + 0.7))
    for panel in axes:
        panel.set_axis_off()
    for panel, mistake in zip(axes, assessment.mistakes(count), strict=False):
        _show(panel, assessment.split.image(mistake["index"]))
        title = "\ntaken for\n".join(_short(mistake[key], 14) for key in ("label", "predicted"))
        panel.set_title(title, fontsize=8, **style.users_text())
    return figure
