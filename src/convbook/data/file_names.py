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


def _keys(name: str) -> list[str]:
    """A file's name; that without its suffix; and that without the zeros that spreadsheets drop."""
    stem = name.rpartition(".")[0] or name
    return [name, stem, str(int(stem))] if stem.isdecimal() else [name, stem]


class FileNames:
    """The images below `root`, by their names. `home` is the folder of the table."""

    def __init__(self, root: Path, home: Path) -> None:
        self.root, self._home = root, home.absolute()
        self.images = list(filter(listing.is_image, listing.walk(root)))
        parts = {path: _parts(str(path.absolute())) for path in self.images}
        self._folders = {own[-2] for own in parts.values()}

        # A competition numbers its unlabelled test images from 1 too. Those need their folder.
        depth = len(root.parts)
        in_test = {path for path in parts if roles.role_of(path.parts[depth]) == "test"}
        in_test -= {path for path in in_test if path.absolute().parent == self._home}
        names = {own[-1] for path, own in parts.items() if path not in in_test}
        need_folder = in_test if any(parts[path][-1] in names for path in in_test) else set()

        # By the place of the key in `_keys`, the folder or else "", and the key.
        self._files: dict[tuple[int, str, str], list[Path]] = defaultdict(list)
        for path, (*_, folder, name) in parts.items():
            for rank, key in enumerate(_keys(name)):
                self._files[rank, folder, key].append(path)
                if path not in need_folder:
                    self._files[rank, "", key].append(path)

    def find(self, name: str) -> list[Path]:
        """The images that fit a name best: one, or else none or several."""
        parts = _parts(name)
        # A folder that is not here is one of the computer where the table was made.
        folder = parts[-2] if len(parts) > 1 and parts[-2] in self._folders else ""
        keys = ((rank, folder, parts[-1]) for rank in range(3))
        found = next((self._files[key] for key in keys if key in self._files), [])
        if folder and len(found) > 1:
            shared = [_shared_end(parts, _parts(str(path.absolute()))) for path in found]
            most = max(shared)
            found = [path for path, count in zip(found, shared, strict=True) if count == most]
        if len(found) > 1:
            found = [path for path in found if path.absolute().parent == self._home] or found
        return found
