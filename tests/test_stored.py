"""Run folders as each format version wrote them, under its oldest Keras. Never regenerate these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import close, easy

from convbook import training

STORED = Path(__file__).parent / "stored" / "format-1"
SETTINGS = {"epochs": 3, "batch_size": 16, "precision": "float32"}


def train(folder):
    return training.train("densenet-bc-10-2", easy(), folder, **SETTINGS)


def test_a_finished_run_opens(tmp_path):
    run = train(shutil.copytree(STORED / "finished", tmp_path / "run"))
    assert run.record == json.loads((STORED / "finished" / "record.json").read_text())
    close(run.model(easy().test.images), np.load(STORED / "logits.npy"), 1e-4)


def test_an_interrupted_run_resumes(tmp_path, capsys):
    run = train(shutil.copytree(STORED / "interrupted", tmp_path / "run"))
    assert "Resuming after step 10." in capsys.readouterr().out
    record = json.loads((STORED / "finished" / "record.json").read_text())
    assert run.history[-1]["loss"] == pytest.approx(record["history"][-1]["loss"], rel=1e-3)
    close(run.model(easy().test.images), np.load(STORED / "logits.npy"), 1e-2)
