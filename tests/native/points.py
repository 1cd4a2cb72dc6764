"""Expressions of symbols, compiled natively and run at many points: in one vector loop, or a point to a run."""

import numpy as np

from ppl.evaluate.faults import FaultLog
from ppl.ir.expressions import ZERO, Read, as_expr, fresh
from ppl.ir.rewriting import substitute
from ppl.ir.statements import Add, Block, For, Let, Routine
from ppl.native.target import NativeFunction
from ppl.native.text import LANES


def native_at(expressions, columns, vector):
    """(expression, point)."""
    return _run(expressions, columns, vector, gradient=False)


def native_slopes(expression, columns, vector):
    """(symbol, point)."""
    return _run([expression], columns, vector, gradient=True)


def _run(expressions, columns, vector, gradient):
    points = np.array(list(columns.values()), dtype=float)
    count, i = points.shape[1], fresh("i")
    size = (count // LANES + 1) * LANES + 3 if vector else 1  # whole vectors, and a masked one
    reads = {symbol: Read("in", (as_expr(row), i)) for row, symbol in enumerate(columns)}
    values = [substitute(each, reads) for each in expressions]
    if gradient:
        body, shape = [Add(Read("out", ()), values[0])], ()
    else:
        body, shape = [Let(Read("out", (as_expr(row), i)), x) for row, x in enumerate(values)], (len(values), size)
    loop = Block(For(i, ZERO, as_expr(size)), tuple(body))
    shapes = {"in": (len(columns), size), "out": shape}
    routine = Routine(("in",), ("out",), (loop,), shapes, {}, frozenset(), frozenset(["out"]))
    inputs = points[:, np.arange(size) % count].reshape(1, -1) if vector else points.T
    outputs = NativeFunction(routine, gradient)(inputs, FaultLog())[:, gradient:]
    return outputs.reshape(-1, size)[:, :count] if vector else outputs.T
