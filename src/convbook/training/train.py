"""`train`: its arguments, and the choice between starting, resuming and having finished."""

from pathlib import Path
from typing import Any

from convbook import models, startup
from convbook.data import Dataset, sources
from convbook.devices import engines, hardware
from convbook.errors import ConvbookError, check_choice, check_count, check_number
from convbook.layers import backend
from convbook.training import assembly, networks
from convbook.training.networks import NetworkLike
from convbook.training.recipe import Recipe
from convbook.training.run import Run
from convbook.training.run_folder import RunFolder
from convbook.training.run_setup import set_up
from convbook.training.trainer import Trainer


def _check_folder(out: str | Path | None, data: Any, has_table: bool, tensorboard: bool) -> None:
    has_class_folders = sources.is_folder(data) and not has_table
    if out is None:
        if tensorboard:
            raise ConvbookError("TensorBoard's logs go in the run folder: give `out` too.")
    elif has_class_folders and Path(out).resolve().is_relative_to(Path(data).resolve()):
        raise ConvbookError(f"Inside {data}, {out} would be taken for a class: put it elsewhere.")


def train(
    model: NetworkLike,
    data: Dataset | str | Path = "sample",
    out: str | Path | None = None,
    *,
    recipe: Recipe | str | None = None,
    seed: int = 0,
    limit: int | None = None,
    holdout: int | None = None,
    labels: str | Path | None = None,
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
        model: A name that `convbook list` shows; a function `(input_shape, num_classes)` that
            returns a `keras.Model` from normalised pixels to logits; "FILE.py:FUNCTION"; or such
            a model itself, of which a copy is trained.
        data: A dataset, or a name or a folder for `data.load`.
        out: The run folder. Without one, nothing is written.
        recipe: "muon", "short", "paper", "fine-tune", "head" or a `Recipe`. The default is "muon",
            unless `out` holds a "short" run. With `weights` it is "head" for the AlexNets and
            DenseNets for photos, and else "fine-tune". "MODEL" or "MODEL:paper" borrows the
            recipe of a named model.
        seed: Fixes the first weights, the order of the images and every random draw.
        limit: Keep only this many images of each split.
        holdout: Test on this many training images in place of the test split, for tuning.
        labels: A CSV file that gives the class of each of a folder's images.
        weights: The first weights, as for `models.build`. Their preprocessing is kept, and their
            head is replaced unless it has the same classes.
        replicas: Devices that share each batch; by default all GPUs.
        precision: "auto", "float32", "bfloat16" or "float16". The result is always float32.
        xla: Whether to compile each replica's step; by default on GPUs only.
        split_towers: Put AlexNet's two towers on two devices.
        checkpoint_seconds: Time between checkpoints within an epoch.
        tensorboard: Write TensorBoard logs to the run folder.
        verbose: Show progress.
        changes: Fields of the `Recipe` to change, such as `epochs=2`, `mirror=True`, or
            `frame=448` for the size of the images. `options={...}` adds to
            the options that the recipe passes to `models.build` or to the function.
    """
    check_count("seed", seed, least=0)
    check_number("seed", seed, f"[0, {2**32})")
    check_number("checkpoint_seconds", checkpoint_seconds, "[0, inf]")
    check_choice("precision", precision, hardware.PRECISIONS)
    sources.check(data, labels)
    _check_folder(out, data, labels is not None, tensorboard)
    startup.start(2 if split_towers else None)
    engine = engines.create(replicas, xla, split_towers)
    chief = engine.worker == 0
    if verbose and chief:
        print(
            f"Device: {hardware.name_devices(2 if split_towers else engine.local_replicas)}",
            flush=True,
        )
    settings: dict[str, Any] = {
        "limit": limit,
        "holdout": holdout,
        "seed": seed,
        "replicas": replicas,
        "precision": precision,
        "xla": xla,
        "split_towers": split_towers,
    }

    with assembly.seeded(seed):  # which also puts the caller's random generators back
        network = networks.resolve(model)
        setup = set_up(
            network, data, out, recipe, weights, changes, settings, verbose and chief, labels
        )
        parts = backend.all_layers(setup.model.network)
        if engine.replicas > 1 and any(getattr(part, "synchronized", False) for part in parts):
            if xla:
                raise ConvbookError(
                    "Synchronised BatchNorm cannot run under XLA: drop one of them."
                )
            engine.xla = False

        trainer = Trainer(setup, engine, verbose and chief)
        if out is None:
            return trainer.run()
        folder = RunFolder(Path(out), setup.settings, setup.dataset.classes, chief)
        with folder.locked():
            if record := folder.finished():
                trainer.say("This run has already finished.")
                return Run(models.load_model(folder.model_path), record)
            folder.check_unfinished()
            if chief:
                trainer.folder, trainer.tensorboard = folder, tensorboard
                trainer.save_seconds = checkpoint_seconds
            return trainer.run(folder)
