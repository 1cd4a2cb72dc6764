"""`ppl simulate`: draws from the prior, as a tidy table or as JSON."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from ppl.cli.arguments import Parser, add_assignments, add_model, add_seed, value_of
from ppl.cli.files import deliver, open_model
from ppl.cli.output import Status, strict_json
from ppl.errors import OptionError, did_you_mean
from ppl.results.quantities import Quantity
from ppl.results.tidy import csv_text, tidy_rows


def add_arguments(parser: Parser) -> None:
    add_model(parser)
    add_assignments(parser, "--fix", "hold an unknown at a value; repeatable")
    parser.add_argument("--draws", type=value_of, default=1, metavar="N", help="how many simulations; 1 by default")
    parser.add_argument("--only", action="append", metavar="NAME", help="write this variable alone; repeatable")
    add_seed(parser)
    parser.add_argument("--out", metavar="FILE", help="write here in place of standard output")
    parser.add_argument("--json", action="store_true", help="write JSON in place of CSV")


def run(arguments: Namespace) -> Status:
    model = open_model(arguments)
    with redirect_stdout(sys.stderr):  # what a user's function prints must not get into the table
        arrays = model.simulate(arguments.draws, seed=arguments.seed, fixed=dict(arguments.fix))
    for name in arguments.only or ():
        if name not in arrays:
            hint = did_you_mean(name, arrays) or f"it gives {', '.join(arrays)}"
            raise OptionError("usage", f"the simulation gives no `{name}`", hint=hint)
    arrays = {name: arrays[name] for name in arguments.only or arrays}
    described = [(Quantity.of(model.variables[name]), values) for name, values in arrays.items()]
    rows = tidy_rows(described, model.dataset.dimensions, ["draw"])
    deliver([strict_json(arrays)] if arguments.json else csv_text(rows), arguments.out)
    return Status.DONE
