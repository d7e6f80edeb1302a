"""How each network is trained, as data."""

import math
import re
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

from convbook import catalogue
from convbook.errors import check_choice, check_count, check_number

# Recipes for trained weights. "head" trains the last layer alone, on features computed once.
TUNING = ("fine-tune", "head")
NORMALISATIONS = ("standardize", "mean-image", "gcn-zca", "gcn-lcn", "unit")


@dataclass(frozen=True)
class Recipe:
    """Everything that decides how a network is trained.

    Attributes:
        name: What records call the recipe.
        epochs: Passes over the training images.
        batch_size: Images in a step, over all replicas.
        rate: The highest learning rate.
        drops: Shares of the epochs after which the rate falls tenfold. `None` gives a cosine.
        warmup: Share of the steps over which the rate first rises from zero.
        momentum: Of stochastic gradient descent.
        nesterov: Whether momentum is Nesterov's.
        decay: Weight decay for weights whose path matches a pattern; the first match counts,
            and no match means none. It joins the gradient, and so passes through momentum.
        rate_factors: Multiples of the rate, by pattern likewise.
        clip_norm: The largest norm of the whole gradient.
        label_smoothing: Share of each label that is spread over all classes.
        normalisation: One of `NORMALISATIONS`.
        frame: Side to which images are scaled, if they are not tiny already.
        crop: Side of the window that the network sees.
        shift: Zeros added on each side before cropping.
        resized_crop: Whether training windows vary in size and shape.
        mirror: Whether half of the training images are mirrored.
        pca: Strength of the PCA colour noise.
        jitter: Strength of the colour jitter.
        options: Passed to `models.build`.
    """

    name: str
    epochs: int
    batch_size: int
    rate: float
    drops: tuple[float, ...] | None = None
    warmup: float = 0.0
    momentum: float = 0.9
    nesterov: bool = False
    decay: dict[str, float] = field(default_factory=dict)
    rate_factors: dict[str, float] = field(default_factory=dict)
    clip_norm: float | None = None
    label_smoothing: float = 0.0
    normalisation: str = "standardize"
    frame: int = 32
    crop: int | None = None
    shift: int = 0
    resized_crop: bool = False
    mirror: bool = False
    pca: float = 0.0
    jitter: float = 0.0
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "frame"):
            check_count(name, getattr(self, name))
        for name in ("warmup", "momentum", "label_smoothing"):
            check_number(name, getattr(self, name), "[0, 1)")
        check_number("rate", self.rate, "[0, inf)")
        check_choice("normalisation", self.normalisation, NORMALISATIONS)

    def rate_at(self, step: int, steps_per_epoch: int) -> float:
        """The learning rate of a step, counted from 0."""
        steps = self.epochs * steps_per_epoch
        rising = int(self.warmup * steps)
        if step < rising:
            return self.rate * (step + 1) / rising
        if self.drops is None:
            return self.rate * (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2
        epoch = step // steps_per_epoch
        return self.rate / 10 ** sum(epoch >= round(d * self.epochs, 6) for d in self.drops)

    def rule_for(self, path: str) -> tuple[float, float]:
        """The multiple of the rate, and the decay, for a weight such as "conv1/kernel"."""

        def first(patterns: dict[str, float], otherwise: float) -> float:
            return next((v for p, v in patterns.items() if fnmatchcase(path, p)), otherwise)

        return first(self.rate_factors, 1.0), first(self.decay, 0.0)


PHOTOS: dict[str, Any] = {"frame": 256, "crop": 224, "mirror": True}

# The papers' recipes. Where a paper is silent, the values are from its authors' own files.
ALEXNET = Recipe(
    "paper", epochs=90, batch_size=128, rate=0.01, drops=(25 / 90, 51 / 90, 79 / 90),
    decay={"*/kernel": 5e-4}, normalisation="mean-image", pca=0.1, options={"init": "2012"},
    **PHOTOS,
)  # fmt: skip
ALEXNET_CIFAR = Recipe(
    "paper", epochs=520, batch_size=128, rate=0.001, drops=(500 / 520, 510 / 520),
    decay={"local*/kernel": 0.004, "fc10/kernel": 0.01}, rate_factors={"*/bias": 2},
    normalisation="mean-image", crop=24, mirror=True,
)  # fmt: skip
NIN = Recipe(
    "paper", epochs=260, batch_size=128, rate=0.1, drops=(200 / 260, 230 / 260),
    decay={"*/kernel": 1e-4}, normalisation="gcn-zca",
    rate_factors={"mlpconv3/conv3/kernel": 0.1, "mlpconv3/conv3/bias": 0.2, "*/bias": 2},
)  # fmt: skip
NIN_CIFAR_100 = replace(NIN, rate=0.02, decay={"*/kernel": 5e-4}, rate_factors={"*/bias": 2})
NIN_CAFFE = replace(
    NIN, epochs=307, drops=(256 / 307,), rate_factors={"mlpconv3/conv3/*": 0.1, "*/bias": 2}
)
NIN_IMAGENET = Recipe(
    "paper", epochs=23, batch_size=64, rate=0.01, drops=(10 / 23, 20 / 23),
    decay={"*/kernel": 5e-4}, rate_factors={"*/bias": 2}, normalisation="mean-image", **PHOTOS,
)  # fmt: skip
DENSENET = Recipe(
    "paper", epochs=300, batch_size=64, rate=0.1, drops=(149 / 300, 224 / 300), nesterov=True,
    decay={"*": 1e-4}, shift=4, mirror=True,
)  # fmt: skip
DENSENET_SVHN = replace(
    DENSENET, epochs=40, drops=(0.5, 0.75), normalisation="unit", shift=0, mirror=False,
    options={"dropout": 0.2},
)  # fmt: skip
DENSENET_IMAGENET = replace(
    DENSENET, epochs=90, batch_size=256, drops=(1 / 3, 2 / 3), shift=0, resized_crop=True,
    pca=0.1, jitter=0.4, **PHOTOS,
)  # fmt: skip

PAPER = {
    "alexnet-cifar": ALEXNET_CIFAR,
    "nin-cifar": replace(NIN, shift=4, mirror=True),
    "nin-cifar-caffe": NIN_CAFFE,
    "nin-svhn": replace(NIN, normalisation="gcn-lcn"),
    "nin-mnist": replace(NIN, normalisation="unit", frame=28),
    "nin-baseline": replace(NIN, rate=0.01, rate_factors={}),  # a guess: the paper gives none
    "nin-imagenet": NIN_IMAGENET,
    "densenet-161": replace(DENSENET_IMAGENET, epochs=100, batch_size=128, drops=(0.3, 0.6, 0.9)),
}

# The short recipes are this project's own: He initialisation, a warm-up and a cosine.
SHORT = Recipe(
    "short", epochs=10, batch_size=64, rate=0.05, warmup=0.15, nesterov=True,
    decay={"*/kernel": 5e-4}, clip_norm=2.0, label_smoothing=0.1,
)  # fmt: skip
SHORT_OPTIONS: dict[str, dict[str, Any]] = {
    "alexnet": {"init": "he"},
    "alexnet_cifar": {"init": "he"},
    "nin": {"init": "he", "activate_classes": False, "dropout": 0.1},
}
# Digits have no mirror images, and on centred objects shifts only slow a short run.
CENTRED = ("mnist", "emnist", "kmnist", "svhn_cropped", "fashion_mnist", "sample")


def _paper(model: str, entry: catalogue.Entry, data: str) -> Recipe:
    if (model, data) == ("nin-cifar", "cifar100"):
        return NIN_CIFAR_100
    if model in PAPER:
        return PAPER[model]
    if entry.builder == "alexnet":
        return ALEXNET
    if entry.for_photos:
        return DENSENET_IMAGENET
    if data == "svhn_cropped":
        return DENSENET_SVHN if entry.builder == "densenet" else replace(DENSENET_SVHN, options={})
    return DENSENET


def _short(model: str, entry: catalogue.Entry, data: str) -> Recipe:
    paper = _paper(model, entry, data)
    varied = data not in CENTRED
    return replace(
        SHORT,
        rate=0.2 if entry.builder in ("densenet", "resnet") else SHORT.rate,
        normalisation="gcn-zca" if paper.normalisation == "gcn-zca" and varied else "standardize",
        frame=paper.frame,
        crop=paper.crop,
        shift=2 if varied and not paper.crop else 0,
        mirror=varied,
        options=SHORT_OPTIONS.get(entry.builder, {}),
    )


def recipe_for(model: str, name: str = "short", data: str = "sample") -> Recipe:
    """The "paper", "short", "fine-tune" or "head" recipe of a model on a dataset.

    >>> recipe_for("densenet-bc-100-12", "paper", "cifar10").epochs
    300
    """
    check_choice("recipe", name, ("short", "paper", *TUNING))
    dataset = re.split("[+/:]", data)[0]  # without TFDS's extra split, configuration or version
    recipe = (_paper if name == "paper" else _short)(model, catalogue.lookup(model), dataset)
    if name == "head":
        return replace(recipe, name=name, batch_size=32, rate=0.01, clip_norm=None)
    if name == "fine-tune":
        return replace(recipe, name=name, batch_size=32, rate=0.02)
    return recipe
