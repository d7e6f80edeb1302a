"""One run from its first weights to its record."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np

from convbook.data import Dataset
from convbook.data.dataset import Frame
from convbook.models import towers
from convbook.training import classifier, progress, provenance
from convbook.training.assessment import score
from convbook.training.engine import Engine
from convbook.training.evaluation import Predictor
from convbook.training.folder import RECORD_FORMAT, Position, RunFolder
from convbook.training.learner import Learner
from convbook.training.loop import Loop, TrainingFailed
from convbook.training.recipes import Recipe
from convbook.training.transfer import Head, Source

REDRAW_SECONDS = 60


@dataclass(frozen=True)
class Run:
    """A finished run: the model, from pixels to logits, and the contents of `record.json`."""

    model: keras.Model
    record: dict[str, Any]

    @property
    def network(self) -> keras.Model:
        """The model without its preprocessing."""
        return classifier.network_of(self.model)

    @property
    def history(self) -> list[dict[str, Any]]:
        """One entry an epoch."""
        return self.record["history"]

    @property
    def error(self) -> float:
        """The test error after the last epoch, in percent."""
        return self.record["test"]["error"]


@dataclass
class Job:
    """What `train` has settled on. `folder` is set only in the process that writes."""

    settings: dict[str, Any]
    recipe: Recipe
    dataset: Dataset
    engine: Engine
    precision: str
    frame: Frame
    source: Source | None
    verbose: bool
    folder: RunFolder | None = None
    save_seconds: float = math.inf
    logs: bool = False
    _drawn: float = field(default_factory=time.monotonic)

    def say(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    def _models(self) -> tuple[keras.Model, keras.Model]:
        """The float32 model that is the result, and the one that is trained."""
        name, dataset, frame = self.settings["model"], self.dataset, self.frame
        keras.utils.set_random_seed(self.settings["seed"])
        working = model = classifier.assemble(name, self.recipe, frame, dataset.classes)
        if self.source:
            self.source.fill(model)
        classifier.adapt(model, dataset, self.source and self.source.model)
        classifier.remember_files(model, dataset.train, self.source and self.source.model)
        if self.precision != "float32":
            working = classifier.assemble(name, self.recipe, frame, dataset.classes, self.precision)
            working.set_weights(model.get_weights())
        if self.settings["split_towers"]:
            *steps, network, classes = working.layers[1:]
            working = classifier.chain(frame, [*steps, towers.split(network), classes])
        return model, working

    def _on_epoch(self, history: list[dict[str, Any]]) -> None:
        if self.verbose:
            progress.report(history[-1], self.recipe.epochs)
        if self.folder and self.logs:
            progress.log_to_tensorboard(self.folder.path / "tensorboard", history[-1])
        if self.folder and time.monotonic() > self._drawn + REDRAW_SECONDS:
            self.folder.draw(history)
            self._drawn = time.monotonic()

    def run(self, position: Position, saved: dict[str, np.ndarray]) -> Run:
        """Train from a checkpoint's contents, or from the start if `saved` is empty."""
        dataset, engine, folder = self.dataset, self.engine, self.folder
        placed = self.settings["split_towers"]
        model, working = self._models()
        self.say(
            f"{self.settings['model']} on {dataset.name}: {len(dataset.train)} training images, "
            f"{classifier.network_of(model).count_params()} parameters, {self.recipe.name} recipe "
            f"[{self.precision}, replicas: {engine.replicas}]"
        )
        head = Head(model, dataset, engine, self.verbose) if self.recipe.name == "head" else None
        if head:
            working, dataset = head.model, head.dataset
        learner = Learner(
            working, self.recipe, engine, self.settings["seed"],
            scale_loss=self.precision == "float16", placed=placed, saved=saved,
        )  # fmt: skip
        saved.clear()
        if position.step:
            self.say(f"Resuming after step {position.step}.")

        loop = Loop(
            learner, dataset, position,
            save=lambda: folder.save(position, learner.arrays()) if folder else None,
            save_seconds=self.save_seconds,
            on_epoch=lambda: self._on_epoch(position.history),
            verbose=self.verbose,
        )  # fmt: skip
        try:
            test = loop.run()
        except TrainingFailed:
            if folder:  # they lead to the same end, and would bar other settings from the folder
                folder.discard_checkpoints()
            raise

        learner.packing.assign(learner.arrays())
        if head:
            head.merge()
        elif placed:
            towers.merge(classifier.network_of(working), classifier.network_of(model))
        elif working is not model:
            model.set_weights(working.get_weights())
        if test is None or self.precision != "float32":  # report on the very model that is saved
            test = score(*Predictor(model, engine).over(self.dataset.test), dataset.classes)

        record = {
            "format_version": RECORD_FORMAT,
            "settings": self.settings,
            "seed": self.settings["seed"],
            **provenance.describe(),
            "execution": {
                "precision": self.precision,
                "replicas": engine.replicas,
                "workers": engine.workers,
                "xla": engine.xla,
            },
            "classes": list(dataset.classes),
            "history": position.history,
            "test": test,
        }
        if folder:
            folder.draw(position.history)
            folder.finish(model, record)
        return Run(model, record)
