"""`ppl update`: a saved fit and more data to the fit of them all."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from ppl.cli.arguments import Parser
from ppl.cli.commands.fit import print_fit
from ppl.cli.commands.predict import add_question, open_question
from ppl.cli.output import Status


def add_arguments(parser: Parser) -> None:
    add_question(parser)
    parser.add_argument("--method", help="how to fit; as before, by default")
    parser.add_argument("--out", metavar="FILE", help="save the new fit as NetCDF")


def run(arguments: Namespace) -> Status:
    earlier, sources, values = open_question(arguments)
    with redirect_stdout(sys.stderr):
        fit = earlier.update(
            *sources, seed=arguments.seed, method=arguments.method, options=arguments.options, **values
        )
    try:
        if arguments.out is not None:
            fit.save(arguments.out)
    finally:
        print_fit(fit, arguments)
    return Status.PROBLEMS if fit.problems else Status.DONE
