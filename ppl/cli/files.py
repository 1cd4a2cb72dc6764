"""The files that a command reads, and the one that it may write."""

import os
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.api.program import Program
from ppl.cli.functions import open_program
from ppl.cli.output import show
from ppl.data.files.address import address_of
from ppl.errors import OptionError
from ppl.results.atomic import check_writable

FilePath = str | os.PathLike[str]


def open_model(arguments: Namespace) -> Model:
    """The model with its data. A bad `--out` is refused here, before any long work."""
    return open_source(arguments).given(*arguments.data, **dict(arguments.set))


def open_source(arguments: Namespace) -> Program:
    """The same, short of reading the data."""
    program = open_program(arguments)
    model = Path(arguments.model).resolve()
    imports = [model.parent / name for name in list(program.sources)[1:]]
    check_out(arguments, model, *imports)
    return program


def open_saved(arguments: Namespace, path: FilePath) -> Fit:
    """The saved fit at this path, once `--out` is known to be good."""
    from ppl.api.saved import open_fit

    check_out(arguments, path)
    return open_fit(path)


def check_out(arguments: Namespace, *inputs: FilePath, flag: str = "out") -> None:
    """Refuses a path that cannot be written, or that is one of these inputs, a `--data` file or `--functions`."""
    if (path := getattr(arguments, flag, None)) is None:
        return
    check_writable(path)
    out = Path(path).expanduser()
    data = [address_of(name).path for name in getattr(arguments, "data", ())]
    for name in filter(None, [*inputs, *data, getattr(arguments, "functions", None)]):
        source = Path(name).expanduser()
        if out.exists() and source.exists() and out.samefile(source):
            raise OptionError("usage", f"--{flag} would overwrite the input {name}", hint="choose another path")


def deliver(pieces: Iterable[str], out: FilePath | None) -> None:
    """Write text to the file, or else to standard output."""
    from ppl.results.tidy import write_text

    if out is None:
        show(pieces)
    else:
        write_text(pieces, out)
