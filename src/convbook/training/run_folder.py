"""The run folder: checkpoints while a run lasts, and its model and record when it ends."""

import contextlib
import io
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import numpy as np

from convbook import files, terminal
from convbook.errors import ConvbookError
from convbook.models import fingerprint, user_code
from convbook.training import checkpoint, lock, old_runs
from convbook.training.checkpoint import Contents, Position
from convbook.training.recipe import with_whole_recipe

RECORD_FORMAT = 1
CHECKPOINTS_KEPT = 2


def differences(stored: Any, wanted: Any, name: str = "") -> Iterator[str]:
    """Each setting in which two runs differ, such as "recipe epochs 4, not 5"."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in stored | wanted:
            yield from differences(stored.get(key), wanted.get(key), f"{name} {key}".strip())
    elif stored != wanted:
        yield f"{name} {json.dumps(stored)}, not {json.dumps(wanted)}"


def _checkpoints(folder: Path) -> list[Path]:
    """Newest first."""
    paths = (folder / "checkpoints").glob("*")
    return sorted((p for p in paths if re.fullmatch(r"step-\d{9}\.npz", p.name)), reverse=True)


def _newest_header(folder: Path) -> tuple[Path, dict[str, Any]] | None:
    for path in _checkpoints(folder):
        with contextlib.suppress(checkpoint.Damaged):
            return path, checkpoint.read_header(path)
    return None


def stored_settings(folder: Path) -> dict[str, Any]:
    """The settings of the run in a folder, or nothing. `RunFolder` reports what is damaged."""
    with contextlib.suppress(OSError, TypeError, KeyError, ValueError):
        return dict(json.loads((folder / "record.json").read_bytes())["settings"])
    newest = _newest_header(folder)
    return newest[1]["settings"] if newest else {}


def _changed_classes(before: Sequence[str], now: Sequence[str]) -> str:
    changes = {"has": set(before) - set(now), "lacks": set(now) - set(before)}
    words = [f"{verb} {min(names)!r}" for verb, names in changes.items() if names]
    return f"other classes (it {' and '.join(words) or 'has them in another order'})"


class RunFolder:
    """Reads and writes one run's files, and touches no others.

    Args:
        path: The folder.
        settings: What the run must have been started with.
        classes: Its class names.
        chief: Whether this process writes. The other workers of a cluster only read.
    """

    def __init__(
        self, path: Path, settings: dict[str, Any], classes: Sequence[str], chief: bool = True
    ) -> None:
        self.path, self.classes, self.chief = path, list(classes), chief
        self.settings = json.loads(json.dumps(settings))
        self.model_path, self.record_path = path / "model.keras", path / "record.json"
        self.curves_path = path / "curves.png"
        # Empty files, which say that the run has failed, and that `model.keras` is the run's own.
        self._failed = path / "checkpoints" / ".failed"
        self._finishing = path / "checkpoints" / ".finishing"
        # Each checkpoint is written over an outdated one, which waits here. On Google Drive,
        # deleting it would free nothing.
        self._spare = path / "checkpoints" / ".spare.npz"
        self._resumes = True

    @contextlib.contextmanager
    def _explaining(self, path: Path) -> Iterator[None]:
        try:
            path.parent.mkdir(exist_ok=True)
            yield
        except (OSError, RuntimeError) as error:  # the second is HDF5's, on a full disk
            raise ConvbookError(
                f"{path} cannot be written ({files.cause(error)}): make room, and run the "
                "same command again to resume."
            ) from error

    @contextlib.contextmanager
    def _writing(self, path: Path, partial: Path | None = None) -> Iterator[Path]:
        with self._explaining(path), files.atomic(path, partial) as written:
            yield written

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out."""
        with lock.locked(self.path) if self.chief else contextlib.nullcontext():
            if self.chief:
                files.remove_partial(self.path)
                files.remove_partial(self.path / "checkpoints")
            yield

    def _objection(self, path: Path, stored: dict[str, Any], version: int) -> str | None:
        """Why a record or a checkpoint's header is not that of this run."""
        if stored["format_version"] > version:
            raise ConvbookError(f"{path} is from a newer convbook: upgrade to open it.")
        before, now = with_whole_recipe(stored["settings"]), dict(self.settings)
        networks = before.pop("network", None), now.pop("network", None)
        images = before.pop("fingerprint", None), now.pop("fingerprint", None)
        found = list(differences(before, now))
        if stored.get("classes", self.classes) != self.classes:
            found.append(_changed_classes(stored["classes"], self.classes))
        elif images[0] != images[1]:
            found.append("other images (some have been added, removed, edited or relabelled)")
        if found:
            return f"a run with {'; '.join(found[:3])}: repeat its settings and data"
        if any(networks) and not (all(networks) and fingerprint.matches(*networks)):
            return f"a run of {now['model']} from before that network was edited: undo the edit"
        return None

    def _refuse(self, objection: str | None) -> None:
        if objection:
            raise ConvbookError(f"{self.path} holds {objection}, or use another folder.")

    def finished(self) -> dict[str, Any] | None:
        """The record, if this run has already ended and its model is there too."""
        if not self.record_path.exists():
            return None
        try:
            record = json.loads(self.record_path.read_bytes())
            self._refuse(self._objection(self.record_path, record, RECORD_FORMAT))
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise ConvbookError(
                f"{self.record_path} is not a run's record: use another folder."
            ) from error
        if not self.model_path.exists():
            terminal.remark(f"{self.model_path} is missing, so the run is not finished.")
            return None
        return record

    def check_unfinished(self) -> None:
        """Refuse another run's checkpoints, and a user's files that the results would replace."""
        is_old = old_runs.is_old(self.settings)  # such a run did not mark its files
        if self.model_path.exists() and not (is_old or self._finishing.exists()):
            raise ConvbookError(f"{self.model_path} is in the way: use another folder.")
        if not is_old:
            files.check_picture_is_ours(self.curves_path)
        if newest := _newest_header(self.path):
            objection = self._objection(*newest, checkpoint.FORMAT)
            if objection and self._failed.exists():
                self._set_aside()
            else:
                self._refuse(objection)

    def mark_failed(self) -> None:
        """Let a run with other settings take this one's place. The checkpoints are kept."""
        with contextlib.suppress(OSError):  # there are none yet
            self._failed.touch()

    def _set_aside(self) -> None:
        self._resumes = False
        if self.chief:
            names = (self.path / f"failed-{number}" for number in itertools.count(1))
            folder = next(name for name in names if not name.exists())
            folder.mkdir()
            for path in _checkpoints(self.path):
                path.rename(folder / path.name)
            self._failed.unlink()
            terminal.remark(f"The checkpoints of the run that failed here are now in {folder}.")

    def restore(self, contents: Contents) -> tuple[Position, dict[str, np.ndarray]]:
        """The newest checkpoint that is whole, or else the start."""
        for path in _checkpoints(self.path) if self._resumes else ():
            try:
                return checkpoint.read(path, contents)
            except checkpoint.Damaged:
                terminal.remark(f"{path} is damaged: going back to the state before it.")
        return Position(), {}

    def save(self, position: Position, contents: Contents, arrays: dict[str, Any]) -> None:
        """Write a checkpoint, and only then give up an old one."""
        header = {
            "settings": self.settings,
            "classes": self.classes,
            "position": asdict(position),
            "contents": contents,
        }
        path = self.path / "checkpoints" / f"step-{position.step:09}.npz"
        with self._writing(path, self._spare) as partial:
            checkpoint.write(partial, header, arrays)
        # A checkpoint of a later step is one that `restore` found damaged, so it is not kept.
        kept = [other for other in _checkpoints(self.path) if other <= path][:CHECKPOINTS_KEPT]
        for outdated in set(_checkpoints(self.path)) - set(kept):
            outdated.replace(self._spare)

    def draw(self, history: list[dict[str, Any]]) -> None:
        """Write the picture of the curves."""
        from convbook.training.curves import curves  # matplotlib takes a while to load

        picture = io.BytesIO()
        curves(history).savefig(picture, format="png", metadata=files.OUR_PICTURE)
        with self._explaining(self.curves_path):
            files.write_over(self.curves_path, picture.getvalue())

    def finish(
        self, model: keras.Model, record: dict[str, Any], code: user_code.File | None
    ) -> None:
        """Write the results. The record comes last, since it marks the run as finished."""
        if code:
            with self._writing(self.path / f"network-{code.digest[:8]}.py") as partial:
                partial.write_bytes(code.code)
        with self._writing(self._finishing) as partial:
            partial.touch()
        with self._writing(self.model_path) as partial:
            model.save(partial)
        with self._writing(self.record_path) as partial:
            partial.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")
        for path in (*_checkpoints(self.path), self._spare, self._failed, self._finishing):
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # the user has something in it
            (self.path / "checkpoints").rmdir()
