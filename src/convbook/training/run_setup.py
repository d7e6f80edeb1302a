"""Settling what a run is: its data, its recipe and its untrained model."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from convbook import terminal
from convbook.classifier import Classifier
from convbook.data import Dataset, sources
from convbook.data.album import PhotoSplit
from convbook.data.folders import Folder
from convbook.data.framing import Frame, Framing
from convbook.data.seen import Seen
from convbook.devices.flat_weights import MOVING_AVERAGES
from convbook.errors import ConvbookError
from convbook.models import architecture, fingerprint, user_code
from convbook.models.weights import loader
from convbook.models.weights.source import Source
from convbook.preprocessing import pipeline
from convbook.training import (
    assembly,
    fine_tuning,
    image_size,
    old_runs,
    own_models,
    provenance,
    recipes,
    run_folder,
)
from convbook.training.networks import Network, OwnNetwork
from convbook.training.recipe import Recipe


@dataclass(frozen=True)
class Setup:
    """All that decides the result of a run.

    Attributes:
        model: The untrained float32 model, which becomes the result.
        source: The first weights, if they are not random.
        settings: What the record says of the run. A run is resumed only with the same.
    """

    network: Network
    model: Classifier
    recipe: Recipe
    dataset: Dataset
    source: Source | None
    settings: dict[str, Any]


def _examine(network: OwnNetwork, model: Classifier, will_be_saved: bool) -> dict[str, Any]:
    """Check a user's network, note its code in the model, and return its fingerprint."""
    own_models.check(model.network, network.name)
    if will_be_saved:
        own_models.copy(model.network, network.name)  # to refuse it now, and not after training
    found = fingerprint.take(model.network)
    model.class_names.code = user_code.note(model.network, found["inference"], network.file)
    return found


def _open(data: Dataset | str | Path, labels: str | Path | None) -> Dataset | Folder:
    """A folder is not decoded yet, since the size for that depends on its images."""
    if isinstance(data, Dataset):
        return data
    return Folder(Path(data), labels) if sources.is_folder(data) else sources.load(data)


def _name_for_recipes(found: Dataset | Folder) -> str:
    """A folder may hold anything, whatever it is called, and so has no recipe of its own."""
    return "" if isinstance(found, Folder) or isinstance(found.train, PhotoSplit) else found.name


def _framing(
    network: Network,
    recipe: Recipe,
    source: Source | None,
    found: Dataset | Folder,
    asked: Collection[str],
) -> tuple[Recipe, Frame, Framing]:
    """A user's own images are seen whole. Benchmarks and `paper` runs keep the papers' crops."""
    inherited = source.framing if source else Framing()
    if isinstance(found, Folder):
        shape, levels, is_prepared = found.shape, found.levels, False
    elif isinstance(found.train, PhotoSplit):
        shape, levels, is_prepared = found.train.shape, found.train.framing.levels, False
    else:  # arrays that need no scaling are as the caller wants them
        shape, levels = found.train.shape, None
        usual = image_size.usual_frame(network, recipe, shape, source)
        is_prepared = "frame" not in asked and shape[:2] == usual[:2]

    stays = bool(source and source.frame) and recipe.rate == 0  # the source, as it is
    is_own = not (isinstance(found, Dataset) and found.published)
    whole = is_own and recipe.name != "paper" and not stays
    size = image_size.ImageSize(network, recipe, source, shape, asked)
    recipe, frame = size.choose(whole and not is_prepared)
    if source and source.classes == found.classes:  # what its head has learnt of brightness holds
        levels = inherited.levels or levels
    return recipe, frame, Framing(whole or inherited.whole, levels)


def _reduced(dataset: Dataset, settings: dict[str, Any], seen: Seen) -> Dataset:
    """The images that the run uses."""
    if settings["holdout"] is not None:
        dataset = dataset.hold_out(settings["holdout"])
    if seen and isinstance(dataset.test, PhotoSplit):
        dataset = replace(dataset, test=dataset.test.without(seen, "the source of the weights"))
    return dataset if settings["limit"] is None else dataset.limit(settings["limit"])


