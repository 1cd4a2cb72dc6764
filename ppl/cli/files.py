"""The files that a command reads, and the one that it may write."""

from argparse import Namespace
from pathlib import Path

from ppl.api.model import Model
from ppl.cli.functions import open_program
from ppl.errors import OptionError
from ppl.results.atomic import check_writable


def open_model(arguments: Namespace) -> Model:
    """The model with its data. A bad `--out` is refused here, before any long work."""
    program = open_program(arguments)
    if arguments.out is not None:
        check_writable(arguments.out)
        out, model = Path(arguments.out).expanduser(), Path(arguments.model).resolve()
        imports = [model.parent / name for name in list(program.sources)[1:]]
        for source in [model, *imports, *map(Path, filter(None, [*arguments.data, arguments.functions]))]:
            if out.exists() and source.exists() and out.samefile(source):
                raise OptionError("usage", f"--out would overwrite the input {source}", hint="choose another path")
    return program.given(*arguments.data, **dict(arguments.set))
