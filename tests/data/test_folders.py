import os
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from helpers import finish, launch, little_room, photo_folder
from hypothesis import given
from hypothesis import strategies as st

from convbook import ConvbookError, data
from convbook.data import Plan, photos
from convbook.data.framing import Framing

COUNTS = {"bus": 50, "car": 10, "train": 3}


def counts(dataset):
    return [np.bincount(split.labels).tolist() for split in (dataset.train, dataset.test)]


def files(split):
    return [Path(split.name_of(n)) for n in range(len(split))]


def test_every_class_is_on_both_sides_and_each_image_has_its_label(tmp_path, capsys):
    dataset = data.load(photo_folder(tmp_path / "vehicles", COUNTS))
    assert (dataset.name, dataset.classes) == ("vehicles", tuple(COUNTS))
    train, test = counts(dataset)
    assert (np.add(train, test).tolist(), min(train + test)) == ([50, 10, 3], 1)
    assert 5 <= test[0] <= 15
    assert ["car", str(train[1]), str(test[1])] in map(
        str.split, capsys.readouterr().out.split("\n")
    )
    for frame in (dataset.test.shape, (8, 8, 1)):
        images, labels = next(dataset.test.batches(Plan(sum(test)), frame))
        for path, image, label in zip(files(dataset.test), images, labels, strict=True):
            assert path.parent.name == dataset.classes[label]
            np.testing.assert_array_equal(image, photos.read(path, frame, Framing(whole=True)))
    assert set(dataset.limit(3).train.labels) == {0, 1, 2}


def test_mess_changes_nothing(tmp_path, capsys):
    clean = data.load(photo_folder(tmp_path / "clean", COUNTS))
    root = photo_folder(tmp_path / "zip" / "a" / "b [1]", COUNTS)
    (root / "bus" / "2020" / "May").mkdir(parents=True)
    (root / "bus" / "0.png").rename(root / "bus" / "2020" / "May" / "NO SUFFIX")
    (root / "bus" / "1.png").rename(root / "bus" / "z.JPG")
    (root / "bus" / "circle").symlink_to(root)
    for folder in (tmp_path / "zip", root.parent, root, root / "car"):
        for junk in ("__MACOSX/car/._1.png", ".ipynb_checkpoints/1.png", "._x.jpg", ".DS_Store"):
            (folder / junk).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / "car" / "1.png", folder / junk)
        (folder / "Thumbs.db").write_bytes(b"\0")
        (folder / "notes.txt").write_text("bought in May")
    (root / "car" / "empty.jpg").touch()
    (root / "car" / "cut\x1b[2J.png").write_bytes((root / "car" / "1.png").read_bytes()[:200])
    (root / "car" / "gone.jpg").symlink_to("nowhere")
    capsys.readouterr()

    messy = data.load(tmp_path / "zip")
    assert messy.classes == clean.classes
    assert messy.train.fingerprint == clean.train.fingerprint
    assert messy.test.fingerprint == clean.test.fingerprint
    errors = capsys.readouterr().err
    for part in (
        "empty.jpg: it is empty",
        r"cut\x1b[2J.png: it is damaged",
        "gone.jpg",
        "notes.txt",
    ):
        assert part in errors


@given(st.lists(st.integers(2, 9), min_size=2, max_size=4), st.integers(1, 3))
def test_copies_stay_on_one_side(tmp_path_factory, sizes, copies):
    root = photo_folder(tmp_path_factory.mktemp("copies"), dict(zip("abcd", sizes, strict=False)))
    for path in list(root.glob("*/*.png")):
        for copy in range(copies):  # the same pixels in other bytes
            photos.Image.open(path).save(path.with_name(f"{path.stem}.{copy}.bmp"))
    dataset = data.load(root, verbose=False)
    train, test = (
        {(path.parent.name, path.name.split(".")[0]) for path in files(split)}
        for split in (dataset.train, dataset.test)
    )
    assert not train & test
    assert {name for name, _ in train} == {name for name, _ in test} == set(dataset.classes)
    assert len(dataset.train) + len(dataset.test) == sum(sizes) * (1 + copies)


@pytest.mark.parametrize(
    ("train", "other"),
    [
        *(("train", "val"), ("Training", "VALIDATION"), ("train", "valid"), ("TRAIN", "Test")),
        *(("training_set/training_set", "test_set/test_set"), ("seg_train", "seg_test")),
        *(("cars_train", "cars_test"), ("train", "holdout"), ("Train Data", "Validation Data")),
        *(("train2017", "val2017"), ("TrainSet", "TestSet"), ("big_train", "small_test")),
    ],
)
def test_ready_made_splits_are_matched_by_name(tmp_path, train, other):
    photo_folder(tmp_path / "wrapper" / train, {"a": 2, "b": 3, "crème": 4})
    later = {"b": 1, unicodedata.normalize("NFD", "crème"): 5}
    photo_folder(tmp_path / "wrapper" / other, later, seed=1)
    dataset = data.load(tmp_path)
    assert dataset.classes == ("a", "b", "crème")
    assert counts(dataset) == [[2, 3, 4], [0, 1, 5]]


