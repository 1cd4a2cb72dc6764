"""Reverse-mode differentiation of a routine, at compile time.

Every element is written once, so the arrays are their own tape. The derivative of a read is an addition to the same
element of an adjoint array, and that of a scan is the scan reversed. A term of the total has its adjoint, 1, from the
start, so its value and its gradient share one pass over the data.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import prod

from ppl.ir.expressions import (
    ONE,
    ZERO,
    Apply,
    Const,
    Entry,
    Expr,
    Read,
    Reduce,
    Require,
    Select,
    Table,
    as_expr,
    equal,
    fresh,
    require,
    select,
)
from ppl.ir.mapping import map_body
from ppl.ir.plates import is_plate
from ppl.ir.procedures import copying, flat_position, shape_of, unpacked
from ppl.ir.rewriting import subexpressions, substitute, unchecked
from ppl.ir.statements import Add, Bind, Block, Call, Check, For, Let, Routine, Statement, When, parts, under


@dataclass(frozen=True, eq=False)
class Taped(Call):
    """A call whose result runs on with its tape, which takes the result's place in the pullback."""

    moving: tuple[bool, ...]


@dataclass(frozen=True, eq=False)
class Pullback(Call):
    """Takes a call's adjoint, its result and its arguments, and gives the adjoints of those that move."""

    moving: tuple[bool, ...]


def with_gradient(routine: Routine) -> Routine:
    """Its one output, a sum, is followed by the derivative in each input."""
    sweep = _Sweep(routine, routine.inputs, routine.outputs)
    adjoints = {adjoint_of(name): routine.shapes[name] for name in sweep.active if name not in routine.outputs}
    return replace(
        routine,
        outputs=(*routine.outputs, *map(adjoint_of, routine.inputs)),
        body=(*sweep.forward(routine.body), *sweep.backward(routine.body)),
        shapes={**routine.shapes, **adjoints, **sweep.tapes},
        summed=routine.summed | adjoints.keys(),
    )


def sweeps(routine: Routine, inputs: Sequence[str]) -> tuple[Routine, list[Statement], list[str]]:
    """The run, what then carries the outputs' adjoints back to these inputs, and the arrays that this adds to."""
    sweep = _Sweep(routine, inputs, totals=())
    body = tuple(sweep.forward(routine.body))
    adjoints = {adjoint_of(name): routine.shapes[name] for name in (*sweep.active, *routine.outputs)}
    forward = replace(routine, body=body, shapes={**routine.shapes, **adjoints, **sweep.tapes})
    return forward, list(sweep.backward(routine.body)), list(adjoints)


def adjoint_of(array: str) -> str:
    return f"d({array})"


def _tape_of(stored: Read) -> Read:
    return Read(f"tape({stored.array})", stored.index)


