"""From a picture to the pixels that a model takes."""

import numpy as np
from PIL import Image, ImageOps


def fit(image: Image.Image, frame: tuple[int, int, int]) -> np.ndarray:
    """Scale `image` to cover `frame` (height, width, channels), and keep the middle."""
    height, width, channels = frame
    image = ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR)
    return np.asarray(image.convert("L" if channels == 1 else "RGB")).reshape(frame)
