"""Reverse-mode differentiation of a routine, at compile time.

Every element is written once, so the arrays are their own tape. The derivative of a read is an addition to the same
element of an adjoint array, and that of a scan is the scan reversed. A term of the total has its adjoint, 1, from the
start, so its value and its gradient share one pass over the data.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ppl.ir.expressions import (
    ONE,
    ZERO,
    Apply,
    Const,
    Expr,
    Read,
    Reduce,
    Require,
    Select,
    as_expr,
    equal,
    fresh,
    select,
)
from ppl.ir.plates import is_plate
from ppl.ir.rewriting import subexpressions, substitute, unchecked
from ppl.ir.statements import Add, Bind, Block, For, Let, Routine, Statement, When, map_body, parts, under


def with_gradient(routine: Routine) -> Routine:
    """Its one output, a sum, is followed by the derivative in each input."""
    sweep = _Sweep(routine)
    adjoints = {_adjoint(name): routine.shapes[name] for name in sweep.active if name not in routine.outputs}
    return replace(
        routine,
        outputs=(*routine.outputs, *map(_adjoint, routine.inputs)),
        body=(*sweep.forward(routine.body), *sweep.backward(routine.body)),
        shapes={**routine.shapes, **adjoints},
        summed=routine.summed | adjoints.keys(),
    )


def _adjoint(array: str) -> str:
    return f"d({array})"


class _Sweep:
    def __init__(self, routine: Routine) -> None:
        self.active = dict.fromkeys(routine.inputs)  # the arrays that move with the inputs, in a fixed order
        self._totals = routine.outputs
        writes = [part for part in parts(routine.body) if isinstance(part, Let | Add)]
        while True:
            self._moves: dict[Expr, bool] = {}
            more = [
                each.target.array
                for each in writes
                if each.target.array not in self.active and self._is_active(each.value)
            ]
            if not more:
                break
            self.active |= dict.fromkeys(more)

    def forward(self, body: Iterable[Statement]) -> Iterator[Statement]:
        for statement in body:
            if isinstance(statement, Block):
                yield Block(statement.scope, tuple(self.forward(statement.body)))
                continue
            yield statement
            if isinstance(statement, Add) and statement.target.array in self._totals:
                yield from self._spread(statement.value, ONE)[0]

    def backward(self, body: Sequence[Statement]) -> Iterator[Statement]:
        for statement in reversed(body):
            match statement:
                case Block(scope, inner):
                    steps = tuple(self.backward(inner))
                    yield from under([scope], *(steps if is_plate(statement) else _reversed(scope, steps)))
                case Let(target, value) | Add(target, value) if target.array not in self._totals:
                    adjoint = Read(_adjoint(target.array), target.index)
                    stored = target if isinstance(statement, Let) else None
                    # An element that nothing used has no effect, even where its own derivative is not finite.
                    yield from under(
                        [When(~equal(adjoint, 0))], *self._spread(unchecked(value), adjoint, stored=stored)[0]
                    )

    def _is_active(self, root: Expr) -> bool:
        if root not in self._moves:
            if isinstance(root, Read):
                self._moves[root] = root.array in self.active
            else:
                self._moves[root] = any(map(self._is_active, _differentiable_children(root)))
        return self._moves[root]

    def _spread(
        self, root: Expr, seed: Expr, outside: frozenset[Expr] = frozenset(), stored: Expr | None = None
    ) -> tuple[list[Statement], dict[Expr, Expr]]:
        """The additions that carry an adjoint down to the reads, and what reaches nodes that the caller sees to."""
        adjoints = {root: seed}
        statements: list[Statement] = []
        here = outside | _always_computed(root)

        def give(node: Expr, amount: Expr) -> None:
            adjoints[node] = adjoints.get(node, ZERO) + amount

        for node in reversed(list(subexpressions(root))):
            if node not in adjoints or node in outside or not self._is_active(node):
                continue
            adjoint = adjoints[node]
            match node:
                case Read(array, index):
                    statements.append(Add(Read(_adjoint(array), index), adjoint))
                case Apply(primitive, arguments):
                    assert primitive.partials
                    result = stored if node is root and stored is not None else node
                    for argument, partial in zip(arguments, primitive.partials(result, *arguments), strict=True):
                        if self._is_active(argument) and as_expr(partial) is not ZERO:
                            give(argument, adjoint * partial)
                case Require(_, _, value):
                    give(value, adjoint)
                case Select(condition, then, otherwise):
                    for branch, taken in (then, condition), (otherwise, ~condition):
                        inner, reaching = self._spread(branch, adjoint, here)
                        statements += under([When(taken)], *inner)
                        for shared, amount in reaching.items():
                            give(shared, select(taken, amount, ZERO))
                case Reduce(_, symbol, start, stop, body):
                    once = adjoint if isinstance(adjoint, Const) else fresh("adjoint")
                    scopes = [] if isinstance(once, Const) else [Bind(once, adjoint)]
                    statements += under([*scopes, For(symbol, start, stop)], *self._spread(body, once)[0])
        return statements, {
            node: amount for node, amount in adjoints.items() if node in outside and self._is_active(node)
        }


def _differentiable_children(node: Expr) -> tuple[Expr, ...]:
    match node:
        case Apply(primitive, arguments) if primitive.partials:
            return arguments
        case Select(_, then, otherwise):
            return then, otherwise
        case Require(_, _, value) | Reduce("sum", _, _, _, value):
            return (value,)
    return ()


def _always_computed(root: Expr) -> frozenset[Expr]:
    found, pending = set(), [root]
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            count = 1 if isinstance(node, Select) else 2 if isinstance(node, Reduce | Require) else None
            pending += node.children[:count]
    return frozenset(found)


def _reversed(scope: object, body: tuple[Statement, ...]) -> tuple[Statement, ...]:
    if not isinstance(scope, For):
        return body
    mirrored = {scope.symbol: scope.start + scope.stop - 1 - scope.symbol}
    return map_body(body, lambda expression: substitute(expression, mirrored))
