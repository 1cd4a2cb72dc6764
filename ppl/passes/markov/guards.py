"""A fault ends one particle, and not the whole filter."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce

from ppl.ir.expressions import INFINITY, ONE, ZERO, Expr, Read, Reduce, Require, Select, Table, equal, fresh, select
from ppl.ir.rewriting import rewrite
from ppl.ir.statements import (
    Add,
    Bind,
    Block,
    Call,
    Let,
    Statement,
    When,
    While,
    map_action,
    map_scope,
    operands,
    under,
)


def guarded(body: Iterable[Statement], log_weight: Read, faults: Read) -> Iterator[Statement]:
    """Nothing is computed for a particle of no weight, so no sampler meets a bad argument. `faults` counts them."""
    is_alive = log_weight > -INFINITY
    for statement in body:
        match statement:
            case Add(target, Require(fault, _, term)) if fault.code == "zero-probability":
                statement = Add(target, term)  # a term that is not finite ends the particle of itself
        valid = _validity(operands(statement.scope if isinstance(statement, Block) else statement))
        match statement:
            case Block(While(condition), inner):
                goes_on = _and_then(is_alive, _and_then(valid, _plain(condition)))
                yield Block(While(goes_on), tuple(guarded(inner, log_weight, faults)))
                plain: Sequence[Statement] = ()  # what is left is to see why it ended
            case Block(Call() as call, inner):
                plain = [Block(map_scope(call, _plain), inner)]
            case Block(scope, inner):
                plain = [Block(map_scope(scope, _plain), tuple(guarded(inner, log_weight, faults)))]
            case _:
                plain = [map_action(statement, _plain)]
        if valid is not ONE:
            # Data that a particle cannot explain are in the nature of the method, and are not counted.
            ending: list[Statement] = [Let(log_weight, -INFINITY)]
            ending += [Add(faults, ONE)] * isinstance(statement, Block | Let)
            holds = fresh("valid")
            plain = under([Bind(holds, valid)], *under([When(holds)], *plain), *under([When(~holds)], *ending))
        yield from under([When(is_alive)], *plain)


def _plain(root: Expr) -> Expr:
    return rewrite(root, lambda each: each.value if isinstance(each, Require) and not each.fault.fatal else each)


def _and_then(first: Expr, second: Expr) -> Expr:
    return second if first is ONE else first if second is ONE else select(first, second, ZERO)


def _validity(roots: Iterable[Expr]) -> Expr:
    """Whether they can be computed without a fault, but for a fatal one."""

    def in_turn(conditions: Iterable[Expr]) -> Expr:
        return reduce(_and_then, dict.fromkeys([ONE, *conditions]))

    @cache
    def is_valid(node: Expr) -> Expr:
        match node:
            case Require(fault, condition, value):
                return in_turn([is_valid(condition), ONE if fault.fatal else _plain(condition), is_valid(value)])
            case Select(condition, then, otherwise) if (is_valid(then), is_valid(otherwise)) != (ONE, ONE):
                return in_turn([is_valid(condition), select(_plain(condition), is_valid(then), is_valid(otherwise))])
            case Table(symbol, size, entry):
                return is_valid(Reduce("sum", symbol, ZERO, size, entry))
            case Reduce(_, symbol, start, stop, body) if is_valid(body) is not ONE:
                failures = Reduce("sum", symbol, _plain(start), _plain(stop), ~is_valid(body))
                return in_turn([is_valid(start), is_valid(stop), equal(failures, 0)])
        return in_turn(map(is_valid, node.children))

    return in_turn(map(is_valid, roots))
