"""`ppl graph`: the plate diagram of a program or of a saved fit."""

from argparse import Namespace

from ppl.api.program import load
from ppl.cli.arguments import Parser
from ppl.cli.files import deliver, is_saved_fit, open_source, open_subject
from ppl.cli.flags import add_out, add_subject
from ppl.cli.output import Status
from ppl.display.graph import Graph, format_of


def add_arguments(parser: Parser) -> None:
    add_subject(parser, "a .pml file, or a saved fit")
    add_out(parser, "a .svg or .dot file, in place of standard output")
    parser.add_argument("--format", choices=("svg", "dot"), help="by default that of --out, and otherwise dot")


def run(arguments: Namespace) -> Status:
    wanted = arguments.format or (format_of(arguments.out) if arguments.out else "dot")
    deliver([getattr(_graph(arguments), wanted)], arguments.out)
    return Status.DONE


def _graph(arguments: Namespace) -> Graph:
    if is_saved_fit(arguments.model):
        return open_subject(arguments).graph()
    program = open_source(arguments)
    if not (arguments.data or arguments.set):
        return program.graph()
    if arguments.functions is None:  # a diagram calls no extern
        program = load(arguments.model, dict.fromkeys(program.externs, lambda *_: None))
    return program.given(*arguments.data, **dict(arguments.set)).graph()
