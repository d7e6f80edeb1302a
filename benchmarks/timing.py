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


def _wait() -> None:
    if TOGETHER:
        print("waiting", flush=True)
        sys.stdin.readline()


def turns(count: int) -> Iterator[int]:
    """Counts this contender's turns. Those that were started with it stand still during each."""
    _wait()
    for turn in range(count):
        yield turn
        _wait()


@contextlib.contextmanager
def alone() -> Iterator[None]:
    """Surrounds what is timed, as a single turn."""
    for _ in turns(1):
        yield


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
    if REQUEST["task"] == "inference" or not TOGETHER:
        infer()
        rates = [rate(infer, REQUEST["batch"], 2) for _ in turns(REQUEST.get("turns", 1))]
        result["infer"] = statistics.median(rates)
    print(json.dumps(result))
