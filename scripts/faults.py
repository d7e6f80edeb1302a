"""Show that green means something: each of these faults must fail nbval in its chapter."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
NO_RATE = ("training/loop.py", "images, rate, first", "images, 0.0, first")
FAULTS = [  # what is wrong, the chapter, and then the file, the right text and the wrong one
    ("LRN's k is 1", "alexnet", "layers/lrn.py", "k: float = 2.0", "k: float = 1.0"),
    (
        *("mlpconv has no inner ReLU", "nin", "layers/mlpconv.py"),
        *("x = activation(x)", "x = activation(x) if convolution is convolutions[-1] else x"),
    ),
    (
        *("a dense block puts new maps first", "densenet", "layers/dense_block.py"),
        *("concatenate([x, new]", "concatenate([new, x]"),
    ),
    (
        *("so does its fast form", "densenet", "layers/fast/dense_block.py"),
        *("concatenate(pieces, axis=-1), kept", "concatenate(pieces[::-1], axis=-1), kept"),
    ),
    ("a transition takes maxima", "densenet", "layers/transition.py", "average_pool", "max_pool"),
    (
        *("the towers change places", "alexnet", "layers/convolution.py"),
        *("concatenate(outputs, axis=-1)", "concatenate(outputs[::-1], axis=-1)"),
    ),
    ("LRN spans both towers", "alexnet", "models/alexnet.py", "towers=1 + split", "towers=1"),
    ("NIN pools averages", "nin", "models/nin.py", "average=block.average", "average=True"),
    (
        *("DenseNet-121's stem is shifted", "densenet", "models/densenet.py"),
        *("ZeroPadding2D(3,", "ZeroPadding2D(((2, 3), (2, 3)),"),
    ),
    *(
        ("the learning rate is zero", chapter, *NO_RATE)
        for chapter in ("alexnet", "nin", "densenet")
    ),
]


def first_failure(chapter: str, file: str, right: str, wrong: str) -> str | None:
    """Run a chapter on a faulty copy of the library, and say which cell fails, and how."""
    with tempfile.TemporaryDirectory() as scratch:
        path = shutil.copytree(ROOT / "src" / "convbook", Path(scratch) / "convbook") / file
        text = path.read_text("utf-8")
        assert right in text, f"{file} has changed: update this list"
        path.write_text(text.replace(right, wrong), "utf-8")
        command = [sys.executable, "-m", "pytest", "--nbval", "-x", "-n0", f"book/{chapter}.ipynb"]
        env = os.environ | {"PYTHONPATH": scratch}
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    # Any other error would only show that the fault was put in badly.
    cell = re.search(r"FAILED \S+::(Cell \d+)", done.stdout)
    error = re.search(r"(AssertionError|TrainingFailed)(\x1b\[[\d;]*m)*:", done.stdout)
    return f"{cell[1]}, {error[1]}" if cell and error else None


missed = 0
for what, chapter, *edit in FAULTS:
    failure = first_failure(chapter, *edit)
    missed += failure is None
    print(f"{what:36}{chapter:10}{f'caught: {failure}' if failure else 'NOT CAUGHT'}", flush=True)
sys.exit(missed > 0)
