"""Summaries and draws as CSV, read back by another library."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ppl
from ppl.cli import main
from ppl.results.tidy import csv_text

LABELS = ["<script>", "[red]", 'a"b', "$x$", "=1+1", "a;=1+1", "\x1b[31m"]
MODEL = """data town: Town[N]
data y: real[N]
level[Town] ~ Normal(0, 1)
y ~ Normal(level[town], 1)
draw = level[0] > 0
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def fit():
    return ppl.parse(MODEL).given(town=[*LABELS, "=1+1"], y=[1, 2, 3, 4, 5, 6, 7, None], Town=LABELS).fit(seed=1)


def test_the_files_hold_every_digit(fit):
    fit.summary().to_csv("summary.csv")
    fit.to_csv("draws.csv")
    summary = pd.read_csv("summary.csv", index_col="name")
    assert summary.loc["level[<script>]"].to_dict() == pytest.approx(fit.summary()["level[<script>]"], rel=1e-12)
    assert summary["mean"].iloc[:7].tolist() == pytest.approx(np.arange(1, 8) / 2)
    draws = pd.read_csv("draws.csv")
    assert list(draws) == ["chain", "draw_", *summary.index]
    np.testing.assert_allclose(draws.iloc[:, 2:9], fit["level"][0], rtol=1e-12)
    assert (draws["draw"] == fit["draw"][0]).all()
    np.testing.assert_allclose(draws["y[7]"], fit["y"][0, :, 7], rtol=1e-12)


def test_the_command_gives_the_same_from_a_saved_fit(fit, capsys):
    fit.save("fit.nc")
    fit.summary().to_csv("summary.csv")
    fit.to_csv("draws.csv", "level")
    assert main(["export", "fit.nc"]) == 0
    assert capsys.readouterr().out == Path("summary.csv").read_text()
    assert main(["export", "fit.nc", "--draws", "--only", "level", "--out", "again.csv"]) == 0
    assert Path("again.csv").read_text() == Path("draws.csv").read_text()
    for words in "--out fit.nc", "--out no/folder.csv", "--only levle --draws --out again.csv":
        assert main(["export", "fit.nc", *words.split()]) == 2
    assert Path("again.csv").read_text() == Path("draws.csv").read_text()


def test_a_fit_with_problems_is_written_and_says_so(capsys):
    ppl.parse("x ~ Cauchy(0, 1)\nfactor -abs(x)").given().fit("nuts", draws=20, seed=1).save("fit.nc")
    assert main(["export", "fit.nc", "--draws"]) == 3
    out, err = capsys.readouterr()
    assert (len(out.splitlines()), err[:8]) == (81, "problem:")


def test_a_label_is_written_in_place_of_its_position():
    text = 'dim Kind = ["=1+1", "b"]\ndata kind: Kind[N]\nkind[N] ~ Categorical([0.75, 0.25])'
    fit = ppl.parse(text).given(kind=["b", None]).fit(seed=1)
    fit.summary().to_csv("summary.csv")
    fit.to_csv("draws.csv")
    [row] = pd.read_csv("summary.csv").to_dict("records")
    assert row == {"name": "kind[1]", "likeliest": "'=1+1", "probability": pytest.approx(0.75)}
    assert set(pd.read_csv("draws.csv")["kind[1]"]) == {"'=1+1", "b"}


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("label", [*LABELS, "+1", "-a", "@SUM(1)", " =1", "\t=1", "a\r=1", 'a;"=1"'])
def test_no_cell_of_text_starts_a_formula(label, separator):
    text = "".join(csv_text([[label, f"x[{label}]", 1.5]]))
    [cells] = csv.reader(io.StringIO(text), delimiter=separator)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert text.rstrip("\n").isprintable()


def test_other_text_and_negative_numbers_are_left_alone():
    row = ["<script>", "[red]", 'a"b', "$x$", "a-b", -1.5]
    assert list(csv.reader(csv_text([row]))) == [list(map(str, row))]


def test_labels_stay_text_in_the_terminal_and_the_notebook(fit):
    printed, shown = str(fit.summary()), fit._repr_html_()
    assert all(f"level[{each}]" in printed for each in ["<script>", "[red]", r'"a\"b"', "$x$", "=1+1", r"\x1b[31m"])
    assert "level[&lt;script&gt;]" in shown
    assert "<script" not in shown
