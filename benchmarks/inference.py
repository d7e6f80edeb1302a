"""convbook's side of the benchmark of inference: `predict` and `evaluate` on a folder of photos."""

from timing import REQUEST, rate, turns  # isort: skip

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import convbook

convbook.start()

from convbook import training  # noqa: E402
from convbook.devices import engines  # noqa: E402
from convbook.inference.predictor import Predictor  # noqa: E402

NAME, FOLDER = "densenet-121@imagenet", Path(REQUEST["photos"])
SETTINGS = {name: name if name == "float32" else "auto" for name in REQUEST["precisions"]}
model = training.load(NAME)
rows: dict[str, dict[str, float]] = {precision: {} for precision in SETTINGS}
results: dict[str, Any] = {"precisions": rows}
labels: dict[str, list[str]] = {}


def on_a_ready_batch(precision: str) -> Callable[[], float]:
    """A function that times the network alone, as the peers are timed."""
    predictor = Predictor(model, engines.create(1), precision=SETTINGS[precision])
    size = predictor.batch_size(1000)
    images = np.random.default_rng(0).integers(0, 256, (size, *model.frame), "uint8")
    batch = images, np.zeros(size, "int32")
    predictor(batch)
    return lambda: rate(lambda: predictor(batch), size, 2)


def predict(precision: str) -> None:
    started = time.perf_counter()
    answers = list(training.predict(model, FOLDER, top=1, precision=SETTINGS[precision]))
    rows[precision]["predict"] = len(answers) / (time.perf_counter() - started)
    labels[precision] = [answer.classes[0][0] for answer in answers]
    rows[precision]["agreement"] = 100 * np.mean(np.equal(labels["float32"], labels[precision]))


def evaluate(precision: str) -> None:
    started = time.perf_counter()
    test = training.evaluate(model, FOLDER, precision=SETTINGS[precision])
    rows[precision]["evaluate"] = test["count"] / (time.perf_counter() - started)
    rows[precision]["error"], results["photos"] = test["error"], test["count"]


def one_photo() -> None:
    command = [sys.executable, "-m", "convbook", "predict", NAME, str(min(FOLDER.glob("*/*")))]
    run = partial(subprocess.run, command, check=True, capture_output=True)
    results["one_photo"] = 1 / rate(run, 1, 12)


timers = {precision: on_a_ready_batch(precision) for precision in SETTINGS}
tasks = [partial(task, precision) for task in (predict, evaluate) for precision in SETTINGS]
tasks.append(one_photo)
speeds = []
for turn in turns(len(tasks)):
    speeds.append({precision: timer() for precision, timer in timers.items()})
    tasks[turn]()
for precision, row in rows.items():
    row["network"] = np.median([speed[precision] for speed in speeds])
print(json.dumps(results))
