"""Run two notebooks at a time. Much of a chapter's time is spent tracing, on one core."""

from typing import Any

# Sphinx gives each process a run of neighbouring pages. These two take about equally long.
HALVES = (["alexnet", "nin", "scoreboard"], ["densenet", "comparison", "own_images", "scaling"])


def balance(app: Any, env: Any, pages: list[str]) -> None:
    first, second = ([page for page in half if page in pages] for half in HALVES)
    rest = [page for page in pages if page not in first + second]
    cut = len(pages) // 2 - len(first)
    pages[:] = [*first, *rest[:cut], *second, *rest[cut:]]


def setup(app: Any) -> dict[str, bool]:
    app.parallel = 2
    app.connect("env-before-read-docs", balance)
    return {"parallel_read_safe": True}
