"""`ppl report`: a saved fit as one page of HTML."""

import os
from argparse import Namespace

from ppl.cli.arguments import Parser
from ppl.cli.files import open_saved
from ppl.cli.flags import add_fit, add_functions, add_out
from ppl.cli.output import Status, tell_problems
from ppl.workflow.report import report


def add_arguments(parser: Parser) -> None:
    add_fit(parser)
    add_out(parser, "the page to write, such as report.html", required=True)
    parser.add_argument("--title", metavar="TEXT", help="the page's heading")
    add_functions(parser)


def run(arguments: Namespace) -> Status:
    os.environ["MPLBACKEND"] = "svg"  # so that Matplotlib looks for no screen
    fit = open_saved(arguments, arguments.fit)
    report(fit, arguments.out, title=arguments.title)
    return tell_problems(fit.problems)
