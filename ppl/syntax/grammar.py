"""Finds the grammar, and keeps its LALR tables from one run to the next."""

import contextlib
import functools
import sys
from pathlib import Path

from lark import Lark

from ppl.cache import cache_folder


@functools.cache
def grammar() -> Lark:
    package = Path(__file__).parents[1]
    in_wheel, in_checkout = package / "grammar" / "pml.lark", package.parent / "grammar" / "pml.lark"
    text = (in_wheel if in_wheel.exists() else in_checkout).read_text(encoding="utf-8")
    # Lark builds the tables afresh if their file is stale, damaged or out of reach.
    tables = cache_folder() / f"grammar.{sys.implementation.cache_tag}.pickle"
    with contextlib.suppress(OSError):
        tables.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return Lark(text, parser="lalr", lexer="basic", propagate_positions=True, cache=str(tables))
