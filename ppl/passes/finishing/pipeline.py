"""The passes that every routine goes through."""

from collections.abc import Callable, Sequence, Set

from ppl.errors import ModelError
from ppl.ir.cost import cost
from ppl.ir.statements import Add, Routine, Statement, arrays_read, parts, under, written
from ppl.memory import reserve
from ppl.passes.draft import Draft
from ppl.passes.finishing.fold import fold
from ppl.passes.finishing.hoist import hoist
from ppl.passes.finishing.inline import inline
from ppl.passes.finishing.prune import prune
from ppl.passes.finishing.schedule import schedule
from ppl.passes.finishing.statistics import summarise

Refinement = Callable[[Sequence[Statement], Draft], Sequence[Statement]]
PASSES = (prune, fold, inline, prune, summarise, fold)
MOST_WORK = 1e12  # operations in one run: minutes, and a fit takes thousands of runs


def finish(
    draft: Draft, totals: tuple[str, ...] = (), once_ordered: Refinement | None = None, row_by_row: bool = False
) -> Routine:
    """`totals` are the outputs that are sums, and so are zero where nothing adds to them.

    If `row_by_row`, no pass ties the rows of a plate together.
    """
    draft = simplified(draft, summarising=not row_by_row)
    body, watched = schedule(draft)
    body = hoist(once_ordered(body, draft) if once_ordered else body, draft, may_search=not row_by_row)
    summed = {*totals, *(part.target.array for part in parts(body) if isinstance(part, Add))}
    routine = routine_of(body, draft, watched | (set(draft.outputs) - summed), summed)
    reserve(16.0 * routine.size(routine.shapes), "the model's arrays")
    if (work := cost(routine.body)) > MOST_WORK:
        message = f"one run of the model would take {work:.0e} operations, and the limit is {MOST_WORK:.0e}"
        place = max(draft.equations, key=lambda each: cost(under(each.scopes, each.action))).place
        raise ModelError("program-too-large", message, place, "shorten the loops round this statement")
    return routine


def simplified(draft: Draft, summarising: bool = True) -> Draft:
    for rewrite in PASSES if summarising else PASSES[: PASSES.index(summarise)]:
        draft = rewrite(draft)
    return draft


def routine_of(body: tuple[Statement, ...], draft: Draft, partial: Set[str], summed: Set[str]) -> Routine:
    """It keeps only the arrays that it uses."""
    read = arrays_read(body)
    constants = {name: values for name, values in draft.known.constants.items() if name in read}
    used = {*draft.inputs, *draft.outputs, *written(body), *read} - constants.keys()
    shapes = {name: shape for name, shape in draft.shapes.items() if name in used}
    return Routine(draft.inputs, draft.outputs, body, shapes, constants, frozenset(partial & used), frozenset(summed))
