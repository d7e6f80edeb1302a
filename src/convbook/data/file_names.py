"""Finding the image that a table means, whether or not it gives the folder and the suffix."""

import re
from collections import defaultdict
from pathlib import Path

from convbook.data import listing, roles


def _parts(name: str) -> tuple[str, ...]:
    return tuple(re.split(r"[/\\]+", listing.as_text(name).casefold()))


def _shared_end(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """How many of their last folders two paths have in common."""
    pairs = list(zip(first[-2::-1], second[-2::-1], strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


class FileNames:
    """The images below `root`, by their names. `home` is the folder of the table."""

    def __init__(self, root: Path, home: Path) -> None:
        self.root, self._home = root, home.absolute()
        self.images = list(filter(listing.is_image, listing.walk(root)))
        # By the whole name; without the suffix; and without the zeros that a spreadsheet drops.
        self._tables: list[dict[tuple[str, str], list[Path]]] = [
            defaultdict(list) for _ in range(3)
        ]
        for path in self.images:
            *folders, name = _parts(str(path.absolute()))
            stem = name.rpartition(".")[0] or name
            keys = [name, stem, stem.lstrip("0") or "0"][: 2 + stem.isdigit()]
            for table, key in zip(self._tables, keys, strict=False):
                table["", key].append(path)
                table[folders[-1], key].append(path)  # many folders may each have a "1.jpg"

    def find(self, name: str) -> list[Path]:
        """The images that fit a name best: one, or else none or several."""
        parts = _parts(name)
        keys = [(folder, parts[-1]) for folder in (*parts[-2:-1], "")]
        found = next((table[key] for key in keys for table in self._tables if key in table), [])
        if len(parts) > 1 and len(found) > 1:
            shared = [_shared_end(parts, _parts(str(path.absolute()))) for path in found]
            most = max(shared)
            found = [path for path, count in zip(found, shared, strict=True) if count == most]
        if len(found) > 1:
            found = [path for path in found if path.absolute().parent == self._home] or found
        if len(found) > 1:  # a competition numbers its unlabelled test images from 1 too
            tops = (path.relative_to(self.root).parts[0] for path in found)
            is_test = [roles.role_of(top) == "test" for top in tops]
            found = [path for path, test in zip(found, is_test, strict=True) if not test] or found
        return found
