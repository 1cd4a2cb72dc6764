"""`ppl predict`, `ppl update` and `ppl suggest`, on a saved fit."""

import csv
import json
from pathlib import Path

import pytest

import ppl
from ppl.cli import main
from tests.api.prediction.moments import GROUPS, PLOTS, WALK, fitted, predictive_of


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fitted(GROUPS, PLOTS).save("groups.nc")
    Path("new.csv").write_text("site;dose\nd;9,5\n=a;3\n")
    Path("more.csv").write_text("site,dose,y\nd,4,13.9\nb,2,19\n")

    def run(*words, status=0):
        found = main(words)
        out, err = capsys.readouterr()
        assert found == status, err
        return json.loads(out) if "--json" in words else out or err

    return run


def test_new_rows_as_a_table_as_json_and_as_csv(run):
    asked = ["predict", "groups.nc", "--data", "new.csv", "--seed", "1"]
    assert "effect[=a]" in run(*asked, "--out", "table.csv")
    assert "150 draws" in run(*asked, "--draws", "150")
    summary = run(*asked, "--json", "--out", "draws.csv", "--each-draw")["summary"]
    assert summary["y[0]"]["mean"] == pytest.approx(predictive_of(["d"], [9.5])[0][0], abs=0.1)
    rows = list(csv.DictReader(Path("table.csv").read_text().splitlines()))
    assert float(rows[0]["sd_chance"]) == summary["y[0]"]["sd_chance"]
    assert rows[-1]["Site"] == "'=a"
    assert len(Path("draws.csv").read_text().splitlines()) == 1 + 4000 * 5


def test_a_forecast_under_a_change_from_a_given_step(run):
    fitted(WALK).save("walk.nc")
    change = ["--change", "drift = 10 if drift == drift else 0", "--since", "T=7"]
    summary = run("predict", "walk.nc", "--set", "T=9", *change, "--seed", "1", "--json")["summary"]
    steps = [summary[f"level[{t + 1}]"]["mean"] - summary[f"level[{t}]"]["mean"] for t in (5, 6, 7)]
    assert steps == pytest.approx([ppl.open_fit("walk.nc").mean("drift"), 10, 10], abs=0.1)


def test_scores_updates_and_suggestions(run):
    assert run("predict", "groups.nc", "--data", "more.csv", "--score", "--json")["outliers"] == ["y[1]"]
    assert "effect[d]" in run("update", "groups.nc", "--data", "more.csv", "--draws", "100", "--out", "all.nc")
    assert ppl.open_fit("all.nc")["y"].shape == (1, 100, 7)
    assert run("suggest", "groups.nc", "--data", "new.csv", "--json", "--seed", "1")["best"] == 1
    assert run("suggest", "groups.nc", "--data", "new.csv", "--json", "--maximise", "y")["order"] == [0, 1]


def test_externs_come_from_a_file_and_what_they_print_stays_out(run):
    Path("f.py").write_text("def twice(x):\n    print('called')\n    return 2 * x\n")
    text = "extern fn twice(x) -> real\ndata y: real = 4\nmu ~ Normal(0, 10)\ny ~ Normal(twice(mu), 1)"
    ppl.parse(text, {"twice": lambda x: 2 * x}).given().fit("mh", seed=1, draws=100, warmup=50, chains=1).save("f.nc")
    assert "--functions FILE.py" in run("predict", "f.nc", status=2)
    answer = run("predict", "f.nc", "--functions", "f.py", "--change", "mu=5", "--json", "--seed", "1", status=3)
    assert answer["summary"]["y"]["mean"] == pytest.approx(10, abs=0.4)
    assert answer["problems"] == ppl.open_fit("f.nc").problems


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--change", "slope"], "not NAME=VALUE"),
        (["--change", "slope=1", "--change", "slope=2"], "one name twice"),
        (["--change", "slope=(1"], "<change>:1"),
        (["--score", "--change", "slope=1"], "--score takes none"),
        (["--each-draw"], "needs a file"),
        (["--out", "groups.nc"], "would overwrite"),
        (["--set", "seed=1"], "nothing in the new data"),
    ],
)
def test_a_bad_command_gets_a_message(run, words, cause):
    assert cause in run("predict", "groups.nc", *words, status=2)
