"""`ppl compare` and `ppl criticise`, from saved fits to text and exit status."""

import json
from pathlib import Path

import numpy as np
import pytest

import ppl
from ppl.cli import main

HEAD = "data x: real[N]\ndata y: real[N]\n"
MODELS = {
    "line": HEAD + "b ~ Normal(0, 5)\ny ~ Normal(b * x, 1)",
    "level": HEAD + "b ~ Normal(0, 5)\ny[N] ~ Normal(b, 1)",
    "flat": HEAD + "b ~ Flat()\ny ~ Normal(b * x, 1)",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("fits"), np.linspace(-1, 1, 40)
    y = 4 * x + np.random.default_rng(1).normal(size=40)
    for name, source in MODELS.items():
        (folder / f"{name}.pml").write_text(source)
        ppl.load(folder / f"{name}.pml").given(x=x, y=y).fit(seed=1).save(folder / f"{name}.nc")
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    return lambda command: (main(command.split()), *capsys.readouterr())


def test_compare_ranks_and_predicts(run):
    status, out, _ = run("compare level.nc line.nc")
    assert (status, out.splitlines()[1][:20]) == (0, "`line` predicts best")
    status, out, _ = run("compare level.nc line.nc --by evidence --set x=[2] --change b=1 --out p.csv --json")
    found = json.loads(out)
    assert (status, found["best"], found["models"]["line"]["weight"]) == (0, "line", pytest.approx(1))
    assert found["prediction"]["y[0]"]["mean"] == pytest.approx(2, abs=0.1)
    assert "mean" in Path("p.csv").read_text()


def test_criticise_exits_with_3_on_a_finding(run):
    status, out, _ = run("criticise line.nc")
    assert (status, out.count("predictive check, from"), "outweigh" in out) == (0, 2, True)
    status, out, _ = run("criticise level.nc --json")
    found = json.loads(out)
    assert (status, found["posterior"]["rows"]["y: sd"]["verdict"]) == (3, "data higher")
    assert found["posterior"]["findings"][0] in found["findings"]
    assert run("criticise line.pml --set x=[1,2] --set y=[900,900] --seed 1")[0] == 3


def test_a_check_that_has_no_meaning_is_skipped_with_its_reason(run):
    status, out, _ = run("criticise flat.nc")
    assert (status, "No prior predictive check: `Flat` is improper" in out) == (0, True)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("compare line.nc", "two or more"),
        ("compare line.nc line.pml", "unreadable-fit"),
        ("compare line.nc level.nc --by waic", "`loo` or `evidence`"),
        ("compare line.nc level.nc --out level.nc", "overwrite"),
        ("criticise flat.pml --set x=[1]", "improper"),
        ("criticise line.nc --draws 0", "above zero"),
        ("criticise line.nc --set x=[1]", "its own data"),
    ],
)
def test_refusals(run, command, cause):
    status, out, err = run(command)
    assert (status, out, cause in err) == (2, "", True), err
