"""The manual's code runs and prints what the manual shows, and its references cover the source.

`docs/developing.md` says how each kind of block is run, and how to renew the output that is shown.
"""

import ast
import math
import os
import re
import shlex
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import ppl
from ppl.cli import main
from ppl.cli.arguments import COMMANDS, parser_of
from ppl.inference.methods import METHODS
from tests.pages import ROOT, blocks

PAGES = [str(page.relative_to(ROOT)) for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]]
RUN = {"pml", "python", "sh"}
FOREIGN = {"stan", "py"}  # `py` is Python that calls another library
SHOWN = {"text", "console", "ipython"}  # benchmarks and installs are `console`, and test_magic.py runs `ipython`
BLOCK = re.compile(r"^```(\S*)[^\n]*\n(.*?)^```$(?:\n\n```text\n(.*?)^```$)?", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"[-+]?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]\d+)?")
CODE = r"[a-z]+(-[a-z]+)*"
# Names that the package shares among its own modules.
INTERNAL = {"extended", "need_functions", "main", "equations", "views", "derive", "of", "keys", "draw_rows"}


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


@cache
def source_nodes():
    return [node for path in (ROOT / "ppl").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]


def raised_codes():
    nodes = source_nodes()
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


def run_command(line):
    """It succeeds, unless a comment such as `# exit status 3` follows it."""
    match shlex.split(line, comments=True):
        case ["cd", folder]:
            os.chdir(folder)
        case ["ppl", *arguments]:
            assert main(arguments) == int(line.partition("# exit status ")[2] or 0), line
        case _:
            pytest.fail(f"cannot run `{line}`")


def lines_shown(shown, printed):
    """The printed line with the words of each shown one, in order. `...` stands for any number of lines."""

    def words(line):
        return NUMBER.sub("0", line).split()

    rest, may_skip = iter(filter(str.strip, printed.splitlines())), False
    for line in shown.splitlines():
        if line.strip() in ("", "..."):
            may_skip = may_skip or bool(line.strip())
            yield line
            continue
        real = next((each for each in rest if not may_skip or words(each) == words(line)), "")
        assert words(real) == words(line), f"`{line}` is not next in:\n{printed}"
        may_skip = False
        yield real
    assert may_skip or not list(rest), f"more is printed than is shown:\n{printed}"


def check_output(shown, printed):
    """Figures need only be near, since another kind of processor gives other draws. A row's sd is its unit."""
    sd_column = None
    for line, real in zip(shown.splitlines(), lines_shown(shown, printed), strict=True):
        cells = line.split()
        in_table = sd_column and len(cells) > -sd_column and NUMBER.fullmatch(cells[sd_column])
        slack = max(0.2, 0.2 * figure(cells[sd_column]) if in_table else 0)
        for old, new in zip(NUMBER.findall(line), NUMBER.findall(real), strict=True):
            near = math.isclose(figure(old), figure(new), rel_tol=0.3, abs_tol=slack)
            assert near, f"{old} is now {new} in:\n{printed}"
        if cells[:2] == ["mean", "sd"] or not cells:
            sd_column = 1 - len(cells) if cells else None


def figure(text):
    return float(text.replace(",", ""))


@pytest.mark.parametrize("page", [page for page in PAGES if RUN & {language for language, _ in blocks(page)}])
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    names, is_update = {}, bool(os.environ.get("PPL_UPDATE_DOCS"))
    runners = {"pml": run_program, "sh": run_command, "python": lambda text: exec(text, names)}

    def run(block):
        language, text, shown = block.groups()
        if language not in RUN or text.startswith("python3 -m venv"):  # test_packaging.py installs
            return block[0]
        for step in text.splitlines() if language == "sh" else [text]:
            capsys.readouterr()
            runners[language](step)
        if shown is None:
            return block[0]
        out, errors = capsys.readouterr()
        printed = out or errors
        if is_update:
            shown = "".join(f"{line}\n" for line in lines_shown(shown, printed)) if shown else printed
        check_output(shown, printed)
        return f"{block.string[block.start() : block.start(3)]}{shown}```"

    written = read(page)
    if (updated := BLOCK.sub(run, written)) != written:
        (ROOT / page).write_text(updated, encoding="utf-8")


@pytest.mark.parametrize("shown", ["mean 9.0\n...", "sd 4.0\n...", "mean 4.0", "ESS 1,000", "...\nESS 1,000\nmean 4.0"])
def test_output_that_is_not_printed_is_caught(shown):
    printed = "mean  4.1\n\nESS  1,100\n"
    check_output("mean 4.0\nESS 1,000", printed)
    with pytest.raises(AssertionError):
        check_output(shown, printed)


def test_every_block_says_what_it_holds():
    kinds = [(page, block[1]) for page in PAGES for block in BLOCK.finditer(read(page))]
    assert not [(page, kind) for page, kind in kinds if kind not in RUN | FOREIGN | SHOWN and kind[:1] != "{"]


def test_the_reference_has_each_command_with_exactly_its_flags():
    rows = dict(re.findall(r"^\| \[`ppl (\w+)[^`]*`\].*\|(.*)\|$", read("docs/command-line.md"), re.MULTILINE))
    listed = {name: set(re.findall(r"--[\w-]+", flags)) for name, flags in rows.items()}
    assert listed == {name: set(parser_of(name).flags()) - {"-h", "--help"} for name in COMMANDS}


def test_the_reference_has_each_public_name():
    sections = dict(re.findall(r"^## (.*?)$(.*?)(?=^## |\Z)", read("docs/python.md"), re.MULTILINE | re.DOTALL))
    assert not [name for name in ppl.__all__ if not re.search(rf"`ppl\.{name}\b", read("docs/python.md"))]
    for each in ppl.Program, ppl.Model, ppl.Fit:
        listed = re.findall(r"`(\w+)", "".join(re.findall(r"^\|[^|]*", sections[each.__name__], re.MULTILINE)))
        assert not {name for name in vars(each) if name[0] != "_"} - INTERNAL - set(listed)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_leads_to_a_page_with_its_options(method):
    [page] = re.findall(rf"^\| \[[^]]*`{method}`[^]]*\]\(([^)#]+)", read("docs/methods/index.md"), re.MULTILINE)
    assert not [name for name in METHODS[method].options() if f"`{name}`" not in read(f"docs/methods/{page}")]


def test_each_problem_is_quoted_in_the_words_of_the_source():
    texts = "\n".join(str(node.value) for node in source_nodes() if isinstance(node, ast.Constant))
    quotes = re.findall(r"“(.*?)”", read("docs/problems.md"))
    assert quotes
    assert not [quote for quote in quotes if quote not in texts]


def test_the_links_of_the_readme_lead_somewhere():
    links = re.findall(r"\]\(([^)#:]+)[)#]", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert links
    assert not [link for link in links if not (ROOT / link).exists()]


def test_ci_runs_the_test_command_of_the_readme():
    [command] = [text for _, text in blocks("README.md") if "pytest" in text]
    assert command in (ROOT / ".ci/run").read_text(encoding="utf-8")
