"""Finding the weights of a trained model by its name, MODEL@DATASET."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from convbook import catalogue
from convbook.errors import ConvbookError

SHIPPED = Path(__file__).parent / "trained"
IMAGENET = "densenet-121@imagenet"
REPOSITORY, FILE = "timm/densenet121.tv_in1k", "model.safetensors"


def is_name(source: str | Path) -> bool:
    """Whether `source` is meant as a name, and not as a file."""
    return "@" in Path(source).name and not Path(source).suffix and not Path(source).exists()


def _download() -> Path:
    import huggingface_hub as hub
    from huggingface_hub import constants

    by_hand = Path(constants.HF_HOME) / "convbook" / "densenet121.tv_in1k.safetensors"
    if by_hand.is_file():
        return by_hand
    if isinstance(cached := hub.try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, FILE))  # fails at once, with no retries
        return Path(hub.hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # the client passes on whatever its HTTP library raises
        raise ConvbookError(
            f"{IMAGENET} could not be downloaded ({type(error).__name__}): try again, or save "
            f"https://huggingface.co/{REPOSITORY}/resolve/main/{FILE} as {by_hand}."
        ) from error


def locate(name: str) -> Path:
    """The file of a name. One that is not in the package is downloaded, once."""
    if name not in catalogue.PRETRAINED:
        raise ConvbookError(
            f"There is no trained model called {name!r}: `convbook list` shows the names."
        )
    return _download() if name == IMAGENET else SHIPPED / f"{name}.npz"


def options(source: str | Path) -> dict[str, Any]:
    """The options that a shipped model was trained with. Other sources tell none."""
    if not is_name(source) or str(source) == IMAGENET:
        return {}
    with np.load(locate(str(source))) as stored:
        return json.loads(stored["header"].item())["recipe"]["options"]
