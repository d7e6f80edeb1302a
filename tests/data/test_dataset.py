from dataclasses import replace
from importlib import resources

import numpy as np
import pytest
from helpers import easy
from hypothesis import given, settings
from hypothesis import strategies as st

from convbook import ConvbookError, data
from convbook.data import Plan


def test_the_sample_is_balanced_small_and_credited():
    sample = data.load("sample")
    assert np.bincount(sample.train.labels).tolist() == [1000] * 10
    assert np.bincount(sample.test.labels).tolist() == [200] * 10
    assert np.bincount(sample.limit(50).train.labels).tolist() == [5] * 10
    assert (sample.train.shape, sample.classes[9]) == ((28, 28, 1), "Ankle boot")
    assert not {x.tobytes() for x in sample.train.images} & {
        x.tobytes() for x in sample.test.images
    }
    folder = resources.files("convbook.data") / "sample"
    assert all(file.stat().st_size < 6e6 for file in folder.rglob("*"))
    credits = (folder / "photos" / "CREDITS").read_text()
    assert [path.name in credits for path in data.example_photos().values()] == [True] * 4
    assert "Zalando" in (folder / "LICENSE").read_text()


@settings(max_examples=200)
@given(
    count=st.integers(1, 60),
    batch_size=st.integers(1, 20),
    local=st.integers(1, 4),
    workers=st.integers(1, 3),
    seed=st.none() | st.integers(0, 9),
    skip=st.integers(0, 5),
)
def test_workers_shards_are_disjoint_and_cover_the_data(
    count, batch_size, local, workers, seed, skip
):
    def deal(worker, skip=0):
        return list(Plan(batch_size, seed, skip, local * workers, workers, worker).deal(count))

    shards = [batch for worker in range(workers) for batch in deal(worker)]
    assert sorted(np.concatenate([indices[real] for indices, real in shards])) == list(range(count))
    (rows,) = {len(indices) for indices, _ in shards}
    assert rows % local == 0
    np.testing.assert_equal(deal(0, skip), deal(0)[skip:])


def test_images_are_scaled_and_cut_to_the_frame():
    wide = np.zeros((1, 10, 30), "uint8")
    wide[:, :, 8:22] = 200
    split = data.from_arrays((wide, [0]), (wide, [0]), "ab").train
    ((images, _),) = split.batches(Plan(1), (20, 20, 3))
    assert images.shape == (1, 20, 20, 3)
    assert (images == 200).all()


def test_a_holdout_comes_from_the_training_images():
    whole = easy()
    held = whole.hold_out(10)
    np.testing.assert_array_equal(held.train.images, whole.train.images[:54])
    np.testing.assert_array_equal(held.test.images, whole.train.images[54:])
    with pytest.raises(ConvbookError, match="less than the 64"):
        whole.hold_out(64)


@given(st.lists(st.integers(5, 40), min_size=2, max_size=4), st.integers(4, 8))
def test_limit_and_holdout_keep_the_shares_of_sorted_classes(sizes, count):
    labels = np.repeat(range(len(sizes)), sizes)
    pair = np.random.default_rng(0).integers(0, 256, (len(labels), 8, 8), "uint8"), labels
    dataset = data.from_arrays(pair, pair, "abcd"[: len(sizes)])
    limited, held = dataset.limit(count), dataset.hold_out(count)
    for split in (limited.train, limited.test, held.test):
        assert len(split) == count
        shares = np.bincount(split.labels, minlength=len(sizes))
        np.testing.assert_allclose(shares, count * np.divide(sizes, sum(sizes)), atol=2)
    assert set(limited.train.labels) == set(held.train.labels) == set(labels)


def test_a_holdout_keeps_copies_together():
    whole = easy(train=20)
    twice = replace(whole, train=whole.train.select(np.tile(np.arange(20), 2))).hold_out(9)
    assert (len(twice.train), len(twice.test)) == (32, 8)
    assert not {x.tobytes() for x in twice.train.images} & {x.tobytes() for x in twice.test.images}


def test_the_last_batch_is_filled_with_other_images():
    *_, (indices, real) = Plan(8, seed=0).deal(17)
    assert (len(set(indices)), real.sum()) == (8, 1)


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (np.zeros((2, 4, 4, 3)), [0, 1], "must be uint8"),
        (np.zeros((2, 3, 4, 4), "uint8"), [0, 1], "1 or 3"),
        (np.zeros((2, 4, 4, 3), "uint8"), [1, 2], "from 0 to 1"),
        (np.zeros((2, 4, 4, 3), "uint8"), [0], "each image one label"),
        (np.zeros((0, 4, 4, 3), "uint8"), [], "at least one image"),
    ],
)
def test_bad_arrays(images, labels, message):
    with pytest.raises(ConvbookError, match=message):
        data.from_arrays((images, labels), (images, labels), "ab")
