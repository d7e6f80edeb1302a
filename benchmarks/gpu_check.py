"""The checks that only a GPU can make, in under ten minutes: python benchmarks/gpu_check.py [FILE]

KERAS_BACKEND=jax runs them on JAX. Without a GPU they run on the CPU as far as they can, and are
reported as not checked. The results go to FILE, by default build/gpu-check-BACKEND.json.
"""

from processes import CLEAN  # isort: skip

import contextlib
import json
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import report

import convbook
from convbook import nvidia

FREE_AT_FIRST = [card.free_bytes for card in nvidia.cards()]
convbook.start(None if FREE_AT_FIRST else 2)

import keras  # noqa: E402
from watched import watching_steps  # noqa: E402

from convbook import training  # noqa: E402
from convbook.devices import engines, hardware  # noqa: E402
from convbook.layers import backend  # noqa: E402
from convbook.training import provenance  # noqa: E402

GPUS = hardware.gpus()
SECONDS_FOR_A_CONTENDER = 50
# With tanh and no dropout, rounding stays small and nothing depends on the number of replicas.
SMOOTH: dict[str, Any] = {
    "recipe": "short", "limit": 256, "batch_size": 32, "epochs": 2, "rate": 0.01,
    "options": {"dropout": 0, "activation": "tanh", "width": 0.25}, "precision": "float32",
    "verbose": False,
}  # fmt: skip


class NotChecked(Exception):
    """This machine lacks what a check needs."""


def weights_of(run: training.Run) -> np.ndarray:
    return np.concatenate([weight.ravel() for weight in run.network.get_weights()])


def share_of_difference(first: training.Run, second: training.Run) -> str:
    """Two `SMOOTH` runs must end far closer to each other than to their start."""
    start = weights_of(training.train("nin-mnist", replicas=1, **SMOOTH | {"rate": 0, "epochs": 1}))
    ends = weights_of(first), weights_of(second)
    share = np.linalg.norm(ends[0] - ends[1]) / np.linalg.norm(ends[0] - start)
    assert share < 0.01, f"the weights differ by {share:.1e} of their change"
    return f"the weights differ by {share:.1e} of their change"


def placement() -> str:
    engine = engines.create()
    state = engine.hold({"weights": np.zeros(3, "float32")}, {})
    pixels = engine.send([np.zeros((2, 8, 8, 3), "uint8")] * engine.local_replicas)
    if backend.TENSORFLOW:
        arrays = [*engine.strategy.experimental_local_results(state["weights"]), *pixels]
        devices = {array.device.partition("device:")[2] for array in arrays}
    else:
        devices = {f"{a.device.platform.upper()}:{a.device.id}" for a in (state["weights"], pixels)}
    kind = "GPU" if GPUS or FREE_AT_FIRST else "CPU"
    found = f"weights and images are on {', '.join(sorted(devices))}"
    assert devices == {f"{kind}:{index}" for index in range(engine.replicas)}, found
    return found


def learns_in(precision: str) -> str:
    if precision == "bfloat16" and any(capability < 8 for _, capability in GPUS):
        raise NotChecked("this card has no bfloat16")
    errors = {
        model: training.train(
            model, limit=1000, epochs=3, batch_size=32, precision=precision, verbose=False
        ).error
        for model in ("alexnet-cifar", "densenet-bc-10-8")
    }
    found = ", ".join(f"{model} has {error:.1f}% error" for model, error in errors.items())
    assert max(errors.values()) < 55, found  # guessing has 90%
    return found


def replicas() -> str:
    if not backend.TENSORFLOW or len(GPUS) == 1:
        raise NotChecked("it needs TensorFlow and two GPUs")
    one, two = (training.train("nin-mnist", replicas=count, **SMOOTH) for count in (1, 2))
    assert training.evaluate(two.model, replicas=2, limit=255)["count"] == 255
    return share_of_difference(one, two)


def resume() -> str:
    def stop(_steps: int) -> None:
        signal.raise_signal(signal.SIGINT)

    with tempfile.TemporaryDirectory() as folder:
        with contextlib.suppress(KeyboardInterrupt), watching_steps(stop):
            training.train("nin-mnist", out=folder, replicas=1, **SMOOTH)
        assert list(Path(folder).glob("checkpoints/step-*")), "the run left no checkpoint"
        resumed = training.train("nin-mnist", out=folder, replicas=1, **SMOOTH)
    return share_of_difference(training.train("nin-mnist", replicas=1, **SMOOTH), resumed)


def memory() -> str:
    if not (GPUS and FREE_AT_FIRST and all(FREE_AT_FIRST)):
        raise NotChecked("no driver reports a card's free memory")
    pairs = zip(nvidia.cards(), FREE_AT_FIRST, strict=True)
    share = max(1 - card.free_bytes / before for card, before in pairs)
    found = f"these checks have taken {share:.0%} of the free memory"
    assert share < 0.7, found  # without growth on demand, the backends take three quarters or more
    return found


def benchmark(results: dict[str, Any]) -> str:
    cases = ["nin-cifar:128", "alexnet:128"] if GPUS else ["alexnet-cifar:128"]
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "speed.json"
        command = [sys.executable, Path(__file__).with_name("run.py"), "speed", *cases]
        command += ["--limit", str(SECONDS_FOR_A_CONTENDER), "--out", out]
        subprocess.run(command, env=CLEAN, check=True, capture_output=True)
        results["benchmark"] = speed = json.loads(out.read_text())
    ours = [row["runs"]["convbook"].get("failed") for row in speed["cases"].values()]
    assert not any(ours), f"convbook has {next(filter(None, ours))}"
    return "\n\n" + report.ratios(speed)


def outcome(check: Callable[[], str]) -> dict[str, str]:
    try:
        found = check()
    except NotChecked as reason:
        return {"status": "not checked", "detail": str(reason)}
    except Exception as error:
        traceback.print_exc()
        return {"status": "failed", "detail": f"{type(error).__name__}: {error}"}
    if not GPUS:
        return {"status": "not checked", "detail": f"there is no GPU. On the CPU: {found}"}
    return {"status": "passed", "detail": found}


def main() -> None:
    default = Path("build") / f"gpu-check-{keras.backend.backend()}.json"
    out, started = Path(sys.argv[1]) if sys.argv[1:] else default, time.monotonic()
    out.parent.mkdir(parents=True, exist_ok=True)
    results: dict[str, Any] = provenance.describe() | {"checks": {}}
    checks = {
        "placement": placement,
        "float16": lambda: learns_in("float16"),
        "bfloat16": lambda: learns_in("bfloat16"),
        "replicas": replicas,
        "resume": resume,
        "memory": memory,
        "benchmark": lambda: benchmark(results),
    }
    print(f"Device: {hardware.name_devices(len(GPUS))}", flush=True)
    for name, check in checks.items():
        results["checks"][name] = found = outcome(check)
        results["seconds"] = round(time.monotonic() - started)
        out.write_text(json.dumps(results, indent=1) + "\n")
        print(f"{name}, {found['status']}: {found['detail']}", flush=True)
    print(f"\nWrote {out} after {results['seconds']} s.")
    sys.exit(any(found["status"] == "failed" for found in results["checks"].values()))


if __name__ == "__main__":
    main()
