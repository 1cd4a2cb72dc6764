"""Saved fits of real programs. `format-1.nc` stands for users' old files: never write it again."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ppl

OLD_FILE = Path(__file__).with_name("format-1.nc")


def test_a_file_of_format_1_opens_whole():
    fit = ppl.open_fit(OLD_FILE)
    assert (fit.method, fit.seed, fit.options) == ("abc", 2**63 - 1, {"draws": 40, "tolerance": 1})
    assert (fit.diagnostics["simulations"], len(fit.problems)) == (2965, 1)
    assert list(fit) == ["y", "β", "draw", "high"]
    assert fit.mean("β") == pytest.approx([3.339913358868804, 1.7967202752449332], rel=1e-12)
    assert fit["β"][0, -1].tolist() == [3.8300283984215615, 0.994535744472661]
    assert (fit["high"].dtype, fit["y"][0, 0, :2].tolist()) == (bool, [1, 4])
    assert (fit.mean("draw").tolist(), list(fit.posterior.probabilities)) == ([6.5, 3.5], ["high"])
    assert list(fit.summary())[:2] == ["β[York]", "β[Ås]"]


def test_its_program_and_data_make_the_model_again():
    fit = ppl.open_fit(OLD_FILE)
    assert list(fit.model.program.sources) == ["m.pml", "lib.pml"]
    np.testing.assert_array_equal(fit.model.derive("draw", fit.posterior.draws), 2 * fit.posterior.draws["β"])
    np.testing.assert_array_equal(fit.model.given_values["y"], [1, 4, np.nan])


def test_opening_and_summarising_load_no_compiler():
    script = "import ppl, sys; str(ppl.open_fit(sys.argv[1]).summary()); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, OLD_FILE], capture_output=True, text=True, check=True)
    assert not {"ppl.check", "lark", "llvmlite", "xarray"} & set(done.stdout.split())


def test_a_large_array_is_computed_after_reopening_and_the_seed_repeats_the_fit(tmp_path):
    x = np.linspace(0, 1, 30_000)
    fit = ppl.parse("data x: real[N]\nslope ~ Normal(0, 1)\nline = slope * x").given(x=x).fit(chains=1, draws=200)
    fit.save(tmp_path / "fit.nc")
    assert (tmp_path / "fit.nc").stat().st_size < 10**6
    again = ppl.open_fit(tmp_path / "fit.nc")
    np.testing.assert_allclose(again["line"], fit["slope"][..., None] * x)
    np.testing.assert_allclose(again.mean("line"), fit.mean("slope") * x, atol=1e-12)
    repeated = again.model.fit(again.method, seed=again.seed, **again.options)
    np.testing.assert_array_equal(repeated["slope"], fit["slope"])
