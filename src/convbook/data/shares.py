"""Choosing some images, so that the classes keep their shares and copies stay together.

Each function takes a label for each image, and gives places in that array.
"""

from collections.abc import Iterator

import numpy as np

HELD_OUT = 0.2


def _classes(labels: np.ndarray) -> Iterator[np.ndarray]:
    """The places of each class's images, in their stored order."""
    order = np.argsort(labels, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def mixed(labels: np.ndarray) -> np.ndarray:
    """An order in which the classes are evenly mixed, and each keeps its own order."""
    progress = np.zeros(len(labels))
    for places in _classes(labels):
        progress[places] = np.arange(len(places)) / len(places)
    return np.argsort(progress, kind="stable")


def first(labels: np.ndarray, count: int) -> np.ndarray:
    """`count` images, of which each class has its share, from the start of each class."""
    return np.sort(mixed(labels)[:count])


def last(labels: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` images from the end of each class, each with all its copies.

    Args:
        groups: A number for each image, which it shares with its copies.
    """
    _, leaders, sizes = np.unique(groups, return_index=True, return_counts=True)
    order = np.argsort(leaders)
    leaders, sizes = leaders[order], sizes[order]
    progress = np.zeros(len(leaders))
    for own in _classes(labels[leaders]):
        progress[own] = (np.cumsum(sizes[own]) - sizes[own] / 2) / sizes[own].sum()
        progress[own[0]] = np.nan  # every class keeps a picture to train on

    chosen, left = [], count
    for index in np.argsort(progress, kind="stable")[::-1]:
        if sizes[index] <= left and not np.isnan(progress[index]):
            chosen.append(groups[leaders[index]])
            left -= sizes[index]
    return np.flatnonzero(np.isin(groups, chosen))


def held_out(labels: np.ndarray, lots: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    """About a fifth of each class: the pictures whose lot is low.

    So a picture's side does not depend on the other pictures, except that a class of two or more
    is always on both sides.

    Args:
        lots: For each picture, a number from 0 to 1 that looks random and follows from its pixels.
        is_seen: Which pictures the first weights were trained on. The next lowest take their place.
    """
    chosen = []
    for own in _classes(labels):
        wanted = min(max(1, int(np.sum(lots[own] < HELD_OUT))), len(own) - 1)
        unseen = own[~is_seen[own]]
        chosen.append(unseen[np.argsort(lots[unseen])][:wanted])
    return np.concatenate(chosen)
