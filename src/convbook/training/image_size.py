"""The size at which a run takes its images, and how much of each the network sees."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from convbook.data import Plan, Split
from convbook.data.framing import Frame, Shape, proportioned
from convbook.errors import ConvbookError
from convbook.models.weights.source import Source
from convbook.training.networks import NamedNetwork, Network
from convbook.training.paper_recipes import PAPER_RECIPES
from convbook.training.recipe import Recipe

SMALLEST_SIDE, LARGEST_TINY_SIDE = 16, 48  # networks for small images take these as they are
PER_PIXEL = ("standardize", "unit", "none")  # normalisations that suit images of any shape
IMAGES_TO_JUDGE_COLOUR, COLOUR_DIFFERENCE = 200, 24


def _is_tiny(network: Network, recipe: Recipe, shape: Shape) -> bool:
    height, width, _ = shape
    if network.entry.for_photos or height is None or width is None:
        return False
    return (
        (recipe.crop or SMALLEST_SIDE)
        <= min(height, width)
        <= max(height, width)
        <= LARGEST_TINY_SIDE
    )


def usual_frame(
    network: Network, recipe: Recipe, shape: Shape, source: Source | None = None
) -> Frame:
    """The size at which a network's preprocessing takes images, unless something else is asked."""
    if source and source.frame:
        return source.frame
    frame: list = [
        *(shape[:2] if _is_tiny(network, recipe, shape) else [recipe.frame] * 2),
        shape[2],
    ]
    if (built := network.input_shape) and len(built) == 3 and built[2] in (1, 3):
        frame[2] = built[2]
        if None not in built and not recipe.crop:
            return built
    return tuple(frame)


@dataclass(frozen=True)
class ImageSize:
    """Chooses the frame of a new run.

    Attributes:
        shape: That of the images.
        asked: The fields of the recipe that the caller has set.
    """

    network: Network
    recipe: Recipe
    source: Source | None
    shape: Shape
    asked: Collection[str]

    def _obstacle(self) -> str | None:
        """Why the network takes images of one size only."""
        network, source = self.network, self.source
        if network.input_shape and None not in network.input_shape[:2]:
            height, width = network.input_shape[:2]
            return f"{network.name} was built for {height} x {width} pixels"
        if source and source.frame:
            pools = (
                network.entry.family.any_size and source.options.get("head", "average") == "average"
            )
            if not pools or self.recipe.normalisation not in PER_PIXEL:
                return (
                    f"These weights fit images of {source.frame[0]} x {source.frame[1]} pixels only"
                )
        return None

    def _channels(self, usual: int) -> int:
        """Grey first weights are widened for colour images, where training can then use that."""
        can_widen = isinstance(self.network, NamedNetwork) and self.recipe.name != "head"
        can_widen = can_widen and self.recipe.normalisation in PER_PIXEL and self.recipe.rate > 0
        return max(usual, self.shape[2]) if can_widen else usual

    def choose(self, whole: bool) -> tuple[Recipe, Frame]:
        """The frame, and the recipe with a crop that suits it.

        Args:
            whole: Whether the network is to see all of each image, and not a crop of it.
        """
        recipe, obstacle = self.recipe, self._obstacle()
        usual = usual_frame(self.network, recipe, self.shape, self.source)
        height, width, channels = *usual[:2], self._channels(usual[2])
        is_resized = "frame" in self.asked and not (obstacle and recipe.frame == min(height, width))
        if is_resized and obstacle:
            raise ConvbookError(f"{obstacle}: leave the size out, or use another network.")
        is_kept = not (is_resized or self.source) and _is_tiny(self.network, recipe, self.shape)
        if is_resized:
            height = width = recipe.frame

        if recipe.crop and "crop" not in self.asked and whole:
            if not (is_resized or is_kept):
                height = width = recipe.crop
            recipe = replace(recipe, crop=None)
            if "shift" not in self.asked:  # it takes the crop's place in augmentation
                recipe = replace(recipe, shift=max(2, min(height, width) // 16))
        elif recipe.crop and "crop" not in self.asked and is_resized:
            published = PAPER_RECIPES[self.network.entry.recipe]
            before = (self.source and self.source.frame) or (published.frame,)
            recipe = replace(recipe, crop=round(recipe.crop * height / before[0]))

        frame = (height, width, channels)
        can_reshape = isinstance(self.network, NamedNetwork) and not (obstacle or recipe.crop)
        if whole and can_reshape and not is_kept:
            frame = proportioned(min(height, width), (*self.shape[:2], channels))
        return recipe, frame


def has_colour(split: Split) -> bool:
    """Whether some of a sample of the images are not grey."""
    plan = Plan(min(len(split), IMAGES_TO_JUDGE_COLOUR), seed=0)
    images, _ = next(split.batches(plan, (32, 32, 3)))
    return bool((images.max(-1) - images.min(-1)).max() > COLOUR_DIFFERENCE)
