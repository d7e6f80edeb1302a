"""However a table of labels is saved, it gives what the same classes as folders give."""

from pathlib import Path

import pytest
from helpers import save, scene

from convbook import ConvbookError, data

LABELS = {f"{number:03}": ("cat", "crème brûlée")[number % 2] for number in range(1, 9)}


@pytest.fixture
def root(tmp_path):
    """A competition's download, whose unlabelled test images have the same names."""
    for name in LABELS:
        save(scene(int(name)), tmp_path / "train" / f"{name}.jpg")
        save(scene(100 + int(name)), tmp_path / "test" / f"{name}.jpg")
    return tmp_path


def load(root, text):
    (root / "labels.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return data.load(root, labels=root / "labels.csv", verbose=False)


def labels_in(dataset, *splits):
    return {
        Path(split.name_of(place)).stem: dataset.classes[label]
        for split in splits or (dataset.train, dataset.test)
        for place, label in enumerate(split.labels)
    }


def table(header, line):
    lines = (
        line.format(name=name, label=label, n=int(name), odd=int(name) % 2, even=1 - int(name) % 2)
        for name, label in LABELS.items()
    )
    return header + "".join(lines)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("file,label\n", "train/{name}.jpg,{label}\n"),
        ("id,breed\n", "{name},{label}\n"),
        ("", "{name}.jpg,{label}\n"),
        ("\ufeffDatei;Art\r\n", "{name}.JPG;{label}\r\n;\r\n"),
        ("sep=;\nid;kind\n", "{n};{label}\n"),
        ("Our photos,\n,\nkind,photo\n", '"{label}", "{name}.jpg"\n'),
        ("path\tlabel\n", "C:\\Users\\me\\train\\{name}.jpg\t {label} \n"),
        (",id,width,label,note\n", "{n},{name},96,{label},\n"),
        ("filename, cat, crème brûlée\n", "{name}.jpg, {even}, {odd}\n"),
        ("", "{name}.jpg,96,{label}\n"),
        ("filename,width,height,class,xmin\n", "{name}.jpg,96,72,{label},{n}\n"),
    ],
)
def test_every_form_gives_the_same_labels(root, header, line):
    dataset = load(root, table(header, line))
    assert labels_in(dataset) == LABELS
    assert {Path(file).parent.name for file in dataset.train.album.files} == {"train"}


def test_labels_that_are_numbers_are_not_taken_for_the_files(root):
    dataset = load(root, table("label,id\n", "{odd},{n}\n"))
    assert labels_in(dataset) == {name: str(int(name) % 2) for name in LABELS}


def test_classes_that_are_numbers_may_head_columns_of_ticks(root):
    dataset = load(root, table("filename, 0, 1\n", "{name}.jpg, {even}, {odd}\n"))
    assert labels_in(dataset) == {name: str(int(name) % 2) for name in LABELS}


@pytest.mark.parametrize("folder", ["", "train/"])
def test_a_missing_file_is_not_replaced_by_its_namesake(root, folder, capsys):
    (root / "train" / "008.jpg").unlink()
    assert "008" not in labels_in(load(root, table("", folder + "{name}.jpg,{label}\n")))
    assert f"no such file: {folder}008.jpg (line 8)" in capsys.readouterr().err


def test_faulty_rows_are_named(root, capsys):
    text = table("gone.jpg,cat\n", "{name}.jpg,{label}\n") + "001.jpg,crème brûlée\n003.jpg,cat\n"
    text = text.replace("002.jpg,cat", "002.jpg,").replace("004.jpg,cat", "004.jpg,cat,dog")
    text = text.replace("005.jpg,crème", "005.jpg,cat|crème")
    assert set(labels_in(load(root, text))) == {"001", "006", "007", "008"}
    errors = capsys.readouterr().err
    for part in (
        "no such file: gone.jpg (line 1)",
        "counted once: 001.jpg (lines 2, 10)",
        "no label: 002.jpg (line 3)",
        "003.jpg (lines 4, 11): cat and crème brûlée",
        "004.jpg (line 5): cat and dog",
        "005.jpg (line 6): cat and crème brûlée",
    ):
        assert part in errors


def test_a_column_or_the_folders_give_the_split(root):
    text = table("file,label,split\n", "{name},{label},train\n").replace("train\n", "val\n", 2)
    dataset = load(root, text)
    assert set(labels_in(dataset, dataset.test)) == {"001", "002"}
    dataset = load(root, table("", "train/{name}.jpg,{label}\ntest/{name}.jpg,{label}\n"))
    assert {Path(dataset.test.name_of(n)).parent.name for n in range(8)} == {"test"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("id,colour,age\n", "{name},{label},{n}0\n"), "headed `label`"),
        (table("", "{name},{label},wet\n"), "headed `label`"),
        (table("", "{name},{odd},{even}\n"), "headed `label`"),
        (table("id\n", "{name}\n"), "not clear which column"),
        (table("", "{name},{label}\n").encode("cp1252"), "save it as CSV UTF-8"),
        (table("", "{name},cat\n").encode("utf-16-le"), "save it as CSV UTF-8"),
        ("file,label\nx.jpg,cat\n", "names none of the images"),
        ("", "names none of the images"),
    ],
)
def test_a_table_that_cannot_be_understood(root, text, message):
    with pytest.raises(ConvbookError, match=message):
        load(root, text)


def test_a_name_that_fits_two_files_is_refused(root):
    save(scene(0), root / "more" / "001.png")
    with pytest.raises(ConvbookError, match=r"Line 1 .* may be .*001\.png or .*001\.jpg"):
        load(root, table("", "{name},{label}\n"))


def test_without_the_option_the_message_names_the_table(root):
    (root / "labels.csv").write_text(table("", "{name},{label}\n"))
    with pytest.raises(ConvbookError, match=f"`--labels {root / 'labels.csv'}`"):
        data.load(root)


@pytest.mark.parametrize("labels", [None, "train/_classes.csv"])
def test_roboflows_splits_each_have_a_table(root, labels):
    for split in ("train", "test"):
        text = table("filename, cat, crème brûlée\n", "{name}.jpg, {even}, {odd}\n")
        (root / split / "_classes.csv").write_text(text)
    dataset = data.load(root, labels=labels and root / labels)
    assert labels_in(dataset, dataset.train) == labels_in(dataset, dataset.test) == LABELS


def test_tiny_imagenet_loads_as_it_comes(tmp_path):
    root = tmp_path / "tiny-imagenet-200"
    for number in range(4):
        name = f"n0{number % 2}"
        save(scene(number), root / "train" / name / "images" / f"{name}_{number}.JPEG")
        (root / "train" / name / f"{name}_boxes.txt").write_text("")
        save(scene(10 + number), root / "val" / "images" / f"val_{number}.JPEG")
        save(scene(20 + number), root / "test" / "images" / f"test_{number}.JPEG")
    lines = (f"val_{n}.JPEG\tn0{n // 3}\t0\t{n}\t44\t62\n" for n in range(4))
    (root / "val" / "val_annotations.txt").write_text("".join(lines))
    dataset = data.load(tmp_path)
    assert len(dataset.train) == 4
    assert labels_in(dataset, dataset.test) == {f"val_{n}": f"n0{n // 3}" for n in range(4)}
