"""What a model remembers of its training pictures, so that it is never tested on them."""

import base64
from dataclasses import dataclass, field

import numpy as np

from convbook.data import likeness

COLUMNS = likeness.LENGTH + 1


@dataclass(frozen=True)
class Seen:
    """Pictures that a model, or the source of its weights, was trained on.

    Attributes:
        pictures: A row for each: its signature, and then its reach. See `likeness`.
        files: The 64-bit hashes of files, which is what models of version 0.1.0 remember.
    """

    pictures: np.ndarray = field(default_factory=lambda: np.zeros((0, COLUMNS), "float16"))
    files: np.ndarray = field(default_factory=lambda: np.zeros(0, "uint64"))

    def __bool__(self) -> bool:
        return bool(len(self.pictures) or len(self.files))

    def __or__(self, other: "Seen") -> "Seen":
        pictures = np.unique(np.concatenate([self.pictures, other.pictures]), axis=0)
        return Seen(pictures, np.union1d(self.files, other.files))

    def shows(self, signatures: np.ndarray) -> np.ndarray:
        """For each signature, whether it is that of one of the pictures, or of a copy."""
        return likeness.are_copies(signatures, self.pictures[:, :-1], self.pictures[:, -1])

    def as_text(self) -> tuple[str, str]:
        """The pictures and the files in base 64, as a saved model holds them."""
        pictures, files = self.pictures.astype("<f2"), self.files.astype("<u8")
        return base64.b64encode(pictures.tobytes()).decode(), base64.b64encode(files.data).decode()

    @classmethod
    def from_text(cls, pictures: str, files: str) -> "Seen":
        """The opposite of `as_text`."""
        rows = np.frombuffer(base64.b64decode(pictures), "<f2").reshape(-1, COLUMNS)
        return cls(rows, np.frombuffer(base64.b64decode(files), "<u8"))
