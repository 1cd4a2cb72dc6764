"""`ppl predict`: replicates, new rows, forecasts and interventions from a saved fit, or scores of held-out rows."""

import argparse
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

from ppl.api.fit import Fit
from ppl.api.prediction.tables import Tidy
from ppl.cli.arguments import Parser, add_assignments, add_data, add_functions, add_seed, value_of
from ppl.cli.files import deliver, open_saved
from ppl.cli.functions import with_functions
from ppl.cli.output import Status, show, strict_json
from ppl.errors import OptionError
from ppl.results.tidy import Row, csv_text

ASSIGNMENT = re.compile(r"(?<![=!<>])=(?!=)")


def add_arguments(parser: Parser) -> None:
    add_question(parser)
    add_changes(parser)
    parser.add_argument("--score", action="store_true", help="score the outcomes in the data, and flag outliers")
    parser.add_argument("--out", metavar="FILE", help="write the table as CSV too")
    parser.add_argument("--draws", action="store_true", help="write every draw to --out, in place of the table")


def add_changes(parser: Parser) -> None:
    purpose = "set a value, to a number or an expression, as in 'beta = beta / 2' or 'dose[3:] = 0'; repeatable"
    parser.add_argument("--change", type=_change, action="append", default=[], metavar="NAME=VALUE", help=purpose)
    add_assignments(parser, "--since", "where along a dimension the change starts, as in Day=6")
    parser.add_argument("--afresh", action="append", metavar="NAME", help="draw this again from its start; repeatable")


def changes_of(arguments: Namespace) -> dict[str, Any]:
    """As keywords of `predict`."""
    if len(change := dict(arguments.change)) < len(arguments.change):
        raise OptionError("usage", "--change sets one name twice", hint="drop one")
    return {"change": change, "since": dict(arguments.since) or None, "afresh": arguments.afresh}


def add_question(parser: Parser) -> None:
    """A saved fit, and the new data to put to it."""
    parser.add_argument("fit", metavar="FIT", help="a saved fit")
    add_data(parser)
    add_functions(parser)
    add_seed(parser)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")


def open_question(arguments: Namespace) -> tuple[Fit, list[object], dict[str, object]]:
    return with_functions(open_saved(arguments, arguments.fit), arguments.fit, arguments), *data_of(arguments)


def data_of(arguments: Namespace) -> tuple[list[object], dict[str, object]]:
    """The sources, and the values that can go as keywords. The rest join the sources."""
    values = dict(arguments.set)
    taken = {name for method in (Fit.predict, Fit.update, Fit.suggest) for name in method.__kwdefaults__ or ()}
    clashing = {name: values.pop(name) for name in taken & values.keys()}
    return [*arguments.data, *[clashing] * bool(clashing)], values


def run(arguments: Namespace) -> Status:
    if arguments.score and (arguments.change or arguments.since or arguments.afresh or arguments.draws):
        raise OptionError("usage", "--score takes none of --change, --since, --afresh and --draws")
    if arguments.draws and arguments.out is None:
        raise OptionError("usage", "--draws needs a file to write to", hint="add `--out draws.csv`")
    asked = changes_of(arguments)
    fit, sources, values = open_question(arguments)
    with redirect_stdout(sys.stderr):  # what a user's function prints must not get into the table
        if arguments.score:
            scores = fit.log_predictive(*sources, seed=arguments.seed, **values)
        else:
            prediction = fit.predict(*sources, seed=arguments.seed, **asked, **values)  # type: ignore[arg-type]
            summary = prediction.summary()
    if arguments.score:
        facts = {"total": scores.total, "outliers": scores.outliers, "summary": scores.by_element()}
        return answer(arguments, scores, {"seed": scores.seed, **facts, "notes": scores.notes}, scores.problems)
    facts = {"seed": prediction.seed, "summary": summary, "notes": prediction.notes}
    return answer(
        arguments, prediction, facts, prediction.problems, prediction.draw_rows() if arguments.draws else None
    )


def answer(
    arguments: Namespace,
    result: Tidy,
    facts: Mapping[str, object],
    problems: Sequence[str],
    rows: Iterable[Row] | None = None,
) -> Status:
    if arguments.out is not None:
        deliver(csv_text(rows or result.rows()), arguments.out)
    show([strict_json({**facts, "problems": problems}) if arguments.json else f"{result}\n"])
    return Status.PROBLEMS if problems else Status.DONE


def _change(text: str) -> tuple[str, object]:
    """A value that is not a number or JSON is an expression of the program's language."""
    parts = [part.strip() for part in ASSIGNMENT.split(text, 1)]
    if len(parts) < 2 or not all(parts):
        raise argparse.ArgumentTypeError(f"`{text}` is not NAME=VALUE")
    return parts[0], value_of(parts[1])
