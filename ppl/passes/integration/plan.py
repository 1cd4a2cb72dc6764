"""A plan with the same posterior, and fewer unknowns or a cheaper density."""

import math
from dataclasses import replace

import numpy as np

from ppl.ir.names import owner
from ppl.passes.integration.processes import Process, process_law, weigh_data
from ppl.passes.integration.readings import Edit
from ppl.passes.integration.scores import Scores
from ppl.passes.layout import Layout, layout_of
from ppl.passes.plan import Plan
from ppl.passes.routines import posterior


def integrating_out(plan: Plan) -> Plan:
    """It is the plan itself where nothing is gained. One unknown goes at most, the largest that can."""
    if plan.summed or plan.layout.discrete.any():
        return plan
    model, density = plan.model, Edit(plan.model)
    for equation in model.equations:
        is_data = not np.isnan(model.given.get(equation.defines or "", np.nan)).any()
        if is_data and (law := process_law(equation, plan)):
            weigh_data(density, equation, law)
    unknowns = [each for each in model.equations if each.defines in {*plan.sampled} - model.given.keys()]
    unknowns.sort(key=lambda each: -math.prod(model.variables[each.defines or ""].shape))
    found = next(filter(None, (Process.found(each, plan) or Scores.found(each, plan) for each in unknowns)), None)
    if not found or plan.sampled == [found.name]:
        return plan if density.equations == list(model.equations) else replace(plan, model=density.model)
    found.integrate(density)
    found.recover(recovery := Edit(model))
    kept = {array: free for array, free in plan.layout.arrays.items() if owner(array) != found.name}
    noise = {
        array: free
        for array, free in layout_of(posterior(recovery.model).draft).arrays.items()
        if owner(array) == found.name
    }
    return replace(
        plan,
        model=density.model,
        layout=Layout(kept),
        recovery=replace(plan, model=recovery.model, layout=Layout(kept | noise)),
    )
