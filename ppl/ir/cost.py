"""A rough count of the arithmetic in a routine. Choices may rest on it, since unlike a time it is always the same."""

import math
from collections.abc import Iterable

from ppl.ir.accesses import scoped_children
from ppl.ir.expressions import Apply, Expr, Reduce, Table
from ppl.ir.procedures import shape_of
from ppl.ir.statements import Block, Call, For, Noise, Statement, While, operands

USUAL_PASSES = 30  # for a loop whose length varies
RANDOM_NUMBER = 40


def cost(body: Iterable[Statement]) -> float:
    total = 0.0
    for statement in body:
        if isinstance(statement, Block):
            scope = statement.scope
            total += passes(scope) * cost(statement.body) + _of_expressions(operands(scope))
            total += RANDOM_NUMBER * isinstance(scope, Noise)
            if isinstance(scope, Call):  # a factorisation is the usual case
                total += scope.procedure.cost + math.prod(shape_of(scope.arguments[0])) ** 1.5 / 3
        else:
            total += 1 + _of_expressions(operands(statement))
    return total


def passes(scope: object) -> float:
    count = scope.passes if isinstance(scope, For) else None if isinstance(scope, While) else 1
    return USUAL_PASSES if count is None else count


def _of_expressions(roots: Iterable[Expr]) -> float:
    total, seen, pending = 0.0, set(), list(roots)
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        total += node.primitive.cost if isinstance(node, Apply) else 0
        for child, scope in scoped_children(node):
            if scope and isinstance(node, Reduce | Table):
                total += passes(scope) * (1 + _of_expressions([child]))
            else:
                pending.append(child)
    return total
