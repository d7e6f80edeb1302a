"""Running the trials that claims need, each once."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from convbook import training
from convbook.claims import measures
from convbook.claims.experiment import Trial
from convbook.claims.statistics import Reading
from convbook.data import Dataset
from convbook.files import atomic
from convbook.training.compare import arm_arguments
from convbook.training.recipe import with_whole_recipe


def _with_needs(trial: Trial) -> Iterator[Trial]:
    for needed in filter(None, (trial.start, *trial.partners)):
        yield from _with_needs(needed)
    yield trial


def schedule(readings: Iterable[Reading]) -> list[Trial]:
    """Every run behind `readings`, once and with all its measures, after the runs that it needs."""
    merged: dict[str, Trial] = {}
    for reading in readings:
        for trial in (t for wanted in reading.trials() for t in _with_needs(wanted)):
            known = merged.get(trial.name, trial)
            assert known.settings == trial.settings, f"two experiments are called {trial.name}"
            merged[trial.name] = replace(
                trial,
                measures=known.measures | trial.measures,
                partners=trial.partners or known.partners,
            )
    ordered = (merged[t.name] for trial in merged.values() for t in _with_needs(trial))
    return list({trial.name: trial for trial in ordered}.values())


def complete(trial: Trial, record: dict[str, Any] | None) -> bool:
    """Whether a record is that of `trial`, and holds all its measures."""
    if record is None:
        return False
    both = [trial.settings, with_whole_recipe(record["settings"])]
    wanted, stored = json.loads(json.dumps(both))  # no tuples
    return wanted.items() <= stored.items() and trial.measures <= record.get("measured", {}).keys()


def arguments(trial: Trial, out: Path) -> dict[str, Any]:
    """What `training.train` takes to run a trial in a folder below `out`."""
    e, start = trial.experiment, trial.start
    weights = out / start.name / "model.keras" if start else None
    arm = {"model": e.model, "recipe": e.recipe, "limit": e.limit, "weights": weights}
    return arm_arguments(e.name, arm, e.data, out, trial.seed)


def carry_out(trial: Trial, dataset: Dataset, out: Path, verbose: bool = False) -> dict[str, Any]:
    """Train in a folder below `out`, or go on training there; then measure what is missing."""
    experiment, folder = trial.experiment, out / trial.name
    settings = arguments(trial, out)
    settings["data"] = dataset
    run = training.train(**settings, verbose=verbose)
    subject = measures.Subject(
        run,
        dataset.limit(experiment.limit) if experiment.limit else dataset,
        [out / partner.name / "model.keras" for partner in trial.partners],
    )
    measured = run.record.setdefault("measured", {})
    for name in sorted(trial.measures):
        if name not in measured:
            measured |= measures.MEASURES[name](subject)
    with atomic(folder / "record.json") as partial:
        partial.write_text(json.dumps(run.record, indent=1, ensure_ascii=False) + "\n", "utf-8")
    return run.record
