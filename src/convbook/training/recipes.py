"""Choosing the recipe of a run: the paper's, or one of this project's own."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from convbook import catalogue
from convbook.data.framing import Frame
from convbook.errors import ConvbookError, check_choice
from convbook.models.weights.source import Source
from convbook.preprocessing.contrast import MOST_WHITENED_VALUES
from convbook.training.networks import Network, OwnNetwork
from convbook.training.paper_recipes import PAPER_RECIPES
from convbook.training.recipe import Recipe

# A warm-up, and then a cosine. The catalogue adds He's initialisation to it.
SHORT = Recipe(
    "short", epochs=10, batch_size=64, rate=0.05, warmup=0.15, nesterov=True,
    decay={"*/kernel": 5e-4}, clip_norm=2.0, label_smoothing=0.1,
)  # fmt: skip
RATE_WITH_BATCH_NORM = 0.2
# How the muon recipe differs from the short one.
MUON: dict[str, Any] = {
    "optimizer": "muon", "rate": 0.02, "warmup": 0.03, "plateau": 0.3,
    "decay": {"*/kernel": 0.03}, "clip_norm": None,
}  # fmt: skip
# On centred objects, shifts only slow a short run.
CENTRED = ("mnist", "emnist", "kmnist", "svhn_cropped", "fashion_mnist", "sample")
# In these sets a mirror image is known to have the same class. In a user's own it may not.
NATURAL_PHOTOS = re.compile(
    r"cifar\d.*|imagenet.*|imagewang|stl10|caltech101|caltech_birds\d+|cars196|cats_vs_dogs|food101"
    r"|oxford_flowers102|oxford_iiit_pet|places365_small|stanford_dogs|sun397|tf_flowers"
)
IMAGES_FOR_WHITENING = 2  # for each value of an image, to estimate their covariance
# How the recipes for trained weights differ from the short one. "head" trains the last layer only.
FINE_TUNING: dict[str, dict[str, Any]] = {
    "fine-tune": {"batch_size": 32, "rate": 0.02},
    "head": {"batch_size": 32, "rate": 0.01, "clip_norm": None, "mirror": False},
}
NAMES = ("muon", "short", "paper", *FINE_TUNING)


def _recipe(entry: catalogue.Entry, name: str, data: str) -> Recipe:
    check_choice("recipe", name, NAMES)
    dataset = re.split("[+/:]", data)[0]  # without TFDS's extra split, configuration or version
    paper = PAPER_RECIPES.get((entry.recipe, dataset), PAPER_RECIPES[entry.recipe])
    if name == "paper":
        return paper
    is_natural = bool(NATURAL_PHOTOS.fullmatch(dataset))
    whitens = paper.normalisation == "gcn-zca" and is_natural
    short = replace(
        SHORT,
        rate=RATE_WITH_BATCH_NORM if entry.family.batch_norm else SHORT.rate,
        normalisation="gcn-zca" if whitens else "standardize",
        frame=paper.frame,
        crop=paper.crop,
        shift=0 if dataset in CENTRED or paper.crop else 2,
        mirror=is_natural,
        options=entry.family.short_options,
    )
    if name == "muon":
        return replace(short, name=name, rate_factors=entry.family.muon_factors, **MUON)
    return replace(short, name=name, **FINE_TUNING.get(name, {}))


def recipe_for(model: str, name: str = "short", data: str = "sample") -> Recipe:
    """The "paper", "muon", "short", "fine-tune" or "head" recipe of a model on a dataset.

    >>> recipe_for("densenet-bc-100-12", "paper", "cifar10").epochs
    300
    """
    return _recipe(catalogue.lookup(model), name, data)


def default_for(settings: Mapping[str, Any]) -> str:
    """The default for training from scratch, in a folder with these stored settings, if any."""
    return "short" if settings.get("recipe", {}).get("name") == "short" else "muon"


def choose(
    wanted: Recipe | str | None, network: Network, data: str, has_weights: bool, default: str
) -> Recipe:
    """What `train`'s `recipe` argument stands for."""
    entry, is_own = network.entry, isinstance(network, OwnNetwork)
    if wanted is None:
        # The large networks keep their features, which is quick and needs few photos.
        only_head = entry.for_photos and entry.family.dense_head
        wanted = ("head" if only_head else "fine-tune") if has_weights else default
    if is_own and wanted == "paper":
        raise ConvbookError(
            f"{network.name} is in no paper: say whose recipe it takes, as in densenet-40-12:paper."
        )

    if isinstance(wanted, Recipe):
        recipe, borrowed = wanted, is_own
    else:
        lender, _, name = wanted.partition(":")
        borrowed = bool(name) or catalogue.is_name(lender)
        recipe = (
            recipe_for(lender, name or default, data) if borrowed else _recipe(entry, wanted, data)
        )
    if recipe.name in FINE_TUNING and not has_weights:
        raise ConvbookError(f"The {recipe.name} recipe starts from trained `weights`: give some.")
    if borrowed:  # another network's recipe may set options that this one lacks
        options = {key: value for key, value in recipe.options.items() if key in network.options}
        return replace(recipe, options=options)
    return recipe


def changed(recipe: Recipe, network: Network, changes: Mapping[str, Any]) -> Recipe:
    """`recipe` with some fields changed. Changed `options` are added to the recipe's."""
    if unknown := sorted(changes.keys() - asdict(recipe).keys()):
        raise ConvbookError(f"A recipe has no `{unknown[0]}`: use {', '.join(asdict(recipe))}.")
    options = network.check_options(recipe.options | changes.get("options", {}))
    return replace(recipe, **{**changes, "options": options})


def asked_for(
    wanted: Recipe | str | None, network: Network, source: Source | None, changes: Mapping[str, Any]
) -> set[str]:
    """The fields of the recipe that the caller has set, and that no default may change."""
    if not isinstance(wanted, Recipe):
        return set(changes)
    # A whole recipe's `frame` is only for images that are not tiny. With first weights it is a
    # request if it is neither the network's usual one nor theirs.
    usual = PAPER_RECIPES[network.entry.recipe].frame
    is_request = source and source.frame and wanted.frame not in (usual, source.frame[0])
    return set(changes) | {field for field in asdict(wanted) if field != "frame" or is_request}


def check_honoured(recipe: Recipe, changes: Mapping[str, Any]) -> None:
    """Refuse a change that would have no effect."""
    idle = [field for field in ("shift", "resized_crop", "pca", "jitter") if changes.get(field)]
    if recipe.name == "head" and idle:
        raise ConvbookError(
            f"The head recipe computes each image's features once, so `{idle[0]}` would do "
            "nothing: leave it out, or use the fine-tune recipe."
        )


def for_amount(recipe: Recipe, count: int, frame: Frame) -> Recipe:
    """Our own recipes whiten only where `count` images are enough to estimate the covariance."""
    values = math.prod(frame)
    can_whiten = values <= MOST_WHITENED_VALUES and count >= IMAGES_FOR_WHITENING * values
    if recipe.name == "paper" or recipe.normalisation != "gcn-zca" or can_whiten:
        return recipe
    return replace(recipe, normalisation="standardize")
