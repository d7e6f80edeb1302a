"""Compare five ways to fit 16:9 pictures to a network, wherever the subject is.

python benchmarks/framing.py IMAGENETTE

IMAGENETTE has the class folders under `train`. Only training splits are used: some of their images
are held out for the errors.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

import convbook

convbook.start()

from convbook import data, training  # noqa: E402
from convbook.data.framing import Framing, Proportions  # noqa: E402

WAYS = ("cut to the middle", "squashed", "padded", "shaped, as many pixels", "shaped, full size")
PLACES = ("in the middle", "anywhere", "anywhere; half are upright")
SIDE_FOR_AS_MANY_PIXELS = {224: 160, 32: 24}


def scenes(
    subjects: list[Image.Image], grounds: list[Image.Image], place: str
) -> list[Image.Image]:
    """Each subject pasted on its background."""
    random, made = np.random.default_rng(0), []
    for number, (subject, ground) in enumerate(zip(subjects, grounds, strict=True)):
        is_upright = place.endswith("upright") and number % 2
        made.append(ground.rotate(90, expand=True) if is_upright else ground.copy())
        spare = np.subtract(made[-1].size, subject.size)
        corner = spare // 2 if place == "in the middle" else random.integers(spare + 1)
        made[-1].paste(subject, tuple(corner.tolist()))
    return made


def fitted(scenes: list[Image.Image], way: str, side: int) -> np.ndarray:
    frame = (side, side, len(scenes[0].getbands()))
    if way == "squashed":
        scenes = [scene.resize((side, side), Image.Resampling.BILINEAR) for scene in scenes]
    elif way.startswith("shaped"):
        proportions = Proportions.of([(scene.height, scene.width) for scene in scenes])
        shorter = side if way.endswith("full size") else SIDE_FOR_AS_MANY_PIXELS[side]
        frame = proportions.frame(shorter, frame[2])
    framing = Framing(whole=way != "cut to the middle")
    return np.stack([framing.fit(scene, frame) for scene in scenes])


def compare(
    subjects: list, grounds: list, labels: Any, trained: int, side: int, seeds: int, **settings: Any
) -> None:
    """Print the mean error of each way, after training on the first `trained` scenes."""
    for place in PLACES:
        made, cells = scenes(subjects, grounds, place), []
        for way in WAYS:
            images = fitted(made, way, side)
            splits = (images[:trained], labels[:trained]), (images[trained:], labels[trained:])
            dataset = data.from_arrays(*splits, range(10))
            runs = (
                training.train(
                    data=dataset, seed=seed, frame=images.shape[1], verbose=False, **settings
                )
                for seed in range(seeds)
            )
            cells.append(f"{np.mean([run.error for run in runs]):.1f}%")
        print(f"| `{settings['model']}` | {place} | {' | '.join(cells)} |", flush=True)


print(f"| Network | Subject | {' | '.join(way.capitalize() for way in WAYS)} |")

# Photos of 144 pixels in scenes of 448 x 252, whose background is another photo, blurred.
files = sorted(Path(sys.argv[1]).glob("train/*/*"))
files = np.random.default_rng(0).permutation(np.array(files))[:3000]
photos = [Image.open(file).convert("RGB") for file in files]
blurred = [photo.filter(ImageFilter.GaussianBlur(8)).resize((448, 252)) for photo in photos[1500:]]
classes = np.unique([file.parent.name for file in files[:1500]], return_inverse=True)[1]
small = [photo.resize((144, 144), Image.Resampling.LANCZOS) for photo in photos[:1500]]
compare(small, blurred, classes, 300, 224, 1, model="densenet-121", weights="densenet-121@imagenet")

# Garments of 28 pixels in black scenes of 64 x 36.
sample = data.load("sample").limit(5000).train
garments = [Image.fromarray(image[..., 0]) for image in sample.images]
black = [Image.new("L", (64, 36))] * len(garments)
compare(garments, black, sample.labels, 3000, 32, 3, model="densenet-bc-16-8", recipe="short")
