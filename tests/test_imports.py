"""Imports run one way, are all declared, and leave heavy libraries off the path of a fit."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.pages import ROOT

# Each may import those after it.
LAYERS = [
    *("__main__", "cli", "__init__", "workflow", "api", "display", "inference", "results", "native", "passes", "check"),
    *("evaluate", "data", "library", "ir", "syntax", "blas", "memory", "cache", "extras", "arrays", "errors"),
    *("shipped", "processes", "threads"),
]


def imported(node, *, for_typing):
    match node:
        case ast.Import(names):
            yield from (each.name for each in names)
        case ast.ImportFrom(module, names, level):
            assert not level, "imports are absolute"
            yield from (f"{module}.{each.name}" for each in names)
        case ast.If(test=ast.Name("TYPE_CHECKING")) if not for_typing:
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from imported(child, for_typing=for_typing)


def imports(*, for_typing):
    for path in sorted((ROOT / "ppl").rglob("*.py")):
        for name in imported(ast.parse(path.read_bytes()), for_typing=for_typing):
            yield path.relative_to(ROOT).with_suffix("").parts, name.split(".")


def test_imports_run_down_the_layers():
    def depth(parts):
        is_module = parts[1:] and any((ROOT / "ppl" / f"{parts[1]}{suffix}").exists() for suffix in ("", ".py"))
        return LAYERS.index(parts[1] if is_module else "__init__")

    upward = {
        f"{'.'.join(module)} imports {'.'.join(name[:3])}"
        for module, name in imports(for_typing=True)
        if name[0] == "ppl" and depth(name) < depth(module)
    }
    assert not upward


def module_of(parts):
    """The longest start of a dotted name that is a file or a package."""
    while not any(ROOT.joinpath(*parts).with_suffix(suffix).exists() for suffix in ("", ".py")):
        parts = parts[:-1]
    return tuple(part for part in parts if part != "__init__")


# Their methods lead on to modules that take a fit or a model, which they import only when called.
FACADES = [("ppl", "api", name) for name in ("fit", "model", "saved")]
# Its built-in functions and its expressions call each other, though no two of their modules do.
ENTWINED = ("check",)


@pytest.mark.parametrize("depth", [None, 3], ids=["modules", "packages"])
def test_no_imports_go_round_in_a_circle(depth):
    """Those inside functions count too."""
    needs = defaultdict(set)
    for module, name in imports(for_typing=False):
        if name[0] == "ppl" and module not in FACADES and not (depth and module[1] in ENTWINED):
            importer, target = module_of(module)[:depth], module_of(name)[:depth]
            needs[importer] |= {target} - {importer}
    TopologicalSorter(needs).prepare()


def test_no_private_name_is_imported():
    assert not [
        (module, name) for module, name in imports(for_typing=True) if name[0] == "ppl" and re.match("_[^_]", name[-1])
    ]


def test_the_methods_never_see_the_program():
    compiler = [["ppl", name] for name in ("syntax", "ir", "check", "passes")]
    assert not [
        (module, name) for module, name in imports(for_typing=True) if module[1] == "inference" and name[:2] in compiler
    ]


def test_the_dependencies_are_the_libraries_that_the_source_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [
        each
        for name, names in project["optional-dependencies"].items()
        if name not in ("test", "dev")
        for each in names
    ]
    core, optional = (
        {re.match(r"[\w-]+", each)[0].removeprefix("faust-").replace("-", "_") for each in names}
        for names in (project["dependencies"], extras)
    )
    used = {name[0] for _, name in imports(for_typing=True)} - sys.stdlib_module_names - {"ppl"}
    assert core <= used <= core | optional


HEAVY = ("scipy", "pandas", "xarray", "numba", "rich", "h5py", "cloudpickle")
OTHER_VIEWS = ("solutions", "finite", "factors", "conditionals", "particle", "external")
NEVER_USED = ("api.simulate", "api.remote", *(f"api.views.{name}" for name in OTHER_VIEWS))
COUNTS = """data y: int = 4
simulator count(rate) {
    n ~ Poisson(rate)
    return n
}
rate ~ Gamma(2, 1)
y ~ count(rate)
"""


@pytest.mark.parametrize(
    ("method", "unused"),
    [
        ("nuts", ("api.views.simulator", "passes.likelihood_free", "inference.abc")),
        ("abc", ("api.views.density", "passes.closed_forms", "inference.mcmc")),
    ],
)
def test_a_plain_fit_imports_only_what_it_uses(tmp_path, method, unused):
    (tmp_path / "counts.pml").write_text(COUNTS)
    schools = ["examples/schools/model.pml", "--data", "examples/schools/data.csv"]
    files = schools if method == "nuts" else [str(tmp_path / "counts.pml")]
    # The first fit on a machine compiles the samplers, for which it needs Numba.
    for _ in range(2):
        command = [sys.executable, "-X", "importtime", "-m", "ppl", "fit", *files, "--seed", "1"]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert (done.returncode, done.stdout.partition(":")[0]) == (0, method), done.stderr[-1000:]
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {*HEAVY, *(f"ppl.{name}" for name in (*NEVER_USED, *unused))}
