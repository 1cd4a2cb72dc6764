"""Rejection ABC (Pritchard, Seielstad, Perez-Lezaun and Feldman 1999): one generation, drawn from the prior."""

from ppl.inference.abc import reach, schedule, search
from ppl.inference.abc.course import Course, Position
from ppl.inference.abc.sampler import Sampler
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
    budget = schedule.budget_for(simulator, draws, tolerance, simulations)
    count = schedule.count_for(DRAWS, draws, tolerance, budget)
    first = schedule.Step(count, max(count, budget - reach.simulations_for(budget)), is_pilot=False)

    def advance(sampler: Sampler, step: schedule.Step, before: Position) -> Position:
        return before.then(search.generation(sampler, None, step, at_least=draws or schedule.FEWEST), None)

    return Course(first, advance, may_adjust=False).follow(simulator, run, draws, tolerance, budget)
