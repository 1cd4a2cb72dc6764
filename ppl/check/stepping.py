"""Nothing may step along a dimension whose labels are in no better order than the alphabet's, or have gaps."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from ppl.check.builder import Array, Builder, axis_of
from ppl.check.tensors import Axis, needs_order
from ppl.data.ordering import calendar_beats, first_gap
from ppl.errors import ModelError, Place
from ppl.ir.expressions import Apply, Expr, Read, Symbol, add, divide, multiply, subtract
from ppl.ir.model import Variable
from ppl.ir.rewriting import linear_terms, unchecked
from ppl.ir.statements import Draw, Equation, For, Let

ARITHMETIC = (add, subtract, multiply, divide)


def is_step(position: Expr) -> bool:
    """Whether it is counted on from a loop's variable, as `t - 1` is."""
    position = unchecked(position)
    return not isinstance(position, Symbol) and any(isinstance(term, Symbol) for term in linear_terms(position)[0])


def step_along(axis: Axis, place: Place, builder: Builder) -> None:
    if axis.is_alphabetical:
        raise needs_order(f"this steps along `{axis.dimension}`", axis, place)
    if axis.dimension:
        builder.stepped.setdefault(axis.dimension, place)


def note_difference(one: Expr, other: Expr, builder: Builder) -> None:
    if one.arrays and one.arrays == other.arrays and isinstance(read := unchecked(one), Read):
        builder.differenced.add(read.array)


def taken_for_time(equations: Sequence[Equation], builder: Builder) -> dict[str, Place]:
    """The dimensions that the model steps along, or whose positions stand for the time, and where."""
    defining: dict[str | None, list[Equation]] = {}
    for each in equations:
        defining.setdefault(each.defines, []).append(each)
    places = {
        name: builder.stepped.get(name) or _position_as_time(name, defining, builder) for name in builder.dimensions
    }
    return {name: place for name, place in places.items() if place}


def gap_in(stepped: Mapping[str, Place], inputs: Mapping[str, Variable], builder: Builder) -> ModelError | None:
    """A week that has no row would drop out of time, unless the model has the times from elsewhere."""
    for name, place in stepped.items():
        labels = (dimension := builder.dimensions[name]).labels or ()
        at = first_gap(labels) if dimension.sorted_from_data else None
        if at is not None and not _is_measured(name, inputs, builder):
            message = f"this steps along `{name}`, whose labels in the data skip from {labels[at]} to {labels[at + 1]}"
            hint = "add rows with empty cells for those between"
            whole = [label for label in labels if isinstance(label, int)]
            if len(whole) == len(labels) and not calendar_beats(list(map(str, whole))):
                beat = min(later - earlier for earlier, later in pairwise(whole))
                hint += f", or write `dim {name} = range({whole[0]}, {whole[-1] + 1}{f', {beat}' * (beat > 1)})`"
            hint += f"; if each label is one step, list them with `dim {name} = [...]`"
            return ModelError("uneven-labels", message, place, hint)
    return None


def _is_measured(dimension: str, inputs: Mapping[str, Variable], builder: Builder) -> bool:
    """Whether the model reads its labels as numbers, or takes the lengths of its steps from data that rise along it."""
    for name in builder.differenced & inputs.keys():
        along, values = inputs[name].dimensions, builder.known.constants[name]
        if dimension in along and (np.diff(values, axis=along.index(dimension)) > 0).all():
            return True
    return dimension in builder.measured


def _position_as_time(dimension: str, defining: Mapping[str | None, list[Equation]], builder: Builder) -> Place | None:
    """Where data along it rest on `b * t`, or on the rows of a path at even times, through any arrays between."""
    observed = (each.variable() for each in builder.arrays.values() if each.role == "observed")
    pending = [(each.name, at) for each in observed for at, along in enumerate(each.dimensions) if along == dimension]
    seen = set(pending)
    while pending:
        name, axis = pending.pop()
        for equation in defining.get(name, ()):
            assert isinstance(equation.action, Let | Draw)
            own = {symbol for each in equation.action.target.index[axis : axis + 1] for symbol in each.symbols}
            for node in _outside_indices(unchecked(equation.action.value)) if own else ():
                if isinstance(node, Apply) and node.primitive in ARITHMETIC and not own.isdisjoint(node.arguments):
                    return equation.place
                if not isinstance(node, Read):
                    continue
                for at, position in enumerate(node.index):
                    strides = {weight for term, weight in linear_terms(position)[0].items() if term in own}
                    if any(builder.clocks.get(node.array) == (at - len(node.index), each) for each in strides):
                        return equation.place
                    if strides == {1} and (node.array, at) not in seen:
                        seen.add((node.array, at))
                        pending.append((node.array, at))
    return None


def _outside_indices(root: Expr) -> set[Expr]:
    found, pending = set[Expr](), [root]
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += () if isinstance(node, Read) else node.children
    return found


def check_steps(array: Array, builder: Builder) -> None:
    """An array that is defined by index learns its dimensions only as it grows."""
    for side in array.sides:
        if side.stepped_at:
            step_along(side.axis(), side.stepped_at, builder)
            if side.dimension and side.size > side.dimension.size:  # as a state is, which has a start too
                builder.stepped.setdefault(side.dimension.name, side.stepped_at)


def check_carried(loop: For, body: Sequence[Equation], builder: Builder) -> None:
    """A `var` that one pass hands to the next steps along the loop. A total that only feeds itself does not."""
    dimension = builder.loop_dimensions.get(loop.symbol)
    if dimension is None or not dimension.sorted_from_data:
        return
    writes = [(builder.arrays[each.defines], each) for each in body if each.defines in builder.arrays]
    for array, equation in writes:
        is_own = isinstance(equation.action, Let) and loop.symbol in equation.action.target.symbols
        if array.is_var and loop not in array.home and not is_own:
            readers = (other for other, each in writes if other is not array and array.name in each.reads)
            if any(other.is_var or other.role == "simulated" for other in readers):
                step_along(axis_of(dimension), equation.place, builder)
