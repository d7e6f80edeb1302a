"""A picture is what it shows: copies stay together, and look-alikes stay apart."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import save, scene
from PIL import Image
from scipy.fft import dctn

from convbook import data
from convbook.data import likeness


def signatures(images):
    return np.stack([likeness.signature(likeness.thumbnail(image)) for image in images])


def frame(seed, number):
    """One of a burst: the camera moves by a pixel, the light changes, and the sensor has noise."""
    pixels = np.asarray(scene(seed, (131, 99)))[number : number + 96, number : number + 128]
    noise = np.random.default_rng([seed, number]).normal(3 * number, 4, pixels.shape)
    return (pixels + noise).clip(0, 255).astype("uint8")


def sides(dataset):
    splits = {"train": dataset.train, "test": dataset.test}
    return {Path(s.name_of(n)).name: side for side, s in splits.items() for n in range(len(s))}


def test_the_signature_is_the_cosine_transform_that_models_have_stored():
    thumbnail = likeness.thumbnail(scene(0))
    waves = dctn(thumbnail.astype(float), axes=(0, 1), norm="ortho") / 32
    pattern = [
        waves[row, column, channel] * np.hypot(row, column) ** 0.5
        for channel, fastest in enumerate((6, 3, 3))
        for row, column in np.ndindex(6, 6)
        if 0 < np.hypot(row, column) < fastest
    ]
    expected = [*pattern / np.hypot(np.linalg.norm(pattern), 1), *waves[0, 0] / (255, 128, 128)]
    np.testing.assert_allclose(likeness.signature(thumbnail), expected, atol=1e-3)


def test_the_frames_of_a_scene_stay_on_one_side(tmp_path):
    for seed, number in np.ndindex(40, 3):
        save(frame(seed, number), tmp_path / "ab"[seed % 2] / f"{seed}-{number}.jpg")
    dataset = data.load(tmp_path)
    for each in (dataset, dataset.hold_out(20)):
        found = {(name.split("-")[0], side) for name, side in sides(each).items()}
        assert len(found) == len(dict(found))
        assert set(each.test.labels) == {0, 1}
    assert len(dataset.hold_out(20).test) == 18


def test_a_long_video_is_one_picture_though_its_ends_differ():
    wide = [scene(seed, (400, 64)) for seed in range(6)]
    frames = [image.crop((x, 0, x + 200, 64)) for image in wide for x in range(0, 200, 2)]
    groups = likeness.find_copies(signatures(frames), np.repeat([0, 1], 300)).groups
    assert [len(set(own)) for own in groups.reshape(6, -1)] == [1] * 6
    assert len(set(groups)) == 6


def test_garments_that_look_alike_are_distinct_and_split_four_to_one(tmp_path):
    sample = data.load("sample").limit(1500).train
    for number, (image, label) in enumerate(zip(sample.images, sample.labels, strict=True)):
        save(image[..., 0], tmp_path / str(label) / f"{number}.png")
    dataset = data.load(tmp_path)
    assert len(dataset.test) == pytest.approx(300, abs=45)  # three standard deviations
    assert len({*dataset.train.groups(), *dataset.test.groups()}) > 1485


def test_pictures_under_a_fixed_camera_can_still_be_split(tmp_path, capsys):
    for number, label in enumerate([0] * 20 + [1] * 20 + [2] * 3):
        noise = np.random.default_rng(number).normal(0, 8, (72, 96, 3))
        pixels = (np.asarray(scene(label)) + noise).clip(0, 255).astype("uint8")
        save(pixels, tmp_path / "abc"[label] / f"{number}.png")
    assert set(data.load(tmp_path).test.labels) == {0, 1, 2}
    assert "Most pictures of 'a', 'b', 'c' are nearly the same" in capsys.readouterr().err


def test_a_photo_keeps_its_side_when_others_come_and_whatever_the_frame(tmp_path):
    def add(seeds):
        for seed in seeds:
            save(
                scene(seed, (1100, 1030) if seed < 12 else (96, 72)),
                tmp_path / "ab"[seed % 2] / f"{seed}.jpg",
            )

    add(range(60))
    before = sides(data.load(tmp_path))
    assert sides(data.load(tmp_path, lambda _: (300, 300, 1))) == before
    add(range(60, 100))
    for path in sorted(tmp_path.glob("*/[2-5]?.jpg")):
        save(Image.open(path).reduce(2), path.with_name(f"{path.stem} small.png"))
    shutil.copy(tmp_path / "a" / "12.jpg", tmp_path / "a" / "Copy of 12.jpg")
    assert before.items() <= sides(data.load(tmp_path)).items()


def test_the_search_among_many_finds_what_comparing_all_pairs_would(monkeypatch):
    monkeypatch.setattr(likeness, "COMPARED_AT_ONCE", 64)
    random = np.random.default_rng(0)
    known = random.normal(0, 0.14, (2000, likeness.LENGTH)).astype("float16")
    copies = (known[:500] + random.normal(0, 0.01, known[:500].shape)).astype("float16")
    groups = likeness.find_copies(np.r_[known, copies], np.zeros(2500, int)).groups
    assert (len(set(groups)), groups[:500].tolist()) == (2000, groups[2000:].tolist())
    found = likeness.are_copies(np.r_[copies, known[1000:]], known[:1000], np.full(1000, 0.2))
    assert found.tolist() == [True] * 500 + [False] * 1000
