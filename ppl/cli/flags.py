"""The flags that several commands have, so that each is spelt and explained alike."""

import argparse
from typing import Any

from ppl.cli.arguments import Parser, value_of


def add_model(parser: Parser) -> None:
    """A program, and all that it may be given."""
    parser.add_argument("model", metavar="MODEL", help="a .pml file")
    add_data(parser)
    add_functions(parser)


def add_subject(parser: Parser, purpose: str) -> None:
    """A program or else a saved fit, as `open_subject` takes them."""
    parser.add_argument("model", metavar="MODEL|FIT", help=purpose)
    add_data(parser)
    add_functions(parser)


def add_fit(parser: Parser) -> None:
    parser.add_argument("fit", metavar="FIT", help="a saved fit")


def add_data(parser: Parser) -> None:
    parser.add_argument("--data", action="append", default=[], metavar="FILE", help="a file of data; repeatable")
    add_assignments(parser, "--set", "one value of the data, as in K=3 or 'y=[1, 2]'; repeatable")


def add_functions(parser: Parser) -> None:
    parser.add_argument("--functions", metavar="FILE", help="a Python file that defines the externs; it is run")


def add_seed(parser: Parser) -> None:
    parser.add_argument("--seed", type=int, metavar="N", help="one seed gives one result")


def add_cores(parser: Parser) -> None:
    parser.add_argument("--cores", type=int, metavar="N", help="the most cores to use; all by default")


def add_json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")


def add_only(parser: Parser) -> None:
    parser.add_argument("--only", action="append", metavar="NAME", help="take this variable alone; repeatable")


def add_out(parser: Parser, purpose: str, required: bool = False) -> None:
    parser.add_argument("--out", metavar="FILE", required=required, help=purpose)


def add_assignments(parser: Parser, flag: str, purpose: str) -> None:
    parser.add_argument(flag, type=_assignment, action="append", default=[], metavar="NAME=VALUE", help=purpose)


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals and value):
        raise argparse.ArgumentTypeError(f"`{text}` is not NAME=VALUE")
    if isinstance(parsed := value_of(value), str) and value[0] in "[{":
        raise argparse.ArgumentTypeError(f'the value of `{name}` is not JSON, such as [1, 2] or ["a", "b"]')
    return name, parsed
