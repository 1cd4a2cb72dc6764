"""What a point estimate maximises: which unknowns it optimises, and what becomes of the others."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ppl.errors import Unsuitable
from ppl.ir.dependence import computed_from
from ppl.ir.model import Equations, Terms
from ppl.ir.names import called, owner
from ppl.ir.statements import Draw
from ppl.library.laws import distribution
from ppl.passes.layout import Layout
from ppl.passes.plan import Plan
from ppl.passes.summing.states import States

Estimator = Literal["map", "mle", "em"]
MOST_COMBINATIONS = 4096


@dataclass(frozen=True)
class Aim:
    plan: Plan
    integrated: frozenset[str] = frozenset()  # the normal unknowns, which are still in the plan's vector
    enumerated: Mapping[str, States] = field(default_factory=dict)  # as are these, whose every value is tried


def aim(plain: Plan, summed: Plan, estimator: Estimator, point: Collection[str]) -> Aim:
    """From the plans before and after the finite unknowns are summed out. Raises `Unsuitable`."""
    if obstacle := summed.why_not_summed:
        raise Unsuitable(obstacle.reason, obstacle.place)
    roots, finite = _roots(plain.model), set(plain.sampled) - set(summed.sampled)
    kept_whole = {"map": set[str](), "mle": finite - roots, "em": finite}[estimator]
    optimised = frozenset(point or set(plain.sampled) - kept_whole)
    _refuse_atoms(plain.model, optimised)
    plan = summed.with_terms(Terms(optimised, optimised & roots if estimator == "mle" else frozenset()))
    if integrated := frozenset(plan.sampled) - optimised:
        from ppl.passes.estimation.normal import demand_normal

        demand_normal(plan, integrated)
        for each in plan.summed.values():
            reason = f"{called(each.unknown)} is discrete, and cannot be dealt with exactly beside normal unknowns"
            raise Unsuitable(reason, each.place)
        return Aim(plan, integrated)
    best = {name: each for name, each in plan.summed.items() if owner(each.unknown) in optimised}
    if len(best) in (0, len(plan.summed)):
        return Aim(replace(plan, maximised=bool(best)))
    return _enumerating(plan, plain.layout, best)


def _roots(model: Equations) -> frozenset[str]:
    """The unknowns that have no random parent."""
    unknowns = {name for name, each in model.variables.items() if each.role != "observed"}
    draws = [each for each in model.equations if isinstance(each.action, Draw) and each.defines in unknowns]
    drawn = {each.defines or "" for each in draws}
    random = computed_from(model.equations, drawn)
    return frozenset(drawn - {each.defines for each in draws if each.reads & random})


def _refuse_atoms(model: Equations, optimised: Collection[str]) -> None:
    for each in model.equations:
        if isinstance(each.action, Draw) and each.defines in optimised and distribution(each.action.value).has_atoms:
            raise Unsuitable(f"`{each.defines}` has point masses beside a density, so it has no mode", each.place)


def _enumerating(plan: Plan, whole: Layout, best: Mapping[str, States]) -> Aim:
    """A maximum over some finite unknowns, of a sum over the others, which elimination cannot reorder."""
    by_array = {each.unknown: each for each in best.values()}
    bits = sum(len(whole.arrays[name].discrete) * math.log2(each.count) for name, each in by_array.items())
    if bits > math.log2(MOST_COMBINATIONS):
        names = " and ".join(f"`{owner(name)}`" for name in by_array)
        reason = f"the rest would be summed out for each of over {MOST_COMBINATIONS:,} values of {names}"
        raise Unsuitable(reason, next(iter(best.values())).place)
    layout = Layout({name: free for name, free in whole.arrays.items() if name in {*plan.layout.arrays, *by_array}})
    plan = replace(plan, layout=layout, summed={name: each for name, each in plan.summed.items() if name not in best})
    plan.draft()
    return Aim(plan, enumerated=by_array)
