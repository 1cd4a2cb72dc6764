"""A parsed program, before it has any data."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.check.context import Host
from ppl.check.functions.extern_simulators import Batched
from ppl.check.program import check, requests_of
from ppl.check.without_data import check_without_data
from ppl.data.dataset import Dataset
from ppl.data.supply import Inputs, Replay
from ppl.errors import ModelError, Place, did_you_mean
from ppl.ir.model import Equations
from ppl.ir.rewriting import depth
from ppl.ir.statements import Routine, operands
from ppl.passes.draft import draft_of
from ppl.passes.finishing.pipeline import finish
from ppl.passes.routines import verify
from ppl.syntax import modules, nodes

if TYPE_CHECKING:
    from ppl.check.extension import Extension
    from ppl.display.graph import Graph

TEXT = "<program>"
MOST_DEPTH, FRAMES_EACH_LEVEL = 600, 16  # later stages recurse into expressions, and derivatives are deeper still
Functions = Mapping[str, Callable[..., Any]]


class Program:
    def __init__(self, loaded: Sequence[nodes.Module], functions: Functions | None = None) -> None:
        self._modules, self.functions = loaded, {} if functions is None else functions
        declared = (node for module in loaded for node in module.body if isinstance(node, nodes.Extern))
        self.externs = {node.name.name: node for node in declared}
        if not isinstance(self.functions, Mapping) or not all(map(callable, self.functions.values())):
            raise ModelError("unbound-extern", "`functions` must map names to Python functions")
        for name in self.functions.keys() - self.externs.keys():
            hint = did_you_mean(str(name), self.externs) or f"declare it, as in `extern fn {name}(x) -> real`"
            raise ModelError("unbound-extern", f"the program has no extern `{name}`", hint=hint)
        for name, function in self.functions.items():
            if isinstance(function, Batched) and not self.externs[name].is_simulator:
                message = f"`{name}` is batched, which only an `extern simulator` can be"
                raise ModelError("unbound-extern", message, self.externs[name].name.place)

    def given(self, /, *sources: object, **values: object) -> Model:
        """The model of these data: paths, mappings and data frames, and then single entries by name."""
        self.need_functions("load")
        return _model(self, self._modules, Inputs(requests_of(self._modules[0]), sources, values))

    def extended(
        self, supply: Replay, extension: "Extension | None" = None, statements: Sequence[nodes.Statement] = ()
    ) -> Model:
        """The model of a fit's data with more after them. The statements go after the program's own."""
        main = replace(self.main, body=(*self.main.body, *statements))
        return _model(self, [main, *self._modules[1:]], supply, extension)

    def need_functions(self, opener: str) -> None:
        for name, node in self.externs.items():
            if name not in self.functions:
                hint = f'give `--functions FILE.py`, or in Python `ppl.{opener}(path, functions={{"{name}": ...}})`'
                raise ModelError("unbound-extern", f"no Python function is bound to `{name}`", node.name.place, hint)

    def check(self) -> None:
        """Raises any error of names, types and named shapes. `given` checks these, and all that needs data."""
        with _within_depth():
            check_without_data(self._modules, _host(self.externs, {}))

    def graph(self) -> "Graph":
        """The plate diagram, with no sizes."""
        from ppl.display.graph import graph_of

        with _within_depth():
            return graph_of(self.main, check_without_data(self._modules, _host(self.externs, {})))

    @property
    def main(self) -> nodes.Module:
        return self._modules[0]

    @property
    def sources(self) -> dict[str, str]:
        """The text of the main file, and then of each that it imports."""
        return {module.source.name: module.source.text for module in self._modules}

    @property
    def needs_data(self) -> bool:
        return any(
            (isinstance(node, nodes.Data) and node.default is None)
            or (isinstance(node, nodes.Dim) and node.value is None)
            for node in self._modules[0].body
        )

    def __repr__(self) -> str:
        return f"<Program {self._modules[0].source.name}>"

    def _repr_html_(self) -> str:
        from ppl.display.notebook import beside_diagram

        return beside_diagram(f"Program {self.main.source.name}", self.sources, self.graph)

    if not TYPE_CHECKING:  # which would take any name for an attribute

        def __getattr__(self, name):
            if not name.startswith("_") and (hasattr(Model, name) or hasattr(Fit, name)):
                steps = f"given({'data' * self.needs_data}){'.fit()' * (not hasattr(Model, name))}"
                raise AttributeError(f"a Program has no `{name}`: write `program.{steps}.{name}`")
            return object.__getattribute__(self, name)


def _model(
    program: Program,
    loaded: Sequence[nodes.Module],
    supply: Inputs | Replay,
    extension: "Extension | None" = None,
    is_restored: bool = False,
) -> Model:
    with _within_depth():
        checked = check(loaded, supply, _host(program.externs, program.functions), extension)
        if checked.gap and not is_restored:  # a saved fit opens whole, whatever has since come to be doubted
            raise checked.gap
        supply.finish(checked.stepped)
        for each in checked.equations.equations:
            if any(depth(root) > MOST_DEPTH for part in (*each.scopes[-1:], each.action) for root in operands(part)):
                raise _too_deep(each.place)
        verify(checked.equations)
    return Model(program, checked)


def _host(externs: Iterable[str], functions: Functions) -> Host:
    return Host({name: functions.get(name, _unbound) for name in externs}, _routine_of)


def _unbound(*_: object, **__: object) -> None:
    raise LookupError("a saved fit holds no Python functions")


def _routine_of(equations: Equations, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Routine:
    return finish(replace(draft_of(equations), inputs=inputs, outputs=outputs))


def load(path: str | os.PathLike[str], functions: Functions | None = None) -> Program:
    """The program in a `.pml` file, with the files that it imports. `functions` binds each `extern`."""
    file = Path(os.path.realpath(path))
    return Program(modules.load(file.name, modules.folder_reader(file.parent)), functions)


def parse(text: str, functions: Functions | None = None) -> Program:
    """The program in a string. It has no folder, so it cannot import."""
    if not isinstance(text, str):
        raise ModelError(
            "unreadable-program", f"a program is text, not a {type(text).__name__}", hint="for a file, use `load`"
        )
    return Program(modules.load(TEXT, {TEXT: text}.__getitem__), functions)


def restore(sources: Mapping[str, str], dataset: Dataset, functions: Functions | None = None) -> Model:
    """The model of a saved fit, or of a fit in another process."""
    loaded = modules.load(next(iter(sources)), sources.__getitem__)
    return _model(Program(loaded, functions), loaded, Replay(dataset), is_restored=True)


@contextmanager
def _within_depth() -> Iterator[None]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), FRAMES_EACH_LEVEL * MOST_DEPTH))
    try:
        yield
    except RecursionError:
        raise _too_deep(None) from None


def _too_deep(place: Place | None) -> ModelError:
    message = f"with its functions inlined, an expression passes the limit of {MOST_DEPTH} operations deep"
    return ModelError("nesting-too-deep", message, place, "name some of its parts at the top level")
