"""`ppl update`: a saved fit and more data to the fit of them all."""

from argparse import Namespace

from ppl.api.fit import Fit
from ppl.cli.arguments import Parser
from ppl.cli.fitting import see_through
from ppl.cli.flags import add_out
from ppl.cli.output import Status
from ppl.cli.progress import Progress
from ppl.cli.questions import add_question, open_question


def add_arguments(parser: Parser) -> None:
    add_question(parser)
    parser.add_argument("--method", help="how to fit; as before, by default")
    add_out(parser, "save the new fit as NetCDF")


def run(arguments: Namespace) -> Status:
    earlier, sources, values = open_question(arguments)

    def update(progress: Progress | None, _: object) -> Fit:
        options = {**arguments.options, "progress": progress}
        return earlier.update(*sources, seed=arguments.seed, method=arguments.method, options=options, **values)

    return see_through(update, arguments, arguments.fit)
