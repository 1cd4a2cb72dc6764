"""A rough count of the arithmetic in a routine. Choices may rest on it, since unlike a time it is always the same."""

import math
from collections.abc import Iterable, Mapping

from ppl.arrays import Floats
from ppl.ir.accesses import scoped_children
from ppl.ir.expressions import Apply, Const, Expr, Read, Reduce, Symbol, Table
from ppl.ir.procedures import shape_of
from ppl.ir.rewriting import substitute
from ppl.ir.statements import Block, Call, For, Noise, Scope, Statement, When, While, operands

USUAL_PASSES = 30  # for a loop whose length the data or chance decide
RANDOM_NUMBER = 40

Middles = Mapping[Symbol, Expr]  # for the loops further out, the index halfway through each


def cost(body: Iterable[Statement], middles: Middles | None = None, masks: Mapping[str, Floats] | None = None) -> float:
    """A branch on an element of one of the `masks` counts as often as that holds."""
    total, middles = 0.0, middles or {}
    for statement in body:
        if isinstance(statement, Block):
            scope = statement.scope
            entered = passes(scope, middles)
            if masks and isinstance(scope, When) and isinstance(read := scope.condition, Read) and read.array in masks:
                entered = float((masks[read.array] != 0).sum()) / max(masks[read.array].size, 1)
                total += 1
            total += entered * cost(statement.body, _inside(scope, middles), masks)
            total += _of_expressions(operands(scope), middles) + RANDOM_NUMBER * isinstance(scope, Noise)
            if isinstance(scope, Call):  # a factorisation is the usual case
                total += scope.procedure.cost + math.prod(shape_of(scope.arguments[0])) ** 1.5 / 3
        else:
            total += 1 + _of_expressions(operands(statement), middles)
    return total


def passes(scope: Scope, middles: Middles | None = None) -> float:
    """A loop whose length rests on those round it, as in a triangle, is counted halfway through them."""
    if not isinstance(scope, For):
        return USUAL_PASSES if isinstance(scope, While) else 1
    if (count := scope.passes) is not None:
        return count
    length = substitute(scope.stop - scope.start, middles or {})
    return max(1, length.value) if isinstance(length, Const) else USUAL_PASSES


def _inside(scope: Scope, middles: Middles) -> Middles:
    if not isinstance(scope, For):
        return middles
    return {**middles, scope.symbol: (substitute(scope.start, middles) + substitute(scope.stop, middles) - 1) * 0.5}


def _of_expressions(roots: Iterable[Expr], middles: Middles) -> float:
    total, seen, pending = 0.0, set(), list(roots)
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        total += node.primitive.cost if isinstance(node, Apply) else 0
        for child, scope in scoped_children(node):
            if scope and isinstance(node, Reduce | Table):
                total += passes(scope, middles) * (1 + _of_expressions([child], _inside(scope, middles)))
            else:
                pending.append(child)
    return total
