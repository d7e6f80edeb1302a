"""How a picture of any size and depth becomes the pixels that a model takes."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from PIL import Image, ImageOps

from convbook.data.depth import Levels

type Frame = tuple[int, int, int]  # height, width, channels
type Shape = tuple[int | None, int | None, int]  # sides are `None` where they vary

PADDING_GREY = 128
SQUARE_ENOUGH = 1.1  # the longer side over the shorter
LARGEST_AREA = 2.0  # of a frame, over that of a square of its shorter side


@dataclass(frozen=True)
class Framing:
    """What a model remembers of how its training images were read.

    Attributes:
        whole: Whether a picture is scaled to fit into the frame, and padded with grey. If not, it
            is scaled to cover the frame, and cut to the middle, as the papers do.
        levels: The values that become black and white in files of more than 8 bits.
    """

    whole: bool = False
    levels: Levels | None = None

    def scale(self, image: Image.Image, frame: Frame) -> Image.Image:
        """The part of `image` that the frame shows, at the frame's scale."""
        height, width, _ = frame
        if not self.whole:
            return ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR)
        factor = min(width / image.width, height / image.height)
        size = (max(1, round(factor * image.width)), max(1, round(factor * image.height)))
        return image.resize(size, Image.Resampling.BILINEAR)

    def fit(self, image: Image.Image, frame: Frame) -> np.ndarray:
        """The uint8 pixels of an 8-bit image, in the shape of `frame`."""
        height, width, channels = frame
        scaled = self.scale(image, frame).convert("L" if channels == 1 else "RGB")
        canvas = Image.new(scaled.mode, (width, height), (PADDING_GREY,) * channels)
        canvas.paste(
            scaled, (round((width - scaled.width) / 2), round((height - scaled.height) / 2))
        )
        return np.asarray(canvas).reshape(frame)


MIDDLE = Framing()


@dataclass(frozen=True)
class Proportions:
    """The height and the width that most of some photos need, when their shorter side is 1.

    Both are above 1 if there are many upright photos and many that lie on their long side.
    """

    height: float = 1.0
    width: float = 1.0

    @classmethod
    def of(cls, sizes: Sequence[tuple[int, int]]) -> "Proportions":
        """The proportions that hold three quarters of these heights, and of these widths."""
        array = np.array(sizes or [(1, 1)])
        needs = np.quantile(array / array.min(1, keepdims=True), 0.75, axis=0)
        needs[needs < SQUARE_ENOUGH] = 1
        if needs.prod() > LARGEST_AREA:
            needs **= math.log(LARGEST_AREA, needs.prod())
        return cls(*needs.tolist())

    def frame(self, side: int, channels: int) -> Frame:
        """The frame in which a photo's shorter side has about `side` pixels.

        >>> Proportions.of([(1080, 1920)]).frame(224, 3)
        (224, 384, 3)
        >>> Proportions.of([(3000, 4000), (4000, 3000)] * 5).frame(224, 3)
        (288, 288, 3)
        """
        # The networks halve their feature maps down to about 7 cells. An odd side loses its edge.
        unit = 2 ** int(math.log2(max(side / 7, 1)))
        height, width = (side + unit * round(side * (x - 1) / unit) for x in astuple(self))
        return height, width, channels
