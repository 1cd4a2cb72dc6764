"""The manual's tables of distributions are written out, so that they can be read without building it."""

import inspect
import math
import os
import re

from ppl.ir.expressions import Apply, Const, Expr, Symbol, fresh
from ppl.ir.rewriting import table
from ppl.library.catalogue import FAMILIES
from ppl.library.distribution import Distribution, Joint, Parameter
from tests.pages import ROOT

TABLE = re.compile(r"(<!-- distributions: ([a-z ]+) -->\n\n)(?:\|.*\n)+")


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


def test_the_manual_lists_each_distribution_as_the_library_has_it():
    page = ROOT / "docs" / "distributions.md"
    text = page.read_text(encoding="utf-8")
    current = TABLE.sub(lambda found: f"{found[1]}{markdown(*found[2].split())}\n", text)
    if os.environ.get("PPL_UPDATE_DOCS"):
        page.write_text(text := current, encoding="utf-8")
    assert text == current, "run this with PPL_UPDATE_DOCS=1"
    assert all(signature(each) in text for forms in FAMILIES.values() for each in forms)
