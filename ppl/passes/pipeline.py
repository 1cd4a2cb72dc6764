"""The passes that every routine goes through."""

import math
from collections.abc import Callable, Sequence

from ppl.ir.statements import Add, Routine, Statement, operands, parts, written
from ppl.memory import reserve
from ppl.passes.draft import Draft
from ppl.passes.fold import fold
from ppl.passes.hoist import hoist
from ppl.passes.inline import inline
from ppl.passes.prune import prune
from ppl.passes.schedule import schedule
from ppl.passes.statistics import summarise

Refinement = Callable[[Sequence[Statement], Draft], Sequence[Statement]]
PASSES = (prune, fold, inline, prune, summarise, fold)


def finish(draft: Draft, totals: tuple[str, ...] = (), once_ordered: Refinement | None = None) -> Routine:
    """`totals` are the outputs that are sums, and so are zero where nothing adds to them."""
    for rewrite in PASSES:
        draft = rewrite(draft)
    body, watched = schedule(draft)
    body = hoist(once_ordered(body, draft) if once_ordered else body, draft)

    read = {array for part in parts(body) for expression in operands(part) for array in expression.arrays}
    constants = {name: values for name, values in draft.known.constants.items() if name in read}
    used = {*draft.inputs, *draft.outputs, *written(body), *read} - constants.keys()
    shapes = {name: shape for name, shape in draft.shapes.items() if name in used}
    reserve(16.0 * sum(map(math.prod, shapes.values())), "the model's arrays")
    summed = {*totals, *(part.target.array for part in parts(body) if isinstance(part, Add))}
    partial = watched | (set(draft.outputs) - summed)
    return Routine(draft.inputs, draft.outputs, body, shapes, constants, frozenset(partial), frozenset(summed))