class _Sweep:
    def __init__(self, routine: Routine, inputs: Sequence[str], totals: Sequence[str]) -> None:
        self.active = dict.fromkeys(inputs)  # the arrays that move with the inputs, in a fixed order
        self.tapes: dict[str, tuple[int, ...]] = {}
        self._totals, self._shapes = totals, routine.shapes
        self._calls: dict[Expr, Call] = {part.symbol: part for part in parts(routine.body) if isinstance(part, Call)}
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
            match statement:
                case Block(Call() as call) if call.procedure.tape and self._is_active(Entry(call.symbol, ZERO)):
                    yield self._taped(call, *copying(statement))
                case Block(scope, inner):
                    yield Block(scope, tuple(self.forward(inner)))
                case Add(target, value) if target.array in self._totals:
                    yield from (statement, *self._spread(value, ONE)[0])
                case _:
                    yield statement

    def backward(self, body: Sequence[Statement]) -> Iterator[Statement]:
        for statement in reversed(body):
            match statement:
                case Block(Call() as call):
                    yield from self._pull_back(call, *copying(statement))
                case Block(scope, inner):
                    steps = tuple(self.backward(inner))
                    yield from under([scope], *(steps if is_plate(statement) else _reversed(scope, steps)))
                case Let(target, value) | Add(target, value) if target.array not in self._totals:
                    adjoint = Read(adjoint_of(target.array), target.index)
                    stored = target if isinstance(statement, Let) else None
                    # An element that nothing used has no effect, even where its own derivative is not finite.
                    yield from under(
                        [When(~equal(adjoint, 0))], *self._spread(unchecked(value), adjoint, stored=stored)[0]
                    )

    def _taped(self, call: Call, loop: For, stored: Read) -> Block:
        assert call.procedure.tape
        moving, tape, k = tuple(map(self._is_active, call.arguments)), _tape_of(stored), loop.symbol
        extra = call.procedure.tape([prod(shape_of(each)) for each in call.arguments], moving)
        size = call.size + extra
        self.tapes[tape.array] = (*self._shapes[stored.array][:-1], size)
        body = (
            *under([loop], Let(stored, Entry(call.symbol, select(k < call.size, k, size)))),
            *under([For(k, ZERO, as_expr(size))], Let(tape, Entry(call.symbol, k))),
        )
        return Block(Taped(call.symbol, call.procedure, call.arguments, size, call.fault, moving), body)

    def _pull_back(self, call: Call, loop: For, stored: Read) -> tuple[Statement, ...]:
        if not self._is_active(Entry(call.symbol, ZERO)):
            return ()
        moving, symbol, size = tuple(map(self._is_active, call.arguments)), fresh("adjoints"), 0
        body: list[Statement] = []
        for argument in compress(call.arguments, moving):
            (loops, element), shape = unpacked(unchecked(argument)), shape_of(argument)
            own = Entry(symbol, size + flat_position(shape, [each.symbol for each in loops]))
            body += under([*loops, When(~equal(own, 0))], *self._spread(element, own)[0])
            size += prod(shape)
        if call.fault:
            status = Entry(symbol, as_expr(size))
            body.insert(0, Check(require(call.fault, equal(status, 0), ZERO, status)))
        adjoint, count = Read(adjoint_of(stored.array), stored.index), as_expr(call.size)
        tape = _tape_of(stored)
        saved = (as_expr(self.tapes[tape.array][-1]), tape) if call.procedure.tape else (count, stored)
        arguments = (Table(loop.symbol, count, adjoint), Table(loop.symbol, *saved), *call.arguments)
        is_used = Reduce("sum", loop.symbol, ZERO, count, ~equal(adjoint, 0)) > 0
        return under([When(is_used), Pullback(symbol, call.procedure, arguments, size, call.fault, moving)], *body)

    def _is_active(self, root: Expr) -> bool:
        if root not in self._moves:
            if isinstance(root, Read):
                self._moves[root] = root.array in self.active
            elif isinstance(root, Entry):
                call = self._calls[root.result]
                self._moves[root] = bool(call.procedure.pullback) and any(map(self._is_active, call.arguments))
            else:
                self._moves[root] = any(map(self._is_active, _differentiable_children(root)))
        return self._moves[root]

    def _spread(
        self, root: Expr, seed: Expr, outside: frozenset[Expr] = frozenset(), stored: Expr | None = None
    ) -> tuple[list[Statement], dict[Expr, Expr]]:
        """The additions that carry an adjoint down to the reads, and what reaches nodes that the caller sees to."""
        adjoints = {root: [seed]}
        statements: list[Statement] = []
        here = outside | _always_computed(root)

        def give(node: Expr, amount: Expr) -> None:
            adjoints.setdefault(node, []).append(amount)

        for node in reversed(list(subexpressions(root))):
            if node not in adjoints or node in outside or not self._is_active(node):
                continue
            adjoint = _added(adjoints[node])
            match node:
                case Read(array, index):
                    statements.append(Add(Read(adjoint_of(array), index), adjoint))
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
                        if any(isinstance(each, Reduce) and each not in here for each in subexpressions(branch)):
                            statements += self._within(taken, branch, adjoint)
                            continue
                        inner, reaching = self._spread(branch, adjoint, here)
                        statements += under([When(taken)], *inner)
                        for shared, amount in reaching.items():
                            give(shared, select(taken, amount, ZERO))
                case Reduce(_, symbol, start, stop, body):
                    once = adjoint if isinstance(adjoint, Const) else fresh("adjoint")
                    scopes = [] if isinstance(once, Const) else [Bind(once, adjoint)]
                    statements += under([*scopes, For(symbol, start, stop)], *self._spread(body, once)[0])
        return statements, {
            node: _added(amounts) for node, amounts in adjoints.items() if node in outside and self._is_active(node)
        }

    def _within(self, taken: Expr, branch: Expr, adjoint: Expr) -> tuple[Statement, ...]:
        """A branch with a loop in it is computed once here, and not again for each node that it shares."""
        once = fresh("adjoint")
        inner = self._spread(branch, once)[0]
        return under([When(taken), Bind(once, adjoint)], Check(branch), *inner) if inner else ()


def _added(terms: Sequence[Expr]) -> Expr:
    """Many are added in halves, to keep the expression shallow."""
    half = len(terms) // 2
    return sum(terms, ZERO) if half < 16 else _added(terms[:half]) + _added(terms[half:])


def _differentiable_children(node: Expr) -> tuple[Expr, ...]:
    match node:
        case Apply(primitive, arguments) if primitive.partials:
            return arguments
        case Select(_, then, otherwise):
            return then, otherwise
        case Require(_, _, value) | Reduce("sum", _, _, _, value) | Table(_, _, value):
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
