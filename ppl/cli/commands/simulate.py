"""`ppl simulate`: draws from the prior, as a tidy table or as JSON."""

from argparse import Namespace

from ppl.cli.arguments import Parser, value_of
from ppl.cli.files import deliver, open_model
from ppl.cli.flags import add_assignments, add_model, add_only, add_out, add_seed
from ppl.cli.output import Status, strict_json
from ppl.errors import OptionError, did_you_mean
from ppl.results.quantities import Quantity
from ppl.results.tidy import csv_text, tidy_rows


def add_arguments(parser: Parser) -> None:
    add_model(parser)
    add_assignments(parser, "--fix", "hold an unknown at a value; repeatable")
    parser.add_argument("--draws", type=value_of, default=1, metavar="N", help="how many simulations; 1 by default")
    add_only(parser)
    add_seed(parser)
    add_out(parser, "write here in place of standard output")
    parser.add_argument("--json", action="store_true", help="write JSON in place of CSV")


def run(arguments: Namespace) -> Status:
    model = open_model(arguments)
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
