"""The manual's code runs, and its list of errors is the source's."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import ppl
from tests.pages import ROOT, blocks

FRAGMENTS = ("distributions", "fits", "functions", "long-runs")  # their snippets do not stand alone
FRAGMENTS += ("abc", "bp", "discrete", "exact", "gibbs", "mcmc", "particle", "synthetic", "vi")
PAGES = [
    str(page.relative_to(ROOT))
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if page.stem not in FRAGMENTS and {language for language, _ in blocks(page)} - {"", "text"} and page.stem != "index"
]
CODE = r"[a-z]+(-[a-z]+)*"


def raised_codes():
    nodes = [node for path in (ROOT / "ppl").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    makers = {"Error", "Fault", "error"}  # a method `error` makes one with its own place
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    while more := {each.name for each in classes if makers & set(map(ast.unparse, each.bases))} - makers:
        makers |= more
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.args]
    firsts = [call.args[0] for call in calls if ast.unparse(call.func).rpartition(".")[2] in makers]
    return {first.value for first in firsts if isinstance(first, ast.Constant) and isinstance(first.value, str)}


def test_each_error_code_has_one_entry_and_each_entry_a_code():
    text = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs/errors").glob("*.md"))
    entries, codes = Counter(re.findall(r"^## `(.*)`$", text, re.MULTILINE)), raised_codes()
    assert not [code for code in codes if not re.fullmatch(CODE, code)]
    assert sorted(codes - entries.keys()) == [], "raised, with no entry"
    assert sorted(entries.keys() - codes) == [], "never raised"
    assert not [code for code, count in entries.items() if count > 1]


def run_program(text):
    """A first line such as `# plants.pml` names a file: one to make, or an example to agree with."""
    if named := re.match(r"# (\S+\.pml)\n", text):
        file = Path(named[1])
        if file.exists():
            assert file.read_text(encoding="utf-8") == text[named.end() :]
        else:
            file.write_text(text, encoding="utf-8")
        ppl.load(file).check()
    else:
        assert ppl.parse(text).given().simulate(5, seed=1)


def run_commands(text):
    for line in text.splitlines():
        if line.startswith("ppl "):
            done = subprocess.run([sys.executable, "-m", *shlex.split(line)], capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    runners = {"pml": run_program, "sh": run_commands, "python": lambda text: exec(text, names)}
    code = [(language, text) for language, text in blocks(page) if language in runners]
    assert code
    for language, text in code:
        runners[language](text)


def test_the_links_of_the_readme_lead_somewhere():
    links = re.findall(r"\]\(([^)#:]+)[)#]", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert links
    assert not [link for link in links if not (ROOT / link).exists()]


def test_ci_runs_the_test_command_of_the_readme():
    [command] = [text for _, text in blocks("README.md") if "pytest" in text]
    assert command in (ROOT / ".ci/run").read_text(encoding="utf-8")
