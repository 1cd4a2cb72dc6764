"""The commands, from files to text and exit status."""

import csv
import errno
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import ppl
from ppl.api.model import Model
from ppl.cli import main

MODEL = """import "lib.pml"
data town: Town[N]
data y: real[N]
data noise: real = 1
level[Town] ~ Normal(0, 1)
y ~ Normal(level[town], noise)
doubled = twice(level)
"""
FIT = "fit m.pml --data d.csv --seed 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.pml").write_text(MODEL)
    Path("lib.pml").write_text("fn twice(x) { return 2 * x }")
    Path("d.csv").write_text("town,y\n=1+1,3\n[red],-1\n[red],-2\n")


@pytest.fixture
def run(capsys):
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_fit_prints_a_table_and_saves(run):
    status, out, err = run(f"{FIT} --method nuts --out fit.nc")
    assert (status, err) == (0, "")
    assert out == f"{ppl.open_fit('fit.nc').summary()}\n"
    assert all(word in out for word in ["nuts", "R-hat", "level[=1+1]", "doubled[[red]]"])


def test_json_has_the_conjugate_posterior(run):
    status, out, _ = run(f"{FIT} --json --set noise=0.5 --method nuts --draws 2000 --target-accept 0.9")
    result = json.loads(out, parse_constant=pytest.fail)
    assert (status, result["method"], result["problems"], result["log_evidence"]) == (0, "nuts", [], None)
    assert result["diagnostics"]["divergences"] == 0
    row = result["summary"]["level[[red]]"]
    assert (row["mean"], row["sd"]) == pytest.approx((-12 / 9, 1 / 3), abs=0.02)


def test_a_fit_with_problems_is_written_and_exits_3(run):
    status, out, _ = run(f"{FIT} --method nuts --draws 10 --out fit.nc")
    assert (status, "problem:" in out) == (3, True)
    assert ppl.open_fit("fit.nc")["level"].shape[1:] == (10, 2)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit absent.pml", "absent.pml"),
        ("fit m.pml", "m.pml:2:"),
        ("fit m.pml --data absent.csv", "absent.csv"),
        (f"{FIT} --drwas 5", "did you mean `draws`"),
        (f"{FIT} --draws many", "draws"),
        (f"{FIT} --draws", "draws"),
        (f"{FIT} --method nut", "did you mean `nuts`"),
        (f"{FIT} --jsno", "did you mean `--json`"),
        (f"{FIT} --progress 1", "--progress"),
        (f"{FIT} --self 1", "self"),
        (f"{FIT} --set nose=2", "noise"),
        (f"{FIT} --set self=2", "self"),
        (f"{FIT} --cores 0", "cores"),
        ("simulate m.pml --data d.csv --only levle", "did you mean `level`"),
        ("simulate m.pml --data d.csv --draws -1", "-1"),
    ],
)
def test_a_fault_is_one_message(run, line, words):
    status, out, err = run(line)
    assert (status, out, err.count("error:")) == (2, "", 1)
    assert words in err


@pytest.mark.parametrize("out", ["m.pml", "lib.pml", "./d.csv", "link", "absent/fit.nc", "."])
def test_a_bad_out_is_refused_before_the_fit(run, monkeypatch, out):
    Path("link").symlink_to("d.csv")
    monkeypatch.setattr(Model, "fit", lambda *_, **__: pytest.fail("the fit began"))
    status, _, err = run(f"{FIT} --out {out}")
    assert (status, "choose another path" in err) == (2, True)
    assert sorted(path.name for path in Path().iterdir()) == ["d.csv", "lib.pml", "link", "m.pml"]


def test_ctrl_c_saves_the_draws_so_far_to_a_fresh_file(run, monkeypatch):
    pressed = []

    def press(stage, done, total):
        if stage == "sampling" and done > 100 and not pressed:
            pressed.append(stage)
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr("ppl.cli.fitting.progress_bar", lambda: nullcontext(press))
    Path("m-interrupted.nc").write_text("earlier")
    Path("m.pml").write_text(MODEL.replace("y ~ Normal(", "y ~ Cauchy("))
    Path("d.csv").write_text("town,y\n" + "".join(f"a,{y}\n" for y in np.linspace(-1, 1, 2000)))  # so draws are dear
    status, out, err = run(f"{FIT} --method nuts --chains 1 --draws 2e6")
    assert (status, "m-interrupted-2.nc" in err, "interrupted" in out) == (130, True, True)
    assert 100 <= ppl.open_fit("m-interrupted-2.nc")["level"].shape[1] < 2e6
    assert Path("m-interrupted.nc").read_text() == "earlier"


