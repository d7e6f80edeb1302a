"""Time the commands on folders of photos, each in a fresh process, on an idle machine.

python benchmarks/photos.py MODEL@DATASET FOLDER...

For each folder, it fine-tunes the model, then evaluates, predicts and exports the result.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(*arguments: object) -> str:
    """The seconds and the peak memory of a command."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "convbook", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - started:.0f} s, {usage.ru_maxrss / 1e6:.1f} GB"


name, *folders = sys.argv[1:]
for folder in folders:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        cells = [
            timed(
                "train", name.partition("@")[0], "--weights", name, "--data", folder, "--out", run
            ),
            timed("evaluate", run, "--data", folder),
            timed("predict", run, folder),
            timed("export", run, "--format", "onnx", "--out", run / "model.onnx"),
        ]
    count = sum(path.is_file() for path in Path(folder).rglob("*"))
    print(f"| `{name}` | {count:,} | {' | '.join(cells)} |", flush=True)
