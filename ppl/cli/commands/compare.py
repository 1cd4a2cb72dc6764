"""`ppl compare`: rank saved fits of the same data, and average their predictions."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ppl.cli.arguments import Parser, value_of
from ppl.cli.files import deliver, open_saved
from ppl.cli.flags import add_data, add_functions, add_json, add_out, add_seed
from ppl.cli.output import Status, show, strict_json
from ppl.cli.questions import add_changes, changes_of, data_of
from ppl.errors import OptionError
from ppl.results.tidy import csv_text
from ppl.workflow.comparison import compare


def add_arguments(parser: Parser) -> None:
    parser.add_argument("fits", nargs="+", metavar="FIT", help="two or more saved fits")
    parser.add_argument("--by", metavar="loo|evidence", help="loo by default, or evidence if a model is a simulator")
    parser.add_argument("--simulations", type=value_of, metavar="N", help="of each model, in a comparison by ABC")
    parser.add_argument("--tolerance", type=value_of, metavar="X", help="for ABC, in the programs' own distance")
    add_functions(parser)
    add_seed(parser)
    add_json(parser)
    parser.add_argument("--predict", action="store_true", help="average their predictions; the flags below imply it")
    add_data(parser)
    add_changes(parser)
    add_out(parser, "write the averaged prediction as CSV too")


def run(arguments: Namespace) -> Status:
    paths, stems = arguments.fits, [Path(path).stem for path in arguments.fits]
    if len(paths) < 2 or len(set(paths)) < len(paths):
        raise OptionError("usage", "`compare` takes two or more different fits", hint="as in `ppl compare a.nc b.nc`")
    labels = stems if len(set(stems)) == len(stems) else paths
    opened = [open_saved(arguments, path) for path in paths]
    options = {name: getattr(arguments, name) for name in ("seed", "simulations", "tolerance")}
    (sources, values), asked = data_of(arguments), changes_of(arguments)
    is_predicting = arguments.predict or sources or values or any(asked.values()) or arguments.out is not None
    comparison = compare(dict(zip(labels, opened, strict=True)), arguments.by, **options)
    facts, text = comparison.to_dict(), f"{comparison}\n"
    if is_predicting:
        prediction = comparison.predict(*sources, seed=comparison.seed, **asked, **values)
        facts |= {"prediction": prediction.summary(), "problems": prediction.problems}
        table = prediction.table()
        text += f"\n{replace(table, problems=[e for e in table.problems if e not in comparison.problems]).text()}\n"
    if arguments.out is not None:
        deliver(csv_text(prediction.rows()), arguments.out)
    show([strict_json(facts) if arguments.json else text])
    return Status.of(facts["problems"])
