"""`ppl report`: a saved fit as one page of HTML."""

import os
import sys
from argparse import Namespace
from contextlib import redirect_stdout

from ppl.cli.arguments import Parser, add_functions
from ppl.cli.files import open_saved
from ppl.cli.functions import with_functions
from ppl.cli.output import Status, tell
from ppl.errors import printable
from ppl.workflow.report import report


def add_arguments(parser: Parser) -> None:
    parser.add_argument("fit", metavar="FIT", help="a saved fit")
    parser.add_argument("--out", metavar="FILE", required=True, help="the page to write, such as report.html")
    parser.add_argument("--title", metavar="TEXT", help="the page's heading")
    add_functions(parser)


def run(arguments: Namespace) -> Status:
    os.environ["MPLBACKEND"] = "svg"  # so that Matplotlib looks for no screen
    fit = with_functions(open_saved(arguments, arguments.fit), arguments.fit, arguments)
    with redirect_stdout(sys.stderr):  # where a user's function prints, as in the other commands
        report(fit, arguments.out, title=arguments.title)
    for problem in fit.problems:
        tell(f"problem: {printable(problem)}")
    return Status.PROBLEMS if fit.problems else Status.DONE
