"""`ppl export`: a saved fit's summary or draws, as CSV."""

from argparse import Namespace

from ppl.cli.arguments import Parser
from ppl.cli.files import deliver, open_saved
from ppl.cli.output import Status, tell
from ppl.errors import printable
from ppl.results.export import summary_rows
from ppl.results.tidy import csv_text


def add_arguments(parser: Parser) -> None:
    parser.add_argument("fit", metavar="FIT", help="a saved fit")
    parser.add_argument("--draws", action="store_true", help="write the draws in place of the summary")
    parser.add_argument("--only", action="append", metavar="NAME", help="write this variable alone; repeatable")
    parser.add_argument("--out", metavar="FILE", help="write here in place of standard output")


def run(arguments: Namespace) -> Status:
    fit = open_saved(arguments, arguments.fit)
    summary = fit.summary(arguments.only)
    deliver(csv_text(fit.draw_rows(arguments.only) if arguments.draws else summary_rows(summary)), arguments.out)
    for line in [*summary.notes, *(f"problem: {problem}" for problem in fit.problems)]:
        tell(printable(line))
    return Status.PROBLEMS if fit.problems else Status.DONE
