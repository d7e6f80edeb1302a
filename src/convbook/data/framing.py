"""How a picture of any size and depth becomes the pixels that a model takes."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageOps

from convbook.data.depth import Levels

Frame: TypeAlias = tuple[int, int, int]  # height, width, channels
Shape: TypeAlias = tuple[int | None, int | None, int]  # sides are `None` where they vary

PADDING_GREY = 128
SQUARE_ENOUGH, LONGEST = 1.1, 2.0  # ratios of the longer side to the shorter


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


def proportioned(side: int, shape: Shape) -> Frame:
    """A frame in about the proportions of `shape`, whose shorter side is `side`.

    >>> proportioned(224, (1080, 1920, 3))
    (224, 384, 3)
    """
    height, width, channels = shape
    if not (height and width) or max(height, width) < SQUARE_ENOUGH * min(height, width):
        return side, side, channels
    # The networks halve their feature maps down to about 7 cells, and an odd side loses its edge.
    unit = 2 ** int(math.log2(max(side / 7, 1)))
    longer = unit * round(side * min(max(height / width, width / height), LONGEST) / unit)
    return (side, longer, channels) if height < width else (longer, side, channels)
