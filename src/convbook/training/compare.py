"""`compare`: several networks or settings, each trained over the same seeds."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from convbook import catalogue, intervals, terminal
from convbook.data import Dataset, sources
from convbook.errors import ConvbookError, check_count
from convbook.intervals import Estimate
from convbook.training import recipes
from convbook.training.recipe import Recipe, with_whole_recipe
from convbook.training.run import Run
from convbook.training.run_folder import differences, stored_settings
from convbook.training.train import train

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHARED = ("data", "out", "seed")  # `compare` sets these for every arm
# Arms may differ in these without a remark: they are the network, or follow from other settings.
NOT_REMARKED = ("model", "network", "fingerprint", "inherited_options", "options", "name")


def _settings(run: Run, options: Sequence[str]) -> dict[str, Any]:
    """A run's settings, its recipe and some of its network's options, side by side."""
    settings = with_whole_recipe(run.record["settings"])
    merged = settings | settings["recipe"] | {"recipe": settings["recipe"]["name"]}
    kept = {key: value for key, value in merged.items() if key not in NOT_REMARKED}
    return kept | {option: run.model.options[option] for option in options}


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. It prints as a table.

    Attributes:
        runs: For each arm, one `Run` for each seed. The first arm is the baseline.
    """

    runs: dict[str, list[Run]]

    @property
    def errors(self) -> dict[str, list[float]]:
        """For each arm, the test error of each seed, in percent."""
        return {name: [run.error for run in runs] for name, runs in self.runs.items()}

    @property
    def differences(self) -> dict[str, Estimate]:
        """For each later arm, its mean error minus the baseline's, with Welch's 95% interval."""
        (_, baseline), *others = self.errors.items()
        return {name: intervals.difference(errors, baseline) for name, errors in others}

    def figure(self) -> "Figure":
        """The training and test errors of all runs over the epochs."""
        from convbook.training.curves import histories  # matplotlib takes a while to load

        return histories(self.runs)

    def _remarks(self, name: str, baseline: str) -> str:
        estimate = self.differences[name]
        if len(self.runs[name]) < 2:
            verdict = "one seed gives no interval"
        elif estimate.low == estimate.high:
            verdict = "the errors do not vary with the seed, so there is no interval"
        elif estimate.low <= 0 <= estimate.high:
            verdict = f"no clear difference from {baseline}, as the interval includes zero"
        else:
            verdict = f"its error is {'lower' if estimate.high < 0 else 'higher'} than {baseline}'s"
        own, base = self.runs[name][0], self.runs[baseline][0]
        shared = sorted(own.model.options.keys() & base.model.options.keys())
        changed = "; ".join(differences(_settings(own, shared), _settings(base, shared)))
        return terminal.plain(f"{name}: {verdict}." + (f" It has {changed}." if changed else ""))

    def __repr__(self) -> str:
        baseline, *others = self.runs
        rows = [
            ("arm", "parameters", "error of each seed (%)", "mean", "difference (95% interval)")
        ]
        for name, errors in self.errors.items():
            parameters = self.runs[name][0].parameters
            each = " ".join(f"{error:5.2f}" for error in errors)
            mean = f"{sum(errors) / len(errors):.2f}"
            rows.append((name, f"{parameters:,}", each, mean, str(self.differences.get(name, ""))))
        return "\n".join([terminal.table(rows), "", *(self._remarks(n, baseline) for n in others)])


def run_name(arm: str, seed: int) -> str:
    """The name of the folder of one run. Characters that a path cannot hold are escaped."""
    return "".join(c if c.isalnum() else quote(c, safe=" +=,") for c in arm) + f"-{seed}"


def arm_arguments(
    name: str, arm: Mapping[str, Any], data: Dataset | str | Path, out: Path | None, seed: int
) -> dict[str, Any]:
    """What `train` takes for one seed of an arm."""
    return {**arm, "data": data, "out": out and out / run_name(name, seed), "seed": seed}


def _checked_arm(name: str, arm: Any, shared: Mapping[str, Any]) -> dict[str, Any]:
    """An arm's own settings on top of the shared ones, checked before anything is trained."""
    if isinstance(arm, tuple) and len(arm) == 2 and isinstance(arm[1], Mapping):
        arm = {"model": arm[0], **arm[1]}
    own = dict(arm) if isinstance(arm, Mapping) else {"model": arm}
    settings = {**shared, **own, "options": {**shared.get("options", {}), **own.get("options", {})}}
    known = {*inspect.signature(train).parameters, *(field.name for field in fields(Recipe))}
    if wrong := [key for key in settings if key in SHARED or key not in known]:
        raise ConvbookError(f"The arm {name!r} cannot set `{wrong[0]}`: leave it out.")
    if "model" not in settings:
        raise ConvbookError(f"The arm {name!r} has no network: give it a `model`.")
    if isinstance(settings["model"], str) and ".py" not in settings["model"]:
        catalogue.lookup(settings["model"])
    return settings


def _keep_default_recipe(arms: Mapping[str, dict[str, Any]], out: Path) -> None:
    """If the runs in `out` began with the short recipe, added seeds and arms take it too."""
    unnamed = {
        name: arm
        for name, arm in arms.items()
        if catalogue.is_name(str(arm.get("recipe")))
        or not (arm.get("recipe") or arm.get("weights"))
    }
    stored = (stored_settings(out / run_name(name, 0)) for name in unnamed)
    if "short" in map(recipes.default_for, stored):
        for arm in unnamed.values():
            arm["recipe"] = f"{arm['recipe']}:short" if arm.get("recipe") else "short"


def compare(
    arms: Mapping[str, Any],
    data: Dataset | str | Path = "sample",
    out: str | Path | None = None,
    *,
    seeds: int = 3,
    **settings: Any,
) -> Comparison:
    """Train each arm with several seeds. With `out`, the same call continues where it stopped.

    Args:
        arms: For each name, what `train` takes as its `model`; or a dictionary with a `model` and
            the settings in which this arm differs. The first arm is the baseline.
        data: As for `train`.
        out: Gets a run folder ARM-SEED for each run. Arms and seeds can be added later.
        seeds: How many runs each arm has. Their seeds count from 0.
        settings: What `train` takes, for all arms.
    """
    check_count("seeds", seeds)
    if not isinstance(arms, Mapping) or len(arms) < 2:
        raise ConvbookError('Give two or more arms by name, as in {"base": ..., "mine": ...}.')
    chosen = {str(name): _checked_arm(name, arm, settings) for name, arm in arms.items()}
    if len({name.casefold() for name in chosen}) < len(arms):
        raise ConvbookError("Two arms would share a folder on some systems: rename one of them.")
    sources.check(data)
    if not isinstance(data, Dataset) and not sources.is_folder(data):
        data = sources.load(data)  # a folder is decoded for each run, at that network's size

    folder = None if out is None else Path(out)
    if folder:
        _keep_default_recipe(chosen, folder)
    runs: dict[str, list[Run]] = {name: [] for name in chosen}
    for seed in range(seeds):  # seed by seed, so that a fault in any arm shows early
        for name, arm in chosen.items():
            if arm.get("verbose", True):
                print(terminal.plain(f"{name}, seed {seed}"), flush=True)
            try:
                runs[name].append(train(**arm_arguments(name, arm, data, folder, seed)))
            except ConvbookError as error:
                raise ConvbookError(f"The arm {name!r}, seed {seed}: {error}") from error
    return Comparison(runs)
