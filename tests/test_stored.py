"""Run folders as each format version wrote them, under its oldest Keras. Never regenerate these."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import close, easy, normal

from convbook import data, models, training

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


def test_a_model_from_a_folder_opens_and_knows_its_files(capsys):
    model = training.load(STORED / "folder" / "run")
    close(model(easy(side=32).test.images[:4]), np.load(STORED / "folder" / "logits.npy"), 1e-4)
    record = json.loads((STORED / "folder" / "run" / "record.json").read_bytes())
    test = training.evaluate(model, STORED / "folder" / "photos")
    assert (test["error"], test["count"]) == (record["test"]["error"], record["test"]["count"])
    for name, own in record["test"]["per_class"].items():
        assert own.items() <= test["per_class"][name].items()
    assert not model.framing.whole
    assert "Left out 24 images" in capsys.readouterr().err


@pytest.mark.parametrize("file", ["densenet.keras", "densenet.weights.h5"])
def test_a_bare_densenet_opens(file):
    network = models.build("densenet-bc-16-2", weights=STORED / "bare" / file)
    close(network(normal(2, 32, 32, 3)), np.load(STORED / "bare" / "densenet.npy"), 1e-4)


def test_a_run_with_batch_norm_resumes_within_an_epoch(tmp_path, capsys):
    # Without dropout's masks the run could not be repeated, so this covers the seeds too.
    settings = SETTINGS | {"recipe": "paper", "batch_size": 12, "options": {"dropout": 0.2}}
    folder = shutil.copytree(STORED / "batch-norm" / "run", tmp_path / "run")
    run = training.train("densenet-bc-16-2", easy(), folder, **settings)
    assert "Resuming after step 8." in capsys.readouterr().out
    close(run.model(easy().test.images), np.load(STORED / "batch-norm" / "logits.npy"), 1e-2)


def test_fine_tuning_resumes_with_the_network_that_it_began_with(tmp_path, capsys):
    """Format 1 gave a paper-recipe NIN the short recipe's options when it was fine-tuned."""
    stored = STORED / "fine-tuning"
    folder = shutil.copytree(stored / "run", tmp_path / "run")
    for message in ("Resuming after step 6.", "This run has already finished."):
        run = training.train(
            "nin-mnist", easy(), folder, weights=stored / "source.keras", **SETTINGS
        )
        assert message in capsys.readouterr().out
        close(run.model(easy().test.images), np.load(stored / "logits.npy"), 1e-2)


def test_a_run_on_a_folder_resumes_with_its_split_and_its_defaults(tmp_path, capsys):
    folder = shutil.copytree(STORED / "folder" / "interrupted", tmp_path / "run")
    settings = SETTINGS | {"batch_size": 8, "holdout": 5}
    photos = STORED / "folder" / "photos"
    for images, message in ((photos, "after step 4."), (data.load(photos), "already finished.")):
        run = training.train("densenet-bc-10-2", images, folder, **settings)
        assert message in capsys.readouterr().out
        expected = np.load(STORED / "folder" / "resumed-logits.npy")
        close(run.model(easy(side=32).test.images[:4]), expected, 1e-2)


def test_the_files_that_an_old_model_knows_stay_out_of_a_fine_tuned_ones_errors(tmp_path):
    photos = shutil.copytree(STORED / "folder" / "photos", tmp_path / "photos")
    source = STORED / "folder" / "run"
    unseen = training.assess(source, photos).split
    name = json.loads((source / "record.json").read_bytes())["settings"]["model"]
    run = training.train(name, photos, weights=source, epochs=1)
    tested = training.assess(run.model, photos).split
    assert len(tested) == run.record["test"]["count"] >= 3
    assert set(map(tested.name_of, range(len(tested)))) <= set(map(unseen.name_of, range(6)))
