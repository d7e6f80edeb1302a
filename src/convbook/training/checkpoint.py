"""One checkpoint file: a run's position and its whole state, matched to the variables by name."""

import json
import math
import string
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from convbook.devices.flat_weights import FlatWeights
from convbook.errors import ConvbookError

FORMAT = 1
# For each array of the state, the name and the size of each variable in it.
type Contents = dict[str, list[list]]


class Damaged(Exception):
    """A checkpoint is not whole."""


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0  # of training in the current epoch
    history: list[dict[str, Any]] = field(default_factory=list)


def contents_of(flat: FlatWeights, is_own: bool) -> Contents:
    """What a checkpoint of these weights holds.

    Args:
        is_own: Whether the network is a user's. Keras numbers such layers anew in each process, so
            their variables go by their order. Its frozen weights are stored too, since they may
            have been drawn at random before the seed was known.
    """
    contents: Contents = {"totals": [["totals", 2]], "loss_scale": [["loss_scale", 1]]}
    counts: Counter[str] = Counter()
    for key, group in (flat.groups if is_own else flat.weights | flat.statistics).items():
        contents[key], kind = [], key.rstrip(string.digits)  # such as "weights"
        for variable in group.variables:
            name = kind if is_own else variable.path
            counts[name] += 1
            contents[key].append([f"{name}:{counts[name]}", math.prod(variable.shape)])
        for slot in group.optimizer.slots if group.optimizer else ():
            contents[f"{slot}_{key}"] = [[f"{slot}/{name}", size] for name, size in contents[key]]
    return contents


def write(path: Path, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    np.savez(path, header=json.dumps({"format_version": FORMAT} | header), **arrays)


def _read(path: Path, header_only: bool) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for name in ["header.npy"] if header_only else archive.namelist():
                with archive.open(name) as file:
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(file)
                    if file.read(1):  # reading to the end is what checks the CRC
                        raise Damaged
        return json.loads(arrays.pop("header").item()), arrays
    except PermissionError as error:
        raise ConvbookError(f"{path} cannot be read: check its permissions.") from error
    except Exception as error:  # a flipped bit can give any error of the zip and array readers
        raise Damaged from error


def read_header(path: Path) -> dict[str, Any]:
    """The format, the settings and the position."""
    return _read(path, header_only=True)[0]


def read(path: Path, wanted: Contents) -> tuple[Position, dict[str, np.ndarray]]:
    """The position, and the state in the arrangement that is `wanted`."""
    header, arrays = _read(path, header_only=False)
    stored = header.get("contents", wanted)  # version 0.1.0 did not name the variables
    if stored.keys() - arrays.keys():
        raise Damaged

    def variables(contents: Contents) -> list[list]:
        return sorted(variable for own in contents.values() for variable in own)

    sizes = {key: [size for _, size in own] for key, own in stored.items()}
    if variables(stored) != variables(wanted) or any(
        arrays[k].size != sum(sizes[k]) for k in stored
    ):
        raise ConvbookError(
            f"{path} holds other variables than this network has: resume it with the code that "
            "began it, or use another folder."
        )
    values: dict[str, np.ndarray] = {}
    for key, own in stored.items():
        parts = np.split(arrays[key].ravel(), np.cumsum(sizes[key])[:-1])
        values |= {name: part for (name, _), part in zip(own, parts, strict=True)}
    state = {
        key: arrays[key] if stored.get(key) == own else np.concatenate([values[n] for n, _ in own])
        for key, own in wanted.items()
    }
    return Position(**header["position"]), state