def _check_colour(network: Network, recipe: Recipe, frame: Frame, dataset: Dataset) -> None:
    learns_own_images = recipe.rate > 0 and not dataset.published
    if frame[2] == 1 and learns_own_images and image_size.has_colour(dataset.train):
        raise ConvbookError(
            f"Here {network.name} takes grey images, and would lose the colour of {dataset.name}: "
            "use a network and weights for colour, or make the images grey."
        )


def set_up(
    network: Network,
    data: Dataset | str | Path,
    out: str | Path | None,
    wanted: Recipe | str | None,
    weights: str | Path | None,
    changes: dict[str, Any],
    settings: dict[str, Any],
    verbose: bool,
    labels: str | Path | None = None,
) -> Setup:
    """The arguments are those of `train`. `wanted` is its `recipe`."""
    name = None if isinstance(network, OwnNetwork) else network.name
    with terminal.progress_bar("Opening the weights and the data", verbose=verbose):
        source = loader.read(weights, name, changes.get("options", {})) if weights else None
        found = _open(data, labels)
    stored = run_folder.stored_settings(Path(out)) if out else {}
    is_old = old_runs.is_old(stored)

    base = recipes.choose(wanted, network, _name_for_recipes(found), has_weights=bool(source))
    if is_old and not isinstance(wanted, Recipe):
        base = old_runs.with_its_defaults(base, stored)
    if source and source.frame:
        base = replace(base, **pipeline.describe(source.preprocessing))
    recipe = recipes.changed(base, network, changes)

    if is_old:
        dataset, frame, framing = old_runs.images(network, recipe, source, found, verbose)
        dataset = _reduced(dataset, settings, Seen())
    else:
        asked = recipes.asked_for(wanted, network, source, changes)
        recipes.check_honoured(recipe, changes)
        recipe, frame, framing = _framing(network, recipe, source, found, asked)
        seen = source.seen if source else Seen()
        dataset = (
            found.decode(frame, framing, seen, verbose) if isinstance(found, Folder) else found
        )
        dataset = _reduced(dataset.framed(framing), settings, seen)
        _check_colour(network, recipe, frame, dataset)
        if not source and "normalisation" not in asked:
            recipe = recipes.for_amount(recipe, len(dataset.train), frame)
        settings = settings | {"framing": asdict(framing)}

    settings = {"model": network.name, "data": dataset.name, **settings}
    settings["weights"] = source and provenance.file_digest(source.path)
    settings["fingerprint"] = {"train": dataset.train.fingerprint, "test": dataset.test.fingerprint}
    if source:
        if stored.get("weights") and "inherited_options" not in stored:
            options = stored["recipe"]["options"]  # version 0.1.0 began this run, with these
        else:
            options = fine_tuning.inherited_options(source, network, base, dataset.classes)
            settings["inherited_options"] = options
        options = network.check_options(options | changes.get("options", {}))
        recipe = replace(recipe, options=options)
    if recipe.name == "head":  # it trains one small layer, which has no towers
        settings["split_towers"] = False

    def assemble() -> Classifier:
        with (
            terminal.progress_bar("Building the network", verbose=verbose),
            assembly.seeded(settings["seed"]),
        ):
            return assembly.assemble(network, recipe, frame, dataset.classes)

    model = assemble()
    if isinstance(network, OwnNetwork):  # its layers show which defaults suit it
        if own_models.takes_raw_pixels(model.network) and "normalisation" not in changes:
            recipe = replace(recipe, normalisation="none")
            model = assemble()
        has_batch_norm = any(weight.name in MOVING_AVERAGES for weight in model.weights)
        is_default = wanted in (None, "short") and recipe.name == "short" and "rate" not in changes
        if is_default and not has_batch_norm:
            recipe = replace(recipe, rate=recipes.SHORT.rate)
        settings["network"] = _examine(network, model, will_be_saved=out is not None)
    model.keep_framing(framing)
    settings["recipe"] = asdict(recipe)
    return Setup(
        network, model, recipe, dataset, source, json.loads(architecture.as_json(settings))
    )
