"""Files of more than 8 bits, whose values have no fixed range: which are black, and which white."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from convbook.errors import ConvbookError

type Levels = tuple[float, float]  # the values that become black and white

USUAL_WHITES = (1.0, 255.0, 65535.0)
STRAY_SHARE = 1e-4  # of the pixels, and at least one, may lie outside a picture's range
FEWEST_GREYS, FEWEST_COLOURS = 8, 32  # of 256 levels, below which a picture is all but black


class TooDark(Exception):
    """Next to nothing of a picture would be left in 8 bits."""


@dataclass(frozen=True)
class Extent:
    """The lowest and highest value of a picture, apart from stray pixels, and Pillow's mode."""

    low: float
    high: float
    mode: str

    @property
    def usual_white(self) -> float:
        """What a viewer takes for white, going by this file alone."""
        if self.mode.startswith("I;16"):
            return 65535.0
        whites = USUAL_WHITES if self.mode == "F" else USUAL_WHITES[1:]
        return next((white for white in whites if self.high <= 1.1 * white), self.high)


def is_deep(image: Image.Image) -> bool:
    """Whether Pillow holds an image in more than 8 bits, which it does for grey ones only."""
    return image.mode[0] in "IF"


def load(image: Image.Image) -> None:
    """Decode a file. Of 16-bit colour Pillow keeps the upper 8 bits, which may be empty."""
    is_cut = image.mode[:3] == "RGB" and any(
        f"{image.mode};16" in str(tile.args) for tile in getattr(image, "tile", ())
    )
    image.load()
    if is_cut and 0 < np.asarray(image)[..., :3].max() < FEWEST_COLOURS:
        raise TooDark("its 16-bit colour uses only the lowest values, so save it with 8 bits")


def extent(image: Image.Image) -> Extent:
    """The range of a deep image's values. Those that are no numbers do not count."""
    values = np.asarray(image).ravel()
    values = values[np.isfinite(values)] if image.mode == "F" else values
    if not values.size:
        return Extent(0.0, 0.0, image.mode)
    stray = int(STRAY_SHARE * values.size) or int(values.size > 100)
    low, high = np.partition(values, [stray, -1 - stray])[[stray, -1 - stray]]
    return Extent(float(low), float(high), image.mode)


def own_levels(image: Image.Image) -> Levels:
    """The levels that give one picture its full contrast."""
    own = extent(image)
    return (own.low, own.high) if own.low < own.high else (0.0, own.usual_white)


def _levels(extents: list[Extent]) -> Levels:
    lows, highs = np.array([(own.low, own.high) for own in extents]).T
    low, high = lows.min(), highs.max()
    # A few files with a far wider range must not take the contrast from all the others.
    most = np.quantile(lows, 0.1, method="higher"), np.quantile(highs, 0.9, method="lower")
    if 0 < most[1] - most[0] < (high - low) / 16:
        low, high = most
    for white in USUAL_WHITES:
        if -0.1 * white <= low and high <= 1.1 * white and not 0 < high - low < white / 4:
            return 0.0, white
    return (float(low), float(high)) if low < high else (float(low) - 1, float(high) + 1)


def shared_levels(extents: Mapping[str, Extent]) -> Levels | None:
    """One scale for a set of deep files, by their names, so that their brightness stays comparable.

    It is the usual one from 0 to 1, 255 or 65,535 if the values fill a good part of that, and
    else it runs from their lowest to their highest.
    """
    floats = {name: own for name, own in extents.items() if own.mode == "F"}
    integers = {name: own for name, own in extents.items() if own.mode != "F"}
    if floats and integers:
        spans = [np.ptp(_levels(list(kind.values()))) for kind in (floats, integers)]
        if max(spans) > 8 * min(spans):
            raise ConvbookError(
                f"Files of floating-point numbers, such as {next(iter(floats))}, are on another "
                f"scale than those of whole numbers, such as {next(iter(integers))}: save them "
                "all alike."
            )
    return _levels(list(extents.values())) if extents else None


def to_eight_bits(image: Image.Image, levels: Levels | None) -> Image.Image:
    """A deep image on the scale of `levels` or, without any, as a viewer shows it."""
    if levels is None:
        own = extent(image)
        levels = (0.0, own.usual_white)
        if own.low < own.high < own.usual_white * FEWEST_GREYS / 256:
            raise TooDark(
                f"its values reach only {own.high:g} of {own.usual_white:g}, and the model knows "
                "no scale for such files, so save it with 8 bits"
            )
    black, white = levels
    values = np.nan_to_num(np.asarray(image, "float32"), nan=black).clip(black, white)
    return Image.fromarray(np.round((values - black) * (255 / (white - black))).astype("uint8"))
