"""`ppl check`: errors, shapes, and which methods apply."""

from argparse import Namespace
from collections.abc import Iterator, Sequence

import numpy as np

from ppl.api.model import Model
from ppl.cli.arguments import Parser
from ppl.cli.flags import add_model
from ppl.cli.functions import open_program
from ppl.cli.output import Status, show
from ppl.errors import abridged, printable, width
from ppl.ir.model import Variable
from ppl.results.table import pad

SHOWN_LABELS = 5


def add_arguments(parser: Parser) -> None:
    add_model(parser)
    parser.add_argument("--ir", action="store_true", help="print the model's equations as well")


def run(arguments: Namespace) -> Status:
    program = open_program(arguments)
    if program.needs_data and not (arguments.data or arguments.set or arguments.ir):
        program.check()
        lines = [f"{arguments.model}: no errors so far. Give --data or --set to check its shapes and methods too."]
    else:
        model = program.given(*arguments.data, **dict(arguments.set))
        lines = [f"{arguments.model}: no errors", *_describe(model)]
        if arguments.ir:
            lines += ["", "equations", *(f"  {line}" for line in model.show().splitlines())]
    show(f"{printable(line)}\n" for line in lines)
    return Status.DONE


def _describe(model: Model) -> Iterator[str]:
    dimensions = model.dataset.dimensions.values()
    yield from _block(
        "dimensions", [(each.name, f"{each.size:,}", abridged(each.labels or (), SHOWN_LABELS)) for each in dimensions]
    )
    variables, treatment = model.variables.items(), model.treatment()
    described = [(name, _type(each), _role(each, model), treatment.get(name, "")) for name, each in variables]
    yield from _block("variables", described)
    methods = model.methods()
    rows = [(name, "yes" if obstacle is None else "no", obstacle or "") for name, obstacle in methods.items()]
    if None in methods.values():
        choice, reason = model.choice()
        rows.insert(0, ("auto", choice, reason))
    yield from _block("methods", rows)


def _type(variable: Variable) -> str:
    axes = [name or str(size) for name, size in zip(variable.dimensions, variable.shape, strict=True)]
    return f"{variable.kind}[{', '.join(axes)}]" if axes else variable.kind


def _role(variable: Variable, model: Model) -> str:
    if variable.role != "observed":
        return variable.role
    values = model.given_values.get(variable.name, np.nan)
    if np.size(values) and np.isnan(values).all():
        return "observed, but not given"
    empty = int(np.isnan(values).sum())
    return f"observed, with {empty:,} empty cell{'s' * (empty > 1)}" if empty else "observed"


def _block(title: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield from ("", title)
        widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
        yield from (f"  {'  '.join(map(pad, row, widths))}".rstrip() for row in rows)
