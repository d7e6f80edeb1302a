"""Experiments: the training runs that claims need, as data."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from convbook import catalogue, models
from convbook.training import Recipe, recipe_for
from convbook.training.compare import run_name

QUICK_IMAGES, QUICK_PHOTOS, QUICK_EPOCHS = 300, 32, 2


@dataclass(frozen=True)
class Experiment:
    """Runs that differ only in their seed.

    Attributes:
        name: Names the runs' folders and records. Claims that name the same experiment share it.
        model: A name for `models.build`.
        data: A name for `data.load`.
        recipe: How the model is trained.
        seeds: How many runs there are. Their seeds count from 0.
        limit: Keep only this many images of each split.
        start: The experiment whose run of the same seed gives the first weights.
    """

    name: str
    model: str
    data: str
    recipe: Recipe
    seeds: int = 3
    limit: int | None = None
    start: "Experiment | None" = None

    def but(self, name: str | None = None, **changes: Any) -> "Experiment":
        """A variant. A change names a field of this class, of the recipe, or a model's option."""
        own = {f.name: changes.pop(f.name) for f in fields(self) if f.name in changes}
        known = models.options(own.get("model", self.model))
        options = {key: changes.pop(key) for key in known if key in changes}
        changes.setdefault("options", self.recipe.options | options)
        recipe = replace(self.recipe, **changes)
        return replace(self, name=name or self.name, recipe=recipe, **own)

    def shrunk(self) -> "Experiment":
        """The same comparison in a few seconds: on the sample, and with a smaller network."""
        name, entry, recipe = self.name, catalogue.lookup(self.model), self.recipe
        changes: dict[str, Any] = {"limit": QUICK_IMAGES, "epochs": QUICK_EPOCHS, "batch_size": 50}
        changes |= entry.family.quick_changes
        if entry.miniature:
            growth_rate = (
                4 if recipe.name == "paper" else entry.arguments.get("growth_rate", 0) // 3
            )
            changes["model"] = entry.miniature.format(growth_rate=growth_rate)
            if recipe.name == "paper":  # the rows of the paper's tables shrink to a few runs
                name = f"{changes['model']}-{recipe.normalisation}-{recipe.frame}"
        if entry.for_photos:
            changes |= {"frame": 72, "crop": 67, "limit": QUICK_PHOTOS, "batch_size": 16}
            changes |= {"epochs": 1, "rate": recipe.rate / 10, "clip_norm": 2.0}
        if recipe.normalisation == "gcn-zca":  # it needs more images than there are pixels
            changes["normalisation"] = "standardize"
        start = self.start and self.start.shrunk()
        return self.but(f"{name}-{recipe.name}", data="sample", start=start, **changes)


def experiment(
    name: str, model: str, data: str, recipe: str = "short", /, **changes: Any
) -> Experiment:
    """An experiment with the recipe of that name, and `changes` as for `Experiment.but`."""
    return Experiment(name, model, data, recipe_for(model, recipe, data)).but(**changes)


@dataclass(frozen=True)
class Trial:
    """One run of an experiment, and what is measured on it besides its test error.

    Attributes:
        partners: The other members of the ensemble that this run completes.
    """

    experiment: Experiment
    seed: int
    measures: frozenset[str] = frozenset()
    partners: tuple["Trial", ...] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        return run_name(self.experiment.name, self.seed)

    @property
    def start(self) -> "Trial | None":
        """The run that gives the first weights."""
        return Trial(self.experiment.start, self.seed) if self.experiment.start else None

    @property
    def settings(self) -> dict[str, Any]:
        """What the record of this run must say."""
        e = self.experiment
        fixed = {"model": e.model, "data": e.data, "limit": e.limit, "holdout": None}
        return fixed | {"seed": self.seed, "recipe": asdict(e.recipe)}
