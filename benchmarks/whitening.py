"""Compare GCN and ZCA with standardising, for `nin-cifar` on more and more CIFAR-10 images.

python benchmarks/whitening.py

The errors are those of the last 5,000 training images, which are held out.
"""

from dataclasses import replace

import numpy as np

import convbook

convbook.start()

from convbook import data, training  # noqa: E402

whole = data.load("cifar10").hold_out(5000)
print("| Training images | Seeds | Standardised | GCN and ZCA |")
for count, seeds in ((500, 3), (2000, 2), (5000, 1), (15000, 1)):
    dataset, cells = replace(whole, train=whole.train.part(0, count)), []
    for normalisation in ("standardize", "gcn-zca"):
        settings = {"normalisation": normalisation, "recipe": "short", "verbose": False}
        runs = (training.train("nin-cifar", dataset, seed=n, **settings) for n in range(seeds))
        cells.append(f"{np.mean([run.error for run in runs]):.1f}%")
    print(f"| {count:,} | {seeds} | {' | '.join(cells)} |", flush=True)