def test_validation_goes_before_test_and_loses_its_copies_of_training_images(tmp_path, capsys):
    for seed, (name, count) in enumerate({"train": 4, "val": 2, "test": 3}.items()):
        photo_folder(tmp_path / name, {"a": count, "b": 1}, seed)
    photos.Image.open(tmp_path / "train/a/0.png").save(tmp_path / "val/a/copy.jpg", quality=95)
    assert counts(data.load(tmp_path)) == [[4, 1], [2, 1]]
    errors = capsys.readouterr().err
    assert "test is kept back" in errors
    assert "Left out 1 validation images that are copies" in errors


def test_two_unicode_forms_are_one_class(tmp_path):
    names = {unicodedata.normalize(form, "crème brûlée [2]"): 5 for form in ("NFC", "NFD")}
    dataset = data.load(photo_folder(tmp_path, names | {"猫": 5}))
    assert dataset.classes == ("crème brûlée [2]", "猫")
    assert np.sum(counts(dataset), 0).tolist() == [10, 5]


def test_names_in_another_encoding_stay_distinct(tmp_path):
    names = [os.fsdecode(name.encode("cp1251")) for name in ("кот", "пёс", "лиса")]
    classes = data.load(photo_folder(tmp_path, dict.fromkeys(names, 3))).classes
    assert classes == (r"\xea\xee\xf2", r"\xeb\xe8\xf1\xe0", r"\xef\xb8\xf1")


@pytest.mark.parametrize(
    "names", [("train", "bus"), ("freight_train", "test_tube", "valley"), ("contest", "strain")]
)
def test_a_class_may_sound_like_a_split(tmp_path, names):
    assert data.load(photo_folder(tmp_path, dict.fromkeys(names, 3))).classes == tuple(
        sorted(names)
    )


def test_a_folder_of_notes_beside_the_classes_is_passed_over(tmp_path):
    """As in Food-101."""
    photo_folder(tmp_path / "images", {"pie": 3, "soup": 3})
    (tmp_path / "meta").mkdir()
    (tmp_path / "meta" / "train.txt").write_text("pie/0")
    assert data.load(tmp_path).classes == ("pie", "soup")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("photos.zip", "unpack it"),
        ("labels.csv", "with `--labels .*labels.csv`"),
        ((np.zeros((2, 8, 8), "uint8"), [0, 1]), "A tuple is no dataset"),
    ],
)
def test_what_is_no_folder(tmp_path, given, message):
    if isinstance(given, str):
        (given := tmp_path / given).write_text("x")
    with pytest.raises(ConvbookError, match=message):
        data.load(given)


def test_a_full_disk_while_decoding(tmp_path):
    root = photo_folder(tmp_path, COUNTS)
    with little_room(100_000), pytest.raises(ConvbookError, match="make room"):
        data.load(root)


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ({}, "has no images"),
        ({"cats": 3}, "only one class, 'cats'"),
        ({"cats": 3, "dogs": 3, "eels": 0}, "'eels' .* is empty"),
        ({".": 3}, "3 loose images with no class"),
        ({".": 1, "cats": 3, "dogs": 3}, "loose images"),
        ({"train/a": 2, "train/b": 2, "val/a": 1, "val/c": 1}, "'c' is only in .* validation"),
        ({"train/a": 2, "train/b": 2, "val": 2}, "loose images"),
        ({"train/a": 2, "train/b": 2, "val/a": 1, "more/a": 1}, "neither classes nor"),
        ({"val/a": 2, "test/a": 1}, "neither classes nor"),
        ({"train": 3, "test": 3}, "loose images .* `--labels"),
        ({"train_images": 3, "test_images": 3}, "loose images .* `--labels"),
        ({"train/a": 2, "train/b": 2, "unseen/a": 1, "unseen/b": 1}, "give .*train as the data"),
        ({"train/a": 2, "train/b": 2, "predict": 2}, "give .*train as the data"),
        ({"cats": 1, "dogs": 1}, "no readable images to spare"),
    ],
)
def test_a_folder_that_is_no_dataset(tmp_path, folders, message):
    with pytest.raises(ConvbookError, match=message):
        data.load(photo_folder(tmp_path, folders))


def test_a_missing_folder_is_not_looked_up_as_a_dataset(tmp_path):
    for name in (str(tmp_path / "nowhere"), "./nowhere", tmp_path / "nowhere"):
        with pytest.raises(ConvbookError, match=r"no folder|cannot be read"):
            data.load(name)


def test_files_are_decoded_once(tmp_path):
    dataset = data.load(photo_folder(tmp_path / "photos", COUNTS))
    shutil.rmtree(tmp_path / "photos")
    assert len(list(dataset.train.batches(Plan(10, seed=0), dataset.train.shape))) == 5


def test_memory_does_not_hold_the_pixels(tmp_path):
    script = """
import resource, sys
from convbook import data
dataset = data.load(sys.argv[1], verbose=False)
assert sum(1 for _ in dataset.train.batches(data.Plan(16, seed=0), (256, 256, 3))) > 3
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
    few, many = (
        int(finish(launch("-c", script, photo_folder(tmp_path / str(n), {"a": n, "b": n})))[0])
        for n in (50, 750)
    )
    assert many - few < 20_000  # kB, where the pixels are 275,000
