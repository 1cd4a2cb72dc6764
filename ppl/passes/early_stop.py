"""Abandons a simulation once its running distance from the data is past a limit.

The squares only grow, so no simulation that would have ended within the limit is touched.
"""

from collections.abc import Iterator, Mapping, Sequence

from ppl.ir.expressions import ONE, Read, equal
from ppl.ir.rewriting import replaced, subexpressions, substitute
from ppl.ir.statements import Add, Block, Equation, For, Let, Statement, When, loop_symbols, target_of, under, written
from ppl.library.functions import square
from ppl.passes.draft import Draft
from ppl.passes.inversion import invert

SQUARES, MOST_SQUARES = Read(":squares", ()), Read(":most_squares", ())
NEAR = SQUARES <= MOST_SQUARES


def stopping_early(real: Mapping[str, str], body: Sequence[Statement], draft: Draft) -> tuple[Statement, ...]:
    """`real` names, for each array of simulated features, the constant that it is compared with."""
    watched = dict(_watched(real, draft))
    result: list[Statement] = []
    for statement in body:
        if isinstance(statement, Block) and isinstance(statement.scope, For) and written([statement]) & watched.keys():
            statement = Block(statement.scope, under([When(NEAR)], *_measuring(statement.body, watched, real)))
        result += under([When(NEAR)] if SQUARES.array in written(result) else [], statement)
    return tuple(result)


def _watched(real: Mapping[str, str], draft: Draft) -> Iterator[tuple[str, tuple[Equation, Read]]]:
    """The arrays whose elements each settle one feature as soon as they are written."""
    fixed = {*draft.known.constants, *draft.inputs}
    for equation in draft.equations:
        if equation.defines in real and isinstance(equation.action, Let):
            reads = [node for node in subexpressions(equation.action.value) if isinstance(node, Read)]
            moving = [read for read in reads if read.array not in fixed]
            is_plain = len(moving) == 1 and equation.reads - fixed == {moving[0].array}
            if is_plain and draft.known.is_certain(equation.scopes) and moving[0].array not in draft.mutable:
                yield moving[0].array, (equation, moving[0])


def _measuring(
    body: Sequence[Statement], watched: Mapping[str, tuple[Equation, Read]], real: Mapping[str, str]
) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, Block):
            yield Block(statement.scope, tuple(_measuring(statement.body, watched, real)))
            continue
        yield statement
        if (element := target_of(statement)) is None or element.array not in watched or isinstance(statement, Add):
            continue
        equation, read = watched[element.array]
        feature = equation.action
        assert isinstance(feature, Let)
        if read.symbols <= set(loop_symbols(equation.scopes)) and (
            inverse := invert(read.index, equation.scopes, element.index)
        ):
            values, exists = inverse
            observed = substitute(Read(real[feature.target.array], feature.target.index), values)
            gap = substitute(replaced(feature.value, {read: element}), values) - observed
            guards = [When(each) for each in (exists, equal(observed, observed)) if each is not ONE]
            yield from under(guards, Add(SQUARES, square(gap)))
