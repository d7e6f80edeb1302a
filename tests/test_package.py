import doctest
import importlib
import os
import pkgutil

import keras
import numpy as np
import pytest
from helpers import close, finish, launch

import convbook
from convbook import data, startup, training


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
