"""What a person sees of a run: a bar, a line an epoch, and TensorBoard's logs."""

import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm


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


def report(entry: dict[str, Any], epochs: int) -> None:
    """Print one entry of a history."""
    left = tqdm.format_interval(entry["seconds"] * (epochs - entry["epoch"]))
    tqdm.write(
        f"epoch {entry['epoch']}/{epochs}  loss {entry['loss']:.3f}  "
        f"error {entry['error']:.1f}%  test {entry['test_error']:.1f}%  "
        f"{entry['images_per_second']:.1f} images/s  {left} left"
    )
    sys.stdout.flush()


def log_to_tensorboard(folder: Path, entry: dict[str, Any]) -> None:
    """Add one entry of a history to the event files in `folder`."""
    from tensorboard.summary import Writer

    writer = Writer(str(folder))
    for name in ("loss", "error", "test_error", "rate", "images_per_second"):
        writer.add_scalar(name, entry[name], entry["epoch"])
    writer.close()
