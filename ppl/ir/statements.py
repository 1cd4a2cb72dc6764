"""Equations, and the routines that they become.

A model is a flat list of equations, each an action under its scopes. A routine is the same actions nested in blocks.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ppl.arrays import Floats
from ppl.errors import Place
from ppl.ir.expressions import (
    ZERO,
    Const,
    Expr,
    Fault,
    Law,
    Read,
    Symbol,
    as_expr,
    fresh,
)
from ppl.ir.rewriting import collected

# What an element holds before it is defined. It is not NaN, which a program may compute.
UNDEFINED = -1.797693134e308


@dataclass(frozen=True, eq=False)
class For:
    symbol: Symbol
    start: Expr
    stop: Expr

    @property
    def passes(self) -> float | None:
        """How many, if that is always the same."""
        count = collected(self.stop - self.start)
        return max(0, count.value) if isinstance(count, Const) else None  # in this order, NaN gives 0


@dataclass(frozen=True, eq=False)
class When:
    condition: Expr


@dataclass(frozen=True, eq=False)
class While:
    condition: Expr


@dataclass(frozen=True, eq=False)
class Bind:
    """Computes a value now, and names it."""

    symbol: Symbol
    value: Expr


@dataclass(frozen=True, eq=False)
class Generator:
    """A source of random numbers: a method of NumPy's `Generator`, and the C sampler behind it."""

    name: str
    numpy: Callable[..., Any]  # (rng, count, *arguments)
    c_function: str | None
    c_types: str  # the result's and then each parameter's: d for a double, i for an int64, w for scratch memory


@dataclass(frozen=True, eq=False)
class Noise:
    """Draws one random number, and names it."""

    symbol: Symbol
    generator: Generator
    arguments: tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Procedure:
    """A function of whole arrays. The native target has a version of its own for each name."""

    name: str
    numpy: Callable[..., Floats]
    pullback: Callable[..., Sequence[Floats]] | None = None  # (flat adjoint, flat result, *arguments) -> one each
    subject: Any = None  # what else both targets need, such as the equations to solve
    cost: float = 100  # of a call, beyond what the size of its arguments implies
    # (the size of each argument, whether it moves) -> how many more numbers a native call saves for its pullback
    tape: Callable[[Sequence[int], Sequence[bool]], int] | None = None
    batch: Callable[..., Floats] | None = None  # `numpy` for many calls at once, each argument with a row for each


@dataclass(frozen=True, eq=False)
class Call:
    """Runs a procedure on scalars and nested `Table`s of fixed size, and names the result. See `procedures`."""

    symbol: Symbol
    procedure: Procedure
    arguments: tuple[Expr, ...]
    size: int
    fault: Fault | None


Scope = For | When | While | Bind | Noise | Call


@dataclass(frozen=True, eq=False)
class Let:
    target: Read
    value: Expr


@dataclass(frozen=True, eq=False)
class Add:
    """Adds to an element of an array that starts each run at zero."""

    target: Read
    value: Expr


@dataclass(frozen=True, eq=False)
class Check:
    """Computes a value for the sake of its `Require`s."""

    value: Expr


@dataclass(frozen=True, eq=False)
class Draw:
    target: Read
    value: Law


@dataclass(frozen=True, eq=False)
class Factor:
    value: Expr
    prior_of: str | None = None  # the unknown whose prior it completes, and is left out with


Action = Let | Add | Check | Draw | Factor


@dataclass(frozen=True, eq=False)
class Equation:
    """Neighbours that share a scope object are in the same block."""

    scopes: tuple[Scope, ...]
    action: Action
    place: Place

    @property
    def defines(self) -> str | None:
        target = target_of(self.action)
        return None if target is None else target.array

    @property
    def operands(self) -> list[Expr]:
        """Of its scopes, and then of its action."""
        parts: tuple[Scope | Action, ...] = (*self.scopes, self.action)
        return [each for part in parts for each in operands(part)]

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset().union(*(each.arrays for each in self.operands))


@dataclass(frozen=True, eq=False)
class Block:
    scope: Scope
    body: tuple[Statement, ...]


Statement = Block | Action


@dataclass(frozen=True, eq=False)
class Routine:
    """What a target runs. It holds no `Draw` and no `Factor`.

    A caller passes the inputs as one flat vector, in this order, and gets the outputs as another.
    """

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    body: tuple[Statement, ...]
    shapes: Mapping[str, tuple[int, ...]]  # of every array but the constants
    constants: Mapping[str, Floats]
    partial: frozenset[str]  # arrays that start each run as UNDEFINED
    summed: frozenset[str]  # and those that start it at zero

    def size(self, names: Iterable[str]) -> int:
        return sum(math.prod(self.shapes[name]) for name in names)


def loop_to(count: float, name: str) -> For:
    return For(fresh(name), ZERO, as_expr(count))


def loop_symbols(scopes: Iterable[Scope]) -> list[Symbol]:
    return [scope.symbol for scope in scopes if isinstance(scope, For)]


def target_of(part: Scope | Action) -> Read | None:
    return part.target if isinstance(part, Let | Add | Draw) else None


def operands(part: Scope | Action) -> tuple[Expr, ...]:
    """The expressions that a scope or an action computes."""
    match part:
        case For(_, start, stop):
            return start, stop
        case When(condition) | While(condition):
            return (condition,)
        case Noise(_, _, arguments) | Call(_, _, arguments):
            return arguments
        case Let(target, value) | Add(target, value) | Draw(target, value):
            return *target.index, value
        case Bind(_, value) | Check(value) | Factor(value):
            return (value,)


def under(scopes: Sequence[Scope], *body: Statement) -> tuple[Statement, ...]:
    for scope in reversed(scopes):
        body = (Block(scope, body),) if body else ()
    return body


def nest(equations: Sequence[Equation], depth: int = 0) -> tuple[Statement, ...]:
    body: list[Statement] = []
    for scopes, group in itertools.groupby(equations, lambda equation: equation.scopes[depth : depth + 1]):
        members = list(group)
        body += [Block(scopes[0], nest(members, depth + 1))] if scopes else [each.action for each in members]
    return tuple(body)


def parts(body: Iterable[Statement]) -> Iterator[Scope | Action]:
    """Every scope and action, in order."""
    for statement in body:
        if isinstance(statement, Block):
            yield statement.scope
            yield from parts(statement.body)
        else:
            yield statement


def arrays_read(body: Iterable[Statement]) -> set[str]:
    return {array for part in parts(body) for expression in operands(part) for array in expression.arrays}


def written(body: Iterable[Statement]) -> set[str]:
    return {target.array for target in map(target_of, parts(body)) if target is not None}
