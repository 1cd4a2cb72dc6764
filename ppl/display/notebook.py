"""How a program and a model look in a notebook."""

from collections.abc import Callable, Mapping

from ppl.display.graph import DESCRIPTION, Graph
from ppl.display.markup import image, listing, prose, tag
from ppl.errors import Error


def beside_diagram(title: str, sources: Mapping[str, str], graph: Callable[[], Graph]) -> str:
    """The main file's text with its diagram, or with the reason why there is none."""
    try:
        diagram = image(graph().svg, DESCRIPTION)
    except Error as error:
        diagram = tag("small", prose("; ".join(filter(None, [f"No diagram: {error.message}", error.hint]))))
    parts = [listing(next(iter(sources.values()))), tag("div", diagram)]
    row = tag("div", *parts, style="display:flex;flex-wrap:wrap;gap:2em;align-items:flex-start")
    # The classes stop a notebook from reading `$...$` as mathematics.
    return str(tag("div", tag("p", tag("strong", title)), row, class_="tex2jax_ignore mathjax_ignore"))
