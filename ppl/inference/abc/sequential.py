"""Sequential ABC (Beaumont, Cornuet, Marin and Robert 2009): each generation is proposed round the one before."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ppl.inference.abc import kernel, reach, schedule, verdict
from ppl.inference.abc.sampler import Generation, Sampler
from ppl.inference.abc.workers import Stopped, Workers
from ppl.inference.protocols import Run, Simulator
from ppl.memory import reserve
from ppl.results.posterior import Posterior

MOST_SHAPING = 2000  # particles, in the making of a proposal


def fit(
    simulator: Simulator,
    run: Run,
    *,
    draws: int | None = None,
    tolerance: float | None = None,
    simulations: int | None = None,
) -> Posterior:
    """Weighted particles at `tolerance`, or with none at the tolerance where the answer stops moving."""
    budget = schedule.budget_for(draws, tolerance, simulations)
    reserve(8 * 6 * kernel.PARENTS * simulator.size**2, f"ABC proposals for {simulator.size:,} unknowns")
    with Workers(run) as workers:
        sampler, last, tolerances = Sampler(simulator, run, workers, budget, tolerance), None, []
        sampler.reserve(draws or 0)
        with suppress(Stopped):
            for last in _generations(sampler, draws):
                tolerances.append(last.tolerance)
        return verdict.conclude(sampler, last, tolerances, draws, may_adjust=True)


def _generations(sampler: Sampler, draws: int | None) -> Iterator[Generation]:
    budget = max(draws or 1, sampler.budget - reach.simulations_for(sampler.budget))
    plan = schedule.Schedule(sampler.simulator.size, draws, sampler.tolerance, budget)
    step: schedule.Step | None = plan.first()
    mixture, log_width = None, np.inf
    while step is not None and not sampler.run.stop.is_set():
        at_least = step.count if step.is_pilot else draws or schedule.FEWEST
        generation = sampler.generation(mixture, step.count, step.simulations, at_least)
        yield generation
        left, before = budget - sampler.simulations, log_width
        if not step.is_pilot:
            drift = verdict.drift_of(sampler, generation) if sampler.tolerance is None else 0.0
            if (step := plan.after_whole(step, generation, drift, left)) is None:
                return
        points, weights = generation.particles.points[:MOST_SHAPING], generation.weights[:MOST_SHAPING]
        mixture = kernel.mixture_round(points, weights / weights.sum(), sampler.simulator.log_prior(points)) or mixture
        if step.is_pilot:
            log_width = mixture.log_width if mixture else 0.0
            step = plan.after_pilot(step, generation, np.exp(log_width - before), left)
