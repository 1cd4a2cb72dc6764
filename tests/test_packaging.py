"""A wheel of this tree works away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.pages import ROOT, readme_example


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def figures(output):
    rows = [line.split() for line in output.splitlines() if line.startswith(("contact", "recovery", "r0"))]
    assert len(rows) == 3
    return {name: (float(mean), float(sd)) for name, mean, sd, *_ in rows}


def test_an_installed_wheel_runs_the_example_of_the_readme(tmp_path):
    site = tmp_path / "site"
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    [wheel] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    away = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert Path(run(sys.executable, "-c", "import ppl; print(ppl.__file__)", **away).strip()).is_relative_to(site)

    arguments, shown = readme_example()
    printed = run(site / "bin/ppl", *arguments, **away)
    assert printed.splitlines()[0] == shown.splitlines()[0]
    # Another processor may round differently, and so take other draws.
    for name, (mean, sd) in figures(shown).items():
        assert figures(printed)[name] == pytest.approx((mean, sd), abs=0.25 * sd)
