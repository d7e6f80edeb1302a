"""Going on with a run that version 0.1.0 began, under the defaults that it began with."""

from dataclasses import replace
from typing import Any

from convbook.data import Dataset, old_split
from convbook.data.album import PhotoSplit
from convbook.data.folders import Folder
from convbook.data.framing import Framing
from convbook.data.seen import Seen
from convbook.models.weights.source import Source
from convbook.training import image_size, run_data
from convbook.training.networks import Network
from convbook.training.recipe import Recipe


def is_old(settings: dict[str, Any]) -> bool:
    """Whether these are the settings of such a run."""
    return "recipe" in settings and "framing" not in settings


def with_its_defaults(recipe: Recipe, settings: dict[str, Any]) -> Recipe:
    """`recipe`, with the run's own values of the fields whose defaults have changed since."""
    fields = ("mirror", "shift", "normalisation")
    return replace(recipe, **{field: settings["recipe"][field] for field in fields})


def prepare(
    found: Dataset | Folder,
    network: Network,
    source: Source | None,
    recipe: Recipe,
    settings: dict[str, Any],
    verbose: bool,
) -> run_data.RunData:
    """Every dataset was cut to the middle, limited and held out as only published ones are now."""
    if isinstance(found, Folder):
        frame = image_size.usual_frame(network, recipe, found.survey.shape, source)
        has_16_bits = found.survey.levels and found.survey.levels[1] > 255
        framing = Framing(levels=(0.0, 65535.0) if has_16_bits else None)
        dataset = found.decode(frame, framing, verbose=verbose, is_old_run=True)
    else:
        frame = image_size.usual_frame(network, recipe, found.train.shape, source)
        dataset, framing = found, Framing()
        if isinstance(found.train, PhotoSplit):  # a folder that the caller has loaded
            train, test = old_split.splits(found.train.album)
            dataset = replace(found, train=train, test=test)
    dataset = replace(dataset.framed(framing), published=True)
    return run_data.RunData(run_data.reduced(dataset, settings, Seen()), frame, framing, recipe)
