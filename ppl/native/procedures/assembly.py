"""Writes imperative IR, over scratch arrays that may be written many times. Native procedures are made of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ppl.arrays import Floats
from ppl.ir.expressions import ZERO, Expr, Operand, Read, as_expr, fresh
from ppl.ir.names import fresh_name
from ppl.ir.procedures import flat_position
from ppl.ir.statements import Block, Check, For, Let, Scope, Statement, When, While


@dataclass(frozen=True)
class Array:
    name: str
    shape: tuple[int, ...]
    is_transposed: bool = False  # a view of a matrix, which is then stored column by column

    def __call__(self, *index: Operand) -> Read:
        return Read(self.name, tuple(map(as_expr, index[::-1] if self.is_transposed else index)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def transposed(self) -> Array:
        return replace(self, shape=self.shape[::-1], is_transposed=not self.is_transposed)


@dataclass(frozen=True)
class Integers:
    """An array that a foreign function fills with 32-bit integers."""

    array: Array


@dataclass(frozen=True, eq=False)
class Foreign(Check):
    """Calls a C function, with each argument by reference as in Fortran. It may change any array that it is given."""

    function: Any  # a ctypes pointer
    arguments: tuple[Array | Integers | str | int | float, ...]


@dataclass(frozen=True, eq=False)
class SideBySide(For):
    """A plate whose passes run one to a lane. Each lane has its own copy of the `private` arrays."""

    private: frozenset[str]


class Assembly:
    def __init__(self, is_one_lane: bool = False) -> None:
        self.is_one_lane = is_one_lane  # of a `SideBySide`, so that no loop inside it will run in vector form
        self.body: list[Statement] = []
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.constants: dict[str, Floats] = {}

    def array(self, *shape: int) -> Array:
        name = fresh_name("scratch")
        self.shapes[name] = shape
        return Array(name, shape)

    def variable(self, value: Operand) -> Read:
        return self.filled((), lambda: value)()

    def set(self, target: Read, value: Operand) -> None:
        self.body.append(Let(target, as_expr(value)))

    def fill(self, array: Array, element: Callable[..., Operand]) -> Array:
        with self.loops(array.shape) as index:
            self.set(array(*index), element(*index))
        return array

    def filled(self, shape: Sequence[int], element: Callable[..., Operand]) -> Array:
        return self.fill(self.array(*shape), element)

    def reshaped(self, flat: Array, shape: Sequence[int]) -> Array:
        return self.filled(shape, lambda *index: flat(flat_position(shape, index)))

    def foreign(self, function: Any, *arguments: Array | Integers | str | int | float) -> None:
        self.body.append(Foreign(ZERO, function, arguments))

    @contextmanager
    def within(self, scope: Scope) -> Iterator[None]:
        outer, self.body = self.body, []
        yield
        outer.append(Block(scope, tuple(self.body)))
        self.body = outer

    @contextmanager
    def loop(self, start: Operand, stop: Operand) -> Iterator[Expr]:
        symbol = fresh("i")
        with self.within(For(symbol, as_expr(start), as_expr(stop))):
            yield symbol

    @contextmanager
    def loops(self, shape: Sequence[int]) -> Iterator[list[Expr]]:
        with ExitStack() as stack:
            yield [ZERO if size == 1 else stack.enter_context(self.loop(0, size)) for size in shape]

    def when(self, condition: Expr) -> AbstractContextManager[None]:
        return self.within(When(condition))

    def as_long_as(self, condition: Expr) -> AbstractContextManager[None]:
        return self.within(While(condition))