def test_ctrl_c_keeps_the_work_of_an_update(run, monkeypatch):
    pressed = []

    def press(stage, done, total):
        if stage == "sampling" and done and not pressed:
            pressed.append(stage)
            signal.raise_signal(signal.SIGINT)

    run(f"{FIT} --out first.nc")
    Path("more.csv").write_text("town,y\nb,2\n")
    monkeypatch.setattr("ppl.cli.fitting.progress_bar", lambda: nullcontext(press))
    assert run("update first.nc --data more.csv --method nuts --chains 1 --cores 1")[0] == 130
    assert ppl.open_fit("first-interrupted.nc").dataset.arrays["y"].tolist() == [3, -1, -2, 2]


def test_what_a_derived_value_prints_stays_out_of_the_json(run):
    Path("m.pml").write_text("extern fn f(x) -> real\nx ~ Normal(0, 1)\nderived = f(x)")
    Path("f.py").write_text("def f(x):\n    print('called')\n    return x\n")
    _, out, err = run("fit m.pml --functions f.py --draws 10 --json")
    assert (list(json.loads(out)["summary"]), "called" in err) == (["x", "derived"], True)


def test_the_summary_outlives_a_save_that_fails(run, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(FIT)
    monkeypatch.setattr(os, "fsync", fail)
    status, out, err = run(f"{FIT} --out fit.nc")
    assert (status, "level[=1+1]" in out, "No space left" in err) == (2, True, True)


def test_a_fit_that_cannot_go_where_it_was_meant_to_is_kept(run, monkeypatch):
    Path("results").mkdir()
    monkeypatch.setattr("ppl.cli.fitting.progress_bar", lambda: nullcontext(Path("results").rmdir()))
    status, out, err = run(f"{FIT} --out results/fit.nc")
    assert (status, "saved in m-rescued.nc" in err, "cannot write results/fit.nc" in err) == (2, True, True)
    assert out == f"{ppl.open_fit('m-rescued.nc').summary()}\n"


@pytest.mark.skipif(sys.platform != "win32", reason="other systems can replace a file that is open")
def test_a_file_that_is_open_is_refused_before_the_fit(run):
    with Path("fit.nc").open("wb"):
        status, out, err = run(f"{FIT} --out fit.nc")
    assert (status, out, "cannot write fit.nc" in err) == (2, "", True)


def test_check_shows_shapes_and_methods(run):
    status, out, _ = run("check m.pml --data d.csv")
    rows = {words[0]: words[1:] for line in out.splitlines() if (words := line.split())}
    assert status == 0
    assert rows["Town"] == ["2", "=1+1,", "[red]"]
    assert (rows["level"], rows["y"]) == (["real[Town]", "unknown"], ["real[N]", "observed"])
    assert (rows["auto"][0], rows["nuts"]) == ("exact", ["yes"])
    assert "~ Normal" not in out
    assert "~ Normal" in run("check m.pml --data d.csv --ir")[1]


def test_check_without_data_finds_what_it_can(run):
    assert run("check m.pml")[0] == 0
    Path("m.pml").write_text(MODEL.replace("twice(level)", "twice(levle)"))
    status, _, err = run("check m.pml")
    assert (status, "m.pml:7:" in err, "did you mean `level`" in err) == (2, True, True)


def test_simulate_gives_the_same_values_as_csv_json_and_python(run):
    line = "simulate m.pml --data d.csv --draws 3 --seed 5"
    expected = ppl.load("m.pml").given("d.csv").simulate(3, seed=5)
    np.testing.assert_array_equal(json.loads(run(f"{line} --json")[1])["y"], expected["y"])
    status, out, _ = run(line)
    rows = [row for row in csv.DictReader(io.StringIO(out)) if row["variable"] == "level"]
    assert [float(row["value"]) for row in rows] == expected["level"].ravel().tolist()
    assert [(row["draw"], row["Town"], row["N"]) for row in rows[2:4]] == [("1", "'=1+1", ""), ("1", "[red]", "")]
    assert run(f"{line} --out s.csv") == (status, "", "") == (0, "", "")
    assert Path("s.csv").read_text() == out


def test_simulate_holds_what_is_fixed(run):
    out = run("simulate m.pml --data d.csv --fix level=[1,2] --only doubled --json")[1]
    assert json.loads(out) == {"doubled": [[2, 4]]}


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "ppl", "simulate", "m.pml", "--data", "d.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_redirected_output_has_the_bytes_of_a_file(monkeypatch):
    Path("d.csv").write_text("town,y\nŁódź,3\n", encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(piped := io.BytesIO(), "cp1252", newline="\r\n"))
    command = ["simulate", "m.pml", "--data", "d.csv", "--seed", "1"]
    assert main(command) == main([*command, "--out", "s.csv"]) == 0
    assert piped.getvalue() == Path("s.csv").read_bytes()
    assert "Łódź".encode() in piped.getvalue()


def test_a_warning_is_one_line(run):
    Path("m.pml").write_text("s ~ Normal(0, 1)\nx ~ Normal(0, s)")
    status, _, err = run("simulate m.pml --draws 20 --seed 1")
    assert (status, err.startswith("warning: m.pml:2:"), err.count("\n")) == (0, True, 1)
