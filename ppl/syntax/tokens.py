"""Settles what the lexer cannot: which newlines end a statement, and which words are keywords."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator

from lark import Token, UnexpectedCharacters

# These are keywords only where the grammar has a use for one, and names anywhere else.
TAIL_WORDS = {"FROM", "BY", "WITH"}
SOFT_WORDS = TAIL_WORDS | {"DATA", "DIM", "VAR", "OBSERVE", "FACTOR", "FN", "SIMULATOR", "EXTERN", "IMPORT"}

OPERATORS = {"+", "-", "*", "/", "//", "%", "@", "**", "^", "<", "<=", ">", ">=", "==", "!=", "and", "or"}
RUNS_ON_AFTER = OPERATORS | {"~", "=", ",", "->", "else"}

# As names these would parse, and then be unknown with no word on why.
FOREIGN_TRUTHS = {"True", "False", "TRUE", "FALSE"}

REST_OF_TARGET = re.compile(r"[ \t]*(\[[^;{}#\n]*\][ \t]*)?(~|=(?!=))")


def settle(text: str, tokens: Iterable[Token], wanted: Callable[[], Container[str]]) -> Iterator[Token]:
    """The tokens as the grammar takes them. `wanted` gives the kinds of token that the parser can take next."""
    brackets = 0
    newline: Token | None = None
    runs_on = True
    for token in tokens:
        if token.type == "_NEWLINE":
            if not (brackets or runs_on or newline):
                newline = token
            continue
        starts_statement = newline is not None or "DATA" in wanted()
        if starts_statement and token.type in SOFT_WORDS and REST_OF_TARGET.match(text, token.end_pos or 0):
            token.type = "NAME"
        if newline and token not in ("else", "{") and token.type not in TAIL_WORDS:
            yield newline
        newline = None
        if token.type in SOFT_WORDS and token.type not in wanted():
            token.type = "NAME"
        if token.type == "NAME":
            _check_name(text, token)
        brackets += (token in ("(", "[")) - (token in (")", "]"))
        runs_on = token.value in RUNS_ON_AFTER or token.type in TAIL_WORDS
        yield token


def _check_name(text: str, name: Token) -> None:
    """Letters, with marks and figures after the first, as in `β̂` and `σ²`."""
    for offset, letter in enumerate(name):
        allowed = letter == "_" or unicodedata.category(letter)[0] in ("LMN" if offset else "L")
        if not allowed or name.value in FOREIGN_TRUTHS:
            raise UnexpectedCharacters(text, (name.start_pos or 0) + offset, name.line, name.column)  # type: ignore[no-untyped-call]
