"""The directive `distribution-table`, which lists the distributions of some modules of the library."""

import inspect
import math
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from ppl.ir.expressions import Apply, Const, Expr, Symbol, fresh
from ppl.ir.rewriting import table
from ppl.library.catalogue import FAMILIES
from ppl.library.distribution import Distribution, Joint, Parameter


def spelt(expression: Expr, nested: bool = False) -> str:
    match expression:
        case Const(value):
            return "pi" if value == math.pi else f"{value:g}"
        case Symbol(name):
            return name
        case Apply(primitive, arguments) if primitive.name.isalpha():
            return f"{primitive.name}({', '.join(map(spelt, arguments))})"
        case Apply(primitive, (left, right)):
            text = f"{spelt(left, nested=True)} {primitive.name} {spelt(right, nested=True)}"
            return f"({text})" if nested else text
    raise TypeError(f"cannot write {expression}")


def written(family: type[Distribution]) -> list[Parameter]:
    return [each for each in family.parameters if not each.domain.source]


def signature(family: type[Distribution]) -> str:
    positional = {each.name for each in FAMILIES[family.name][0].parameters}
    words = [
        each.name + (f"={spelt(each.default)}" if each.default is not None else "" if each.name in positional else "=")
        for each in written(family)
    ]
    return f"`{family.name}({', '.join(words)})`"


def domains(family: type[Distribution]) -> str:
    names: dict[str, list[str]] = {}
    for each in written(family):
        kind = ("int, " * each.domain.whole, "a vector, ", "a matrix, ")[each.domain.rank]
        kind = "" if each.domain.is_law or each.domain.description == "true or false" else kind
        names.setdefault(kind + each.domain.description, []).append(f"`{each.name}`")
    rules = [f"{', '.join(group)}: {description}" for description, group in names.items()]
    return "; ".join(filter(None, [*rules, family.joint_rule]))


def draws(family: type[Distribution]) -> str:
    if issubclass(family, Joint):
        return f"{family.kind} {('vector', 'matrix')[family.rank - 1]}"
    if any(each.domain.is_law for each in family.parameters):
        return "as its distribution does"
    if family.kind == "bool":
        return "bool"
    arguments = (
        table(fresh(f"len({each.name})"), lambda k: k) if each.domain.rank else fresh(each.name)
        for each in family.parameters
    )
    span = family(*arguments).span()
    return f"{family.kind}, `{spelt(span.lower)}` to `{spelt(span.upper)}`"


def markdown(*modules: str) -> str:
    every = [each for forms in FAMILIES.values() for each in forms]
    families = [each for module in modules for each in every if each.__module__ == f"ppl.library.{module}"]
    rows = [(signature(each), domains(each), draws(each), inspect.getdoc(each) or "") for each in families]
    lines = [("Distribution", "Parameters", "Draws", "Notes"), ("---",) * 4, *rows]
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in line)} |" for line in lines)


class DistributionTable(SphinxDirective):
    required_arguments = 1
    optional_arguments = 9

    def run(self) -> list[nodes.Node]:
        self.env.note_reread()  # the library may have changed where the page has not
        return self.parse_text_to_nodes(markdown(*self.arguments))


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_directive("distribution-table", DistributionTable)
    return {"parallel_read_safe": True}
