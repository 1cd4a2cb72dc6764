"""A fault ends one particle, and not the whole filter."""

from collections.abc import Iterable, Iterator, Sequence

from ppl.ir.expressions import INFINITY, ONE, Read, fresh
from ppl.ir.faults import and_then, validity, without_faults
from ppl.ir.mapping import map_action, map_scope
from ppl.ir.statements import Add, Bind, Block, Call, Let, Statement, When, While, operands, under
from ppl.passes.density import unnamed


def while_alive(body: Iterable[Statement], log_weight: Read, faults: Read) -> Iterator[Statement]:
    """Nothing is computed for a particle of no weight, so no sampler meets a bad argument. `faults` counts them."""
    is_alive = log_weight > -INFINITY
    for statement in body:
        if isinstance(statement, Add):  # a term that is not finite ends the particle of itself
            statement = Add(statement.target, unnamed(statement.value))
        valid = validity(operands(statement.scope if isinstance(statement, Block) else statement))
        match statement:
            case Block(While(condition), inner):
                goes_on = and_then(is_alive, and_then(valid, without_faults(condition)))
                yield Block(While(goes_on), tuple(while_alive(inner, log_weight, faults)))
                plain: Sequence[Statement] = ()  # what is left is to see why it ended
            case Block(Call() as call, inner):
                plain = [Block(map_scope(call, without_faults), inner)]
            case Block(scope, inner):
                plain = [Block(map_scope(scope, without_faults), tuple(while_alive(inner, log_weight, faults)))]
            case _:
                plain = [map_action(statement, without_faults)]
        if valid is not ONE:
            # Data that a particle cannot explain are in the nature of the method, and are not counted.
            ending: list[Statement] = [Let(log_weight, -INFINITY)]
            ending += [Add(faults, ONE)] * isinstance(statement, Block | Let)
            holds = fresh("valid")
            plain = under([Bind(holds, valid)], *under([When(holds)], *plain), *under([When(~holds)], *ending))
        yield from under([When(is_alive)], *plain)
