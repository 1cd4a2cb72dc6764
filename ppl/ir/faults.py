"""Whether an expression meets a fault, as an expression, so that a fault can rule out one state or one particle."""

from collections.abc import Iterable
from functools import cache, reduce

from ppl.ir.expressions import ONE, ZERO, Expr, Reduce, Require, Select, Table, equal, select
from ppl.ir.rewriting import rewrite, subexpressions


def may_be_fatal(roots: Iterable[Expr]) -> bool:
    return any(isinstance(node, Require) and node.fault.fatal for node in subexpressions(*roots))


def without_faults(root: Expr) -> Expr:
    """Only the checks that are fatal remain."""
    return rewrite(root, lambda each: each.value if isinstance(each, Require) and not each.fault.fatal else each)


def and_then(first: Expr, second: Expr) -> Expr:
    return second if first is ONE else first if second is ONE else select(first, second, ZERO)


def validity(roots: Iterable[Expr]) -> Expr:
    """Whether they can be computed without a fault, but for a fatal one."""

    def in_turn(conditions: Iterable[Expr]) -> Expr:
        return reduce(and_then, dict.fromkeys([ONE, *conditions]))

    @cache
    def is_valid(node: Expr) -> Expr:
        match node:
            case Require(fault, condition, value):
                return in_turn(
                    [is_valid(condition), ONE if fault.fatal else without_faults(condition), is_valid(value)]
                )
            case Select(condition, then, otherwise) if (is_valid(then), is_valid(otherwise)) != (ONE, ONE):
                return in_turn(
                    [is_valid(condition), select(without_faults(condition), is_valid(then), is_valid(otherwise))]
                )
            case Table(symbol, size, entry):
                return is_valid(Reduce("sum", symbol, ZERO, size, entry))
            case Reduce(_, symbol, start, stop, body) if is_valid(body) is not ONE:
                failures = Reduce("sum", symbol, without_faults(start), without_faults(stop), ~is_valid(body))
                return in_turn([is_valid(start), is_valid(stop), equal(failures, 0)])
        return in_turn(map(is_valid, node.children))

    return in_turn(map(is_valid, roots))
