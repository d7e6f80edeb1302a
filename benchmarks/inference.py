"""convbook's side of the benchmark of inference: `predict` and `evaluate` on a folder of photos."""

from timing import REQUEST, rate  # isort: skip

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import convbook

convbook.start()

from convbook import training  # noqa: E402
from convbook.devices import engines  # noqa: E402
from convbook.inference.predictor import Predictor  # noqa: E402

NAME, FOLDER = "densenet-121@imagenet", Path(REQUEST["photos"])
model, rows, labels = training.load(NAME), {}, []

for precision in dict.fromkeys(["float32", REQUEST["precision"]]):
    setting = "float32" if precision == "float32" else "auto"
    started = time.perf_counter()
    answers = list(training.predict(model, FOLDER, top=1, precision=setting))
    between = time.perf_counter()
    test = training.evaluate(model, FOLDER, precision=setting)
    ended = time.perf_counter()
    labels.append([answer.classes[0][0] for answer in answers])

    predictor = Predictor(model, engines.create(1), precision=setting)
    size = predictor.batch_size(len(answers))
    images = np.random.default_rng(0).integers(0, 256, (size, *model.frame), "uint8")
    batch = images, np.zeros(size, "int32")
    predictor(batch)
    rows[precision] = {
        "network": rate(lambda: predictor(batch), size),  # noqa: B023
        "predict": len(answers) / (between - started),
        "evaluate": test["count"] / (ended - between),
        "error": test["error"],
        "agreement": 100 * np.mean(np.equal(labels[0], labels[-1])),
    }

command = [sys.executable, "-m", "convbook", "predict", NAME, answers[0].path]
seconds = 1 / rate(lambda: subprocess.run(command, check=True, capture_output=True), 1, 12)
print(json.dumps({"photos": len(answers), "one_photo": seconds, "precisions": rows}))
