"""Two real processes on loopback, under MultiWorkerMirroredStrategy."""

import json
import signal
import socket

import numpy as np
import pytest
from helpers import finish, launch, needs_tensorflow, wait_for_step

from convbook import ConvbookError, claims, models, training

pytestmark = needs_tensorflow

# The command line, with a note of what this worker writes and of the weights that it ends with.
WORKER = """
import hashlib, os, sys, convbook.cli
convbook.start()
from convbook import files, training
from convbook.training.step import Learner

train, atomic, threads = training.train, files.atomic, []

def learn(self, *args, learn=Learner.learn):
    learn(self, *args)
    threads.append(len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 0)

def noted(*args, **kwargs):
    run = train(*args, **kwargs)
    print("new threads", threads[-1] - threads[2], "in", len(threads) - 3, "calls")
    weights = b"".join(w.tobytes() for w in run.model.get_weights())
    print("weights", hashlib.sha256(weights).hexdigest())
    return run

training.train, Learner.learn = noted, learn
files.atomic = lambda path, *more: print("writes", path.name) or atomic(path, *more)
convbook.cli.main()
"""


def start_workers(folder, checkpoint_seconds=0, recipe="short"):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (a, b)]}
    arguments = ["train", "nin-mnist", "--data=sample", "--limit=203", "--batch-size=8"]
    arguments += [
        "--epochs=2",
        "--option=dropout=0",
        "--option=width=0.2",
        "--option=activation=tanh",
    ]
    arguments += [
        f"--recipe={recipe}",
        "--rate=0.002",
        "--precision=float32",
        f"--checkpoint-seconds={checkpoint_seconds}",
        f"--out={folder}",
    ]
    return [
        launch(
            *("-c", WORKER, *arguments),
            env={"TF_CONFIG": json.dumps({"cluster": cluster, "task": task}), "no_proxy": "*"},
        )
        for task in ({"type": "worker", "index": index} for index in (0, 1))
    ]


def in_one_process(recipe, rate=0.002):
    options = {"dropout": 0, "width": 0.2, "activation": "tanh"}
    settings = {"limit": 203, "batch_size": 8, "epochs": 2, "precision": "float32"}
    return training.train("nin-mnist", recipe=recipe, rate=rate, options=options, **settings)


def test_a_cluster_loses_a_worker_resumes_and_equals_one_process(tmp_path):
    for victim, least, fate in ((1, 3, signal.SIGSTOP), (0, 15, signal.SIGKILL)):
        workers = start_workers(tmp_path)
        try:
            wait_for_step(tmp_path, least, workers[0])
            workers[victim].send_signal(fate)  # a stopped one is as if its network were down
            assert "start all workers again to resume" in finish(workers[1 - victim], 1, 150)[1]
        finally:
            for worker in workers:
                worker.kill()
                worker.communicate()

    outputs, errors = zip(*map(finish, start_workers(tmp_path, 300)), strict=True)
    assert errors == ("", "")
    chief, other = (output.splitlines() for output in outputs)
    assert any(line.startswith("Resuming after step") for line in chief)
    assert "writes record.json" in chief
    assert not any(line.startswith("writes") for line in other)
    assert chief[-2].startswith("weights")
    assert chief[-2] == other[-2]
    _, _, threads, _, calls, _ = other[-3].split()
    assert int(threads) < 10 and int(calls) > 20

    # Only shards that are disjoint and complete add up to the gradients of one process.
    # The recipe uses SGD, because Muon would hide gradients that are too large or too small.
    alone = in_one_process("short")
    record = json.loads((tmp_path / "record.json").read_text())
    assert (record["execution"]["workers"], record["test"]["count"]) == (2, 203)
    assert record["history"][1]["loss"] == pytest.approx(alone.history[1]["loss"], abs=1e-4)
    together = models.load_model(tmp_path / "model.keras")
    for got, expected in zip(together.get_weights(), alone.model.get_weights(), strict=True):
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4)


def test_under_muon_the_workers_agree_and_follow_one_process(tmp_path):
    outputs = [finish(worker)[0] for worker in start_workers(tmp_path, 300, "muon")]
    chief, other = (output.splitlines()[-2] for output in outputs)
    assert chief.startswith("weights")
    assert chief == other

    # Muon magnifies a gradient's shortest directions, and so its rounding errors too. Each weight
    # is therefore compared with how far it has moved.
    together = models.load_model(tmp_path / "model.keras").network.get_weights()
    alone, start = (in_one_process("muon", rate).network.get_weights() for rate in (0.002, 0))
    for got, expected, before in zip(together, alone, start, strict=True):
        assert np.linalg.norm(got - expected) < 0.02 * np.linalg.norm(expected - before)


def test_reproduce_refuses_a_cluster(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", '{"cluster": {}}')
    with pytest.raises(ConvbookError, match="one machine: unset TF_CONFIG"):
        claims.reproduce("nin-size")


@pytest.mark.parametrize("config", ["{", "[1]", '{"cluster": {"worker": ["a:1"]}}'])
def test_a_malformed_tf_config(monkeypatch, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(ConvbookError, match="TF_CONFIG must look like"):
        training.train("nin-mnist")
