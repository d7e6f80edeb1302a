"""Tables and progress bars. Whatever a file or a class is called, it shows as text."""

import sys
import unicodedata
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm
from wcwidth import wcswidth


def plain(text: object) -> str:
    """`text` with its control characters spelt out, so that it cannot steer a terminal."""
    return "".join(
        ascii(c)[1:-1]
        if unicodedata.category(c) in ("Cc", "Cs") or "\u202a" <= c <= "\u202e"
        else c
        for c in str(text)
    )


def table(rows: Sequence[Sequence[Any]], text_columns: int = 1) -> str:
    """Aligned columns: the first ones to the left, and numbers to the right."""
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(wcswidth, column)) for column in zip(*cells, strict=True)]

    def pad(place: int, cell: str) -> str:
        gap = " " * (widths[place] - wcswidth(cell))
        return cell + gap if place < text_columns else gap + cell

    return "\n".join("  ".join(pad(*pair) for pair in enumerate(row)).rstrip() for row in cells)


def _watched() -> bool:
    """Whether a person is looking: at a terminal, or at a notebook that is not run by a script."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if kernel := getattr(shell, "kernel", None):
        return bool(kernel.get_parent().get("content", {}).get("allow_stdin"))
    return sys.stderr.isatty()


def progress_bar(total: int, done: int, verbose: bool) -> tqdm:
    """A bar over images, with the time left."""
    return tqdm(
        total=total,
        initial=done,
        leave=False,
        disable=not (verbose and _watched()),
        smoothing=0.05,
        bar_format="{percentage:3.0f}% {bar:30} {remaining} left{postfix}",
    )
