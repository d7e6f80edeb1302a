import json
import sys

import pytest
from helpers import finish, launch

from convbook import ConvbookError, catalogue, training  # noqa: F401


@pytest.mark.parametrize("arguments", [["list"], ["--help"], ["train", "--help"]])
def test_help_and_list_load_no_framework(arguments):
    out, imports = finish(launch("-X", "importtime", "-m", "convbook", *arguments))
    assert not {"keras", "numpy", "tensorflow"} & set(imports.split())
    assert "Usage" in out or all(name in out for name in [*catalogue.MODELS, *catalogue.FAMILIES])


def test_train_and_evaluate_are_quiet_and_agree(tmp_path, command):
    data = ["--data=sample", "--limit=30"]
    arguments = ["train", "alexnet-cifar", *data, "--epochs=1", "--replicas=2", "--out=run"]
    out, errors = finish(launch("-m", "convbook", *arguments, "--option=lrn=False", cwd=tmp_path))
    assert errors == ""
    assert out.startswith("Device: CPU (")
    assert out.splitlines()[2].startswith("epoch 1/1  loss ")
    record = json.loads((tmp_path / "run" / "record.json").read_text())
    assert record["settings"]["recipe"]["options"]["lrn"] is False

    model = tmp_path / "run" / "model.keras"
    out, errors = finish(launch("-m", "convbook", "evaluate", model, *data, "--json"))
    assert (json.loads(out), errors) == (record["test"], "")
    code, out, _ = command("evaluate", model, model, *data, "--ten-crop")
    assert (code, out.splitlines()[-1][:10], out[-10:]) == (0, "Test error", "30 images\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train vgg", "no model called 'vgg'"),
        ("train nin-mnist --recipe long", "`recipe` must be one of muon, short, paper"),
        ("train nin-mnist --precision int8", "`precision` must be one of"),
        ("train nin-mnist --option lrn", "write NAME=VALUE"),
        ("train nin-mnist --option lrn=false", "no option `lrn`"),
        ("train nin-mnist --option dropout=lots", "`dropout` must be a number"),
        ("train nin-mnist --option weights=x", "no option `weights`"),
        ("train nin-mnist --sync-batch-norm", "no option `synchronized`"),
        ("train nin-mnist --rate -1", "`rate` must be a number"),
        ("train nin-mnist --seed 99999999999", "`seed` must be"),
        ("train nin-mnist --weights nowhere.keras", "no file nowhere.keras"),
        ("train nin-mnist --holdout 10000", "less than the 10000"),
        ("train nin-mnist --replicas 1000", "at most 64"),
        ("train nin-mnist --recipe head", "starts from trained `weights`"),
        ("train nin-mnist --weights nin-mnist@imagenet", "no trained model called"),
        ("train nin-cifar --weights nin-mnist@mnist", "is for nin-mnist"),
        ("evaluate nin-mnist@mnist", "does not know the class"),
        ("evaluate nin-mnist@mnist --confusion table.txt", "end it in .png"),
        ("evaluate nowhere.keras", "no file nowhere.keras"),
    ],
)
def test_bad_input_gets_one_sentence_and_leaves_nothing(tmp_path, command, arguments, message):
    out = [f"--out={tmp_path / 'run'}"] if arguments.startswith("train") else []
    code, _, errors = command(*arguments.split(), "--data=sample", *out)
    assert (code, errors.count("\n")) == (1, 1)
    assert message in errors
    assert not list(tmp_path.iterdir())


def test_an_option_that_is_a_word_may_look_like_a_number(monkeypatch, command, tmp_path):
    def stop(setup, *_):
        raise ConvbookError(repr(setup.model.options["init"]))

    monkeypatch.setattr(sys.modules["convbook.training.train"], "Trainer", stop)
    arguments = ["alexnet-half", "--data=sample", "--option=init=2012", "--out", tmp_path]
    assert command("train", *arguments)[2] == "'2012'\n"


def test_a_file_in_place_of_the_run_folder(tmp_path, command):
    (tmp_path / "file").write_text("mine")
    code, _, errors = command("train", "nin-mnist", "--data=sample", f"--out={tmp_path / 'file'}")
    assert (code, (tmp_path / "file").read_text()) == (1, "mine")
    assert "cannot be a run folder" in errors
