"""Read every page on every build.

Sphinx skips a page whose own source has not changed. But a chapter's outputs and the API page
come from the library, which Sphinx does not watch.
"""

from typing import Any


def setup(app: Any) -> None:
    app.connect("env-get-outdated", lambda app, env, added, changed, removed: env.found_docs)
