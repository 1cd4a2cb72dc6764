"""Rejection ABC (Pritchard, Seielstad, Perez-Lezaun and Feldman 1999): one generation, drawn from the prior."""

from contextlib import suppress

from ppl.inference.abc import reach, schedule, verdict
from ppl.inference.abc.sampler import Sampler
from ppl.inference.abc.workers import Stopped, Workers
from ppl.inference.protocols import Run, Simulator
from ppl.results.posterior import Posterior

DRAWS = 1000


def fit(
    simulator: Simulator,
    run: Run,
    *,
    draws: int | None = None,
    tolerance: float | None = None,
    simulations: int | None = None,
) -> Posterior:
    """The first `draws` simulations within `tolerance`, or with no tolerance the nearest `draws` of the budget."""
    budget = schedule.budget_for(draws, tolerance, simulations)
    count = schedule.count_for(DRAWS, draws, tolerance, budget)
    with Workers(run) as workers:
        sampler, last = Sampler(simulator, run, workers, budget, tolerance), None
        with suppress(Stopped):
            allowance = max(count, budget - reach.simulations_for(budget))
            last = sampler.generation(None, count, allowance, at_least=draws or schedule.FEWEST)
        return verdict.conclude(sampler, last, [last.tolerance] if last else [], draws, may_adjust=False)
