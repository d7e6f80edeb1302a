"""A split whose arrays wait in a temporary file, so that memory stays flat."""

import math
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from convbook.data import photos
from convbook.data.dataset import FILLER, Batch, Frame, Plan, Split
from convbook.errors import ConvbookError


class Rows:
    """Arrays of one shape, in a file that the system removes when the process ends in any way."""

    def __init__(self, shape: Frame, dtype: str, count: int) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.size = math.prod(shape) * self.dtype.itemsize
        if count * self.size > shutil.disk_usage(tempfile.gettempdir()).free:
            raise ConvbookError(
                f"{count} decoded images need {count * self.size / 1e9:.1f} GB in "
                f"{tempfile.gettempdir()}: make room, or set TMPDIR to a larger disk."
            )
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def write(self, index: int, values: np.ndarray) -> None:
        """Store one row, or several in a row, from `index` on."""
        with self._lock:
            self._file.seek(index * self.size)
            self._file.write(np.ascontiguousarray(values, self.dtype).data)

    def read(self, indices: np.ndarray) -> np.ndarray:
        rows = np.empty((len(indices), *self.shape), self.dtype)
        with self._lock:
            for row, index in zip(rows, indices.tolist(), strict=True):
                self._file.seek(index * self.size)
                self._file.readinto(row.data)
        return rows


@dataclass(frozen=True)
class DiskSplit(Split):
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

    def part(self, start: int, stop: int) -> "DiskSplit":
        kept = slice(start, stop)
        identity = f"{self.identity}[{start}:{stop}]"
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


@dataclass(frozen=True)
class PhotoSplit(DiskSplit):
    """Image files, decoded once.

    Attributes:
        files: The file of each row.
        digests: For each row, a 64-bit hash of its file.
    """

    files: Sequence[str]
    digests: np.ndarray

    def _read(self, indices: np.ndarray, frame: Frame) -> np.ndarray:
        if frame == self.rows.shape:
            return self.rows.read(indices)
        paths = [Path(self.files[index]) for index in indices]
        images = list(photos.each(lambda path: photos.read(path, frame), paths))
        for path, image in zip(paths, images, strict=True):
            if isinstance(image, photos.Unreadable):
                raise ConvbookError(f"{path} has changed, and now {image}: load the folder again.")
        return np.stack(images)  # type: ignore[arg-type]

    def name_of(self, place: int) -> str:
        return self.files[self.indices[place]]
