"""`ppl graph`: the plate diagram of a program or of a saved fit."""

from argparse import Namespace
from pathlib import Path

from ppl.api.program import load
from ppl.cli.arguments import Parser, add_data, add_functions
from ppl.cli.files import deliver, open_saved, open_source
from ppl.cli.output import Status
from ppl.display.graph import Graph, format_of
from ppl.errors import OptionError

HDF5 = b"\x89HDF"


def add_arguments(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .pml file, or a saved fit")
    add_data(parser)
    add_functions(parser)
    parser.add_argument("--out", metavar="FILE", help="a .svg or .dot file, in place of standard output")
    parser.add_argument("--format", choices=("svg", "dot"), help="by default that of --out, and otherwise dot")


def run(arguments: Namespace) -> Status:
    wanted = arguments.format or (format_of(arguments.out) if arguments.out else "dot")
    deliver([getattr(_graph(arguments), wanted)], arguments.out)
    return Status.DONE


def _graph(arguments: Namespace) -> Graph:
    has_data = arguments.data or arguments.set
    if _is_saved_fit(Path(arguments.model).expanduser()):
        if has_data:
            raise OptionError("usage", "a saved fit has its data", hint="leave out --data and --set")
        return open_saved(arguments, arguments.model).graph()
    program = open_source(arguments)
    if not has_data:
        return program.graph()
    if arguments.functions is None:  # a diagram calls no extern
        program = load(arguments.model, dict.fromkeys(program.externs, lambda *_: None))
    return program.given(*arguments.data, **dict(arguments.set)).graph()


def _is_saved_fit(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(HDF5)) == HDF5
    except OSError:
        return path.suffix == ".nc"
