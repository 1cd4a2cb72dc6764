"""Finds the grammar, and keeps its LALR tables from one run to the next."""

import functools
import io
import sys

import lark

from ppl.cache import cached
from ppl.shipped import shipped


@functools.cache
def grammar() -> lark.Lark:
    text = (shipped("grammar") / "pml.lark").read_text(encoding="utf-8")

    def build() -> bytes:  # Lark's own cache would load tables that are damaged
        lark.Lark(text, parser="lalr", lexer="basic", propagate_positions=True).save(tables := io.BytesIO())
        return tables.getvalue()

    return lark.Lark.load(io.BytesIO(cached("grammar", (text, lark.__version__, sys.implementation.cache_tag), build)))
