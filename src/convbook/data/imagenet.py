"""The classes of ILSVRC-2012."""

import functools
from importlib import resources


@functools.cache
def class_names() -> dict[str, str]:
    """For each WordNet id, such as "n01440764", its name; in the order of a model's outputs."""
    text = (resources.files("convbook.data") / "imagenet_classes.txt").read_text("utf-8")
    rows = (line.partition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {synset: name for synset, _, name in rows}
