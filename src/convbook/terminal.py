"""Tables and progress bars. Whatever a file or a class is called, it shows as text."""

import contextlib
import io
import sys
import time
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from rich import progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

REDRAW_SECONDS = 0.5
WIDEST_TABLE = 100_000  # so that Rich never wraps or cuts a cell


def plain(text: object) -> str:
    """`text` with its control characters spelt out, so that it cannot steer a terminal."""
    return "".join(
        ascii(c)[1:-1]
        if unicodedata.category(c) in ("Cc", "Cs") or "\u202a" <= c <= "\u202e"
        else c
        for c in str(text)
    )


def remark(message: str) -> None:
    """Tell the user something that is not the result, on the error stream."""
    print(plain(message), file=sys.stderr, flush=True)


def table(rows: Sequence[Sequence[Any]], text_columns: int = 1) -> str:
    """Aligned columns: the first ones to the left, and numbers to the right."""
    grid = Table.grid(padding=(0, 2))
    for place in range(len(rows[0])):
        grid.add_column(justify="left" if place < text_columns else "right", no_wrap=True)
    # Each column is one tall cell, which Rich lays out several times faster than many small ones.
    grid.add_row(*(Text("\n".join(map(plain, column))) for column in zip(*rows, strict=True)))
    text = io.StringIO()
    Console(file=text, width=WIDEST_TABLE, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


class ProgressBar:
    """Says what is being done. With a `total`, it counts images and shows the time left."""

    def __init__(self, label: str, total: int | None, done: int) -> None:
        columns: list[progress.ProgressColumn | str] = [label if total else f"{label}..."]
        if total:
            columns += [progress.TaskProgressColumn(), progress.BarColumn(20)]
            columns += [progress.TimeRemainingColumn(), "left "]
        self.bar = progress.Progress(
            *columns,
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True, force_jupyter=False),
            auto_refresh=bool(total),
            refresh_per_second=1 / REDRAW_SECONDS,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # or else piped lines would go to the terminal
        )
        self.task = self.bar.add_task("", total=total, completed=done)
        self.notebook_output: Any = None
        self._drawn = 0.0

    def _draw_in_notebook(self) -> None:
        if self.notebook_output:
            self.notebook_output.update(self.bar.make_tasks_table(self.bar.tasks))
            self._drawn = time.monotonic()

    def advance(self, images: int = 1) -> None:
        self.bar.advance(self.task, images)
        if time.monotonic() > self._drawn + REDRAW_SECONDS:
            self._draw_in_notebook()

    def describe(self, text: str) -> None:
        """Show a remark after the bar."""
        if text != self.bar.tasks[0].description:
            self.bar.update(self.task, description=text)
            self._draw_in_notebook()


_in_terminal: list[progress.Progress] = []  # the open bars, of which only the newest is shown


@contextlib.contextmanager
def _shown_in_terminal(bar: progress.Progress) -> Iterator[None]:
    for outer in _in_terminal[-1:]:
        outer.stop()
    _in_terminal.append(bar)
    try:
        with bar:
            yield
    finally:
        _in_terminal.pop()
        for outer in _in_terminal[-1:]:
            outer.start()


@contextlib.contextmanager
def progress_bar(
    label: str, total: int | None = None, done: int = 0, verbose: bool = True
) -> Iterator[ProgressBar]:
    """A bar in a terminal or in a notebook, unless a script is running that.

    Without a `total` it is a line that names the wait. Either goes away when the work is done.
    """
    bar = ProgressBar(label, total, done)
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    kernel = getattr(shell, "kernel", None)
    with contextlib.ExitStack() as stack:
        if verbose and kernel and kernel.get_parent().get("content", {}).get("allow_stdin"):
            # Rich's own display would need ipywidgets here.
            first = bar.bar.make_tasks_table(bar.bar.tasks)
            bar.notebook_output = sys.modules["IPython.display"].display(first, display_id=True)
            stack.callback(bar.notebook_output.update, {"text/plain": ""}, raw=True)
        elif verbose and sys.stderr.isatty():
            stack.enter_context(_shown_in_terminal(bar.bar))
        yield bar
