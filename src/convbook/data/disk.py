"""A split whose arrays wait in a temporary file, so that memory stays flat."""

import contextlib
import hashlib
import math
import shutil
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from convbook.data.dataset import FILLER, Batch, IndexedSplit, Plan
from convbook.data.framing import Frame
from convbook.errors import ConvbookError


class Rows:
    """Arrays of one shape, in a file that the system removes when the process ends in any way."""

    def __init__(self, shape: Frame, dtype: str, count: int) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.size = math.prod(shape) * self.dtype.itemsize
        self._no_room = (
            f"{count} decoded images need {count * self.size / 1e6:,.0f} MB in "
            f"{tempfile.gettempdir()}: make room, or set TMPDIR to a larger disk."
        )
        if count * self.size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise ConvbookError(self._no_room)
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115

    def __del__(self) -> None:
        # The file may never have been opened, and closing it can fail on a full disk.
        with contextlib.suppress(AttributeError, OSError):
            self._file.close()

    def write(self, index: int, values: np.ndarray) -> None:
        """Store one row, or several in a row, from `index` on."""
        try:
            with self._lock:
                self._file.seek(index * self.size)
                self._file.write(np.ascontiguousarray(values, self.dtype).data)
                self._file.flush()
        except OSError as error:
            raise ConvbookError(self._no_room) from error

    def read(self, indices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(indices), *self.shape), self.dtype)
        with self._lock:
            for row, index in zip(rows, indices.tolist(), strict=True):
                self._file.seek(index * self.size)
                self._file.readinto(row.data)
        return rows


@dataclass(frozen=True)
class DiskSplit(IndexedSplit):
    """Some rows with their labels.

    Attributes:
        indices: The rows that belong to the split, in its order.
        identity: What `fingerprint` says of the whole.
    """

    rows: Rows
    indices: np.ndarray
    labels: np.ndarray
    identity: str

    @property
    def shape(self) -> Frame:  # type: ignore[override]
        return self.rows.shape

    def __len__(self) -> int:
        return len(self.indices)

    def part(self, start: int, stop: int) -> Self:
        return self._only(slice(start, stop), f"{self.identity}[{start}:{stop}]")

    def select(self, places: np.ndarray) -> Self:
        digest = hashlib.sha256(f"{self.identity}{places.tolist()}".encode())
        return self._only(places, digest.hexdigest()[:16])

    def _only(self, kept: slice | np.ndarray, identity: str) -> Self:
        return replace(
            self, indices=self.indices[kept], labels=self.labels[kept], identity=identity
        )

    def _read(self, indices: np.ndarray, frame: Frame) -> np.ndarray:
        return self.rows.read(indices)

    def batches(self, plan: Plan, frame: Frame) -> Iterator[Batch]:
        for places, real in plan.deal(len(self)):
            labels = np.where(real, self.labels[places], FILLER).astype("int32")
            yield self._read(self.indices[places], frame), labels

    @property
    def fingerprint(self) -> str:
        return self.identity
