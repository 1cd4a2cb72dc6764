"""Where each part of an expression is computed, and so under which scopes an array is read."""

from collections.abc import Iterator, Set

from ppl.ir.expressions import ZERO, Expr, Read, Reduce, Require, Select, Table
from ppl.ir.statements import Action, Equation, For, Scope, When, operands

Scopes = tuple[Scope, ...]


def scoped_children(node: Expr) -> Iterator[tuple[Expr, Scope | None]]:
    """A node's children, each with the scope under which it is computed, if it has one."""
    match node:
        case Select(condition, then, otherwise):
            yield from ((condition, None), (then, When(condition)), (otherwise, When(~condition)))
        case Reduce(_, symbol, start, stop, body):
            yield from ((start, None), (stop, None), (body, For(symbol, start, stop)))
        case Table(symbol, size, entry):
            yield from ((size, None), (entry, For(symbol, ZERO, size)))
        case Require(_, condition, value, shown):
            yield from ((condition, None), (value, None), *((each, When(~condition)) for each in shown))
        case _:
            yield from ((child, None) for child in node.children)


def reads_in(part: Scope | Action, scopes: Scopes, arrays: Set[str]) -> Iterator[tuple[Read, Scopes]]:
    """Each read of these arrays by a part that lies under the scopes, with those and its branches and sums."""
    seen: set[tuple[Expr, Scopes]] = set()
    pending = [(each, scopes) for each in reversed(operands(part))]
    while pending:
        node, around = pending.pop()
        depths = range(len(scopes), len(around) + 1)
        if arrays.isdisjoint(node.arrays) or any((node, around[:depth]) in seen for depth in depths):
            continue
        seen.add((node, around))
        if isinstance(node, Read) and node.array in arrays:
            yield node, around
        pending += reversed([(child, (*around, scope) if scope else around) for child, scope in scoped_children(node)])


def reads_of(equation: Equation, arrays: Set[str], depth: int = 0) -> Iterator[tuple[Read, Scopes]]:
    """By its scopes and its action. What its first `depth` scopes read is taken to be read inside them all."""
    for own, part in enumerate((*equation.scopes, equation.action)):
        yield from reads_in(part, equation.scopes[: max(own, depth)], arrays)
