"""`train`: from a caller's arguments to the settings of a run, and its folder."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from convbook import data as datasets
from convbook import models, startup
from convbook.data import Dataset
from convbook.errors import ConvbookError, check_count, check_number
from convbook.models.builder import check_options
from convbook.models.weights import weights_file
from convbook.training import engine as engines
from convbook.training import hardware, provenance
from convbook.training.folder import Position, RunFolder
from convbook.training.job import Job, Run
from convbook.training.recipes import Recipe, recipe_for


def train(
    model: str,
    data: Dataset | str = "sample",
    out: str | Path | None = None,
    *,
    recipe: Recipe | str = "short",
    seed: int = 0,
    limit: int | None = None,
    holdout: int | None = None,
    weights: str | Path | None = None,
    replicas: int | None = None,
    precision: str = "auto",
    xla: bool | None = None,
    split_towers: bool = False,
    checkpoint_seconds: float = 300,
    tensorboard: bool = False,
    verbose: bool = True,
    **changes: Any,
) -> Run:
    """Train a network. With `out`, the same call continues an interrupted run.

    Args:
        model: A name that `convbook list` shows.
        data: A dataset, or a name for `data.load`.
        out: The run folder. Without one, nothing is written.
        recipe: "short", "paper" or a `Recipe`.
        seed: Fixes the first weights, the order of the images and every random draw.
        limit: Keep only this many images of each split.
        holdout: Test on this many training images in place of the test split, for tuning.
        weights: A file with the network's first weights, as for `models.build`.
        replicas: Devices that share each batch; by default all GPUs.
        precision: "auto", "float32", "bfloat16" or "float16". The result is always float32.
        xla: Whether to compile each replica's step; by default on GPUs only.
        split_towers: Put AlexNet's two towers on two devices.
        checkpoint_seconds: Time between checkpoints within an epoch.
        tensorboard: Write TensorBoard logs to the run folder.
        verbose: Show progress.
        changes: Fields of the `Recipe` to change, such as `epochs=2`. `options={...}` adds to
            the options that the recipe passes to `models.build`.
    """
    if not isinstance(recipe, Recipe):
        recipe = recipe_for(model, recipe, data if isinstance(data, str) else data.name)
    if unknown := sorted(changes.keys() - asdict(recipe).keys()):
        raise ConvbookError(f"A recipe has no `{unknown[0]}`: use {', '.join(asdict(recipe))}.")
    recipe = replace(recipe, **changes | {"options": recipe.options | changes.get("options", {})})
    check_options(model, recipe.options)
    check_count("seed", seed, least=0)
    check_number("seed", seed, f"[0, {2**32})")
    check_number("checkpoint_seconds", checkpoint_seconds, "[0, inf]")
    if tensorboard and out is None:
        raise ConvbookError("TensorBoard's logs go in the run folder: give `out` too.")
    weights = None if weights is None else weights_file(weights)

    startup.start(2 if split_towers else None)
    used_precision = hardware.choose_precision(precision)
    engine = engines.create(replicas, xla, split_towers)
    if recipe.options.get("synchronized") and engine.replicas > 1:
        if xla:
            raise ConvbookError("Synchronised BatchNorm cannot run under XLA: drop one of the two.")
        engine.xla = False

    dataset = data if isinstance(data, Dataset) else datasets.load(data)
    dataset = dataset if holdout is None else dataset.hold_out(holdout)
    dataset = dataset if limit is None else dataset.limit(limit)
    settings = {
        "model": model,
        "data": dataset.name,
        "limit": limit,
        "holdout": holdout,
        "seed": seed,
        "recipe": asdict(recipe),
        "weights": weights and provenance.file_digest(weights),
        "replicas": replicas,
        "precision": precision,
        "xla": xla,
        "split_towers": split_towers,
        "fingerprint": {"train": dataset.train.fingerprint, "test": dataset.test.fingerprint},
    }
    chief = engine.worker == 0
    job = Job(settings, recipe, dataset, engine, used_precision, weights, verbose and chief)
    if out is None:
        return job.run(Position(), {})

    folder = RunFolder(Path(out), settings, chief)
    with folder.locked():
        if record := folder.finished():
            job.say("This run has already finished.")
            return Run(models.load_model(folder.model_path), record)
        if chief:
            job = replace(job, folder=folder, save_seconds=checkpoint_seconds, logs=tensorboard)
        return job.run(*folder.restore())
