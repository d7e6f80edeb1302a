"""The table of model names. It loads no Keras, so that the command line can list it at once."""

import re
from dataclasses import dataclass, field
from typing import Any

from convbook.errors import ConvbookError


@dataclass(frozen=True)
class Entry:
    """What a name stands for: a builder, its fixed arguments, and the published input."""

    builder: str
    summary: str
    side: int
    classes: int
    channels: int = 3
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def for_photos(self) -> bool:
        """Whether the network was made for ImageNet's photos, not for tiny images."""
        return self.side >= 224


def _nin(variant: str, summary: str, side: int, classes: int = 10, channels: int = 3) -> Entry:
    return Entry("nin", summary, side, classes, channels, {"variant": variant})


def _densenet(growth_rate: int, *blocks: int) -> Entry:
    summary = f"ImageNet DenseNet-BC, k = {growth_rate}, blocks of {', '.join(map(str, blocks))}"
    arguments = {"blocks": blocks, "growth_rate": growth_rate, "kind": "imagenet"}
    return Entry("densenet", summary, 224, 1000, arguments=arguments)


MODELS = {
    "alexnet": Entry("alexnet", "The paper's two-tower network", 224, 1000),
    "alexnet-half": Entry("alexnet", "The one-GPU half network", 224, 1000, 3, {"half": True}),
    "alexnet-conv6": Entry("alexnet", "With a sixth convolution", 224, 1000, 3, {"conv6": True}),
    "alexnet-cifar": Entry("alexnet_cifar", "The four-layer CIFAR-10 network", 24, 10),
    "nin-cifar": _nin("cifar", "The paper's CIFAR network", 32),
    "nin-cifar-caffe": _nin("cifar-caffe", "Its Caffe release: the second pool averages", 32),
    "nin-svhn": _nin("svhn", "The paper's SVHN network", 32),
    "nin-mnist": _nin("mnist", "The paper's MNIST network", 28, channels=1),
    "nin-imagenet": _nin("imagenet", "The authors' later ImageNet release", 224, 1000),
    "nin-baseline": Entry("nin_baseline", "The plain CNN that the paper compares with", 32, 10),
    "densenet-121": _densenet(32, 6, 12, 24, 16),
    "densenet-161": _densenet(48, 6, 12, 36, 24),
    "densenet-169": _densenet(32, 6, 12, 32, 32),
    "densenet-201": _densenet(32, 6, 12, 48, 32),
    "densenet-264": _densenet(32, 6, 12, 64, 48),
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


def lookup(name: str) -> Entry:
    """The entry for a name of `MODELS` or a member of one of `FAMILIES`."""
    if name in MODELS:
        return MODELS[name]
    if match := re.fullmatch(r"densenet-(?:(b|c|bc)-)?(\d{1,6})-(\d{1,6})", name):
        kind, depth, growth_rate = match[1] or "", int(match[2]), int(match[3])
        if not 1 <= growth_rate <= FASTEST_GROWTH:
            raise ConvbookError(f"{name} needs a growth rate from 1 to {FASTEST_GROWTH}.")
        blocks = (_units(name, depth, 6 if "b" in kind else 3, 4),) * 3
        arguments = {"blocks": blocks, "growth_rate": growth_rate, "kind": kind}
        return Entry("densenet", "CIFAR DenseNet", 32, 10, arguments=arguments)
    if match := re.fullmatch(r"resnet-(\d{1,6})", name):
        # He et al. use basic units up to depth 110, and bottleneck units from 164.
        depth = int(match[1])
        bottleneck = (depth - 2) % 9 == 0 and (depth >= 164 or (depth - 2) % 6 != 0)
        units = _units(name, depth, 9 if bottleneck else 6, 2)
        arguments = {"units": units, "bottleneck": bottleneck}
        return Entry("resnet", "Pre-activation ResNet", 32, 10, arguments=arguments)
    raise ConvbookError(f"There is no model called {name!r}: `convbook list` shows the names.")
