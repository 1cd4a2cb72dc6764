"""`ppl export`: a saved fit's summary or draws, as CSV."""

from argparse import Namespace

from ppl.cli.arguments import Parser
from ppl.cli.files import deliver, open_saved
from ppl.cli.flags import add_fit, add_only, add_out
from ppl.cli.output import Status, tell, tell_problems
from ppl.errors import printable
from ppl.results.tidy import csv_text


def add_arguments(parser: Parser) -> None:
    add_fit(parser)
    parser.add_argument("--draws", action="store_true", help="write the draws in place of the summary")
    add_only(parser)
    add_out(parser, "write here in place of standard output")


def run(arguments: Namespace) -> Status:
    fit = open_saved(arguments, arguments.fit)
    summary = fit.summary(arguments.only)
    deliver(csv_text(fit.draw_rows(arguments.only) if arguments.draws else summary.csv_rows()), arguments.out)
    for note in summary.notes:
        tell(printable(note))
    return tell_problems(fit.problems)
