"""A parsed program, before it has any data."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ppl.api.model import Model
from ppl.check.program import check, requests_of
from ppl.check.without_data import check_without_data
from ppl.data.dataset import Dataset
from ppl.data.supply import Inputs, Replay
from ppl.errors import ModelError
from ppl.passes.routines import verify
from ppl.syntax import modules, nodes

TEXT = "<program>"


class Program:
    def __init__(self, loaded: Sequence[nodes.Module]) -> None:
        self._modules = loaded

    def given(self, /, *sources: object, **values: object) -> Model:
        """The model of these data: paths, mappings and data frames, and then single entries by name."""
        return self._model(Inputs(requests_of(self._modules[0]), sources, values))

    def check(self) -> None:
        """Raises any error of names, types and named shapes. `given` checks these, and all that needs data."""
        with _within_depth():
            check_without_data(self._modules)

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

    def _model(self, supply: Inputs | Replay) -> Model:
        with _within_depth():
            checked = check(self._modules, supply)
            supply.finish()
            verify(checked.equations)
        return Model(self, checked)


def load(path: str | os.PathLike[str]) -> Program:
    """The program in a `.pml` file, with the files that it imports."""
    file = Path(os.path.realpath(path))
    return Program(modules.load(file.name, modules.folder_reader(file.parent)))


def parse(text: str) -> Program:
    """The program in a string. It has no folder, so it cannot import."""
    if not isinstance(text, str):
        raise ModelError(
            "unreadable-program", f"a program is text, not a {type(text).__name__}", hint="for a file, use `load`"
        )
    return Program(modules.load(TEXT, {TEXT: text}.__getitem__))


def restore(sources: Mapping[str, str], dataset: Dataset) -> Model:
    """The model of a saved fit."""
    return Program(modules.load(next(iter(sources)), sources.__getitem__))._model(Replay(dataset))


@contextmanager
def _within_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        hint = "name some parts of the longest expression at the top level"
        raise ModelError(
            "nesting-too-deep", "with its functions inlined, the program nests too deeply", hint=hint
        ) from None
