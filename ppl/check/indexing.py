"""Subscripts: positions, slices and arrays of positions, each checked against its axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ppl.check.builder import Array, Builder, axis_of
from ppl.check.stepping import is_step, step_along
from ppl.check.tensors import Axis, Tensor, check_order, common_axes, of_kind, same_axis
from ppl.data.dataset import Dimension, Label
from ppl.errors import Error, ModelError, Place, did_you_mean
from ppl.ir.expressions import INFINITY, ZERO, Const, Expr, Fault, Require, as_expr
from ppl.ir.rewriting import collected, subexpressions, unchecked
from ppl.library.functions import maximum


@dataclass(frozen=True)
class Span:
    start: Expr | None
    stop: Expr | None


@dataclass(frozen=True)
class Index:
    value: Tensor | Span | str
    place: Place


def subscript(builder: Builder, source: Tensor | Array, indices: Sequence[Index], name: str, place: Place) -> Tensor:
    """Arrays of positions are paired, and their common axes stand where the first of them does."""
    whole = source.tensor() if isinstance(source, Array) else source
    if len(indices) > whole.rank:
        message = (
            f"`{name}` is {whole.describe()}, which cannot take {len(indices)} ind{'ices' if indices[1:] else 'ex'}"
        )
        hint = None
        if isinstance(source, Array) and source.role == "unknown" and not whole.axes:
            by = indices[0].value
            over = (by.labels_of or by.runs_over) if isinstance(by, Tensor) else None
            hint = f"for one draw for each element, write `{name}[{over or 'K'}] ~ ...`"
        raise ModelError("wrong-shape", message, place, hint)
    indices = [*indices, *[Index(Span(None, None), place)] * (whole.rank - len(indices))]
    pieces: list[Tensor | tuple[Expr, Axis]] = []
    for position, (index, axis) in enumerate(zip(indices, whole.axes, strict=True)):
        side = source.sides[position] if isinstance(source, Array) else None
        if side and not side.settled_at:
            if uses_whole_axis(index):
                side.settled_at = place
            else:
                axis = replace(axis, size=side.final_size)
        if _steps(index):
            step_along(axis, index.place, builder)
            if side:
                side.stepped_at = side.stepped_at or index.place
        if isinstance(index.value, Span):
            pieces.append(span(builder, index.value, axis, name, index.place))
        else:
            pieces.append(positions(builder, index, axis, name))

    paired = common_axes([piece.axes for piece in pieces if isinstance(piece, Tensor)], place)
    first = next((n for n, piece in enumerate(pieces) if isinstance(piece, Tensor) and piece.axes), len(pieces))
    before = sum(not isinstance(piece, Tensor) for piece in pieces[:first])
    sliced = [piece[1] for piece in pieces if not isinstance(piece, Tensor)]

    def element(*index: Expr) -> Expr:
        shared, own = index[before : before + len(paired)], iter(index[:before] + index[before + len(paired) :])
        starts = [each.at(*shared) if isinstance(each, Tensor) else each[0] for each in pieces]
        at = [
            start if isinstance(each, Tensor) else start + next(own) for start, each in zip(starts, pieces, strict=True)
        ]
        return _keeping_checks(starts, whole.at(*at))

    return whole.view([*sliced[:before], *paired, *sliced[before:]], element)


def _steps(index: Index) -> bool:
    value = index.value
    return (
        value != Span(None, None) if isinstance(value, Span) else isinstance(value, Tensor) and is_step(value.element)
    )


def _keeping_checks(index: Sequence[Expr], element: Expr) -> Expr:
    """An element may ignore its index, as those of `ones(9)` do, but an index out of range is an error all the same."""
    checks = [position for position in index if isinstance(position, Require)]
    present = set(subexpressions(element)) if checks else set()
    for check in checks:
        element = element if check in present else Require(check.fault, check.condition, element, check.shown)
    return element


def uses_whole_axis(index: Index) -> bool:
    return isinstance(index.value, str) or (isinstance(index.value, Span) and index.value.stop is None)


def span(builder: Builder, value: Span, axis: Axis, name: str, place: Place) -> tuple[Expr, Axis]:
    """Where a slice starts, and its axis."""
    if value.start is None and value.stop is None:
        return ZERO, axis
    start, stop = ZERO if value.start is None else value.start, axis.size if value.stop is None else value.stop

    def describe(first: float, last: float, size: float) -> str:
        return f"the slice {first:.0f}:{last:.0f} does not fit `{name}`, whose axis has {size:.0f} elements"

    fault = Fault("index-out-of-range", describe, place, "a slice counts from 0 and leaves out its end", fatal=True)
    fits = (start >= 0) & (start <= stop) & (stop <= axis.size)
    size, shown = collected(unchecked(stop - start)), (start, stop, axis.size)
    if not builder.known.knows(size, builder.scopes):  # a sum over no elements reads none, so the size checks too
        size = builder.require(fault, fits, size, *shown)
    return builder.require(fault, fits, start, *shown), Axis(size)


def at_least_zero(size: Expr, builder: Builder) -> Expr:
    """It is left alone where the data show that it is, so that equal sizes still look equal."""
    known, scopes = builder.known, builder.scopes
    try:
        is_safe = known.knows(size, scopes) and (known.values(size, scopes) >= 0).all()
    except Error:  # which is reported where it is sure to happen
        is_safe = False
    return size if is_safe and not isinstance(size, Const) else maximum(size, 0)


def positions(builder: Builder, index: Index, axis: Axis, name: str) -> Tensor:
    """An index as ints that are in range."""
    value, place = index.value, index.place
    if isinstance(value, str):
        if axis.dimension is None:
            raise ModelError("unknown-label", f"this axis of `{name}` has no labels", place)
        return Tensor(label_position(builder.dimensions[axis.dimension], value, place), "int")
    assert isinstance(value, Tensor)
    if value.labels_of:
        dimension = builder.dimensions[value.labels_of]
        if isinstance(axis.size, Const) and axis.size is not INFINITY:
            same_axis(axis, axis_of(dimension), place, f", in the index of `{name}`")
    elif value.runs_over:
        if axis.dimension not in (None, value.runs_over):
            message = f"`{place.text}` runs over `{value.runs_over}`, and this axis of `{name}` over `{axis.dimension}`"
            hint = "check the order of the indices, or loop over the axis's own dimension"
            raise ModelError("axis-mismatch", message, place, hint)
        if isinstance(axis.size, Const) and axis.size is not INFINITY:
            check_order(axis, axis_of(builder.dimensions[value.runs_over]), place)
    elif value.kind == "bool" and value.axes:
        hint = (
            "to work group by group, give `sum`, `mean` or `ode` the labels, as in `by=patient`; to mask, multiply by "
            "it or write `a if keep else b`; for positions 0 and 1, write `1 * keep`"
        )
        raise ModelError("wrong-type", "an array of bools cannot be an index", place, hint)
    else:
        of_kind("int", value, place, "an index")

    def describe(found: float, size: float) -> str:
        end = f" to {size - 1:.0f}" if size < math.inf else ""
        return f"index {found:.0f} is outside `{name}`, whose positions run from 0{end}"

    if value.size_of:
        hint = f"here `{value.size_of}` is a size: write `:` for the whole axis"
    elif value.element.arrays and builder.is_known(value):
        hint = "positions count from 0: declare codes that count from 1 as a label column, as in `data g: Group[N]`"
    elif isinstance(value.element, Const) and value.element.value < 0:
        hint = (
            f"nothing wraps round: count back from the size, as in `{name}[len({name}) - {-value.element.value:.0f}]`"
        )
    else:
        hint = "positions count from 0, and nothing wraps round"
    fault, position = Fault("index-out-of-range", describe, place, hint, fatal=True), value.element
    inside = (position >= 0) & (position < axis.size)
    return Tensor(builder.require(fault, inside, position, position, axis.size), "int", value.axes)


def label_position(dimension: Dimension, label: Label, place: Place) -> Expr:
    labels = dimension.labels or ()
    if label not in labels:
        listed = ", ".join(map(repr, labels[:8])) + (", ..." if labels[8:] else "")
        hint = did_you_mean(str(label), map(str, labels)) or (f"its labels are {listed}" if labels else "it has none")
        raise ModelError("unknown-label", f"`{dimension.name}` has no label {label!r}", place, hint)
    return as_expr(labels.index(label))
