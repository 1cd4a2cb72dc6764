"""Says in a user's words why the parser stopped, and what would likely cure it."""

import re
import unicodedata

from lark import Token

from ppl.errors import ModelError, Place, Source
from ppl.syntax.habits import HABITS
from ppl.syntax.tokens import OPERATORS

CLOSERS = {"(": ")", "[": "]", "{": "}"}
RESERVED = {"and", "else", "false", "for", "if", "in", "not", "or", "return", "true", "while"}
STRING_OR_COMMENT = re.compile(r"""(["'])(?:(?!\1)[^\\\n]|\\.)*+(\1)?|#.*""")
HABIT_REACH = 200  # characters on each side of the fault, so that a huge line costs no more than a short one

# What the parser may have wanted. Operators are left out: one may follow any value, and is seldom what is missing.
WANTED = {
    "NAME": "a name",
    "NUMBER": "a whole number",
    "STRING": "text in quotes",
    "TILDE": "`~`",
    "COLON": "`:`",
    "EQUAL": "`=`",
    "COMMA": "`,`",
    "RPAR": "`)`",
    "RSQB": "`]`",
    "LBRACE": "`{`",
    "IN": "`in`",
    "ELSE": "`else`",
    "FN": "`fn`",
    "SIMULATOR": "`simulator`",
    "_ARROW": "`->` and the type of the result",
    "_NEWLINE": "the end of the statement",
}

# The form of a statement, by its first word.
FORMS = {
    "data": 'data y: real[N, 2] from "column" by "key"',
    "dim": "dim K = 3",
    "var": "var x = 0",
    "for": "for i in N { ... }",
    "if": "if x > 0 { ... } else { ... }",
    "while": "while x > 0 { ... }",
    "fn": "fn f(a, b) { return a + b }",
    "simulator": "simulator s(a, b) { ...; return x }",
    "extern": "extern fn f(a) -> real",
    "import": 'import "epi.pml"',
}


def explain(source: Source, found: Token, previous: Token, brackets: list[Token], wanted: set[str]) -> ModelError:
    """The error for stopping at `found`, with `brackets` open and the kinds of token in `wanted` acceptable."""
    code = STRING_OR_COMMENT.sub(_blank, source.text)
    return (
        _habit(source, code, found.start_pos or 0)
        or _stray(source, found)
        or _unbalanced(source, code, found, brackets)
        or _reserved(source, code, found, previous, wanted)
        or _unexpected(source, code, found, previous, wanted)
    )


def _blank(match: re.Match[str]) -> str:
    if match[1] is None:
        return " " * len(match[0])
    return '"' + " " * (len(match[0]) - 2) + '"' if match[2] else match[0]


def _place(source: Source, start: int, length: int) -> Place:
    return Place(source, source.text.count("\n", 0, start) + 1, start - source.text.rfind("\n", 0, start), length)


def _place_of(source: Source, token: Token) -> Place:
    return _place(source, token.start_pos or 0, len(token) or 1)


def _habit(source: Source, code: str, position: int) -> ModelError | None:
    for pattern, message, hint in HABITS:
        for match in re.compile(pattern, re.MULTILINE).finditer(code, position - HABIT_REACH, position + HABIT_REACH):
            if match.start() <= position < match.end():
                place = _place(source, match.start(1), len(match[1]))
                return ModelError("syntax", message.format(match[1]), place, hint.format(match[1]))
    return None


def _stray(source: Source, found: Token) -> ModelError | None:
    if found.type != "STRAY":
        return None
    place = _place_of(source, found)
    if found in ('"', "'"):
        return ModelError("unclosed", "this text is never closed", place, f"add the missing `{found}` on this line")
    name = unicodedata.name(found.value, "unnamed character").lower()
    return ModelError("syntax", f"`{found}` ({name}) has no meaning here", place, "remove it")


def _unbalanced(source: Source, code: str, found: Token, brackets: list[Token]) -> ModelError | None:
    if not brackets:
        if found.value not in CLOSERS.values():
            return None
        return ModelError("syntax", f"this `{found}` closes nothing", _place_of(source, found), "remove it")
    opener = brackets[-1]
    closer = CLOSERS[opener.value]
    # A brace that is open does not stop the parser before the end, so it cannot be the cause of an earlier stop.
    if (opener == "{" and found.type != "$END") or _next_closer(code, found.start_pos or 0) == closer:
        return None
    return ModelError(
        "unclosed", f"this `{opener}` is never closed", _place_of(source, opener), f"add the missing `{closer}`"
    )


def _next_closer(code: str, position: int) -> str | None:
    """The first closing bracket after the position that has no opening bracket there."""
    depth = 0
    for bracket in re.findall(r"[][(){}]", code[position:]):
        depth += 1 if bracket in CLOSERS else -1
        if depth < 0:
            return str(bracket)
    return None


def _reserved(source: Source, code: str, found: Token, previous: Token, wanted: set[str]) -> ModelError | None:
    defines = re.compile(r"[ \t]*(~|=(?!=))").match
    if previous.value in RESERVED and found in ("=", "~"):
        word = previous
    elif found.value in RESERVED and "NAME" in wanted and ("TRUE" not in wanted or defines(code, found.end_pos or 0)):
        word = found
    else:
        return None
    if word == "else" and not defines(code, word.end_pos or 0):
        return None
    return ModelError(
        "syntax", f"`{word}` is a reserved word", _place_of(source, word), f"choose another name, such as `{word}_`"
    )


def _unexpected(source: Source, code: str, found: Token, previous: Token, wanted: set[str]) -> ModelError:
    words = re.findall(r"\w+", code[code.rfind("\n", 0, previous.start_pos) + 1 : previous.end_pos])
    hint = f"the form is `{FORMS[words[0]]}`" if words and words[0] in FORMS else None
    if "DATA" in wanted:
        expected = "a statement"
        hint = (
            "to run on, end the line above with the operator"
            if found.value in OPERATORS
            else "such as `x ~ Normal(0, 1)`"
        )
    elif "TRUE" in wanted:
        expected = "a value"
    else:
        expected = " or ".join(phrase for kind, phrase in WANTED.items() if kind in wanted) or "`(`"
        if "PLUS" in wanted and found.type in ("NAME", "NUMBER", "STRING") and "LBRACE" not in wanted:
            hint = f"is {'a comma' if 'COMMA' in wanted else 'a `;`'} or an operator missing before it?"
        elif "TILDE" in wanted:
            hint = hint or "a statement defines one name or its elements, as in `x[i, j] ~ Normal(0, 1)` or `y = 2 * x`"
    if found.type in ("_NEWLINE", "$END"):
        return ModelError("syntax", f"expected {expected} after `{previous}`", _place_of(source, previous), hint)
    return ModelError("syntax", f"expected {expected}, but found `{found[:40]}`", _place_of(source, found), hint)
