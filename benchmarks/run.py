"""Time convbook against stock Keras and PyTorch, each in a fresh process on an idle machine.

python benchmarks/run.py speed [CASE...] --torch PYTHON
python benchmarks/run.py inference --photos FOLDER --torch PYTHON
python benchmarks/run.py memory
python benchmarks/run.py waits
python benchmarks/run.py host --jax PYTHON

A case is MODEL:BATCH or MODEL:BATCH:SIDE. PYTHON is an interpreter that has PyTorch, which is no
dependency of convbook. KERAS_BACKEND=jax runs convbook and stock Keras on JAX.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import report
from processes import measure, measure_together

CASES = [
    *("alexnet:128", "nin-cifar:128", "densenet-bc-100-12:64", "densenet-121:16"),
    *("densenet-40-12:64", "alexnet-cifar:128", "nin-imagenet:64", "densenet-bc-40-12:45:37"),
]
DEPTHS = (40, 100, 250)
PEERS_BATCH = 8  # PyTorch's inference on a CPU is fastest there


def peers(machine: dict[str, Any], torch: str | None, precision: str) -> dict[str, tuple]:
    """Every setting worth timing, as an interpreter, a script and a request."""
    base, table = {"precision": precision}, {}
    settings: dict[str, dict] = {"": {}}
    if machine["backend"] == "tensorflow":
        settings[" XLA"] = {"xla": True}
        if not machine["hardware"]["gpus"]:
            settings[" oneDNN"] = {"onednn": True}
    for label, setting in settings.items():
        table[f"Keras {precision}{label}"] = (sys.executable, "stock_keras.py", base | setting)
    for label, setting in {"": {}, " compiled": {"compile": True}}.items() if torch else ():
        table[f"PyTorch {precision}{label}"] = (str(torch), "stock_torch.py", base | setting)
    return table


def described(name: str, batch: int, side: int | None = None) -> dict[str, Any]:
    """A request, with the description of the network that the peers build."""
    request = {"model": name, "batch": batch, "side": side}
    return request | measure(sys.executable, "ours.py", request | {"task": "describe"}, 600)


def speed(arguments: argparse.Namespace, results: dict[str, Any]) -> Any:
    jobs, precision = {}, arguments.precision or results["precision"]
    contenders = {
        "convbook": (sys.executable, "ours.py", {"precision": precision}),
        "convbook, Muon": (sys.executable, "ours.py", {"precision": precision, "recipe": "muon"}),
        **peers(results, arguments.torch, precision),
    }
    for case in arguments.cases or CASES:
        name, *sizes = case.split(":")
        request = described(name, *map(int, sizes))
        results.setdefault("cases", {})[case] = {"flops": request["flops"], "runs": {}}
        request |= {"task": "speed", "gpu": bool(results["hardware"]["gpus"])}
        for label, (python, script, setting) in contenders.items():
            jobs[case, label] = (python, script, request | setting)

    if arguments.together:
        runs = measure_together(list(jobs.values()), arguments.limit)
    else:
        runs = (measure(*job, arguments.limit) for job in jobs.values())
    for (case, label), run in zip(jobs, runs, strict=True):
        results["cases"][case]["runs"][label] = run
        yield case, label, run


def inference(arguments: argparse.Namespace, results: dict[str, Any]) -> Any:
    """`densenet-121@imagenet` on real photos, against peers at the batch size that suits them."""
    precisions = list(dict.fromkeys(["float32", results["precision"]]))
    ours = {"photos": str(arguments.photos), "precisions": precisions}
    request = described("densenet-121", PEERS_BATCH) | {"task": "inference"}
    jobs = {
        (precision, label): (python, script, request | setting)
        for precision in precisions
        for label, (python, script, setting) in peers(results, arguments.torch, precision).items()
    }
    turns = 2 * len(precisions) + 1  # `predict` and `evaluate` in each precision, and one photo
    everyone = [(sys.executable, "inference.py", ours), *jobs.values()]
    found, *runs = measure_together(everyone, arguments.limit, turns)
    for (precision, label), run in zip(jobs, runs, strict=True):
        found["precisions"][precision].setdefault("peers", {})[label] = run
    results["inference"] = found
    yield found


def memory(arguments: argparse.Namespace, results: dict[str, Any]) -> Any:
    requests = [(f"densenet-bc-{depth}-12", xla) for xla in (False, True) for depth in DEPTHS]
    for name, xla in [*requests, ("densenet-bc-190-40", False)]:
        request = {"task": "memory", "model": name, "batch": 64, "xla": xla}
        request["tensors"] = (name, xla) in requests
        row = request | measure(sys.executable, "ours.py", request, arguments.limit)
        results.setdefault("steps", []).append(row)
        yield row


def waits(arguments: argparse.Namespace, results: dict[str, Any]) -> Any:
    results["waits"] = measure(sys.executable, "waits.py", {}, arguments.limit)
    yield results["waits"]


def host(arguments: argparse.Namespace, results: dict[str, Any]) -> Any:
    """The work that a GPU cannot take over: feeding it, and compiling for it."""
    requests = {
        "kept": {"task": "host", "room": 2**40},
        "sent": {"task": "host", "room": 0},
        "first": {"task": "first_step", "model": "densenet-bc-100-12", "batch": 64},
    }
    pythons = {"tensorflow": sys.executable} | ({"jax": arguments.jax} if arguments.jax else {})
    for backend, python in pythons.items():
        env = {"env": {"KERAS_BACKEND": backend}}
        row = {k: measure(python, "ours.py", r | env, arguments.limit) for k, r in requests.items()}
        results.setdefault("host", {})[backend] = row
        yield backend, row


TASKS = {"speed": speed, "inference": inference, "memory": memory, "waits": waits, "host": host}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--torch", metavar="PYTHON")
    parser.add_argument("--jax", metavar="PYTHON", help="has convbook and JAX, for `host`")
    parser.add_argument("--photos", type=Path, help="Imagenette's test photos, for `inference`")
    parser.add_argument("--precision", help="for `speed`; by default the fastest of the hardware")
    parser.add_argument("--limit", type=float, default=600, help="seconds for one contender")
    parser.add_argument(
        "--together", action="store_true", help="warm all up at once, then time each alone"
    )
    parser.add_argument("--out", type=Path, help="also write the results to this JSON file")
    arguments = parser.parse_args()

    results = measure(sys.executable, "ours.py", {"task": "machine"}, 600)
    for progress in TASKS[arguments.task](arguments, results):
        print(progress, file=sys.stderr, flush=True)
        if arguments.out:
            arguments.out.write_text(json.dumps(results, indent=1) + "\n")
    print(report.tables(results))


if __name__ == "__main__":
    main()
