"""Leave out Thebe. Jupyter Book adds its scripts even when it is off, and twice, which throws."""

from typing import Any


def strip(app: Any, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if "thebe" not in f"{s.filename}{s.attributes}".lower()]


def setup(app: Any) -> None:
    app.connect("html-page-context", strip, priority=900)
