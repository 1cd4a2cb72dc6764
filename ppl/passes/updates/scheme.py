"""Which unknowns Gibbs sampling redraws, and how."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial

from ppl.errors import Obstacle, Unsuitable
from ppl.ir.statements import Routine
from ppl.passes.plan import Plan
from ppl.passes.updates.conjugates import redrawing, routine_of
from ppl.passes.updates.sweep import Sweep, sweep

MOST_CONJUGATES = 12  # each is a compilation, and NUTS can move any number


@dataclass(frozen=True)
class Scheme:
    sweep: Sweep | None  # where there are discrete unknowns
    conjugates: Mapping[str, Callable[[], Routine]]  # by their arrays in the layout


def scheme(plan: Plan) -> Scheme | Obstacle:
    layout = plan.layout
    try:
        discrete = sweep(plan.conditioned(), layout) if layout.discrete.any() else None
    except Unsuitable as unsuitable:
        return unsuitable.obstacle
    conjugates: dict[str, Callable[[], Routine]] = {}
    for name in [name for name, free in layout.arrays.items() if not free.discrete.any()][: 4 * MOST_CONJUGATES]:
        if len(conjugates) < MOST_CONJUGATES and (draft := redrawing(name, plan.model, plan.conditioned(), layout)):
            conjugates[name] = cache(partial(routine_of, draft))
    return Scheme(discrete, conjugates)
