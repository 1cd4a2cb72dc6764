"""HTML in which any plain string stays text."""

import base64
import html
import re
from collections.abc import Iterable, Sequence

from pygments import token

from ppl.display.lexer import PmlLexer
from ppl.errors import printable

VOID_TAGS = ("img", "meta", "link")
CLASSES = {token.Comment: "comment", token.String: "string", token.Keyword: "keyword", token.Name.Class: "law"}


class Markup(str):
    """Text that is already HTML."""


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else html.escape(printable(part)) for part in parts))


def tag(element: str, /, *children: str, **attributes: str) -> Markup:
    """`class_` stands for `class`, and `http_equiv` for `http-equiv`."""
    pairs = "".join(f' {key.strip("_").replace("_", "-")}="{joined([value])}"' for key, value in attributes.items())
    return Markup(f"<{element}{pairs}>" + ("" if element in VOID_TAGS else f"{joined(children)}</{element}>"))


def prose(text: str) -> Markup:
    """A message, with what it has between backticks as code."""
    return joined(tag("code", part) if odd % 2 else part for odd, part in enumerate(re.split("`([^`]+)`", text)))


def image(svg: str, description: str) -> Markup:
    """As an image, a drawing can neither run anything nor restyle the page round it."""
    source = Markup(f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}")
    return tag("img", src=source, alt=description)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    """A row's first cell names it. A row of one cell is a remark."""
    head = tag("thead", tag("tr", *(tag("th", heading) for heading in headings))) if any(headings) else ""
    body = (
        tag("tr", tag("th", first), *(tag("td", cell) for cell in rest))
        if rest
        else tag("tr", tag("td", first, colspan=str(max(1, len(headings))), class_="remark"))
        for first, *rest in rows
    )
    return tag("table", head, tag("tbody", *body))


def listing(text: str) -> Markup:
    """A program, with an element for each line and a class for each kind of word."""
    lines = text.removeprefix("\ufeff").rstrip().split("\n")
    return tag("pre", *(tag("span", *_words(line.rstrip().expandtabs(2)), Markup("\n")) for line in lines))


def _words(line: str) -> Iterable[str]:
    for _, kind, word in PmlLexer().get_tokens_unprocessed(line):
        name = next((name for general, name in CLASSES.items() if token.is_token_subtype(kind, general)), None)
        yield tag("span", word, class_=name) if name else word
