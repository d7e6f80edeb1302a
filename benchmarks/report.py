"""Results as Markdown tables: python benchmarks/report.py RESULTS.json"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any


def _table(header: list[str], rows: list[list[str]], text_columns: int = 1) -> str:
    rule = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _label(case: str) -> str:
    name, batch, *side = case.split(":")
    return f"`{name}`, batch {batch}" + "".join(f", {n} pixels" for n in side)


def _columns(results: dict[str, Any]) -> dict[str, str]:
    """What was measured. Of contenders that start together, only training is timed."""
    columns = {"train": "Training, images/s"}
    runs = (run for row in results["cases"].values() for run in row["runs"].values())
    if any("infer" in run for run in runs):
        columns |= {"infer": "Inference, images/s", "start": "First step, s", "memory": "Peak, GB"}
    return columns


def ratios(results: dict[str, Any]) -> str:
    """convbook's speed as a multiple of the fastest peer's."""
    rows, keys = [], list(_columns(results))[:2]
    for case, row in results["cases"].items():
        runs = {label: run for label, run in row["runs"].items() if "failed" not in run}
        peers = {label: run for label, run in runs.items() if not label.startswith("convbook")}
        if peers and "convbook" in runs:
            best = max(peers, key=lambda label: peers[label]["train"])
            speeds = [
                runs["convbook"][key] / max(run[key] for run in peers.values()) for key in keys
            ]
            rows.append([_label(case), best, *(f"{speed:.2f}x" for speed in speeds)])
    header = ["Network", "Fastest peer in training", "Training", "Inference"]
    return _table(header[: 2 + len(keys)], rows, 2)


def details(results: dict[str, Any]) -> str:
    """Every measurement."""
    columns, tables = _columns(results), []
    for case, row in results["cases"].items():
        rows = [
            [label, run["failed"], *[""] * len(columns)]
            if "failed" in run
            else [
                label,
                *(f"{run[k] / 1000:.2f}" if k == "memory" else f"{run[k]:.1f}" for k in columns),
                f"{run['train'] * row['flops'] / results['flops']:.0%}",
            ]
            for label, run in row["runs"].items()
        ]
        tables.append(_table([_label(case), *columns.values(), "Share"], rows))
    return "\n\n".join(tables)


def inference(results: dict[str, Any]) -> str:
    """Photos a second, with their multiple of the fastest peer's, and what rounding changes."""
    found, rows = results["inference"], []
    for precision, row in found["precisions"].items():
        peers = {label: run.get("infer", 0) for label, run in row["peers"].items()}
        best = max(peers, key=peers.__getitem__)
        ours = (row[key] for key in ("network", "predict", "evaluate"))
        cells = [f"{speed:.0f}, {speed / peers[best]:.2f}x" for speed in ours]
        answers = [f"{row['error']:.2f}%", f"{row['agreement']:.2f}%"]
        rows.append([precision, f"{best}, {peers[best]:.0f}", *cells, *answers])
    header = ["Precision", "Fastest peer", "Ready batch", "`predict`", "`evaluate`", "Error"]
    table = _table([*header, "Labels as in float32"], rows, 2)
    return f"{table}\n\n`convbook predict` takes {found['one_photo']:.1f} s for one photo."


def recipes(results: dict[str, Any]) -> str:
    """The mean held-out errors under two recipes."""
    rows = []
    for case, errors in results["recipes"].items():
        data, count, network = case.split(":")
        means = [f"{statistics.mean(errors[name]):.1f}%" for name in ("short", "muon")]
        rows.append([data, f"`{network}`", f"{int(count):,}", str(len(errors["muon"])), *means])
    return _table(["Data", "Network", "Training images", "Seeds", "`short`", "`muon`"], rows, 2)


def memory(results: dict[str, Any]) -> str:
    """The memory of one training step."""
    rows = [
        [f"`{row['model']}`", "on" if row["xla"] else "off"]
        + [
            f"{row[k] / 1000:.2f}" if k in row else row.get("failed", "")
            for k in ("step", "memory")
        ]
        for row in results["steps"]
    ]
    return _table(["Network, batch 64", "XLA", "Tensors of a step, GB", "Process, GB"], rows, 2)


def waits(results: dict[str, Any]) -> str:
    """What else a user waits for."""
    rows = [[name, f"{seconds:.2f}"] for name, seconds in results["waits"].items()]
    return _table(["Task", "Seconds"], rows)


def host(results: dict[str, Any]) -> str:
    """What the host does for a GPU."""
    header = ["Backend", "Step on kept images, ms", "On images sent ahead, ms", "First step, s"]
    columns = {"kept": ("step", 2), "sent": ("step", 1), "first": ("seconds", 1)}
    rows = [
        [backend]
        + [row[k].get("failed") or f"{row[k][key]:.{n}f}" for k, (key, n) in columns.items()]
        for backend, row in results["host"].items()
    ]
    return _table(header, rows)


def machine(results: dict[str, Any]) -> str:
    """The hardware and the libraries."""
    hardware = results["hardware"]
    devices = ", ".join([f"{hardware['cores']} cores of an {hardware['cpu']}", *hardware["gpus"]])
    versions = ", ".join(f"{name} {version}" for name, version in results["libraries"].items())
    return (
        f"Measured on {devices}, which multiply large {results['precision']} matrices at "
        f"{results['flops'] / 1e9:.0f} GFLOP/s ({versions})."
    )


def tables(results: dict[str, Any]) -> str:
    """All that a results file holds."""
    parts = [("flops", machine), ("cases", ratios), ("cases", details)]
    parts += [("steps", memory), ("waits", waits), ("host", host)]
    parts += [("inference", inference), ("recipes", recipes)]
    return "\n\n".join(part(results) for key, part in parts if key in results)


if __name__ == "__main__":
    print(tables(json.loads(Path(sys.argv[1]).read_text())))
