"""The plate diagram of a program, as DOT and as SVG."""

import html
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ppl.data.dataset import Dimension
from ppl.display.dependencies import Edge, Vertex, dependencies
from ppl.display.markup import image
from ppl.errors import Error, OptionError, printable
from ppl.extras import extra
from ppl.ir.model import Variable
from ppl.results.tidy import write_text
from ppl.syntax import nodes

MOST_PARTS = 1000  # vertices and edges together. The layout's time grows much faster than their number
LONGEST_NAME = 60
DESCRIPTION = "The plate diagram of the model"
FORMATS = {".svg": "svg", ".dot": "dot", ".gv": "dot"}
STYLES = {
    "unknown": "shape=ellipse",
    "observed": 'shape=ellipse, fillcolor="#c9d6e6"',
    "derived": "shape=box",
    "input": 'shape=box, style="rounded,filled", fillcolor="#e9edf2", color="#e9edf2"',
    "condition": 'shape=box, fillcolor="#c9d6e6"',
}
PREAMBLE = """digraph model {
  graph [fontname=Helvetica, fontsize=10, fontcolor="#566070", color="#aab2bd", style=rounded, labelloc=b, labeljust=r,
    nodesep=0.3, ranksep=0.4, newrank=true]
  node [fontname=Helvetica, fontsize=12, style=filled, fillcolor=white, color="#39424e", height=0.35, width=0.5]
  edge [fontname=Helvetica, fontsize=10, fontcolor="#566070", color="#566070", arrowsize=0.7]"""
Plates = tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """`dot` and `svg` are its text in those formats."""

    vertices: Mapping[str, Vertex]
    edges: Sequence[Edge]
    sizes: Mapping[str, int]  # of the dimensions, where there are data

    @cached_property
    def dot(self) -> str:
        names = {key: f"n{number}" for number, key in enumerate(self.vertices)}
        members: dict[Plates, list[str]] = defaultdict(list)
        orders: dict[Plates, Plates] = {}  # `[N, D]` and `[D, N]` share a plate
        for key, vertex in self.vertices.items():
            plates = orders.setdefault(tuple(sorted(vertex.plates)), vertex.plates)
            members[plates].append(f"{names[key]} [{_label(vertex)}, {STYLES[vertex.role]}]")
        lines = [PREAMBLE, *self._plate((), {(): [], **members})]
        lags: dict[tuple[str, str], list[str]] = defaultdict(list)
        for edge in self.edges:
            if edge.lag is None:
                lines.append(f"  {names[edge.parent]} -> {names[edge.child]}")
            else:
                lags[names[edge.parent], names[edge.child]].append(edge.lag)
        for (parent, child), steps in lags.items():
            label = _text(", ".join(filter(None, steps)))
            lines.append(f"  {parent} -> {child} [style=dashed{f', label=< {label} >' if label else ''}]")
        return "\n".join([*lines, "}\n"])

    @cached_property
    def svg(self) -> str:
        if (parts := len(self.vertices) + len(self.edges)) > MOST_PARTS:
            message = f"the diagram has {parts:,} nodes and arrows, and at most {MOST_PARTS:,} can be laid out"
            raise OptionError("diagram-too-large", message, hint="write it as DOT")
        with extra("plots", "a diagram in SVG"):
            import pygraphviz

        with _hushed():
            drawn: str = pygraphviz.AGraph(string=self.dot).draw(format="svg", prog="dot").decode()
        return drawn[drawn.index("<svg") :]

    def save(self, path: str | os.PathLike[str]) -> None:
        """The name's ending gives the format."""
        write_text([getattr(self, format_of(path))], path)

    def __repr__(self) -> str:
        return self.dot

    def _repr_html_(self) -> str | None:
        try:
            return image(self.svg, DESCRIPTION)
        except Error:
            return None

    def _plate(self, plates: Plates, members: Mapping[Plates, list[str]]) -> Iterator[str]:
        yield from (f"  {line}" for line in members[plates])
        for number, inner in enumerate(members):
            if inner and _around(inner, list(members)) == plates:
                sized = (
                    f"{name} ({self.sizes[name]:,})" if name in self.sizes else name for name in _less(inner, plates)
                )
                yield f"  subgraph cluster_{number} {{"
                yield f"    label=<{' × '.join(map(_text, sized))}>"
                yield from (f"  {line}" for line in self._plate(inner, members))
                yield "  }"


def graph_of(
    main: nodes.Module, variables: Mapping[str, Variable], dimensions: Mapping[str, Dimension] | None = None
) -> Graph:
    if dimensions is None:  # the sizes are made up
        variables = {name: replace(each, shape=(0,) * len(each.shape)) for name, each in variables.items()}
    return Graph(*dependencies(main, variables), {name: each.size for name, each in (dimensions or {}).items()})


def format_of(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise OptionError("usage", f"{path} names no format of a diagram", hint="end the name with .svg or .dot")
    return FORMATS[suffix]


def _around(inner: Plates, plates: Sequence[Plates]) -> Plates:
    """The plate that holds this one. Plates that cross cannot both hold it, so it then stands beside them."""
    holders = [each for each in plates if each != inner and not _less(each, inner)]
    nested = (each for each in holders if not any(_less(each, other) and _less(other, each) for other in holders))
    return max(nested, key=len)


def _less(plates: Plates, others: Plates) -> list[str]:
    rest = list(plates)
    for plate in others:
        if plate in rest:
            rest.remove(plate)
    return rest


def _label(vertex: Vertex) -> str:
    laws = f'<br/><font point-size="9" color="#566070">{_text(", ".join(vertex.laws))}</font>' if vertex.laws else ""
    return f"label=<{_text(vertex.name)}{laws}>"


def _text(text: str) -> str:
    """Graphviz reads `\\N` and its like as commands, even between angle brackets."""
    short = text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}…"
    return html.escape(printable(short)).replace("\\", "\\\\")


@contextmanager
def _hushed() -> Iterator[None]:
    """The font library inside Graphviz complains to standard error of any system settings newer than itself."""
    with Path(os.devnull).open("wb") as nowhere:
        saved = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
