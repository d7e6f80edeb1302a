"""A stream gives the batches that the same images give from memory."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import scene

from convbook import ConvbookError, training
from convbook.data import ArraySplit, Plan
from convbook.data.framing import Framing
from convbook.data.stream import StreamSplit

IMAGES, LABELS = np.stack([scene(number, (64, 32)) for number in range(9)]), np.arange(9)
EXAMPLES = tf.data.Dataset.from_tensor_slices((IMAGES, LABELS))


@pytest.mark.parametrize("whole", [False, True])
def test_the_framing_and_the_filling_of_the_last_batch(whole):
    stream = StreamSplit("scenes", lambda *_: EXAMPLES, tf.identity, (32, 64, 3), 0, 9)
    streamed, held = (
        list(split.framed(Framing(whole)).batches(Plan(4), (16, 16, 3)))
        for split in (stream, ArraySplit(IMAGES, LABELS))
    )
    assert held[-1][1].tolist() == [8, -1, -1, -1]
    for (images, labels), expected in zip(streamed, held, strict=True):
        np.testing.assert_array_equal(labels, expected[1])
        assert np.abs(images - expected[0].astype(int)).mean() < 2


def test_a_stream_of_the_users_own_is_refused_in_a_sentence():
    for call in (training.train, training.evaluate):
        with pytest.raises(ConvbookError, match=r"is no dataset: .*from_arrays"):
            call("nin-mnist", EXAMPLES)
