"""Time convbook against stock Keras and PyTorch, each in a fresh process on an idle machine.

python benchmarks/run.py speed [CASE...] --torch PYTHON
python benchmarks/run.py memory
python benchmarks/run.py waits

A case is MODEL:BATCH or MODEL:BATCH:SIDE. PYTHON is an interpreter that has PyTorch, which is no
dependency of convbook. KERAS_BACKEND=jax runs convbook and stock Keras on JAX.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import report

HERE = Path(__file__).parent
CLEAN = dict(os.environ)  # as it is before convbook sets its defaults, which peers must not get
CASES = [
    *("alexnet:128", "nin-cifar:128", "densenet-bc-100-12:64", "densenet-121:16"),
    *("densenet-40-12:64", "alexnet-cifar:128", "nin-imagenet:64", "densenet-bc-40-12:45:37"),
]
DEPTHS = (40, 100, 250)


def measure(python: str, script: str, request: dict[str, Any], limit: float) -> dict[str, Any]:
    """Run one contender. A failure is a result too."""
    env = CLEAN | ({"TF_ENABLE_ONEDNN_OPTS": "1"} if request.get("onednn") else {})
    if request.get("tensors"):  # give freed tensors back to the system, so that it can count them
        env |= {"TF_ONEDNN_USE_SYSTEM_ALLOCATOR": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    command = [python, str(HERE / script), json.dumps(request)]
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return {"failed": f"no result in {limit:.0f} s"}
    if done.returncode:
        print(done.stderr[-2000:], file=sys.stderr)
        return {"failed": f"exit code {done.returncode}"}
    return json.loads(done.stdout.splitlines()[-1])


def contenders(machine: dict[str, Any], torch: str | None) -> dict[str, tuple[str, str, dict]]:
    """Every setting worth timing. Half precision is left out where the hardware lacks it."""
    table: dict[str, tuple[str, str, dict]] = {"convbook": (sys.executable, "ours.py", {})}
    for precision in dict.fromkeys(["float32", machine["precision"]]):
        base = {"precision": precision}
        if precision != machine["precision"]:
            table[f"convbook {precision}"] = (sys.executable, "ours.py", base)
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


def speed(arguments: argparse.Namespace, results: dict[str, Any]) -> Any:
    for case in arguments.cases or CASES:
        name, batch, *side = case.split(":")
        request = {"model": name, "batch": int(batch), "side": int(side[0]) if side else None}
        network = measure(sys.executable, "ours.py", request | {"task": "describe"}, 600)
        row = results.setdefault("cases", {})[case] = {"flops": network["flops"], "runs": {}}
        for label, (python, script, setting) in contenders(results, arguments.torch).items():
            ask = request | network | setting | {"task": "speed"}
            row["runs"][label] = measure(python, script, ask, arguments.limit)
            yield case, label, row["runs"][label]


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


TASKS = {"speed": speed, "memory": memory, "waits": waits}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--torch", metavar="PYTHON")
    parser.add_argument("--limit", type=float, default=600, help="seconds for one contender")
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
