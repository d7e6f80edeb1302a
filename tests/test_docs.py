"""Every command and Python snippet of the docs that can run here, in one folder and in order.

Runs are cut to a few images and one epoch, and tensorflow-datasets is stood in for.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import onnxruntime
import plain
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from helpers import close, easy, linear, photo_folder, save, scene
from PIL import Image

from convbook import data, training

ROOT = Path(__file__).parents[1]
ORDER = ["command-line", "photos"]  # other pages use the runs that these make
REFERENCE = sorted(
    (ROOT / "book" / "reference").glob("*.md"), key=lambda page: (page.stem not in ORDER, page.stem)
)
PAGES = [*REFERENCE, ROOT / "README.md", ROOT / "book" / "intro.md"]
# These install, publish or time the project, or need a cluster. `.ci/run` runs the first two.
CANNOT_RUN = ("make ", "pip ", "source ", "python ", "KERAS_BACKEND=jax python ", "#!/bin/bash")
CIFAR_CLASSES = "airplane automobile bird cat deer dog frog horse ship truck".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("docs")
    photo_folder(root / "photos", {"cat": 5, "dog": 5})
    shutil.copy(data.example_photos()["cat"], root / "new.jpg")
    return root, set()


@pytest.fixture
def small(monkeypatch):
    module = sys.modules["convbook.training.train"]

    def set_up(network, data, out, recipe, weights, changes, settings, *rest, real=module.set_up):
        changes, settings = changes | {"epochs": 1}, settings | {"limit": 16}
        return real(network, data, out, recipe, weights, changes, settings, *rest)

    def stand_in(name):
        images = easy(16, 16, side=32)
        return data.Dataset(name, tuple(CIFAR_CLASSES), images.train, images.test)

    monkeypatch.setattr(module, "set_up", set_up)
    monkeypatch.setattr("convbook.data.tfds.load", stand_in)


def blocks(page):
    """The language, the code and, if the text says to save it, the file name of each block."""
    pattern = r"(?:Save this as `(\S+)`:\n\n)?```(bash|python)\n(.*?)```"
    return re.findall(pattern, page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.stem)
def test_a_page_runs(page, folder, small, command, monkeypatch):
    root, done = folder
    monkeypatch.chdir(root)
    monkeypatch.syspath_prepend(root)
    pair = easy(classes=2)
    names = {"x_train": pair.train.images, "y_train": pair.train.labels}
    names |= {"x_test": pair.test.images, "y_test": pair.test.labels}

    for file, language, code in blocks(page):
        if re.search(r"@imagenet|photos\.onnx", code) and not os.environ.get("CONVBOOK_ORACLES"):
            continue  # it downloads weights, which tests do only where that is set
        if file:
            Path(file).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif not code.startswith("#!"):
            for line in code.replace("\\\n", "").splitlines():
                words = shlex.split(line, comments=True)
                if words and not line.startswith(CANNOT_RUN) and tuple(words) not in done:
                    done.add(tuple(words))
                    assert words[0] == "convbook", line
                    days = words[1] == "reproduce" and "--recorded" not in words
                    status, _, errors = command(*words[1:], *["--dry-run"] * days)
                    assert status == 0, (line, errors)

    if page.stem == "change-a-network":
        assert [len(errors) for errors in names["result"].errors.values()] == [3, 3]
        base, gated = (runs[0].parameters for runs in names["result"].runs.values())
        assert gated - base == 6 * (12 * 6 + 6 + 6 * 12 + 12)
        assert f"{base:,}" in page.read_text("utf-8") and f"{gated:,}" in page.read_text("utf-8")
        assert names["logits"].shape == (8, 10)
    if page.stem == "models":  # after global pooling, Grad-CAM is the class activation map
        maps = names["inspection"].ClassMaps(names["model"])(names["pixels"])[0, ..., names["best"]]
        bias = names["model"].network.get_layer("classifier").bias.numpy()[names["best"]]
        close(names["grad_cam"], np.maximum(maps - bias, 0) / maps.size, 1e-3)


def test_each_export_runs_as_the_docs_say(tmp_path):
    page = (ROOT / "book" / "reference" / "photos.md").read_text("utf-8")
    rows = re.findall(r"^\| `(keras|saved-model|onnx|litert)` \| `(.+?)`", page, re.MULTILINE)
    assert len(rows) == 4
    model = training.load("nin-mnist@mnist")
    pixels = data.load("sample").test.images[:2].astype("float32")
    for kind, snippet in rows:
        training.export(model, kind, path := str(tmp_path / f"model.{kind}"))
        runtimes = {
            "keras": keras,
            "tf": tf,
            "onnxruntime": onnxruntime,
            "Interpreter": Interpreter,
        }
        logits = eval(snippet, runtimes | {"path": path, "pixels": pixels})
        close(np.reshape(logits, (2, 10)), model(pixels), 1e-4)


@pytest.mark.parametrize("fit", ["pad", "crop"])
def test_the_lines_for_onnxruntime_give_predicts_answer(fit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = "nin-mnist@mnist"
    if fit == "pad":
        photos = photo_folder(tmp_path / "photos", {"猫": 5, "dog": 5})
        model = training.train(linear, photos, epochs=1).model
    training.export(model, "onnx", "photos.onnx")
    page = ROOT / "book" / "reference" / "photos.md"
    (code,) = (code for _, language, code in blocks(page) if language == "python")
    for seed, size in enumerate([(96, 54), (45, 70), (2400, 1100)]):
        exif = Image.Exif()
        exif[0x0112] = 6 if seed else 1  # lying on its side
        save(scene(seed, size), tmp_path / "new.jpg", exif=exif)
        exec(code, names := {})
        (answer,) = training.predict(model, "new.jpg", top=1)
        label, probability = answer.classes[0]
        assert (names["wanted"]["fit"], capsys.readouterr().out.splitlines()[-1]) == (fit, label)
        assert plain.softmax(names["logits"]).max() == pytest.approx(probability, abs=0.02)
