"""Rejection ABC (Pritchard, Seielstad, Perez-Lezaun and Feldman 1999): one generation, drawn from the prior."""

from ppl.inference.abc import reach, schedule
from ppl.inference.abc.course import Position, follow
from ppl.inference.abc.sampler import Sampler
from ppl.inference.abc.workers import Workers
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
    first = Position(schedule.Step(count, max(count, budget - reach.simulations_for(budget)), is_pilot=False))

    def advance(step: schedule.Step, before: Position) -> Position:
        return before.then(sampler.generation(None, step.count, step.simulations, draws or schedule.FEWEST), None)

    with Workers(run) as workers:
        sampler = Sampler(simulator, run, workers, budget, tolerance)
        return follow(sampler, first, advance, draws, may_adjust=False)
