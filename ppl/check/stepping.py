"""Nothing may step along a dimension whose labels are in no better order than the alphabet's."""

from collections.abc import Sequence

from ppl.check.builder import Array, Builder, axis_of
from ppl.check.tensors import Axis, needs_order
from ppl.errors import Place
from ppl.ir.expressions import Expr, Symbol
from ppl.ir.rewriting import linear_terms, unchecked
from ppl.ir.statements import Equation, For, Let


def is_step(position: Expr) -> bool:
    """Whether it is counted on from a loop's variable, as `t - 1` is."""
    position = unchecked(position)
    return not isinstance(position, Symbol) and any(isinstance(term, Symbol) for term in linear_terms(position)[0])


def refuse_step(axis: Axis, place: Place) -> None:
    if axis.is_alphabetical:
        raise needs_order(f"this steps along `{axis.dimension}`", axis, place)


def check_steps(array: Array) -> None:
    """An array that is defined by index learns its dimensions only as it grows."""
    for side in array.sides:
        if side.stepped_at:
            refuse_step(side.axis(), side.stepped_at)


def check_carried(loop: For, body: Sequence[Equation], builder: Builder) -> None:
    """A `var` that one pass hands to the next steps along the loop. A total that only feeds itself does not."""
    dimension = builder.loop_dimensions.get(loop.symbol)
    if dimension is None or not dimension.is_alphabetical:
        return
    writes = [(builder.arrays[each.defines], each) for each in body if each.defines in builder.arrays]
    for array, equation in writes:
        is_own = isinstance(equation.action, Let) and loop.symbol in equation.action.target.symbols
        if array.is_var and loop not in array.home and not is_own:
            readers = (other for other, each in writes if other is not array and array.name in each.reads)
            if any(other.is_var or other.role == "simulated" for other in readers):
                refuse_step(axis_of(dimension), equation.place)
