import ast
import doctest
import graphlib
import importlib
import os
import pkgutil
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import close, finish, launch

import convbook
from convbook import ConvbookError, data, layers, models, startup, training


def test_the_docstrings_examples_run():
    names = [found.name for found in pkgutil.walk_packages(convbook.__path__, "convbook.")]
    names.remove("convbook.__main__")
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 10


def test_chatter_is_held_back_and_errors_are_not(capfd):
    with startup.without_chatter():
        os.write(2, b"I0000 00:00:1.0 1 port.cc:153] oneDNN custom operations are on.\n")
        os.write(2, b"E0000 00:00:1.0 1 dso.cc:9] cuDNN is too old\n")
    assert capfd.readouterr().err == "E0000 00:00:1.0 1 dso.cc:9] cuDNN is too old\n"


@pytest.mark.parametrize("first", ["convbook, tensorflow", "convbook.preprocessing.crops"])
def test_the_layers_are_registered_whatever_is_imported_first(first):
    script = f"""
import {first}
import keras
for name in ("DenseBlock", "ZCAWhitening"):
    print(keras.saving.get_registered_object(f"convbook>{{name}}").__name__)
"""
    assert finish(launch("-c", script))[0].split() == ["DenseBlock", "ZCAWhitening"]


# Imports run down this list. The modules that it leaves out are plumbing, below all of it.
ORDER = "cli reports chapter figures claims training inference devices models".split()  # noqa: SIM905
ORDER += ["classifier", "data", "preprocessing", "layers"]


def test_imports_run_one_way():
    root = Path(convbook.__file__).parent
    files = {
        ".".join(p.relative_to(root.parent).with_suffix("").parts): p for p in root.rglob("*.py")
    }
    imports = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                imports[name] |= {node.module, *(f"{node.module}.{a.name}" for a in node.names)}
        assert not any(module.startswith(("unittest", "keras.src")) for module in imports[name])
        imports[name] &= files.keys()

    def level(module):
        part = module.split(".")[1]
        return ORDER.index(part) if part in ORDER else len(ORDER)

    graphlib.TopologicalSorter(imports).prepare()  # it raises if there is a cycle
    del imports["convbook.__main__"]
    assert [(a, b) for a in imports for b in imports[a] if level(b) < level(a)] == []


def test_channels_first_is_named_as_the_cause():
    keras.config.set_image_data_format("channels_first")
    try:
        for attempt in (
            lambda: training.load("nin-mnist@mnist"),
            lambda: models.build("densenet-bc-10-2"),
            lambda: training.train("nin-mnist"),
            lambda: layers.DenseBlock(1, 2)(np.ones((1, 4, 4, 4), "float32")),
        ):
            with pytest.raises(ConvbookError, match="`image_data_format` is channels_first"):
                attempt()
    finally:
        keras.config.set_image_data_format("channels_last")


def test_another_backend_is_named_as_the_cause_and_keras_still_imports():
    env = {"KERAS_BACKEND": "torch"}
    _, errors = finish(launch("-m", "convbook", "predict", "nin-mnist@mnist", ".", env=env), 1)
    assert ("KERAS_BACKEND" in errors, errors.count("\n")) == (True, 1)
    script = """
import sys, keras
keras.backend.backend, sys.modules["jax"] = lambda: "torch", None  # PyTorch is not installed here
import convbook
from convbook import models
models.build("nin-mnist")
"""
    last = finish(launch("-c", script), 1)[1].splitlines()[-1]
    assert "`KERAS_BACKEND` must be one of tensorflow, jax, not 'torch'" in last


def test_reading_photos_leaves_pillow_as_it_was(tmp_path):
    script = """
import warnings, pillow_heif
from PIL import Image
pillow_heif.from_pillow(Image.new("RGB", (9, 9))).save("x.heic")
Image.new("1", (14000, 14000)).save("x.png")  # over Pillow's own limit, and under ours
from convbook import data
Image.init()
def state():
    return Image.MAX_IMAGE_PIXELS, list(warnings.filters), list(Image.ID)
before = state()
from pathlib import Path
headers = data.photos.each(data.photos.header, [Path("x.heic"), Path("x.png")] * 20)
shapes = [(header.height, header.width, header.channels) for header in headers]
assert shapes == [(9, 9, 3), (14000, 14000, 1)] * 20 and state() == before
"""
    assert finish(launch("-c", script, cwd=tmp_path)) == ("", "")


def test_models_from_jax_load_under_tensorflow(tmp_path, monkeypatch):
    if not os.environ.get("CONVBOOK_JAX_PYTHON"):
        pytest.skip("CONVBOOK_JAX_PYTHON does not name a Python with JAX")
    script = """
import importlib.util, numpy as np
from convbook import data, training
assert importlib.util.find_spec("tensorflow") is None
sample = data.load("sample").limit(40)
for name in ("alexnet-cifar", "nin-cifar", "densenet-bc-10-4"):
    run = training.train(name, sample, name, recipe="paper", epochs=1, rate=1e-4)
    assert run.record["backend"] == "jax"
    np.save(f"{name}/logits.npy", run.model(sample.test.images))
"""
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", os.environ["CONVBOOK_JAX_PYTHON"])
        finish(launch("-c", script, env={"KERAS_BACKEND": "jax"}, cwd=tmp_path))
    images = data.load("sample").test.images[:40]
    assert len(list(tmp_path.iterdir())) == 3
    for folder in tmp_path.iterdir():
        model = keras.saving.load_model(folder / "model.keras")
        close(model(images), np.load(folder / "logits.npy"), 1e-4)
        assert training.evaluate(model, limit=40)["count"] == 40
