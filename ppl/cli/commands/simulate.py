"""`ppl simulate`: draws from the prior, as a tidy table or as JSON."""

import csv
import io
import itertools
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import redirect_stdout

from ppl.api.model import Model
from ppl.arrays import AnyArray
from ppl.cli.arguments import Parser, add_assignments, add_model, add_seed, value_of
from ppl.cli.files import open_model
from ppl.cli.output import Status, show, strict_json
from ppl.data.dataset import Label
from ppl.errors import OptionError, did_you_mean, printable
from ppl.results.atomic import replacing
from ppl.results.quantities import Quantity

OWN_COLUMNS = ("draw", "variable", "value")
ROWS_AT_ONCE = 4096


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
    pieces = [strict_json(arrays)] if arguments.json else _csv(_rows(model, arrays))
    if arguments.out is None:
        show(pieces)
    else:
        with replacing(arguments.out) as file:
            file.writelines(piece.encode() for piece in pieces)
    return Status.DONE


def _rows(model: Model, arrays: Mapping[str, AnyArray]) -> Iterator[list[object]]:
    """One row for each value, with a column for each dimension. It is empty where a variable lacks that one."""
    quantities = [Quantity.of(model.variables[name]) for name in arrays]
    columns = list(dict.fromkeys(column for quantity in quantities for column in _columns(quantity)))
    yield ["draw", "variable", *columns, "value"]
    for quantity in quantities:
        labels = [[_inert(label) for label in axis] for axis in quantity.labels(model.dataset.dimensions)]
        slots = [_columns(quantity).index(column) if column in _columns(quantity) else -1 for column in columns]
        for draw, values in enumerate(arrays[quantity.name]):
            for place, value in zip(itertools.product(*labels, [""]), values.ravel().tolist(), strict=True):
                yield [draw, quantity.name, *(place[slot] for slot in slots), _cell(value)]


def _columns(quantity: Quantity) -> list[str]:
    columns: list[str] = []
    for position, name in enumerate(quantity.dimensions):
        column = name or f"axis_{position}"
        while column in OWN_COLUMNS or column in columns:
            column += "_"
        columns.append(column)
    return columns


def _cell(value: float) -> object:
    """Bools are 0 and 1, so that the column is all numbers."""
    return "" if value != value else int(value) if isinstance(value, bool) else value


def _inert(label: Label) -> Label:
    """Text that neither a terminal nor a spreadsheet will obey."""
    if not isinstance(label, str):
        return label
    return "'" * label.lstrip().startswith(("=", "+", "-", "@")) + printable(label)


def _csv(rows: Iterable[list[object]]) -> Iterator[str]:
    rows = iter(rows)
    while batch := list(itertools.islice(rows, ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(batch)
        yield text.getvalue()
