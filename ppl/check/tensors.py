"""Typed, shaped values. An array is one scalar expression, in which a placeholder stands for each axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from ppl.errors import Error, ModelError, Place
from ppl.ir.expressions import ZERO, Const, Expr, Operand, Symbol, as_expr, fresh
from ppl.ir.model import Kind
from ppl.ir.rewriting import collected, substitute, unchecked
from ppl.ir.statements import For

KINDS: tuple[Kind, ...] = ("bool", "int", "real")  # each counts as the next


@dataclass(frozen=True)
class Axis:
    size: Expr
    dimension: str | None = None
    is_alphabetical: bool = False  # its labels are sorted text, so a position along it means nothing
    is_uniform: bool = False  # its positions are all alike, as in `ones(3)`, so it suits labels in any order

    def __str__(self) -> str:
        size = f"{self.size.value:.0f}" if isinstance(self.size, Const) else "a varying size"
        return f"{self.dimension}={size}" if self.dimension else size


@dataclass(frozen=True)
class Tensor:
    element: Expr
    kind: Kind
    axes: tuple[Axis, ...] = ()
    labels_of: str | None = None  # a label column: these are positions along that dimension
    size_of: str | None = None  # the size of that dimension
    runs_over: str | None = None  # the variable of a loop over that dimension

    @property
    def rank(self) -> int:
        return len(self.axes)

    def at(self, *index: Expr) -> Expr:
        """The element at the last `rank` of these positions, so that a shorter shape lines up with the tail."""
        positions = index[len(index) - self.rank :]
        return substitute(self.element, dict(zip(placeholders(self.rank), positions, strict=True)))

    def view(self, axes: Sequence[Axis], element: Callable[..., Expr]) -> "Tensor":
        """Its own elements in another arrangement."""
        return replace(build(self.kind, axes, element), labels_of=self.labels_of)

    def describe(self) -> str:
        name = self.labels_of or self.kind
        return f"{name}[{', '.join(map(str, self.axes))}]" if self.axes else name


@cache
def _placeholder(from_the_end: int) -> Symbol:
    return fresh("axis")


def placeholders(rank: int) -> tuple[Symbol, ...]:
    return tuple(_placeholder(position) for position in reversed(range(rank)))


def build(kind: Kind, axes: Sequence[Axis], element: Callable[..., Operand]) -> Tensor:
    return Tensor(as_expr(element(*placeholders(len(axes)))), kind, tuple(axes))


def loops_over(axes: Sequence[Axis]) -> tuple[For, ...]:
    return tuple(For(fresh((axis.dimension or "i")[0].lower()), ZERO, axis.size) for axis in axes)


def widest(*kinds: Kind) -> Kind:
    return max(kinds, key=KINDS.index)


def same_axis(a: Axis, b: Axis, place: Place, context: str = "") -> Axis:
    if a.dimension and b.dimension and a.dimension != b.dimension:
        raise ModelError(
            "axis-mismatch",
            f"an axis over `{a.dimension}` meets one over `{b.dimension}`{context}",
            place,
            "named axes combine only with their own kind: index one by a label column, or reduce it",
        )
    if collected(unchecked(a.size - b.size)) is not ZERO:
        raise ModelError("size-mismatch", f"an axis of size {a} meets one of size {b}{context}", place)
    check_order(a, b, place)
    return a if a.dimension or (b.is_uniform and not b.dimension) else b


def check_order(a: Axis, b: Axis, place: Place) -> None:
    for named, other in (a, b), (b, a):
        if named.is_alphabetical and not (other.dimension or other.is_uniform):
            raise needs_order(f"an unnamed axis is matched by position with `{named.dimension}`", named, place)


def needs_order(what: str, axis: Axis, place: Place) -> Error:
    hint = f'give their order above the data, as in `dim {axis.dimension} = ["first", "second"]`'
    return ModelError("unordered-labels", f"{what}, whose labels are only in alphabetical order", place, hint)


def common_axes(shapes: Sequence[Sequence[Axis]], place: Place) -> tuple[Axis, ...]:
    """The longest shape, of which each other must be a tail."""
    longest: Sequence[Axis] = max(shapes, key=len, default=())
    axes = list(longest)
    context = ", in the shapes " + " and ".join(f"[{', '.join(map(str, shape))}]" for shape in shapes if shape)
    for shape in shapes:
        for position in range(-len(shape), 0):
            axes[position] = same_axis(axes[position], shape[position], place, context if len(axes) > 1 else "")
    return tuple(axes)


def elementwise(function: Callable[..., Expr], kind: Kind, operands: Sequence[Tensor], place: Place) -> Tensor:
    axes = common_axes([operand.axes for operand in operands], place)
    return Tensor(function(*(operand.element for operand in operands)), kind, axes)


def number(value: Tensor, place: Place) -> Tensor:
    """The value, if arithmetic on it means anything."""
    if value.labels_of:
        raise ModelError(
            "label-as-number",
            f"`{place.text}` holds labels of `{value.labels_of}`, not numbers",
            place,
            f"use it as an index, or write `labels({value.labels_of})[{place.text}]` for numeric labels",
        )
    return value


def of_kind(kind: Kind, value: Tensor, place: Place, what: str, hint: str | None = None) -> Tensor:
    if widest(kind, number(value, place).kind) != kind:
        cure = "compare it, as in `x > 0`" if kind == "bool" else "use `floor`, `round` or `//`, or declare it `int`"
        wanted = "true or false" if kind == "bool" else "an int"
        raise ModelError("wrong-type", f"{what} must be {wanted}, and this is {value.describe()}", place, hint or cure)
    return value


def of_rank(rank: int, value: Tensor, place: Place, what: str) -> Tensor:
    if value.rank != rank:
        wanted = ("a single value", "a vector", "a matrix")[rank]
        raise ModelError("wrong-shape", f"{what} must be {wanted}, and this is {value.describe()}", place)
    return value
