"""Functions of whole arrays, such as a factorisation, which scalar equations would express badly.

A call is one equation: a `Call` scope, and inside it a loop that copies the flat result to an array. Its arguments are
ordinary expressions, so the passes need no rule for it. The entry after the result is a status, 0 if all went well.
"""

from collections.abc import Callable, Sequence

from ppl.ir.expressions import ZERO, Const, Entry, Expr, Fault, Read, Table, as_expr, equal, fresh, require
from ppl.ir.rewriting import table
from ppl.ir.statements import Block, Call, For, Let, Procedure

PYTHON_SIMULATOR = "python simulator"  # the name of each procedure that calls an `extern simulator`


class Failure(Exception):
    """What a procedure raises on the NumPy target when it has no result."""

    def __init__(self, status: int = 1) -> None:
        self.status = status


def tables(shape: Sequence[int], element: Callable[..., Expr]) -> Expr:
    """An array as an argument."""
    if not shape:
        return element()
    return table(shape[0], lambda first: tables(shape[1:], lambda *rest: element(first, *rest)))


def unpacked(argument: Expr) -> tuple[list[For], Expr]:
    """The loops over an argument, and its element."""
    loops = []
    while isinstance(argument, Table):
        loops.append(For(argument.symbol, ZERO, argument.size))
        argument = argument.item
    return loops, argument


def shape_of(argument: Expr) -> tuple[int, ...]:
    return tuple(int(loop.stop.value) for loop in unpacked(argument)[0] if isinstance(loop.stop, Const))


def flat_position(shape: Sequence[int], index: Sequence[Expr]) -> Expr:
    position: Expr = ZERO
    for size, each in zip(shape, index, strict=True):
        position = position * size + each
    return position


def invocation(
    procedure: Procedure, arguments: Sequence[Expr], size: int, fault: Fault | None, store: Callable[[Expr], Read]
) -> tuple[tuple[Call, For], Let]:
    """The innermost scopes and the action of a call. `store` gives the elements of an array of `size + 1`."""
    call = Call(fresh("result"), procedure, tuple(arguments), size, fault)
    loop = For(fresh("k"), ZERO, as_expr(size + 1))
    return (call, loop), Let(store(loop.symbol), Entry(call.symbol, loop.symbol))


def result(call: Call, store: Callable[[Expr], Read], position: Expr) -> Expr:
    """A call that fails is a fault only where its result is used."""
    status = store(as_expr(call.size))
    return require(call.fault, equal(status, 0), store(position), status) if call.fault else store(position)


def copying(block: Block) -> tuple[For, Read]:
    """The loop inside a call, and the element that it writes."""
    match block.body:
        case (Block(For() as loop, (Let(target, Entry()),)),):
            return loop, target
    raise AssertionError("a pass has taken a call apart")
