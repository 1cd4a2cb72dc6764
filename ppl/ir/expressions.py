"""Scalar expressions. Every value is a float: an int is a whole one, and a bool is 0 or 1.

Equal expressions are one object, so `is` compares them and a dictionary of them finds common subexpressions.
That leaves `==` unfit to build a comparison: use `equal`.
"""

from __future__ import annotations

import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from ppl.errors import Error, ModelError, Place


class _Interned(type):
    _nodes: ClassVar[weakref.WeakValueDictionary[Any, Any]] = weakref.WeakValueDictionary()
    _lock = threading.RLock()

    def __call__(cls, *fields: Any) -> Any:
        key = (cls, *(each.hex() if isinstance(each, float) else each for each in fields))
        with cls._lock:
            node = cls._nodes.get(key)
            if node is None:
                node = cls._nodes[key] = super().__call__(*fields)
                _ = node.symbols, node.arrays  # now, while the children's are at hand, so that nothing recurses
        return node


class Expr(metaclass=_Interned):
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to our operators

    @property
    def children(self) -> tuple[Expr, ...]:
        return ()

    def with_children(self, *children: Expr) -> Expr:
        """The same operation on other operands, simplified."""
        return self

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        """The symbols that are free in it."""
        inner = frozenset().union(*(child.symbols for child in self.children))
        return inner - {self.symbol} if isinstance(self, Reduce | Table) else inner

    @cached_property
    def arrays(self) -> frozenset[str]:
        """The arrays that it reads."""
        inner = frozenset().union(*(child.arrays for child in self.children))
        return inner | {self.array} if isinstance(self, Read) else inner

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value until it is run: use `select`")

    def __add__(self, other: Operand) -> Expr:
        return add(self, other)

    def __radd__(self, other: float) -> Expr:
        return add(other, self)

    def __sub__(self, other: Operand) -> Expr:
        return subtract(self, other)

    def __rsub__(self, other: float) -> Expr:
        return subtract(other, self)

    def __mul__(self, other: Operand) -> Expr:
        return multiply(self, other)

    def __rmul__(self, other: float) -> Expr:
        return multiply(other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return divide(self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return divide(other, self)

    def __neg__(self) -> Expr:
        return negate(self)

    def __lt__(self, other: Operand) -> Expr:
        return less(self, other)

    def __le__(self, other: Operand) -> Expr:
        return at_most(self, other)

    def __gt__(self, other: Operand) -> Expr:
        return less(other, self)

    def __ge__(self, other: Operand) -> Expr:
        return at_most(other, self)

    def __and__(self, other: Expr) -> Expr:
        return both(self, other)

    def __or__(self, other: Expr) -> Expr:
        return either(self, other)

    def __invert__(self) -> Expr:
        return negation(self)


Operand = Expr | float


@dataclass(frozen=True, eq=False)
class Const(Expr):
    value: float


@dataclass(frozen=True, eq=False)
class Symbol(Expr):
    """A loop's index, or a value that a scope names. Make one with `fresh`."""

    name: str
    serial: int

    @cached_property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset([self])


@dataclass(frozen=True, eq=False)
class Read(Expr):
    """One element. The index is in range: where that is in doubt, a `Require` inside it checks."""

    array: str
    index: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.index

    def with_children(self, *children: Expr) -> Read:
        return Read(self.array, children)


@dataclass(frozen=True, eq=False)
class Apply(Expr):
    primitive: Primitive
    arguments: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments

    def with_children(self, *children: Expr) -> Expr:
        return self.primitive(*children)


@dataclass(frozen=True, eq=False)
class Select(Expr):
    """Only the branch taken counts: the other gives no NaN, no gradient and no fault."""

    condition: Expr
    then: Expr
    otherwise: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.condition, self.then, self.otherwise

    def with_children(self, *children: Expr) -> Expr:
        return select(*children)


@dataclass(frozen=True, eq=False)
class Reduce(Expr):
    """Of `body` for `symbol` from `start` up to `stop`. Only a sum has a gradient.

    `peak` is the largest value, and `argmax` its first position (`start` if nothing is above -inf).
    """

    operation: Literal["sum", "peak", "argmax"]
    symbol: Symbol
    start: Expr
    stop: Expr
    body: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.start, self.stop, self.body

    def with_children(self, *children: Expr) -> Expr:
        return Reduce(self.operation, self.symbol, *children)


@dataclass(frozen=True, eq=False)
class Require(Expr):
    """`value`, once `condition` is seen to hold. Otherwise the run ends, and `fault` describes `shown`."""

    fault: Fault
    condition: Expr
    value: Expr
    shown: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.condition, self.value, *self.shown

    def with_children(self, *children: Expr) -> Expr:
        return require(self.fault, *children)


@dataclass(frozen=True, eq=False)
class Table(Expr):
    """A vector as the argument of a distribution or a procedure: `item` for each `symbol` below `size`."""

    symbol: Symbol
    size: Expr
    item: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.size, self.item

    def with_children(self, *children: Expr) -> Expr:
        return Table(self.symbol, *children)


@dataclass(frozen=True, eq=False)
class Entry(Expr):
    """One number of the flat result that a `Call` names."""

    result: Expr
    position: Expr

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.result, self.position

    def with_children(self, *children: Expr) -> Expr:
        return Entry(*children)


@dataclass(frozen=True, eq=False)
class Law(Expr):
    """A distribution with its arguments, and where each of them was written."""

    family: type[Any]
    arguments: tuple[Expr, ...]
    places: tuple[Place, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.arguments

    def with_children(self, *children: Expr) -> Law:
        return Law(self.family, children, self.places)


@dataclass(frozen=True, eq=False)
class Fault:
    """What a failed `Require` means. Unless it is fatal, that point has no density or that simulation is rejected."""

    code: str
    describe: Callable[..., str]  # the shown values -> the message
    place: Place
    hint: str | None = None
    fatal: bool = False

    def error(self, shown: Sequence[float]) -> Error:
        return ModelError(self.code, self.describe(*shown), self.place, self.hint)


@dataclass(frozen=True, eq=False)
class Primitive:
    """A function of floats, with its derivatives.

    Its value comes from `numpy` and, natively, from the instruction of that name or from `c_function`. Or else it
    comes on both targets from `formula`, which may then use tricks that its derivative should not see.
    """

    name: str
    numpy: Callable[..., Any] | None = None
    partials: Callable[..., Sequence[Operand]] | None = None  # (result, *arguments) -> one each; None for a step
    formula: Callable[..., Expr] | None = None
    c_function: str | None = None  # in C's maths library, or "scipy:NAME" in scipy.special.cython_special
    simplify: Callable[..., Expr | None] | None = None
    cost: int = 1

    def __call__(self, *operands: Operand) -> Expr:
        arguments = tuple(map(as_expr, operands))
        values = [argument.value for argument in arguments if isinstance(argument, Const)]
        if len(values) == len(arguments):
            if self.formula:
                return self.formula(*arguments)
            assert self.numpy
            with np.errstate(all="ignore"):
                return as_expr(self.numpy(*map(np.float64, values)))
        simpler = self.simplify(*arguments) if self.simplify else None
        return Apply(self, arguments) if simpler is None else simpler


_serials = itertools.count()


def fresh(name: str) -> Symbol:
    return Symbol(name, next(_serials))


def as_expr(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else Const(float(operand))


ZERO, ONE, INFINITY = Const(0.0), Const(1.0), Const(np.inf)


def select(condition: Expr, then: Operand, otherwise: Operand) -> Expr:
    if isinstance(condition, Const):
        return as_expr(then if condition.value else otherwise)
    return Select(condition, as_expr(then), as_expr(otherwise))


def require(fault: Fault, condition: Expr, value: Expr, *shown: Expr) -> Expr:
    return value if condition is ONE else Require(fault, condition, value, shown)


def operand_of(primitive: Primitive, expression: Expr) -> Expr | None:
    """`x`, if the expression is `primitive(x)`."""
    return expression.arguments[0] if isinstance(expression, Apply) and expression.primitive is primitive else None


def _simplify_add(a: Expr, b: Expr) -> Expr | None:
    return b if a is ZERO else a if b is ZERO else None


def _simplify_subtract(a: Expr, b: Expr) -> Expr | None:
    return a if b is ZERO else -b if a is ZERO else None


def _simplify_multiply(a: Expr, b: Expr) -> Expr | None:
    for factor, other in (a, b), (b, a):
        if isinstance(factor, Const) and abs(factor.value) == 1:
            return other if factor is ONE else -other
    return None


def _simplify_both(a: Expr, b: Expr) -> Expr | None:
    return b if a is ONE else a if b is ONE else None


add: Primitive = Primitive("+", np.add, lambda _, a, b: (1, 1), simplify=_simplify_add)
subtract: Primitive = Primitive("-", np.subtract, lambda _, a, b: (1, -1), simplify=_simplify_subtract)
multiply: Primitive = Primitive("*", np.multiply, lambda _, a, b: (b, a), simplify=_simplify_multiply)
divide: Primitive = Primitive(
    "/", np.divide, lambda y, a, b: (1 / b, -y * (1 / b)), simplify=lambda a, b: a if b is ONE else None, cost=4
)
negate: Primitive = Primitive("negate", np.negative, lambda _, a: (-1,), simplify=lambda a: operand_of(negate, a))
less: Primitive = Primitive("<", np.less)
at_most: Primitive = Primitive("<=", np.less_equal)
equal: Primitive = Primitive("==", np.equal)
both: Primitive = Primitive("and", np.logical_and, simplify=_simplify_both)
either: Primitive = Primitive("or", np.logical_or)
negation: Primitive = Primitive("not", np.logical_not)
