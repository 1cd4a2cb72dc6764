"""What a point estimate needs to know of a plan's vector, beside its density."""

from dataclasses import replace

import numpy as np

from ppl.ir.expressions import INFINITY, Expr, Law, Read, as_expr, select
from ppl.ir.names import owner
from ppl.ir.statements import Equation, Let, Routine
from ppl.library.functions import absolute, is_finite, log, maximum
from ppl.library.laws import distribution, kind_of
from ppl.library.simplex import LogitBeta
from ppl.passes import density, simulation
from ppl.passes.draft import Draft
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Slots
from ppl.passes.masks import Conditioned, draws
from ppl.passes.plan import Plan
from ppl.passes.summing.states import as_states

NEAREST, ROUNDING = 1e-40, 1e-12  # how near an end a value can be told from it: at best, and relative to the end


def limits(plan: Plan) -> Routine:
    """The vector -> how far down, and then up, each entry goes before its value is as good as an end of its support.

    That is infinite where the value grows without bound.
    """
    given = _at_first_states(plan)
    draft = density.density(given, plan.layout, unconstrained=True)
    slots, equations = Slots(plan.layout, draft), list(draft.equations)
    sides = [{name: draft.temporary("limit", draft.shapes[free]) for name, free in slots.arrays.items()} for _ in "du"]
    for equation, draw in draws(given.draft, plan.layout.arrays):
        for side, value in zip(sides, _limits(draw.value), strict=True):
            target = Read(side[draw.target.array], slots.of(draw.target).index)
            equations.append(replace(equation, action=Let(target, value)))
    return finish(draft.with_equations(equations).giving(name for side in sides for name in side.values()))


def _limits(law: Law) -> tuple[Expr, Expr]:
    def near(end: Expr) -> Expr:
        return log(maximum(ROUNDING * absolute(end), NEAREST))

    if law.family is LogitBeta:
        return log(as_expr(ROUNDING)), -log(as_expr(ROUNDING))
    if kind_of(law) != "real":
        return -INFINITY, INFINITY
    span = distribution(law).span()
    has_lower, has_upper, log_width = is_finite(span.lower), is_finite(span.upper), log(span.upper - span.lower)
    from_lower = near(span.lower) - select(has_upper, log_width, 0)
    return (
        select(has_lower, from_lower, select(has_upper, near(span.upper), -INFINITY)),
        select(has_lower & has_upper, log_width - near(span.upper), INFINITY),
    )


def derived(plan: Plan, most_values: float) -> Routine:
    """The vector -> the derived arrays that follow from it alone, if they are small enough."""
    given = _at_first_states(plan)
    draft = density.density(given, plan.layout, unconstrained=True)
    settled = draft.dependents(plan.layout.arrays) - draft.dependents(plan.summed) - {*plan.sampled}
    named = [name for name, each in plan.model.variables.items() if each.role == "derived" and name in settled]
    return finish(draft.giving(name for name in named if np.prod(draft.shapes[name]) <= most_values))


def best_states(plan: Plan) -> Routine:
    """The vector -> the finite unknowns at their most probable joint value."""
    from ppl.passes.summing.elimination import summed_out

    whole = density.density(as_states(plan.conditioned(), plan.summed), plan.layout, unconstrained=True)
    names = list(dict.fromkeys(owner(each.unknown) for each in plan.summed.values()))
    result = summed_out(whole, plan.summed, kept=plan.sampled, maximise=True)
    equations: list[Equation] = [*result.draft.equations, *result.recovery]
    defined = {each.defines for each in equations}
    equations += [each for each in whole.equations if each.defines not in defined]
    draft: Draft = result.draft.with_equations(equations)
    return finish(simulation.simulation(draft.giving(names)))


def _at_first_states(plan: Plan) -> Conditioned:
    """For what does not depend on the states that are summed out."""
    given = as_states(plan.conditioned(), plan.summed)
    for name in plan.summed:
        given.draft.known.constants[name] = np.zeros(given.draft.shapes[name])
    return given
