"""The table of model names. It loads no Keras, so that the command line can list it at once."""

import re
from dataclasses import dataclass, field
from typing import Any

from convbook.errors import ConvbookError


@dataclass(frozen=True)
class Family:
    """All that the rest of the library needs to know about one kind of network.

    Attributes:
        function: The module in `convbook.models`, and its function that makes the layers.
        batch_norm: Whether it has batch normalisation, which allows a higher learning rate.
        dense_head: Whether it ends in a dense layer, which can be fine-tuned on its own.
        any_size: Whether it pools globally, so that its weights suit images of any size.
        short_options: The options that the `short` and `muon` recipes set.
        muon_factors: The `muon` recipe's multiples of the learning rate.
        quick_changes: The changes to options and recipe with which it learns in seconds.
        head_options: The options that bear on nothing but the last layer, when that alone is new.
    """

    function: str
    batch_norm: bool = False
    dense_head: bool = True
    any_size: bool = False
    short_options: dict[str, Any] = field(default_factory=dict)
    muon_factors: dict[str, float] = field(default_factory=dict)
    quick_changes: dict[str, Any] = field(default_factory=dict)
    head_options: tuple[str, ...] = ("init",)


# Muon takes all positions of a locally connected kernel as one matrix, so each would move little.
LOCAL = {"local*/kernel": 5.0}
ALEXNET = Family("alexnet.alexnet", short_options={"init": "he"})
ALEXNET_CIFAR = Family("alexnet.alexnet_cifar", short_options={"init": "he"}, muon_factors=LOCAL)
NIN = Family(
    "nin.nin",
    dense_head=False,
    any_size=True,
    short_options={"init": "he", "activate_classes": False, "dropout": 0.1},
    quick_changes={"width": 0.25, "init": "he", "activate_classes": False, "clip_norm": 2.0},
    head_options=("init", "activate_classes"),
)
NIN_BASELINE = Family("nin.baseline", muon_factors=LOCAL)
DENSENET = Family("densenet.densenet", batch_norm=True, any_size=True)
RESNET = Family("densenet.resnet", batch_norm=True, any_size=True)


@dataclass(frozen=True)
class Entry:
    """What a name stands for.

    Attributes:
        recipe: The key of its published recipe, in `training.paper_recipes`.
        input_shape: The published height, width and channels.
        arguments: What the family's function gets besides the options.
        miniature: The name of a tiny relative, with a gap for any growth rate.
    """

    family: Family
    summary: str
    recipe: str
    input_shape: tuple[int, int, int] = (32, 32, 3)
    classes: int = 10
    arguments: dict[str, Any] = field(default_factory=dict)
    miniature: str | None = None

    @property
    def for_photos(self) -> bool:
        """Whether the network was made for ImageNet's photos, not for tiny images."""
        return self.input_shape[0] >= 224


IMAGENET: dict[str, Any] = {"input_shape": (224, 224, 3), "classes": 1000}


def _alexnet(summary: str, **arguments: bool) -> Entry:
    return Entry(ALEXNET, summary, "alexnet", arguments=arguments, **IMAGENET)


def _nin(variant: str, summary: str, **data: Any) -> Entry:
    return Entry(NIN, summary, f"nin-{variant}", arguments={"variant": variant}, **data)


def _densenet(growth_rate: int, blocks: tuple[int, ...], recipe: str = "densenet-121") -> Entry:
    summary = f"ImageNet DenseNet-BC, k = {growth_rate}, blocks of {', '.join(map(str, blocks))}"
    arguments = {"blocks": blocks, "growth_rate": growth_rate, "imagenet_stem": True}
    arguments |= {"bottleneck": True, "compression": 0.5}
    miniature = "densenet-bc-16-{growth_rate}"
    return Entry(DENSENET, summary, recipe, arguments=arguments, miniature=miniature, **IMAGENET)


MODELS = {
    "alexnet": _alexnet("The paper's two-tower network"),
    "alexnet-half": _alexnet("The one-GPU half network", half=True),
    "alexnet-conv6": _alexnet("With a sixth convolution", conv6=True),
    "alexnet-cifar": Entry(
        ALEXNET_CIFAR, "The four-layer CIFAR-10 network", "alexnet-cifar", (24, 24, 3)
    ),
    "nin-cifar": _nin("cifar", "The paper's CIFAR network"),
    "nin-cifar-caffe": _nin("cifar-caffe", "Its Caffe release: the second pool averages"),
    "nin-svhn": _nin("svhn", "The paper's SVHN network"),
    "nin-mnist": _nin("mnist", "The paper's MNIST network", input_shape=(28, 28, 1)),
    "nin-imagenet": _nin("imagenet", "The authors' later ImageNet release", **IMAGENET),
    "nin-baseline": Entry(
        NIN_BASELINE, "The plain CNN that the paper compares with", "nin-baseline"
    ),
    "densenet-121": _densenet(32, (6, 12, 24, 16)),
    "densenet-161": _densenet(48, (6, 12, 36, 24), recipe="densenet-161"),
    "densenet-169": _densenet(32, (6, 12, 32, 32)),
    "densenet-201": _densenet(32, (6, 12, 48, 32)),
    "densenet-264": _densenet(32, (6, 12, 64, 48)),
}

