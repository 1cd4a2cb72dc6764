"""`ppl suggest`: which of the candidate rows to measure next."""

from argparse import Namespace

from ppl.cli.arguments import Parser
from ppl.cli.flags import add_out
from ppl.cli.output import Status
from ppl.cli.questions import add_question, answer, open_question


def add_arguments(parser: Parser) -> None:
    add_question(parser)
    parser.add_argument("--maximise", metavar="NAME", help="rank by the expected rise of this, not by information")
    parser.add_argument("--minimise", metavar="NAME", help="rank by the expected fall of this")
    add_out(parser, "write every candidate as CSV too, the best first")


def run(arguments: Namespace) -> Status:
    fit, sources, values = open_question(arguments)
    found = fit.suggest(
        *sources, seed=arguments.seed, maximise=arguments.maximise, minimise=arguments.minimise, **values
    )
    facts = {"seed": found.seed, "criterion": found.criterion, "best": found.best, "order": found.order}
    return answer(arguments, found, facts | {"scores": found.scores, "errors": found.errors}, found.problems)
