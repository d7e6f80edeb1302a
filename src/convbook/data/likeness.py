"""When two files show the same picture.

A picture's signature is a short vector of its coarse shapes and colours. Saving it again, scaling
it or brightening it hardly moves the signature, and the next frame of a burst moves it a little.
But distinct pictures can be as close as that: plain garments on black are. So no fixed distance
decides. Pictures are copies when they are close to one another and twice as far from all others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

SIDE = 32  # of a thumbnail
# The distances at which copies are looked for, from frames shifted by 2% down to rounding.
DISTANCES = 0.4 * 2 ** -(np.arange(29) / 4)
GAP = 2  # how many times farther all other pictures must be
FEWEST_FOR_UNIFORM = 6  # fewer pictures that fill most of a class are taken for one scene
COMPARED_AT_ONCE, SEARCHES, NEIGHBOURS = 1024, 8, 8

# The slowest waves of the cosine transform, and how fast each pair of them is across the picture.
_WAVES = np.cos(np.pi * np.arange(6)[:, None] * (np.arange(SIDE) + 0.5) / SIDE) * np.sqrt(2) / SIDE
_WAVES[0] /= np.sqrt(2)
_FREQUENCY = np.hypot(*np.mgrid[:6, :6])
_KEPT = (_FREQUENCY > 0) & (np.array([6, 3, 3])[:, None, None] > _FREQUENCY)  # of Y, Cb and Cr
LENGTH = int(_KEPT.sum()) + 3


def shrink(image: Image.Image) -> Image.Image:
    """The whole picture at the size of a thumbnail."""
    return image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def thumbnail(image: Image.Image) -> np.ndarray:
    """The brightness and the two colour differences of a small copy of the picture."""
    return np.asarray(shrink(image).convert("RGB").convert("YCbCr"))


def signature(thumbnail: np.ndarray) -> np.ndarray:
    """The picture's pattern, scaled to length 1 so that contrast does not count, and its colour.

    This is stored in models, and so must never change.
    """
    strengths = _WAVES @ thumbnail.transpose(2, 0, 1) @ _WAVES.T
    pattern = (strengths * np.sqrt(_FREQUENCY))[_KEPT]  # or the slowest waves would drown the rest
    pattern /= np.sqrt(pattern @ pattern + 1)  # the 1 keeps a blank picture's noise small
    return np.append(pattern, strengths[:, 0, 0] / (255, 128, 128)).astype("float16")


def _neighbourhoods(points: np.ndarray) -> Iterator[np.ndarray]:
    """Sets of places, such that close points are very likely to share one.

    Comparing all pairs would take quadratic time. So many points are halved again and again along
    random directions, and that is repeated because a cut may part two close points.
    """
    random = np.random.default_rng(0)
    waiting = [np.arange(len(points))] * (SEARCHES if len(points) > COMPARED_AT_ONCE else 1)
    while waiting:
        places = waiting.pop()
        if len(places) <= COMPARED_AT_ONCE:
            yield places
        else:
            first, second = points[random.choice(places, 2, replace=False)]
            waiting += np.array_split(places[np.argsort(points[places] @ (first - second))], 2)


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.square(first).sum(1)[:, None] + np.square(second).sum(1) - 2 * first @ second.T


def _close_pairs(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two places and the distance of each pair of near neighbours."""
    found = []
    for places in _neighbourhoods(points):
        squares = _squared_distances(points[places], points[places])
        count = min(NEIGHBOURS + 1, len(places))  # each point is its own nearest
        nearest = np.argpartition(squares, count - 1, axis=1)[:, :count]
        distances = np.sqrt(np.take_along_axis(squares, nearest, 1).clip(0))
        rows, ranks = np.nonzero(distances <= GAP * DISTANCES[0])
        found.append((places[rows], places[nearest[rows, ranks]], distances[rows, ranks]))
    first, second, distance = map(np.concatenate, zip(*found, strict=True))
    _, once = np.unique(first * len(points) + second, return_index=True)
    return first[once], second[once], distance[once]


@dataclass(frozen=True)
class Copies:
    """Which of some pictures are the same.

    Attributes:
        groups: A number for each picture, which it shares with its copies.
        reaches: For each picture, the distance within which a new one is a copy of it.
        uniform: For each picture, whether most of its class is nearly the same as it, as under a
            fixed camera. Such pictures count as distinct, or the class could not be split.
    """

    groups: np.ndarray
    reaches: np.ndarray
    uniform: np.ndarray


def find_copies(signatures: np.ndarray, labels: np.ndarray) -> Copies:
    """Put each picture in the widest group that has a gap around it."""
    from scipy.sparse import coo_array, csgraph  # it takes a while to load

    unique, places, inverse = np.unique(signatures, return_index=True, return_inverse=True, axis=0)
    count, labels = len(unique), labels[places].astype("int64")
    first, second, distance = _close_pairs(unique.astype("float32"))

    def joined(limit: float) -> np.ndarray:
        """A number for each set of pictures that steps of at most `limit` connect."""
        near = distance <= limit
        graph = coo_array((np.ones(near.sum()), (first[near], second[near])), (count, count))
        return csgraph.connected_components(graph, directed=False)[1].astype("int64")

    def sizes(numbers: np.ndarray) -> np.ndarray:
        _, which, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        return counts[which]

    groups, reaches, uniform = np.arange(count), np.zeros(count), np.zeros(count, bool)
    half, is_fixed_camera = sizes(labels) / 2, False
    for number, limit in enumerate(DISTANCES, start=1):
        sets = joined(limit)
        has_gap = sizes(sets) == sizes(joined(GAP * limit))
        in_class = sizes(labels * count + sets)
        is_most, is_many = in_class > np.maximum(half, 1), in_class >= FEWEST_FOR_UNIFORM
        is_fixed_camera |= bool((has_gap & is_most & is_many).any())  # then for small classes too
        fills_class = np.isin(sets, sets[is_most & (is_many | is_fixed_camera)])
        settled = (reaches == 0) & has_gap & ~fills_class
        groups[settled], reaches[settled] = number * count + sets[settled], limit
        uniform |= has_gap & fills_class & (limit <= DISTANCES[0] / 4)
    return Copies(groups[inverse], reaches[inverse], uniform[inverse])


def are_copies(signatures: np.ndarray, known: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """For each signature, whether it is within the reach of one of the `known` ones."""
    exact = {row.tobytes() for row in known}
    found = np.array([row.tobytes() in exact for row in signatures], bool)
    asked = np.flatnonzero(~found)
    points = np.concatenate([known, signatures[asked]]).astype("float32")
    for places in _neighbourhoods(points):
        old, new = places[places < len(known)], places[places >= len(known)]
        near = _squared_distances(points[new], points[old]) < np.square(reaches[old], dtype="f4")
        found[asked[new - len(known)]] |= (near & (reaches[old] > 0)).any(1)
    return found
