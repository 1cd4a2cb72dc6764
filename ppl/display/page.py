"""The frame of a report: one file that loads nothing and runs nothing."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Sequence
from importlib.resources import files
from typing import TypeVar

from ppl.display.markup import Markup, image, joined, prose, tag
from ppl.errors import Error

Part = TypeVar("Part")


def page(title: str, subtitle: str, sections: Sequence[tuple[str, Markup]], footer: str) -> str:
    """Sections with nothing in them are left out."""
    style = files("ppl.display").joinpath("page.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{policy}">'),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Markup(style)),
    )
    filled = [(heading.lower().replace(" ", "-"), heading, body) for heading, body in sections if body]
    links = tag("nav", *(tag("a", heading, href=f"#{anchor}") for anchor, heading, _ in filled))
    main = tag("main", *(tag("section", tag("h2", heading), body, id=anchor) for anchor, heading, body in filled))
    body = tag("body", tag("header", tag("h1", title), paragraph(subtitle), links), main, tag("footer", footer))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def attempt(what: str, make: Callable[[], Part]) -> Part | Markup:
    """A part of the page, or else why it is not there. No one part is worth the whole."""
    try:
        return make()
    except Error as error:
        return absent(f"{what}: {reason(error)}.")
    except Exception as error:
        return tag("p", prose(f"{what}: it failed with {type(error).__name__}: {error}"), class_="absent failure")


def reason(error: Error) -> str:
    return error.message + (f" (line {error.place.line})" if error.place else "")


def absent(why: str) -> Markup:
    return tag("p", prose(why), class_="absent")


def paragraph(text: str) -> Markup:
    return tag("p", prose(text))


def figure(name: str, svg: str, description: str, remark: str = "") -> Markup:
    caption = tag("figcaption", tag("code", name), " ", tag("span", prose(remark)))
    return tag("figure", caption, image(svg, f"{description} {name}"))


def gallery(introduction: str, figures: Iterable[Markup], size: str = "small") -> Markup:
    """Figures that flow into as many columns as fit. With none, it is nothing."""
    inside = joined(figures)
    return inside and joined([paragraph(introduction), tag("div", inside, class_=f"gallery {size}")])
