"""One run, from its first weights to its record."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import keras

from convbook import terminal
from convbook.classifier import Classifier
from convbook.data.album import PhotoSplit
from convbook.devices import hardware, memory
from convbook.devices.engine import Engine
from convbook.devices.flat_weights import FlatWeights
from convbook.errors import ConvbookError
from convbook.inference.assessment import Assessment
from convbook.inference.predictor import Predictor
from convbook.models import fingerprint, towers, user_code
from convbook.training import (
    assembly,
    checkpoint,
    fine_tuning,
    old_runs,
    optimizers,
    own_models,
    progress,
    provenance,
)
from convbook.training.checkpoint import Contents, Position
from convbook.training.health import TrainingFailed
from convbook.training.loop import Loop
from convbook.training.networks import OwnNetwork
from convbook.training.run import Run, count_trainable
from convbook.training.run_folder import RECORD_FORMAT, RunFolder
from convbook.training.run_setup import Setup
from convbook.training.step import Learner

REDRAW_SECONDS = 60


@dataclass
class Trainer:
    """Carries out a `Setup`.

    Attributes:
        folder: Set only in the process that writes.
    """

    setup: Setup
    engine: Engine
    verbose: bool
    folder: RunFolder | None = None
    save_seconds: float = math.inf
    tensorboard: bool = False
    _drawn: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        setup = self.setup
        self.network, self.model, self.recipe = setup.network, setup.model, setup.recipe
        self.dataset, self.source, self.settings = setup.dataset, setup.source, setup.settings
        self.is_old = old_runs.is_old(self.settings)
        wanted = "float32" if self.recipe.name == "head" else self.settings["precision"]
        self.precision = hardware.choose_precision(wanted)

    def say(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    def _waiting(self, label: str) -> contextlib.AbstractContextManager:
        return terminal.progress_bar(label, verbose=self.verbose)

    def _prepare(self) -> None:
        """Give the model its first weights, its preprocessing's statistics and its photos."""
        if self.source:
            fine_tuning.fill(self.model, self.source, self.dataset)
        else:
            assembly.adapt(self.model, self.dataset)
        if isinstance(train := self.dataset.train, PhotoSplit):
            self.model.remember(train.as_seen())

    def _in_half_precision(self) -> Classifier:
        """A copy of the model that computes in `precision`, or the model if its layers cannot."""
        model = self.model
        try:
            with assembly.seeded(self.settings["seed"]):
                arguments = (self.network, self.recipe, model.frame, model.classes)
                working = assembly.assemble(*arguments, self.precision)
            if isinstance(self.network, OwnNetwork):
                with user_code.explained(f"In {self.precision}, {self.network.name}"):
                    fingerprint.outputs(working.network, training=True)
        except ConvbookError:
            if self.settings["precision"] != "auto":
                raise
            self.say(f"{self.network.name} does not run in {self.precision}, and so uses float32.")
            self.precision = "float32"
            return model
        working.set_weights(model.get_weights())
        return working

    def _working_model(self, head: fine_tuning.Head | None) -> tuple[keras.Model, Callable]:
        """The model that takes the steps, and a function that copies its weights to the result."""
        if head:
            return head.model, head.merge
        model = self.model
        working = model if self.precision == "float32" else self._in_half_precision()
        if self.settings["split_towers"]:
            placed = towers.split(working.network)
            parts = (working.frame, working.preprocessing, placed, working.class_names)
            return Classifier.assemble(*parts), lambda: towers.merge(placed, model.network)
        if working is model:
            return model, lambda: None
        return working, lambda: model.set_weights(working.get_weights())

    def _on_epoch(self, history: list[dict[str, Any]]) -> None:
        if self.verbose:
            progress.report(history[-1], self.recipe.epochs)
        if self.folder and self.tensorboard:
            progress.log_to_tensorboard(self.folder.path / "tensorboard", history[-1])
        if self.folder and time.monotonic() > self._drawn + REDRAW_SECONDS:
            self.folder.draw(history)
            self._drawn = time.monotonic()

    def _announce(self) -> None:
        self.say(
            f"{self.network.name} on {self.dataset.name}: {len(self.dataset.train)} training "
            f"images, {self.model.network.count_params()} parameters, {self.recipe.name} recipe "
            f"[{self.precision}, replicas: {self.engine.replicas}]"
        )

    def _head(self) -> fine_tuning.Head | None:
        """The last layer on its features, if the recipe trains no more than that."""
        if not (self.source and self.recipe.name == "head"):
            return None
        trained = self.source.has_head_for(self.model.classes)
        mirror = self.recipe.mirror and not self.is_old
        return fine_tuning.Head(
            self.model,
            self.dataset,
            self.engine,
            trained,
            self.verbose,
            mirror,
            self.settings["precision"],
        )

    def _learner(
        self, working: keras.Model, stored: RunFolder | None
    ) -> tuple[Learner, Position, Contents]:
        """The working model on the devices, at the newest checkpoint in `stored`, if any."""
        memory.check_step(working, min(self.recipe.batch_size, len(self.dataset.train)))
        by_device = self.settings["split_towers"]
        flat = FlatWeights(working, optimizers.for_weights(working, self.recipe), by_device)
        contents = checkpoint.contents_of(flat, isinstance(self.network, OwnNetwork))
        position, saved = stored.restore(contents) if stored else (Position(), {})
        # At a learning rate of 0 the source stays as it is, with its statistics.
        learner = Learner(
            working,
            self.recipe,
            self.engine,
            self.settings["seed"],
            precision=self.precision,
            by_device=by_device,
            saved=saved,
            keep_statistics=bool(self.source) and self.recipe.rate == 0,
        )
        return learner, position, contents

    def run(self, stored: RunFolder | None = None) -> Run:
        """Train from the newest checkpoint in `stored`, or else from the start."""
        model, engine, folder = self.model, self.engine, self.folder
        if engine.replicas > 1:
            own_models.check_for_replicas(model.network, self.network.name)
        with self._waiting("Preparing the network"):
            self._prepare()
            head = self._head()
            working, copy_back = self._working_model(head)
            learner, position, contents = self._learner(working, stored)
        self._announce()
        if position.step:
            self.say(f"Resuming after step {position.step}.")

        def save() -> None:
            if folder:
                folder.save(position, contents, learner.arrays(contents))

        loop = Loop(
            learner,
            head.dataset if head else self.dataset,
            position,
            save=save,
            save_seconds=self.save_seconds,
            on_epoch=lambda: self._on_epoch(position.history),
            verbose=self.verbose,
            refill=not self.is_old,
        )
        try:
            answers = loop.run()
        except TrainingFailed:
            if folder:
                folder.mark_failed()
            raise

        with self._waiting("Finishing"):
            learner.flat.assign(learner.arrays(contents))
            copy_back()
            # The record reports on the very model that is saved.
            if answers is None or self.precision != "float32":
                answers = Predictor(model, engine).over(self.dataset.test, self.verbose)
            test = Assessment(*answers, model.classes, self.dataset.test).test
            record = self._record(position.history, test)
            if folder:
                folder.draw(position.history)
                folder.finish(model, record, self.network.file)
        return Run(model, record)

    def _record(self, history: list[dict[str, Any]], test: dict[str, Any]) -> dict[str, Any]:
        return {
            "format_version": RECORD_FORMAT,
            "settings": self.settings,
            "seed": self.settings["seed"],
            **provenance.describe(),
            "execution": {
                "precision": self.precision,
                "replicas": self.engine.replicas,
                "workers": self.engine.workers,
                "xla": self.engine.xla,
            },
            "parameters": count_trainable(self.model),
            "classes": list(self.model.classes),
            "history": history,
            "test": test,
        }
