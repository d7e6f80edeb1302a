"""Telling a run that has failed from one that only learns slowly."""

import math
from collections.abc import Callable

import numpy as np

from convbook.errors import ConvbookError

PATIENCE = 5000  # steps that a run may spend at the loss of guessing
FEWEST_STEPS_TO_JUDGE = 100


class TrainingFailed(ConvbookError):
    """The run diverged or collapsed, and has no result."""


def diverged(sign: str) -> TrainingFailed:
    return TrainingFailed(
        f"Training diverged: {sign}, so lower the learning rate or use the `short` recipe."
    )


def _beats_guessing(error: float, count: int, classes: int) -> bool:
    """Whether an error in percent is two standard deviations below that of guessing."""
    guessing = 1 - 1 / classes
    return error / 100 < guessing - 2 * math.sqrt(guessing * (1 - guessing) / count)


def _all_alike(probabilities: np.ndarray) -> bool:
    return not np.ptp(probabilities, axis=0).any()


def check(
    entry: dict,
    step: int,
    is_last: bool,
    on_test: np.ndarray,
    on_training: Callable[[], np.ndarray],
) -> None:
    """Refuse to go on with a network that is dead, or has long done no better than chance.

    Args:
        entry: The epoch's entry for the history.
        on_test: The probabilities for the test images, which may all be alike.
        on_training: Gives those for some training images.
    """
    (count, classes), loss = on_test.shape, entry["loss"]
    guessing = math.log(classes)
    # With a low learning rate the answers can be right long before the loss falls.
    answers = (entry["error"], entry["images"]), (entry["test_error"], count)
    is_right = any(_beats_guessing(error, images, classes) for error, images in answers)
    has_had_time = step >= (FEWEST_STEPS_TO_JUDGE if is_last else PATIENCE)
    if count > 1 and _all_alike(on_test) and _all_alike(on_training()):
        sign = "gives every image the same output"
    elif loss > 0.99 * guessing and has_had_time and not is_right:
        sign = "does no better than guessing"
    else:
        return
    raise TrainingFailed(
        f"Training collapsed: after {step} steps the network {sign} (loss {loss:.3f}, "
        f"ln(classes) = {guessing:.3f}), so change the learning rate or the recipe."
    )
