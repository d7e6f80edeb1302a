"""The `muon` recipe against the `short` one: python benchmarks/recipes.py IMAGENETTE RESULTS.json

Both have their defaults, and are tested on held-out training images. IMAGENETTE is that dataset's
folder. Runs that RESULTS.json already has are not repeated.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import report

import convbook

convbook.start()

from convbook import data, training  # noqa: E402
from convbook.training import provenance  # noqa: E402

HELD_OUT = 1000
COLOUR = ("alexnet-cifar", "nin-cifar", "densenet-bc-22-12")
GREY = ("alexnet-cifar", "nin-mnist", "densenet-bc-22-12")
# The dataset, its networks, the number of training images and the number of seeds.
CASES = [
    ("cifar10", COLOUR, 300, 3),
    ("sample", GREY, 300, 3),
    ("imagenette", ("alexnet", "nin-imagenet", "densenet-121"), 300, 1),
    ("cifar10", COLOUR, 3000, 1),
    ("sample", GREY, 3000, 1),
]


def main(imagenette: Path, out: Path) -> None:
    results = json.loads(out.read_text()) if out.exists() else provenance.describe()
    for name, networks, count, seeds in CASES:
        whole = data.load(imagenette if name == "imagenette" else name, verbose=False)
        whole = whole.hold_out(HELD_OUT)
        dataset = replace(whole, train=whole.limit(count).train)
        for network in networks:
            row = results.setdefault("recipes", {}).setdefault(f"{name}:{count}:{network}", {})
            for recipe in ("short", "muon"):
                errors = row.setdefault(recipe, [])
                for seed in range(len(errors), seeds):
                    run = training.train(network, dataset, recipe=recipe, seed=seed, verbose=False)
                    errors.append(run.error)
                    out.write_text(json.dumps(results, indent=1) + "\n")
            print(name, count, network, row, file=sys.stderr, flush=True)
    print(report.tables(results))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
