"""What the commands that put new data or a change to a saved fit have in common."""

import argparse
import re
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ppl.api.fit import Fit
from ppl.cli.arguments import Parser, value_of
from ppl.cli.files import deliver, open_saved
from ppl.cli.flags import add_assignments, add_data, add_fit, add_functions, add_json, add_seed
from ppl.cli.output import Status, show, strict_json
from ppl.errors import OptionError
from ppl.results.figures import Tidy
from ppl.results.tidy import Row, csv_text

ASSIGNMENT = re.compile(r"(?<![=!<>])=(?!=)")


def add_question(parser: Parser) -> None:
    """A saved fit, and the new data to put to it."""
    add_fit(parser)
    add_data(parser)
    add_functions(parser)
    add_seed(parser)
    add_json(parser)


def add_changes(parser: Parser) -> None:
    purpose = "set a value, to a number or an expression, as in 'beta = beta / 2' or 'dose[3:] = 0'; repeatable"
    parser.add_argument("--change", type=_change, action="append", default=[], metavar="NAME=VALUE", help=purpose)
    add_assignments(parser, "--since", "where along a dimension the change starts, as in Day=6")
    parser.add_argument("--afresh", action="append", metavar="NAME", help="draw this again from its start; repeatable")


def open_question(arguments: Namespace) -> tuple[Fit, list[object], dict[str, object]]:
    return open_saved(arguments, arguments.fit), *data_of(arguments)


def data_of(arguments: Namespace) -> tuple[list[object], dict[str, object]]:
    """The sources, and the values that can go as keywords. The rest join the sources."""
    values = dict(arguments.set)
    taken = {name for method in (Fit.predict, Fit.update, Fit.suggest) for name in method.__kwdefaults__ or ()}
    clashing = {name: values.pop(name) for name in taken & values.keys()}
    return [*arguments.data, *[clashing] * bool(clashing)], values


def changes_of(arguments: Namespace) -> dict[str, Any]:
    """As keywords of `predict`."""
    if len(change := dict(arguments.change)) < len(arguments.change):
        raise OptionError("usage", "--change sets one name twice", hint="drop one")
    return {"change": change, "since": dict(arguments.since) or None, "afresh": arguments.afresh}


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
    return Status.of(problems)


def _change(text: str) -> tuple[str, object]:
    """A value that is not a number or JSON is an expression of the program's language."""
    parts = [part.strip() for part in ASSIGNMENT.split(text, 1)]
    if len(parts) < 2 or not all(parts):
        raise argparse.ArgumentTypeError(f"`{text}` is not NAME=VALUE")
    return parts[0], value_of(parts[1])
