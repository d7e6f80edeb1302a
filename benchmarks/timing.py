"""What every contender measures, and how. It needs the standard library alone."""

import contextlib
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

REQUEST: dict[str, Any] = json.loads(sys.argv[1])
STARTED = time.perf_counter()  # contenders import this before their frameworks
TOGETHER = REQUEST.get("together", False)
SECONDS = 1.0 if TOGETHER else 4.0
BURST = 50 if REQUEST.get("gpu") else 1  # steps between waits, so that a GPU's queue stays full


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Surrounds what is timed. Contenders that were started together stand still meanwhile."""

    def wait() -> None:
        if TOGETHER:
            print("waiting", flush=True)
            sys.stdin.readline()

    wait()
    yield
    wait()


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
    """Print a peer's figures. `train` takes `BURST` steps on a batch that is on the device."""
    result: dict[str, Any] = {"version": version}
    if REQUEST["task"] == "speed":
        train()
        result["start"] = time.perf_counter() - STARTED
        with alone():
            result |= {"train": rate(train, BURST * REQUEST["batch"]), "memory": peak_megabytes()}
    if not TOGETHER:
        infer()
        result["infer"] = rate(infer, REQUEST["batch"], SECONDS / 2)
    print(json.dumps(result))
