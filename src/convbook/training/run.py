"""`train`: from a caller's arguments to the settings of a run, and its folder."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from convbook import models, startup
from convbook.data import Dataset, sources
from convbook.data.dataset import Frame, Shape
from convbook.errors import ConvbookError, check_count, check_number
from convbook.models.builder import check_options
from convbook.training import classifier, hardware, provenance, transfer
from convbook.training import engine as engines
from convbook.training.folder import Position, RunFolder
from convbook.training.job import Job, Run
from convbook.training.recipes import TUNING, Recipe, recipe_for


def train(
    model: str,
    data: Dataset | str | Path = "sample",
    out: str | Path | None = None,
    *,
    recipe: Recipe | str | None = None,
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
        data: A dataset, or a name or a folder for `data.load`.
        out: The run folder. Without one, nothing is written.
        recipe: "short", "paper", "fine-tune", "head" or a `Recipe`. The default is "short" or,
            with `weights`, "head" for the AlexNets and DenseNets for photos, and else "fine-tune".
        seed: Fixes the first weights, the order of the images and every random draw.
        limit: Keep only this many images of each split.
        holdout: Test on this many training images in place of the test split, for tuning.
        weights: The first weights, as for `models.build`. Their preprocessing is kept, and their
            head is replaced unless it has the same classes.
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
        name = recipe or (transfer.default_recipe(model) if weights else "short")
        recipe = recipe_for(model, name, data.name if isinstance(data, Dataset) else str(data))
    if recipe.name in TUNING and not weights:
        raise ConvbookError(f"The {recipe.name} recipe starts from trained `weights`: give some.")
    startup.start(2 if split_towers else None)
    engine = engines.create(replicas, xla, split_towers)
    source = transfer.Source.open(weights, model) if weights else None
    recipe = source.suit(recipe) if source else recipe
    if unknown := sorted(changes.keys() - asdict(recipe).keys()):
        raise ConvbookError(f"A recipe has no `{unknown[0]}`: use {', '.join(asdict(recipe))}.")
    recipe = replace(recipe, **changes | {"options": recipe.options | changes.get("options", {})})
    check_options(model, recipe.options)
    check_count("seed", seed, least=0)
    check_number("seed", seed, f"[0, {2**32})")
    check_number("checkpoint_seconds", checkpoint_seconds, "[0, inf]")
    if tensorboard and out is None:
        raise ConvbookError("TensorBoard's logs go in the run folder: give `out` too.")
    on_disk = not isinstance(data, Dataset) and sources.is_folder(data)
    if (
        on_disk
        and out is not None
        and Path(out).resolve().is_relative_to(Path(str(data)).resolve())
    ):
        raise ConvbookError(f"Inside {data}, {out} would be taken for a class: put it elsewhere.")

    used_precision = hardware.choose_precision(precision)
    if recipe.name == "head":  # one small layer gains nothing from either
        used_precision, split_towers = "float32", False
    if recipe.options.get("synchronized") and engine.replicas > 1:
        if xla:
            raise ConvbookError("Synchronised BatchNorm cannot run under XLA: drop one of the two.")
        engine.xla = False

    def frame(shape: Shape) -> Frame:
        if source and source.model:
            return source.model.input_shape[1:]
        return classifier.choose_frame(model, recipe, shape)

    chief = engine.worker == 0
    dataset = data if isinstance(data, Dataset) else sources.load(data, frame, verbose and chief)
    dataset = dataset if holdout is None else dataset.hold_out(holdout)
    dataset = dataset if limit is None else dataset.limit(limit)
    settings = {
        "model": model,
        "data": dataset.name,
        "limit": limit,
        "holdout": holdout,
        "seed": seed,
        "recipe": asdict(recipe),
        "weights": source and provenance.file_digest(source.path),
        "replicas": replicas,
        "precision": precision,
        "xla": xla,
        "split_towers": split_towers,
        "fingerprint": {"train": dataset.train.fingerprint, "test": dataset.test.fingerprint},
    }
    job = Job(
        settings, recipe, dataset, engine, used_precision, frame(dataset.train.shape), source,
        verbose and chief,
    )  # fmt: skip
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
