"""The files that a command reads, and the one that it may write."""

import os
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.api.program import Program
from ppl.api.saved import open_fit
from ppl.cli.functions import functions_of, open_program
from ppl.cli.output import show
from ppl.data.files.address import address_of
from ppl.errors import OptionError
from ppl.results.atomic import check_writable

FilePath = str | os.PathLike[str]

HDF5 = b"\x89HDF"


def open_model(arguments: Namespace) -> Model:
    """The model with its data. A bad `--out` is refused here, before any long work."""
    return open_source(arguments).given(*arguments.data, **dict(arguments.set))


def open_source(arguments: Namespace) -> Program:
    """The same, short of reading the data."""
    program = open_program(arguments)
    model = Path(arguments.model).resolve()
    imports = [model.parent / name for name in list(program.sources)[1:]]
    _check_out(arguments, model, *imports)
    return program


def open_saved(arguments: Namespace, path: FilePath) -> Fit:
    """The saved fit at this path, with any `--functions`, once `--out` is known to be good."""
    _check_out(arguments, path)
    fit, file = open_fit(path), getattr(arguments, "functions", None)
    return fit if file is None else open_fit(path, functions_of(fit, file))


def open_subject(arguments: Namespace) -> Model | Fit:
    """For a command that takes either."""
    if not is_saved_fit(arguments.model):
        return open_model(arguments)
    if arguments.data or arguments.set:
        raise OptionError("usage", "a saved fit has its own data", hint="leave out --data and --set")
    return open_saved(arguments, arguments.model)


def is_saved_fit(path: str) -> bool:
    """A file that is named like one counts, so that the error is about a fit if it is damaged or absent."""
    with suppress(OSError), open(os.path.expanduser(path), "rb") as file:  # noqa: PTH111, PTH123, as `~x` may be no one
        if file.read(len(HDF5)) == HDF5:
            return True
    return Path(path).suffix == ".nc"


def _check_out(arguments: Namespace, *inputs: FilePath) -> None:
    """Refuses an `--out` that cannot be written, or that is one of these inputs, a `--data` file or `--functions`."""
    if (path := getattr(arguments, "out", None)) is None:
        return
    check_writable(path)
    out = Path(path).expanduser()
    data = [address_of(name).path for name in getattr(arguments, "data", ())]
    for name in filter(None, [*inputs, *data, getattr(arguments, "functions", None)]):
        source = Path(name).expanduser()
        if out.exists() and source.exists() and out.samefile(source):
            raise OptionError("usage", f"--out would overwrite the input {name}", hint="choose another path")


def deliver(pieces: Iterable[str], out: FilePath | None) -> None:
    """Write text to the file, or else to standard output."""
    from ppl.results.tidy import write_text

    if out is None:
        show(pieces)
    else:
        write_text(pieces, out)
