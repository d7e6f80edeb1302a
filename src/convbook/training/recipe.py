"""How a network is trained, as data."""

import math
from dataclasses import MISSING, dataclass, field, fields
from fnmatch import fnmatchcase
from typing import Any

from convbook.errors import check_choice, check_count, check_number
from convbook.preprocessing.pipeline import NORMALISATIONS


@dataclass(frozen=True)
class Recipe:
    """Everything that decides how a network is trained.

    Attributes:
        name: What records call the recipe.
        epochs: Passes over the training images.
        batch_size: Images in a step, over all replicas.
        rate: The highest learning rate.
        drops: Shares of the epochs after which the learning rate falls tenfold, or `None` for a
            cosine or a `plateau`.
        warmup: Share of the steps over which the learning rate first rises from zero.
        momentum: Share of the velocity that a step keeps.
        nesterov: Whether momentum is Nesterov's.
        decay: Weight decay for weights whose path matches a pattern; the first match counts,
            and no match means none. Under "sgd" it joins the gradient, and so passes through
            momentum. Under "muon" a step takes the share rate x decay off each weight.
        rate_factors: Multiples of the learning rate, by such patterns too.
        clip_norm: The largest norm of the whole gradient.
        label_smoothing: Share of each label that is spread over all classes.
        normalisation: "standardize", "mean-image", "gcn-zca", "gcn-lcn", "unit" or "none".
        frame: Side to which images are scaled, unless they are tiny or the first weights have
            their own size. Given to `train` as a change, it holds for those too.
        crop: Side of the window that the network sees.
        shift: Zeros added on each side before cropping.
        resized_crop: Whether training windows vary in size and shape.
        mirror: Whether half of the training images are mirrored.
        pca: Strength of the PCA colour noise.
        jitter: Strength of the colour jitter.
        options: Passed to `models.build`, or to a user's function.
        optimizer: "sgd", or "muon" for the hidden kernels with Adam for the other weights.
        adam_factor: Under "muon", the multiple of the learning rate for weights that are no
            kernels, such as biases.
        plateau: Share of the steps after which the learning rate falls in a straight line to
            zero, or `None` for a cosine. It counts only without `drops`.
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
    optimizer: str = "sgd"
    adam_factor: float = 0.1
    plateau: float | None = None

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "frame"):
            check_count(name, getattr(self, name))
        for name in ("warmup", "momentum", "label_smoothing"):
            check_number(name, getattr(self, name), "[0, 1)")
        for name in ("rate", "adam_factor"):
            check_number(name, getattr(self, name), "[0, inf)")
        if self.plateau is not None:
            check_number("plateau", self.plateau, "[0, 1)")
        check_choice("optimizer", self.optimizer, ("sgd", "muon"))
        check_choice("normalisation", self.normalisation, NORMALISATIONS)

    def rate_at(self, step: int, steps_per_epoch: int) -> float:
        """The learning rate of a step, counted from 0."""
        steps = self.epochs * steps_per_epoch
        rising = int(self.warmup * steps)
        if step < rising:
            return self.rate * (step + 1) / rising
        if self.drops is not None:
            epoch = step // steps_per_epoch
            return self.rate / 10 ** sum(epoch >= round(d * self.epochs, 6) for d in self.drops)
        if self.plateau is not None:
            return self.rate * min(1, (1 - step / steps) / (1 - self.plateau))
        return self.rate * (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2

    def rule_for(self, path: str) -> tuple[float, float]:
        """The multiple of the learning rate, and the decay, for a weight such as "conv1/kernel"."""

        def first(patterns: dict[str, float], otherwise: float) -> float:
            return next((v for p, v in patterns.items() if fnmatchcase(path, p)), otherwise)

        return first(self.rate_factors, 1.0), first(self.decay, 0.0)


def with_whole_recipe(settings: dict[str, Any]) -> dict[str, Any]:
    """A run's stored settings. Fields that its version's recipes lacked have their defaults."""
    defaults = {field.name: field.default for field in fields(Recipe) if field.default != MISSING}
    return settings | {"recipe": defaults | settings["recipe"]}
