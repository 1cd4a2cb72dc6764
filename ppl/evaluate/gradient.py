"""The NumPy target's gradients, by autograd."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from autograd import make_vjp
from autograd.extend import defvjp, defvjp_argnum, defvjp_argnums, primitive
from autograd.tracer import getval

from ppl.arrays import Floats, Ints
from ppl.evaluate.machine import Machine, at_points
from ppl.ir.expressions import Primitive, as_expr, fresh
from ppl.ir.procedures import Failure
from ppl.ir.statements import Call


def _put(array: Floats, offsets: Ints, values: Floats | float) -> Floats:
    result = np.array(array)
    result[offsets] = values
    return result


def _accumulate(array: Floats, offsets: Ints, values: Floats) -> Floats:
    return array + np.bincount(offsets, values, len(array))


_traced_put, _traced_accumulate = primitive(_put), primitive(_accumulate)
defvjp(
    _traced_put,
    lambda _, array, offsets, values: lambda adjoint: _put(adjoint, offsets, 0.0),
    lambda _, array, offsets, values: lambda adjoint: adjoint[offsets],
    argnums=(0, 2),
)
defvjp(
    _traced_accumulate,
    lambda _, array, offsets, values: lambda adjoint: adjoint,
    lambda _, array, offsets, values: lambda adjoint: adjoint[offsets],
    argnums=(0, 2),
)
# Autograd warns of a result that does not depend on the inputs, as that of an impossible point need not.
_tied = primitive(lambda values, _: values)
defvjp(_tied, lambda *_: lambda adjoint: adjoint, lambda _, values, inputs: lambda adjoint: np.zeros(np.shape(inputs)))


@cache
def _traced(function: Primitive) -> Any:
    def pullback(which: int, result: Floats, arguments: tuple[Floats, ...], _: Any) -> Callable[[Floats], Floats]:
        assert function.partials
        symbols = {fresh("x"): values for values in (result, *arguments)}
        partial = as_expr(function.partials(*symbols)[which])
        # A value that nothing uses has no effect, even where its own derivative is infinite.
        return lambda adjoint: np.where(adjoint == 0, 0.0, adjoint * at_points(partial, symbols))

    traced = primitive(lambda *arguments: Machine({}).apply(function, *arguments))
    defvjp_argnum(traced, pullback)
    return traced


def _traced_call(call: Call) -> Any:
    def pullback(wanted: tuple[int, ...], results: Floats, arguments: tuple[Floats, ...], _: Any) -> Any:
        def spread(adjoints: Floats) -> list[Floats]:
            assert call.procedure.pullback
            found = [np.zeros(each.shape) for each in arguments]
            for row in np.flatnonzero(adjoints[:, :-1].any(axis=1) & (results[:, -1] == 0)):
                try:
                    own = call.procedure.pullback(adjoints[row, :-1], results[row, :-1], *(a[row] for a in arguments))
                except Failure as failure:
                    if call.fault and call.fault.fatal:
                        raise call.fault.error([failure.status]) from None
                    own = [np.array(np.nan)] * len(found)
                for total, each in zip(found, own, strict=True):
                    total[row] = each
            return [found[position] for position in wanted]

        return spread

    traced = primitive(lambda *arguments: Machine({}).invoke(call, *arguments))
    defvjp_argnums(traced, pullback)
    return traced


class TracingMachine(Machine):
    def invoke(self, call: Call, *arguments: Any) -> Any:
        if call.procedure.pullback is None:
            return super().invoke(call, *map(getval, arguments))
        return _traced_call(call)(*arguments)

    def apply(self, primitive: Primitive, *arguments: Any) -> Any:
        if primitive.partials is None:
            return super().apply(primitive, *map(getval, arguments))
        return _traced(primitive)(*arguments)

    def put(self, array: Any, offsets: Ints, values: Any) -> Any:
        return _traced_put(array, offsets, values)

    def accumulate(self, array: Any, offsets: Ints, values: Any) -> Any:
        return _traced_accumulate(array, offsets, values)

    def plain(self, values: Any) -> Any:
        return getval(values)


def value_and_gradient(function: Callable[[Any], Any], at: Floats) -> tuple[Floats, Floats]:
    """A function's values, and the gradient of their sum."""
    with np.errstate(all="ignore"):
        pullback, values = make_vjp(lambda inputs: _tied(function(inputs), inputs))(at)
        return values, pullback(np.ones(np.shape(values)))
