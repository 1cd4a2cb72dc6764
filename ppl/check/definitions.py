"""The left of `~` and `=`: which array a statement defines, and which of its elements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ppl.check.builder import Array, Builder, Side, axis_of, defining
from ppl.check.context import Context, Definition
from ppl.check.expressions import index
from ppl.check.indexing import Index, Span, positions, span
from ppl.check.stepping import is_step
from ppl.check.tensors import Axis, Tensor, common_axes, loops_over, of_rank
from ppl.data.dataset import Dimension
from ppl.errors import ModelError, Place
from ppl.ir.expressions import INFINITY, ZERO, Const, Expr, Law
from ppl.ir.model import Role
from ppl.ir.names import inner_name, temporary_name
from ppl.ir.statements import For, While
from ppl.syntax import nodes
from ppl.syntax.walk import walk

Piece = Index | Dimension  # a bare dimension is its whole axis


def pieces_of(target: nodes.Target, context: Context) -> list[Piece]:
    bindings = [context.find(each.name) if isinstance(each, nodes.Name) else None for each in target.indices]
    return [
        binding if isinstance(binding, Dimension) else index(each, context)
        for each, binding in zip(target.indices, bindings, strict=True)
    ]


def define(
    target: nodes.Target, pieces: Sequence[Piece], value: Tensor, context: Context, *, drawn: bool, event: int = 0
) -> Tensor:
    """Define the elements that the target names, and return them. A simulator's result is drawn, but is no `Law`.

    The value's last `event` axes are those of one draw, which only a bare `:` in the brackets stands for.
    """
    builder, name, place = context.builder, target.name.name, target.place
    found = context.find(name)
    if isinstance(found, Array) and (found.is_var or found.by_index):
        array = _existing(found, target, context, drawn)
    else:
        context.refuse_second_definition(target.name)
        if not (pieces or drawn or name in context.shared) and context.is_local:
            context.define(target.name, builder.snapshot(value, place))
            return value
        array = _new(target, pieces, value, context, event)
    if drawn and array.role in ("derived", "hidden") and not context.calls:
        array.role = "unknown"
    if value.labels_of != array.labels_of and not drawn:
        raise ModelError("label-as-number", f"`{name}` would mix labels with other values", place)
    builder.widen(array, value.kind)

    region = _region(array, pieces, value, builder, target)
    if drawn and not isinstance(value.element, Law) and value.rank != len(region.axes):
        message = f"the simulator returns {value.describe()}, for {Tensor(ZERO, array.kind, region.axes).describe()}"
        hint = f"for one simulation in each row, name the rows' dimension, as in `{name}[N] ~ ...`"
        raise ModelError("wrong-shape", message, place, hint)
    if array.is_var and region.axes:
        region = _fixed_region(region, array, builder, place)
    if array.is_var and region.axes and array.name in value.element.arrays:
        # The whole of the new value, before any of the old one changes.
        value = builder.store(replace(value, axes=region.axes), place).tensor()
    loops = loops_over(region.axes)
    at = [loop.symbol for loop in loops]
    _grow(array, region, loops, builder, target)
    builder.emit(defining(array.element(*region.index(at)), value.at(*at)), place, loops)
    if not (pieces or drawn or array.is_var or name in context.shared) and builder.is_known(value):
        context.names.maps[0][name] = Definition(builder.folded(value), target.name.place)
    return array.tensor().view(region.axes, lambda *each: array.element(*region.index(each)))


def anticipate(target: nodes.Target, value: nodes.Expression, context: Context) -> None:
    """Declares an array whose first definition reads it, as in `x[t] = 0 if t == 0 else x[t - 1]`."""
    name = target.name.name
    reads = (each.array for each in walk(value) if isinstance(each, nodes.Subscript))
    if target.indices and name not in context.names and any(each.place.text == name for each in reads):
        _new(target, pieces_of(target, context), Tensor(ZERO, "bool"), context)


def declare_var(node: nodes.Var, value: Tensor, context: Context) -> None:
    array = context.builder.store(value, node.place, node.name.name)
    array.mutable = array.is_var = True
    context.define(node.name, array)


def _existing(array: Array, target: nodes.Target, context: Context, drawn: bool) -> Array:
    if array.role == "observed" and not drawn:
        context.refuse_second_definition(target.name)
    builder = context.builder
    loops = [scope for scope in builder.scopes[len(array.home) :] if isinstance(scope, For | While)]
    if not array.is_var and not set(loops) <= set(builder.known.scopes(builder.scopes)):
        name = target.name.name
        hint = f"declare `var {name} = zeros(...)` above the loop, and then set its elements"
        raise ModelError("not-known", f"`{name}` is defined in a loop whose length is random", target.place, hint)
    return array


def _new(target: nodes.Target, pieces: Sequence[Piece], value: Tensor, context: Context, event: int = 0) -> Array:
    builder, name = context.builder, target.name.name
    branches = None if pieces else context.shared.get(name)
    if branches and branches.array:
        if value.rank != len(branches.array.sides):
            message = f"`{name}` is {value.describe()} here, and {branches.array.tensor().describe()} in another branch"
            raise ModelError("wrong-shape", message, target.place)
        context.define(target.name, branches.array)
        return branches.array
    spanned = sum(isinstance(piece, Dimension) or isinstance(piece.value, Span) for piece in pieces)
    whole = sum(not isinstance(piece, Dimension) and piece.value == Span(None, None) for piece in pieces)
    spanned = min(spanned, value.rank - event + whole)
    sides = [Side() for _ in pieces] + [builder.side(axis, target.place) for axis in value.axes[spanned:]]
    for side, axis in zip(sides, () if pieces or branches else value.axes, strict=False):
        side.is_uniform = axis.is_uniform
    role: Role = "simulated" if context.in_simulator else "derived"
    if (context.calls and not context.in_simulator) or (branches and branches.is_local and not context.calls):
        role = "hidden"
    home = context.home if pieces else branches.home if branches else None
    full_name = (
        inner_name(context.owner, name) if context.in_simulator else temporary_name(name) if context.calls else name
    )
    if home is None and context.is_local and not context.calls and name in context.outer_names:
        full_name += "_local"
    array = builder.array(full_name, value.kind, role, target.name.place, sides, home)
    array.by_index, array.labels_of = bool(pieces), value.labels_of
    if branches:
        branches.array = array
    context.define(target.name, array, outermost=bool(pieces))
    return _existing(array, target, context, drawn=True) if pieces else array


@dataclass(frozen=True)
class _Region:
    """For each axis of an array, a position, or where a span starts."""

    starts: tuple[Expr, ...]
    is_span: tuple[bool, ...]
    axes: tuple[Axis, ...]

    def index(self, at: Sequence[Expr]) -> list[Expr]:
        steps = iter(at)
        return [start + next(steps) if each else start for start, each in zip(self.starts, self.is_span, strict=True)]


def _region(array: Array, pieces: Sequence[Piece], value: Tensor, builder: Builder, target: nodes.Target) -> _Region:
    name, place = target.name.name, target.place
    rest = [Index(Span(None, None), place)] * (len(array.sides) - len(pieces))
    is_span = tuple(isinstance(piece, Dimension) or isinstance(piece.value, Span) for piece in (*pieces, *rest))
    if len(pieces) > len(array.sides) or value.rank > sum(is_span):
        left = f"`{name}` is {array.tensor().describe()}, so `{place.text}`"
        if pieces and len(pieces) == len(array.sides) and not any(is_span):
            left = f"`{place.text}` is one value, so it"
        hint = "inside a loop, index the arrays on the right too" if value.axes else None
        raise ModelError("wrong-shape", f"{left} cannot hold {value.describe()}", place, hint)
    from_value = [None] * (sum(is_span) - value.rank) + list(value.axes)
    starts: list[Expr] = []
    axes: list[Axis] = []
    for piece, side in zip((*pieces, *rest), array.sides, strict=True):
        is_fixed = array.is_var or array.role == "observed"
        bound = side.axis() if is_fixed or not array.by_index else Axis(INFINITY)
        if isinstance(piece, Dimension):
            axis = axis_of(piece)
            if is_fixed or (side.dimension and side.size):
                common_axes([[side.axis()], [axis]], place)
            side.dimension = piece
            starts, axes = [*starts, ZERO], [*axes, axis]
        elif isinstance(piece.value, Span):
            stretch, like = piece.value, from_value[len(axes)]
            if stretch.stop is None and (side.settled_at or like is None):
                bound = side.axis()
                if not side.size and not side.settled_at:
                    raise ModelError("wrong-shape", "nothing says how long this slice is", piece.place)
            elif stretch.stop is None and like:
                stretch = Span(stretch.start, like.size + (ZERO if stretch.start is None else stretch.start))
                side.dimension = side.dimension or builder.dimensions.get(like.dimension or "")
            start, axis = span(builder, stretch, bound, name, piece.place)
            starts, axes = [*starts, start], [*axes, axis]
        else:
            if isinstance(piece.value, str) and side.dimension:
                bound = builder.axis(bound.size, side.dimension.name)
            position = positions(builder, piece, bound, name)
            starts.append(of_rank(0, position, piece.place, "an index on the left").element)
            if is_step(starts[-1]):
                side.stepped_at = side.stepped_at or piece.place
            if isinstance(starts[-1], Const) and piece.place.text.isidentifier():
                side.named_position = piece.place.text
            side.dimension = side.dimension or (None if side.settled_at else _dimension_of(piece, starts[-1], builder))
    return _Region(tuple(starts), is_span, common_axes([axes, value.axes], place))


def _fixed_region(region: _Region, array: Array, builder: Builder, place: Place) -> _Region:
    """One that stays where it is while the `var` that its ends read is changed."""

    def fixed(position: Expr) -> Expr:
        moves = array.name in position.arrays
        return builder.store(Tensor(position, "int"), place).element() if moves else position

    axes = tuple(replace(axis, size=fixed(axis.size)) for axis in region.axes)
    return _Region(tuple(map(fixed, region.starts)), region.is_span, axes)


def _dimension_of(piece: Index, position: Expr, builder: Builder) -> Dimension | None:
    if isinstance(piece.value, Tensor) and piece.value.labels_of:
        return builder.dimensions[piece.value.labels_of]
    symbols = list(position.symbols)
    return builder.loop_dimensions.get(symbols[0]) if len(symbols) == 1 else None


def _grow(array: Array, region: _Region, loops: Sequence[For], builder: Builder, target: nodes.Target) -> None:
    if array.is_var or not array.by_index:
        return
    for position, side in zip(region.index([loop.symbol for loop in loops]), array.sides, strict=True):
        needed = builder.largest(position, target.place, "an index on the left", loops) + 1
        if needed > side.size and side.settled_at:
            message = f"`{target.name.name}` grows here, after line {side.settled_at.line} used the whole of it"
            raise ModelError("used-before-defined", message, target.place, "define all of an array before you use it")
        side.size = max(side.size, needed)
