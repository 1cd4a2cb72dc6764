"""A source archive of this tree makes a wheel, which works away from the checkout."""

import os
import re
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import pytest

import ppl
from tests.pages import ROOT, readme_example


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def figures(output):
    rows = [line.split() for line in output.splitlines() if line.startswith(("contact", "recovery", "r0"))]
    assert len(rows) == 3
    return {name: (float(mean), float(sd)) for name, mean, sd, *_ in rows}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """The source archive, unpacked."""
    folder = tmp_path_factory.mktemp("archive")
    run(sys.executable, "-m", "hatchling", "build", "--target", "sdist", "--directory", folder, cwd=ROOT)
    name = f"pml_ppl-{ppl.__version__}"
    with tarfile.open(folder / f"{name}.tar.gz") as packed:
        packed.extractall(folder, filter="data")
    return folder / name


@pytest.fixture(scope="module")
def site(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder, cwd=archive)
    [wheel] = folder.glob("*-py3-none-any.whl")
    site = folder / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel)
    return site


def files(folder, pattern="**/*"):
    return {path.relative_to(folder) for path in folder.glob(pattern) if path.is_file() and path.suffix != ".pyc"}


def test_the_source_archive_has_no_stray_files(archive):
    assert {path.name for path in archive.iterdir()} == {
        *(".ci", "benchmarks", "docs", "examples", "grammar", "ppl", "tests"),
        *(".gitignore", "CHANGELOG.md", "PKG-INFO", "README.md", "pyproject.toml"),
    }
    assert not [path for path in archive.rglob("*") if path.name in ("__pycache__", "_build")]
    assert {path.parts[0] for path in files(archive, "**/*.nc")} == {"tests"}


def test_the_wheel_has_the_package_the_grammar_and_the_examples(site):
    grammar = {"grammar" / path for path in files(ROOT / "grammar")}
    examples = {"examples" / path for path in files(ROOT / "examples", "*/*") | {Path("README.md")}}
    assert files(site / "ppl") == {Path("py.typed"), *files(ROOT / "ppl"), *grammar, *examples}
    assert {path.name for path in site.iterdir()} == {"bin", "ppl", f"pml_ppl-{ppl.__version__}.dist-info"}


def test_one_version_is_told_everywhere():
    assert f"\n## {ppl.__version__}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert f'"version": "{ppl.__version__}"' in (ROOT / "grammar/package.json").read_text(encoding="utf-8")


def test_each_extra_that_an_error_names_can_be_installed_and_is_in_the_manual():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "ppl").rglob("*.py"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/install.md").read_text(encoding="utf-8"), re.MULTILINE)
    named = set(re.findall(r'\bextra\("(\w+)"', sources))
    assert named == project["optional-dependencies"].keys() - {"test", "dev"} == set(listed)


def test_an_installed_wheel_runs_the_example_of_the_readme(site, tmp_path):
    away = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert Path(run(sys.executable, "-c", "import ppl; print(ppl.__file__)", **away).strip()).is_relative_to(site)
    run(site / "bin/ppl", "example", "influenza", "examples/influenza", **away)
    assert "Token.Name.Class" in run(sys.executable, "-m", "pygments", "-fraw", "examples/influenza/model.pml", **away)

    arguments, shown = readme_example()
    printed = run(site / "bin/ppl", *arguments, **away)
    assert printed.splitlines()[0] == shown.splitlines()[0]
    # Another processor may round differently, and so take other draws.
    for name, (mean, sd) in figures(shown).items():
        assert figures(printed)[name] == pytest.approx((mean, sd), abs=0.25 * sd)