FAMILIES = {
    "densenet-L-k": "CIFAR DenseNet, depth L = 3n + 4, growth rate k",
    "densenet-b-L-k": "With bottlenecks, L = 6n + 4",
    "densenet-c-L-k": "With compression, L = 3n + 4",
    "densenet-bc-L-k": "With both, L = 6n + 4",
    "resnet-L": "Pre-activation ResNet, L = 6n + 2 or 9n + 2",
}

PRETRAINED = {
    "alexnet-cifar@cifar10": "32 x 32 colour images of ten kinds of animal and vehicle",
    "nin-cifar@cifar10": "The same",
    "densenet-bc-100-12@cifar10": "The same",
    "densenet-40-12@cifar10": "The same; the plain DenseNet of the paper's Figure 5",
    "nin-mnist@mnist": "28 x 28 grey digits, light on dark",
    "alexnet-cifar@fashion_mnist": "28 x 28 grey garments, light on dark",
    "nin-mnist@fashion_mnist": "The same",
    "densenet-bc-40-12@fashion_mnist": "The same",
    "densenet-121@imagenet": "Photos of 1,000 classes; 32 MB are downloaded once",
    "densenet-201@imagenet": "The same; 81 MB",
}

DEEPEST = 1202  # the deepest network in the DenseNet paper's tables
FASTEST_GROWTH = 256


def _units(name: str, depth: int, per_unit: int, outside: int) -> int:
    """The n in depth = `per_unit` n + `outside`."""
    units, rest = divmod(depth - outside, per_unit)
    if depth > DEEPEST:
        raise ConvbookError(f"{name} is too deep: use a depth of at most {DEEPEST}.")
    if rest or units < 1:
        near = max(units, 1) * per_unit + outside
        raise ConvbookError(
            f"{name} does not exist: its depth must be {per_unit}n + {outside}, "
            f"such as {near} or {near + per_unit}."
        )
    return units


def _cifar_densenet(name: str, kind: str, depth: int, growth_rate: int) -> Entry:
    if not 1 <= growth_rate <= FASTEST_GROWTH:
        raise ConvbookError(f"{name} needs a growth rate from 1 to {FASTEST_GROWTH}.")
    depth_per_unit = 6 if "b" in kind else 3
    layers = _units(name, depth, depth_per_unit, 4)
    arguments: dict[str, Any] = {"blocks": (layers,) * 3, "growth_rate": growth_rate}
    arguments |= {"bottleneck": "b" in kind, "compression": 0.5 if "c" in kind else 1.0}
    miniature = f"densenet-{kind}{4 + depth_per_unit * (2 if layers > 3 else 1)}-{{growth_rate}}"
    return Entry(DENSENET, "CIFAR DenseNet", "densenet", arguments=arguments, miniature=miniature)


def _resnet(name: str, depth: int) -> Entry:
    # He et al. use basic units up to depth 110, and bottleneck units from 164.
    bottleneck = (depth - 2) % 9 == 0 and (depth >= 164 or (depth - 2) % 6 != 0)
    arguments = {"units": _units(name, depth, 9 if bottleneck else 6, 2), "bottleneck": bottleneck}
    return Entry(RESNET, "CIFAR ResNet", "resnet", arguments=arguments, miniature="resnet-11")


def lookup(name: str) -> Entry:
    """The entry for a name of `MODELS` or a member of one of `FAMILIES`."""
    if name in MODELS:
        return MODELS[name]
    if match := re.fullmatch(r"densenet-(b-|c-|bc-|)(\d{1,6})-(\d{1,6})", name):
        return _cifar_densenet(name, match[1], int(match[2]), int(match[3]))
    if match := re.fullmatch(r"resnet-(\d{1,6})", name):
        return _resnet(name, int(match[1]))
    raise ConvbookError(
        f"There is no model called {name!r}: `convbook list` shows the names, and a network of "
        "your own is FILE.py:FUNCTION."
    )


def is_name(name: str) -> bool:
    """Whether `lookup` knows a name."""
    try:
        return bool(lookup(name))
    except ConvbookError:
        return False
