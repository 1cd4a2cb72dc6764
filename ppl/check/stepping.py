"""Nothing may step along a dimension whose labels are in no better order than the alphabet's, or have gaps."""

from collections.abc import Sequence
from itertools import pairwise

from ppl.check.builder import Array, Builder, axis_of
from ppl.check.tensors import Axis, needs_order
from ppl.data.ordering import first_gap
from ppl.errors import ModelError, Place
from ppl.ir.expressions import Expr, Symbol
from ppl.ir.rewriting import linear_terms, unchecked
from ppl.ir.statements import Equation, For, Let


def is_step(position: Expr) -> bool:
    """Whether it is counted on from a loop's variable, as `t - 1` is."""
    position = unchecked(position)
    return not isinstance(position, Symbol) and any(isinstance(term, Symbol) for term in linear_terms(position)[0])


def step_along(axis: Axis, place: Place, builder: Builder) -> None:
    if axis.is_alphabetical:
        raise needs_order(f"this steps along `{axis.dimension}`", axis, place)
    if axis.dimension:
        builder.stepped.setdefault(axis.dimension, place)


def check_gaps(builder: Builder) -> None:
    """A week that has no row would drop out of time. A model that reads the labels as numbers is taken to know that."""
    for name, place in builder.stepped.items():
        dimension = builder.dimensions[name]
        labels = dimension.labels or ()
        if dimension.sorted_from_data and name not in builder.measured and (at := first_gap(labels)) is not None:
            message = f"this steps along `{name}`, whose labels in the data skip from {labels[at]} to {labels[at + 1]}"
            hint = "add rows with empty cells for those between"
            if len(whole := [label for label in labels if isinstance(label, int)]) == len(labels):
                beat = min(later - earlier for earlier, later in pairwise(whole))
                hint += f", or write `dim {name} = range({whole[0]}, {whole[-1] + 1}{f', {beat}' * (beat > 1)})`"
            hint += f"; if each label is one step, list them with `dim {name} = [...]`"
            raise ModelError("uneven-labels", message, place, hint)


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
