"""Imports run one way, are all declared, and leave heavy libraries off the path of a fit."""

import ast
import re
import subprocess
import sys
import tomllib

from tests.pages import ROOT

# Each may import those after it.
LAYERS = [
    *("__main__", "cli", "__init__", "api", "workflow", "inference", "results", "native", "passes", "check"),
    *("evaluate", "data", "library", "ir", "syntax", "blas", "memory", "cache", "arrays", "errors"),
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
        for module, name in imports(for_typing=False)
        if name[0] == "ppl" and depth(name) < depth(module)
    }
    assert not upward


def test_the_dependencies_are_the_libraries_that_the_source_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["dask"]]
    declared = {re.match(r"[\w-]+", each)[0] for each in wanted}
    assert declared == {name[0] for _, name in imports(for_typing=True)} - sys.stdlib_module_names - {"ppl"}


def test_a_plain_fit_imports_no_heavy_library():
    script = """
import sys, ppl
fit = ppl.load("examples/schools/model.pml").given("examples/schools/data.csv").fit(seed=1)
assert fit.method == "nuts" and str(fit.summary())
print(*sys.modules)
"""
    # The first fit on a machine compiles the samplers, for which it needs Numba.
    for _ in range(2):
        done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert {"scipy", "pandas", "xarray", "numba"} & set(done.stdout.split()) == set()
