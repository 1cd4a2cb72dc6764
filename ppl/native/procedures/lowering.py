"""Replaces each call of a procedure with statements that do its work."""

import ctypes
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ppl.arrays import Floats
from ppl.ir.expressions import Entry, Expr, Read
from ppl.ir.mapping import map_body
from ppl.ir.plates import is_plate
from ppl.ir.procedures import Failure, flat_position, shape_of, unpacked
from ppl.ir.rewriting import rewrite
from ppl.ir.statements import Block, Call, For, Let, Noise, Routine, Statement, arrays_read, parts, under, written
from ppl.memory import reserve
from ppl.native.derivative import Pullback, Taped
from ppl.native.procedures import linear_algebra, ode, sorting
from ppl.native.procedures.assembly import Array, Assembly, Foreign, SideBySide
from ppl.native.text import LANES
from ppl.native.vectors import loops_agree

MOST_PRIVATE = 2048  # doubles for each lane, which are on the stack
BUSY_TO_IDLE = 3  # lanes, at the least

# (code, status, *arguments) -> the result. A pullback takes the flat adjoint and result first, and gives one array for
# each argument. Where there is a tape, a third version gives it after the result.
Version = Callable[..., list[Array]]
VERSIONS: dict[str, tuple[Version, ...]] = {
    "argsort": (sorting.argsort,),
    "cholesky": (linear_algebra.cholesky, linear_algebra.cholesky_pullback),
    "logdet": (linear_algebra.logdet, linear_algebra.logdet_pullback),
    "normal_density": (
        linear_algebra.normal_density,
        linear_algebra.normal_density_pullback,
        linear_algebra.normal_density_taped,
    ),
    "product": (linear_algebra.product, linear_algebra.product_pullback),
    "solve": (linear_algebra.solve, linear_algebra.solve_pullback),
    "solve_lower": (linear_algebra.solve_lower, linear_algebra.solve_lower_pullback),
}


def without_calls(routine: Routine) -> Routine:
    code = Assembly()
    body = _expanded(routine.body, code)
    reserve(8.0 * sum(map(math.prod, code.shapes.values())), "the model's matrices")
    return replace(
        routine, body=body, shapes={**routine.shapes, **code.shapes}, constants={**routine.constants, **code.constants}
    )


def _expanded(body: Iterable[Statement], code: Assembly) -> tuple[Statement, ...]:
    result: list[Statement] = []
    for statement in body:
        match statement:
            case Block(Call() as call, inner):
                result += _expanded(_written_out(call, inner, code), code)
            case Block(For() as loop, inner) if together := _side_by_side(loop, inner, code):
                result.append(together)
            case Block(scope, inner):
                result.append(Block(scope, _expanded(inner, code)))
            case _:
                result.append(statement)
    return tuple(result)


def _side_by_side(loop: For, body: tuple[Statement, ...], code: Assembly) -> Block | None:
    """A plate of differential equations, solved one to a lane. The steps of one system can only run in turn."""
    calls = [each.scope for each in body if isinstance(each, Block) and isinstance(each.scope, Call)]
    passes = loop.passes or 0
    if code.is_one_lane or not any(each.procedure.name == "ode" and not isinstance(each, Pullback) for each in calls):
        return None
    if not passes or passes < BUSY_TO_IDLE * (-passes % LANES) or not is_plate(Block(loop, body)):
        return None
    own = Assembly(is_one_lane=True)
    expanded = _expanded(body, own)
    private = frozenset(written(expanded) - written(body))
    if any(isinstance(part, Foreign | Noise) for part in parts(expanded)) or not loops_agree(loop, expanded, private):
        return None
    if sum(math.prod(own.shapes[name]) for name in private) > MOST_PRIVATE:
        return None
    code.shapes |= own.shapes
    code.constants |= own.constants
    return Block(SideBySide(loop.symbol, loop.start, loop.stop, private), expanded)


def _written_out(call: Call, inner: Sequence[Statement], code: Assembly) -> list[Statement]:
    code.body = []
    arguments = [code.array(*shape_of(each)) for each in call.arguments]
    status, flat, offset = code.variable(0), code.array(call.size + 1), 0
    results = _version(call)(code, status, *arguments)
    for each in itertools.compress(results, call.moving) if isinstance(call, Pullback) else results:
        with code.loops(each.shape) as index:
            code.set(flat(offset + flat_position(each.shape, index)), each(*index))
        offset += each.size
    code.set(flat(call.size), status)

    def stored(node: Expr) -> Expr:
        return flat(node.position) if isinstance(node, Entry) else node

    # The call itself has made the checks in its arguments, so its pullback can skip those that it has no use for.
    used, copies = _arrays_used(code.body), list[Statement]()
    for array, (loops, element) in zip(arguments, map(unpacked, call.arguments), strict=True):
        if array.name in used or not isinstance(call, Pullback):
            copies += under(loops, Let(array(*(loop.symbol for loop in loops)), element))
    return [*copies, *code.body, *map_body(inner, lambda expression: rewrite(expression, stored))]


def _arrays_used(body: Sequence[Statement]) -> set[str]:
    passed = [each for part in parts(body) if isinstance(part, Foreign) for each in part.arguments]
    return arrays_read(body) | {each.name for each in passed if isinstance(each, Array)}


def _version(call: Call) -> Version:
    name, subject = call.procedure.name, call.procedure.subject
    if name == "ode":
        moving = call.moving if isinstance(call, Taped | Pullback) else [False] * len(call.arguments)
        return partial(ode.pullback if isinstance(call, Pullback) else ode.solve, system=subject, moving=moving)
    if name not in VERSIONS:
        return partial(_in_python, call=call)
    return VERSIONS[name][2 if isinstance(call, Taped) else isinstance(call, Pullback)]


def _in_python(code: Assembly, status: Read, *arguments: Array, call: Call) -> list[Array]:
    """Calls back to the NumPy version."""
    procedure, is_pullback = call.procedure, isinstance(call, Pullback)
    results = [code.array(*each.shape) for each in arguments[2:]] if is_pullback else [code.array(call.size)]
    arrays = [Array(status.array, ()), *arguments, *results]

    def callback(*addresses: int) -> None:
        outcome, *views = map(_view, addresses, arrays)
        inputs = [each.copy() for each in views[: len(arguments)]]
        try:
            with np.errstate(all="ignore"):
                if is_pullback and procedure.pullback:
                    values = procedure.pullback(*inputs)
                else:
                    values = [np.ravel(procedure.numpy(*inputs))]
            for view, each in zip(views[len(arguments) :], values, strict=True):
                view[...] = each
            outcome[...] = 0
        except Failure as failure:
            outcome[...] = failure.status

    code.set(status, 1)  # it stays so if Ctrl-C cuts the callback short
    code.foreign(ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arrays))(callback), *arrays)
    return results


def _view(address: int, array: Array) -> Floats:
    return np.ctypeslib.as_array((ctypes.c_double * array.size).from_address(address)).reshape(array.shape)
