"""The chapters run the claims at the quick scale. These tests cover the rest."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import easy

from convbook import claims, data, models, training
from convbook.claims import measures, reproduction, runner
from convbook.claims.claim import Claim
from convbook.claims.experiment import experiment
from convbook.claims.shipped import shipped_records
from convbook.claims.statistics import Difference, Reading

ROOT = Path(__file__).parents[2]


def trials(scale, chosen=None):
    statistics = filter(None, (claim.at(scale) for claim in chosen or claims.select()))
    return {t.name: t for t in runner.schedule(r for s in statistics for r in s.readings)}


@pytest.mark.parametrize("scale", ["short", "paper"])
def test_every_record_matches_its_claim(scale):
    wanted, records = trials(scale), shipped_records(scale)
    assert records
    for name, record in records.items():
        assert runner.complete(wanted[name], record), name
        assert len(record["history"]) == wanted[name].experiment.recipe.epochs
        assert record["backend"] in record["libraries"]


def test_every_claim_that_can_run_here_has_a_verdict():
    for result in claims.recorded():
        assert result.verdict != "not run" or result.scale == "paper", result.claim.name
    assert "convbook reproduce nin-svhn --scale paper" in repr(claims.recorded("nin-svhn"))


def test_comparisons_plan_three_seeds():
    for claim in claims.select():
        for statistic in filter(None, (claim.short, claim.paper)):
            assert claim.is_headline or all(r.experiment.seeds >= 3 for r in statistic.readings)


def test_the_readme_repeats_the_recorded_headlines():
    rows = re.findall(
        r"^\| `(\S+)` \| (\w+) \| (\d+) .*\| ([\d.]+)% \|$", (ROOT / "README.md").read_text(), re.M
    )
    assert len(rows) >= 7
    for name, recipe, epochs, figure in rows:
        (result,) = (r for r in claims.recorded(name) if r.recipe == recipe)
        assert f"{result.estimate.value:.2f}" == figure
        assert len(result.records[0]["history"]) == int(epochs)


def test_the_readme_repeats_the_recorded_time_to_the_error_of_nin():
    (record,) = claims.runs("nin-cifar-muon")
    minutes = sum(epoch["seconds"] for epoch in record["history"]) / 60
    assert f"That took {minutes:.0f} minutes" in (ROOT / "README.md").read_text()


def test_runs_come_once_and_after_those_that_they_need():
    order = list(trials("short", claims.select("alexnet-conv6", "alexnet-ens*", "alexnet-lrn")))
    assert order.index("alexnet-conv6-1") < order.index("alexnet-conv6-tuned-1")
    assert order.index("alexnet-base-5") < order.index("alexnet-base-9")
    assert len(order) == 9 + 15 + 3


def test_the_reuse_findings_of_a_planted_pattern():
    network = models.build("densenet-16-4")
    for weight in network.weights:
        if weight.name == "kernel" and "stem" not in weight.path:
            values = np.ones(weight.shape)
            values[..., -4:, :] = 4  # the newest maps
            values[..., :16, :] = 0.5  # some of the block's input
            weight.assign(values)
    run = type("Run", (), {"network": network})
    found = measures.reuse(measures.Subject(run, None))
    assert found["input_weighted_least"] == 100
    assert found["transition_early_over_late"] == pytest.approx(1 / 2.5)
    assert found["classifier_late_over_early"] == pytest.approx(2.5)
    assert 0.125 < found["far_over_near"] < 0.25


@pytest.fixture
def tiny(monkeypatch):
    """Two claims that share a run, on data that is learnt at once, and one that has no data."""
    base = experiment("base", "nin-mnist", "easy", seeds=1, epochs=2, batch_size=8, width=0.1)
    base = base.but(drops=(0.5,))  # a tuple, which a stored record has as a list
    linear, lost = base.but("linear", mlpconv=False), base.but("lost", data="./absent")
    gaps = Difference(Reading(linear, "gap"), Reading(base, "gap"))
    table = {"one": Difference(linear, base), "two": gaps, "lost": Difference(lost, base)}
    table = {name: Claim(name, "A < B.", "here", "Gain", 1.0, s) for name, s in table.items()}
    monkeypatch.setattr(reproduction, "CLAIMS", table)
    monkeypatch.setattr(data, "load", lambda n, load=data.load: easy() if n == "easy" else load(n))


def test_reproduce_shares_resumes_and_reports_what_fails(tiny, command, tmp_path):
    arguments = ["reproduce", "--scale=short", f"--out={tmp_path}"]
    code, out, _ = command(*arguments, "--dry-run")
    assert (code, out.startswith("3 of 3 runs to do, in roughly")) == (0, True)
    assert not list(tmp_path.iterdir())
    assert "One seed gives no interval" in command(*arguments, "one")[1]
    model = (tmp_path / "short" / "base-0" / "model.keras").stat().st_mtime_ns

    code, out, errors = command(*arguments)
    assert (code, "epoch 1/2" in out, "no folder ./absent" in errors) == (1, False, True)
    assert out.count("One seed gives no interval") == 2
    assert "convbook reproduce lost --scale short" in out
    assert (tmp_path / "short" / "base-0" / "model.keras").stat().st_mtime_ns == model
    record = json.loads((tmp_path / "short" / "base-0" / "record.json").read_text())
    seen = training.evaluate(tmp_path / "short" / "base-0", replace(easy(), test=easy().train))
    assert record["measured"]["gap"] == record["test"]["error"] - seen["error"]

    table = claims.reproduce("two", scale="short", out=tmp_path)
    assert "A &lt; B." in table._repr_html_()
    assert "no claim called 'tow': try two" in command("reproduce", "tow")[2]


# One claim for each network and recipe. Those that differ only in their data take the same steps.
NOT_RECORDED = {
    repr((reading.experiment.model, reading.experiment.recipe, reading.together)): result.claim
    for result in claims.recorded()
    if not result.estimate
    for reading in result.claim.paper.readings
}.values()


def test_the_claims_that_no_chapter_runs_run_at_the_quick_scale():
    names = [claim.name for claim in claims.select() if claim.is_headline]
    table = claims.reproduce(*names, seeds=1, verbose=False)
    assert len(table) == len(names)
    assert all(0 <= result.estimate.value <= 100 for result in table)


@pytest.mark.slow
@pytest.mark.parametrize("claim", NOT_RECORDED, ids=lambda claim: claim.name)
def test_a_paper_command_takes_a_few_steps_with_its_full_network(claim, tmp_path):
    statistic = claim.at("paper", seeds=1).varied(lambda e: e.but(epochs=1, batch_size=2), 2)
    for trial in runner.schedule(statistic.readings):
        start = trial.experiment.start and trial.experiment.start.but(epochs=1, batch_size=2)
        trial = replace(trial, experiment=trial.experiment.but(rate=1e-5, start=start))
        record = runner.carry_out(
            trial, replace(easy(4, 2, side=32), name=trial.experiment.data), tmp_path
        )
        assert runner.complete(trial, record)
        assert np.isfinite(record["history"][0]["loss"])
