"""Time what users wait for besides training. It needs CIFAR-10."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import convbook

seconds = {}


def timed(name: str, task: Callable, *args: Any, **kwargs: Any) -> Any:
    start = time.perf_counter()
    result = task(*args, **kwargs)
    seconds[name] = time.perf_counter() - start
    return result


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


for command in ("--help", "list"):
    timed(f"`convbook {command}`", python, "-m", "convbook", command)
python("-c", "from convbook import data; data.load('cifar10')")
timed("Loading TensorFlow and Keras", convbook.start)

from convbook import data, training  # noqa: E402
from convbook.training import classifier, engine  # noqa: E402
from convbook.training.folder import Position, RunFolder  # noqa: E402
from convbook.training.learner import Learner  # noqa: E402

cifar = timed("Loading CIFAR-10 a second time", data.load, "cifar10")
recipes = {
    name: training.recipe_for(name, "paper", "cifar10")
    for name in ("nin-cifar", "alexnet-cifar", "alexnet")
}
model = {
    name: classifier.assemble(name, recipe, (recipe.frame, recipe.frame, 3), cifar.classes)
    for name, recipe in recipes.items()
}
timed("Fitting ZCA to 50,000 images", classifier.adapt, model["nin-cifar"], cifar)
for name, ten_crop in (("nin-cifar", False), ("alexnet-cifar", False), ("alexnet-cifar", True)):
    label = f"Evaluating `{name}` on 10,000 images" + ", ten crops" * ten_crop
    timed(label, training.evaluate, model[name], cifar, ten_crop=ten_crop)
for name in ("nin-cifar", "alexnet"):
    learner = Learner(model[name], recipes[name], engine.create())
    with tempfile.TemporaryDirectory() as folder:
        save = RunFolder(Path(folder), {}).save
        timed(f"A checkpoint of `{name}`", lambda: save(Position(), learner.arrays()))  # noqa: B023
print(json.dumps(seconds))
