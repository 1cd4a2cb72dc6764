"""Collects a model's arrays and equations as the checker meets them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ppl.arrays import Floats
from ppl.check.tensors import Axis, Tensor, build, loops_over, placeholders, widest
from ppl.data.dataset import Dimension
from ppl.errors import Error, ModelError, Place
from ppl.evaluate.known import Known
from ppl.ir.expressions import ZERO, Const, Expr, Fault, Law, Read, Symbol, as_expr, fresh, require
from ppl.ir.model import Comparison, Kind, Role, Variable
from ppl.ir.names import temporary_name
from ppl.ir.statements import Action, Draw, Equation, For, Let, Scope, While
from ppl.memory import reserve

MOST_NODES = 100_000

if TYPE_CHECKING:
    from ppl.check.extension import Extension


@dataclass(eq=False)
class Side:
    """One axis of an array. It grows with each definition by index, until something uses the whole of it."""

    size: int = 0
    dimension: Dimension | None = None  # which names it, if the sizes turn out equal
    settled_at: Place | None = None
    named_position: str | None = None  # a constant that indexed it on the left, perhaps in mistake for a dimension
    stepped_at: Place | None = None  # where it was first indexed as in `x[t - 1]`
    is_uniform: bool = False
    final_size: Symbol = field(default_factory=lambda: fresh("size"))

    def axis(self) -> Axis:
        if self.dimension and self.dimension.size == self.size:
            return axis_of(self.dimension)
        return Axis(as_expr(self.size), is_uniform=self.is_uniform)


@dataclass(eq=False)
class Array:
    """An array that equations define. It has a leading axis for each loop round its home."""

    name: str
    kind: Kind
    role: Role
    place: Place
    home: tuple[Scope, ...]
    leading: list[tuple[Expr, Side]]
    sides: list[Side]
    mutable: bool = False
    is_var: bool = False
    by_index: bool = False  # it is defined piece by piece
    labels_of: str | None = None

    def element(self, *index: Expr) -> Read:
        return Read(self.name, (*(position for position, _ in self.leading), *index))

    def tensor(self) -> Tensor:
        return replace(build(self.kind, [side.axis() for side in self.sides], self.element), labels_of=self.labels_of)

    def variable(self) -> Variable:
        sides = [side for _, side in self.leading] + self.sides
        shape, dimensions = tuple(side.size for side in sides), tuple(side.axis().dimension for side in sides)
        reserve(8.0 * math.prod(shape), f"`{self.name}`", self.place)
        return Variable(self.name, self.kind, shape, dimensions, self.role, self.place, self.mutable, self.labels_of)


class Builder:
    def __init__(self, widened: dict[str, Kind]) -> None:
        self.known = Known({})
        self.observed: dict[str, Floats] = {}
        self.dimensions: dict[str, Dimension] = {}
        self.arrays: dict[str, Array] = {}
        self.equations: list[Equation] = []
        self.comparisons: list[Comparison] = []
        self.scopes: tuple[Scope, ...] = ()
        self.loop_dimensions: dict[Symbol, Dimension] = {}
        self.started_by_data: set[Symbol] = set()  # the variables of loops whose start is data
        self.stepped: dict[str, Place] = {}  # the dimensions that the model steps along, and where it first does
        self.clocks: dict[str, tuple[int, int]] = {}  # paths at even times: the axis of time from the end, its stride
        self.differenced: set[str] = set()  # the arrays of which it takes one element from another
        self.measured: set[str] = set()  # those whose labels it reads as numbers
        self.copied: set[str] = set()  # observed data that derived data were made from
        self._nodes = 0
        self.extension: Extension | None = None  # where a fitted program is checked again for a prediction
        self.steps: Read | None = None  # inside a `while`, the count that the loops within it add to
        self.widened = widened  # arrays that a later definition showed to be of a wider kind than the first

    @contextmanager
    def within(self, *scopes: Scope) -> Iterator[None]:
        outer, self.scopes = self.scopes, (*self.scopes, *scopes)
        try:
            yield
        finally:
            self.scopes = outer

    def count_nodes(self, count: int, place: Place) -> None:
        self._nodes += count
        if self._nodes > MOST_NODES:
            message = f"with its functions inlined, the program passes the limit of {MOST_NODES:,} nodes"
            raise ModelError("program-too-large", message, place, "write repeats as a loop, and numbers as data")

    def emit(self, action: Action, place: Place, loops: Sequence[Scope] = ()) -> None:
        self.equations.append(Equation((*self.scopes, *loops), action, place))

    def require(self, fault: Fault, condition: Expr, value: Expr, *shown: Expr) -> Expr:
        """Where the fault is certain, it is raised before it can cause a more puzzling one."""
        numbers = [each.value for each in shown if isinstance(each, Const)]
        if condition is ZERO and not self.scopes and len(numbers) == len(shown):
            raise fault.error(numbers)
        return require(fault, condition, value, *shown)

    def is_known(self, value: Tensor) -> bool:
        """Whether it depends on nothing but data and the loops round it."""
        return self.known.knows(value.element, (*self.scopes, *_placeholder_loops(value)))

    def folded(self, value: Tensor) -> Tensor:
        """The value computed now, if it is known. That keeps a reduction from being repeated for each use."""
        if not self.is_known(value):
            return value
        try:
            element = self.known.tabulate(value.element, (*self.scopes, *_placeholder_loops(value)))
        except Error:
            if self.known.is_certain(self.scopes):
                raise
            return value
        return replace(value, element=element)

    def values(self, value: Tensor, place: Place, what: str) -> Floats:
        """The numbers of a value that is the same wherever it is used."""
        loops = _placeholder_loops(value)
        if not self.known.knows(value.element, loops):
            raise _not_known(what, place)
        shape = [self.size(axis, place) for axis in value.axes]
        reserve(8.0 * math.prod(shape), what, place)
        used = [size if loop.symbol in value.element.symbols else 1 for size, loop in zip(shape, loops, strict=True)]
        return np.broadcast_to(self.known.values(value.element, loops).reshape(used if all(shape) else shape), shape)

    def largest(self, expression: Expr, place: Place, what: str, loops: Sequence[Scope] = ()) -> int:
        """The most that an int reaches here, or -1 if that is more."""
        scopes = (*self.scopes, *loops)
        if not self.known.knows(expression, scopes):
            raise _not_known(what, place)
        return int(np.clip(np.nan_to_num(self.known.values(expression, scopes).max(initial=-1)), -1, 2**53))

    def size(self, axis: Axis, place: Place) -> int:
        if isinstance(axis.size, Const):
            return int(min(max(0, axis.size.value), 2**53))
        sizes = self.known.values(axis.size, self.scopes) if self.known.knows(axis.size, self.scopes) else None
        if sizes is None or len(np.unique(sizes)) > 1:
            hint = "an array of varying size can be indexed or reduced, but not stored"
            raise ModelError("not-known", "the size of this array must be fixed by the data", place, hint)
        return int(sizes.max(initial=0))

    def axis(self, size: Expr, dimension: str | None) -> Axis:
        return replace(axis_of(self.dimensions[dimension]), size=size) if dimension else Axis(size)

    def side(self, axis: Axis, place: Place) -> Side:
        return Side(self.size(axis, place), self.dimensions.get(axis.dimension or ""), settled_at=place)

    def array(
        self, name: str, kind: Kind, role: Role, place: Place, sides: list[Side], home: tuple[Scope, ...] | None = None
    ) -> Array:
        home = self.scopes if home is None else home
        counted = [scope for scope in self.known.scopes(home) if isinstance(scope, For)]
        # Where passes cannot be counted in advance, each one overwrites the last.
        mutable = len(counted) < sum(isinstance(scope, For | While) for scope in home)
        leading = []
        for loop in counted:
            passes = self.known.most_passes(loop, home[: home.index(loop)])
            leading.append((loop.symbol - loop.start, Side(passes, self.loop_dimensions.get(loop.symbol))))
        name = self._unused(name)
        kind, role = widest(kind, self.widened.get(name, kind)), "hidden" if mutable else role
        self.arrays[name] = Array(name, kind, role, place, home, leading, sides, mutable)
        return self.arrays[name]

    def widen(self, array: Array, kind: Kind) -> None:
        if widest(array.kind, kind) != array.kind:
            array.kind = self.widened[array.name] = kind

    def store(self, value: Tensor, place: Place, name: str = "value") -> Array:
        """A temporary that holds the value as it is now."""
        array = self.array(
            temporary_name(name), value.kind, "hidden", place, [self.side(axis, place) for axis in value.axes]
        )
        array.labels_of = value.labels_of
        loops = loops_over(value.axes)
        index = [loop.symbol for loop in loops]
        self.emit(defining(array.element(*index), value.at(*index)), place, loops)
        return array

    def snapshot(self, value: Tensor, place: Place) -> Tensor:
        """The value, safe from later changes to a `var` that it reads."""
        changing = any(self.arrays[name].is_var for name in value.element.arrays if name in self.arrays)
        return self.store(value, place).tensor() if changing else value

    def final_sizes(self) -> dict[Symbol, Expr]:
        return {side.final_size: as_expr(side.size) for array in self.arrays.values() for side in array.sides}

    def _unused(self, name: str) -> str:
        candidates = (name if count == 1 else f"{name}_{count}" for count in itertools.count(1))
        return next(each for each in candidates if each not in self.arrays and each not in self.known.constants)


def axis_of(dimension: Dimension) -> Axis:
    return Axis(as_expr(dimension.size), dimension.name, dimension.is_alphabetical)


def defining(target: Read, value: Expr) -> Let | Draw:
    return Draw(target, value) if isinstance(value, Law) else Let(target, value)


def _placeholder_loops(value: Tensor) -> tuple[For, ...]:
    return tuple(For(each, ZERO, axis.size) for each, axis in zip(placeholders(value.rank), value.axes, strict=True))


def _not_known(what: str, place: Place) -> Error:
    hint = "it may use data that has no `~`, dimensions and loop variables; copy observed data with `data copy = ...`"
    return ModelError("not-known", f"{what} must be known before anything is drawn", place, hint)
