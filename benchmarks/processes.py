"""Running contenders, each in a process of its own. A failure is a result too."""

import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
CLEAN = dict(os.environ)  # as it is before convbook sets its defaults, which peers must not get


def _start(python: str, script: str, request: dict[str, Any]) -> subprocess.Popen:
    env = CLEAN | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | request.get("env", {})
    if request.get("onednn"):
        env |= {"TF_ENABLE_ONEDNN_OPTS": "1"}
    if request.get("tensors"):  # give freed tensors back to the system, so that it can count them
        env |= {"TF_ONEDNN_USE_SYSTEM_ALLOCATOR": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    command = [python, str(HERE / script), json.dumps(request)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, bufsize=0)


def _result(process: subprocess.Popen, limit: float) -> dict[str, Any]:
    try:
        output, _ = process.communicate(timeout=limit)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        return {"failed": f"no result in {limit:.0f} s"}
    if process.returncode:
        return {"failed": f"exit code {process.returncode}"}
    return json.loads(output.splitlines()[-1])


def measure(python: str, script: str, request: dict[str, Any], limit: float) -> dict[str, Any]:
    """Run one contender."""
    return _result(_start(python, script, request), limit)


def _waits(process: Any, deadline: float) -> bool:
    """Whether a contender reaches its next halt in time. If not, it is ended."""
    while select.select([process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
        if (line := process.stdout.readline()) in (b"waiting\n", b""):
            return bool(line)
    process.kill()
    return False


def measure_together(jobs: list[tuple], limit: float, turns: int = 1) -> Iterator[dict[str, Any]]:
    """Let all contenders compile at once, and then time each while the others stand still.

    With several `turns` each, a machine whose speed drifts treats all contenders more alike.
    """
    common = {"together": True, "turns": turns}
    processes: list[Any] = [_start(*job[:2], job[2] | common) for job in jobs]
    deadline = time.monotonic() + limit
    ready = [process for process in processes if _waits(process, deadline)]
    print(f"{len(ready)} of {len(processes)} contenders are ready.", file=sys.stderr)
    for process in ready * turns:
        if process.poll() is None:
            process.stdin.write(b"\n")
            _waits(process, time.monotonic() + limit)
    for process in ready:
        process.stdin.close()
        process.stdin = None
    for process in processes:
        late = process not in ready and process.wait() < 0
        yield {"failed": f"no result in {limit:.0f} s"} if late else _result(process, limit)
