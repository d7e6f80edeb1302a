"""Settling what a run is: its data, its recipe and its untrained model."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from convbook import terminal
from convbook.classifier import Classifier
from convbook.data import Dataset
from convbook.devices.flat_weights import MOVING_AVERAGES
from convbook.models import architecture, fingerprint, user_code
from convbook.models.weights import loader
from convbook.models.weights.source import Source
from convbook.preprocessing import pipeline
from convbook.training import (
    assembly,
    fine_tuning,
    old_runs,
    own_models,
    provenance,
    recipes,
    run_data,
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
    with terminal.progress_bar("Opening the weights", verbose=verbose and bool(weights)):
        source = loader.read(weights, name, changes.get("options", {})) if weights else None
    found = run_data.find(data, labels)
    stored = run_folder.stored_settings(Path(out)) if out else {}
    is_old = old_runs.is_old(stored)

    data_name, default = run_data.name_for_recipes(found), recipes.default_for(stored)
    base = recipes.choose(wanted, network, data_name, bool(source), default)
    if is_old and not isinstance(wanted, Recipe):
        base = old_runs.with_its_defaults(base, stored)
    if source and source.frame:
        base = replace(base, **pipeline.describe(source.preprocessing))
    recipe = recipes.changed(base, network, changes)

    if is_old:
        images = old_runs.prepare(found, network, source, recipe, settings, verbose)
    else:
        recipes.check_honoured(recipe, changes)
        asked = recipes.asked_for(wanted, network, source, changes)
        images = run_data.prepare(found, network, source, recipe, asked, settings, verbose)
        settings = settings | {"framing": asdict(images.framing)}
    dataset, recipe = images.dataset, images.recipe

    settings = {"model": network.name, "data": dataset.name, **settings}
    settings["weights"] = source and provenance.file_digest(source.path)
    settings["fingerprint"] = {"train": dataset.train.fingerprint, "test": dataset.test.fingerprint}
    if source:
        if stored.get("weights") and "inherited_options" not in stored:
            options = stored["recipe"]["options"]  # version 0.1.0 began this run, with these
        else:
            options = fine_tuning.inherited_options(source, network, base, dataset.classes)
            settings["inherited_options"] = options
        own_options = {"options": changes.get("options", {})}
        recipe = recipes.changed(replace(recipe, options=options), network, own_options)
    if recipe.name == "head":  # it trains one small layer, which has no towers
        settings["split_towers"] = False

    def assemble() -> Classifier:
        with (
            terminal.progress_bar("Building the network", verbose=verbose),
            assembly.seeded(settings["seed"]),
        ):
            return assembly.assemble(network, recipe, images.frame, dataset.classes)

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
    model.keep_framing(images.framing)
    settings["recipe"] = asdict(recipe)
    return Setup(
        network, model, recipe, dataset, source, json.loads(architecture.as_json(settings))
    )
