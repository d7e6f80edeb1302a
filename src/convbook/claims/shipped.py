"""The records that come with the package."""

import json
from importlib import resources
from typing import Any

import numpy as np

from convbook import terminal
from convbook.claims.claim import SCALES
from convbook.errors import ConvbookError, check_choice

RECORDS = resources.files("convbook.claims") / "records"


def shipped_records(scale: str) -> dict[str, dict[str, Any]]:
    """The records that come with the package, by the name of their trial."""
    folder = RECORDS / scale
    files = sorted(folder.iterdir(), key=lambda file: file.name) if folder.is_dir() else []
    return {file.name.removesuffix(".json"): json.loads(file.read_bytes()) for file in files}


def runs(experiment: str, scale: str = "short") -> list[dict[str, Any]]:
    """The shipped records of an experiment, one for each seed.

    >>> runs("nin-cifar", "paper")[0]["settings"]["recipe"]["epochs"]
    260
    """
    records = shipped_records(check_choice("scale", scale, SCALES))
    found = [record for name, record in records.items() if name.rpartition("-")[0] == experiment]
    if not found:
        raise ConvbookError(f"{experiment} has no {scale} records: see `claims.recorded()`.")
    return sorted(found, key=lambda record: record["seed"])


def first_filters() -> np.ndarray:
    """The conv1 kernels of the recorded `alexnet` runs on Imagenette, one for each seed."""
    with (RECORDS / "alexnet-imagenette-conv1.npy").open("rb") as file:
        return np.load(file)


def tuning() -> str:
    """A table of the runs that chose the recipes, and of a first try that was not kept."""
    rows = [
        ("run", "tested on", "epochs", "rate", "decay", "dropout", "other", "training", "error")
    ]
    for name, record in shipped_records("tuning").items():
        recipe, held_out = record["settings"]["recipe"], record["settings"]["holdout"]
        other = ["no crop" * (name.startswith("alexnet-fashion") and not recipe["crop"])]
        other += ["shifts" * (name.startswith("densenet") and bool(recipe["shift"]))]
        if name.startswith("alexnet-cifar"):
            other += [{"mean-image": "0-255", "gcn-zca": "ZCA"}.get(recipe["normalisation"], "")]
        decay = max(recipe["decay"].values(), default=0)
        if recipe["name"] == "muon" and (local := recipe["decay"].get("local*/kernel")):
            other += [f"local decay {local:g}"]
        rows.append((
            name, "held out" if held_out else "test", recipe["epochs"], recipe["rate"],
            f"{decay:g}", recipe["options"].get("dropout", ""), "".join(other),
            f"{record['history'][-1]['error']:.2f}", f"{record['test']['error']:.2f}",
        ))  # fmt: skip
    return terminal.table(rows, 2)
