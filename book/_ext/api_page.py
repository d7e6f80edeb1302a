"""Help autodoc with Keras."""

import inspect
from typing import Any

import convbook


def start_quietly(app: Any, page: str, source: list[str]) -> None:
    if ".. automodule::" in source[0]:
        convbook.start()


def signature(app: Any, kind: str, name: str, thing: Any, *_: Any) -> tuple[str, None] | None:
    """Show a layer's `__init__`. autodoc prefers the `__new__(*args, **kwargs)` of its base."""
    if kind != "class":
        return None
    _, *parameters = inspect.signature(thing.__init__).parameters.values()
    return f"({', '.join(str(p.replace(annotation=p.empty)) for p in parameters)})", None


def setup(app: Any) -> None:
    app.connect("source-read", start_quietly)
    app.connect("autodoc-process-signature", signature)
