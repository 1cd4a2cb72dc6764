"""Finds the grammar, and keeps its LALR tables from one run to the next."""

import functools
import io
import sys
from pathlib import Path

import lark

from ppl.cache import cached


@functools.cache
def grammar() -> lark.Lark:
    package = Path(__file__).parents[1]
    in_wheel, in_checkout = package / "grammar" / "pml.lark", package.parent / "grammar" / "pml.lark"
    text = (in_wheel if in_wheel.exists() else in_checkout).read_text(encoding="utf-8")

    def build() -> bytes:  # Lark's own cache would load tables that are damaged
        lark.Lark(text, parser="lalr", lexer="basic", propagate_positions=True).save(tables := io.BytesIO())
        return tables.getvalue()

    return lark.Lark.load(io.BytesIO(cached("grammar", (text, lark.__version__, sys.implementation.cache_tag), build)))
