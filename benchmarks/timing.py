"""What every contender measures, and how. It needs the standard library alone."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

REQUEST: dict[str, Any] = json.loads(sys.argv[1])
STARTED = time.perf_counter()  # contenders import this before their frameworks
SECONDS = 4.0


def peak_megabytes() -> float:
    """The most main memory that this process has held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def rate(step: Callable[[], object], images: int, seconds: float = SECONDS) -> float:
    """Images a second, from the median of at least two calls. `step` must wait for its result."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return images / statistics.median(times)


def time_peer(train: Callable[[], object], infer: Callable[[], object], version: str) -> None:
    """Print the figures of a peer. Its steps get a batch that is ready on the device."""
    train()
    result: dict[str, Any] = {"version": version, "start": time.perf_counter() - STARTED}
    result |= {"train": rate(train, REQUEST["batch"]), "memory": peak_megabytes()}
    infer()
    print(json.dumps(result | {"infer": rate(infer, REQUEST["batch"], SECONDS / 2)}))
