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
    reserve(8 * 16 * kernel.MOST_PARENTS * simulator.size**2, f"ABC proposals for {simulator.size:,} unknowns")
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
    mixture, latest, log_width = None, None, np.inf
    while step is not None and not sampler.run.stop.is_set():
        if step.is_pilot:
            yield (latest := sampler.generation(mixture, step.count, step.simulations))
            mixture = _proposal(sampler.simulator, latest) or mixture
            before, log_width = log_width, mixture.log_width if mixture else 0.0
            step = plan.after_pilot(step, latest, np.exp(log_width - before), budget - sampler.simulations)
        else:
            yield (latest := _whole(sampler, mixture, step, latest, draws))
            drift = verdict.drift_of(sampler, latest) if sampler.tolerance is None else 0.0
            if step := plan.after_whole(step, latest, drift, budget - sampler.simulations):
                mixture = _proposal(sampler.simulator, latest) or mixture


def _whole(
    sampler: Sampler, mixture: kernel.Mixture | None, step: schedule.Step, before: Generation | None, draws: int | None
) -> Generation:
    """What the generation before found within a given tolerance need not be found again."""
    if before is not None and sampler.tolerance is not None:
        found = np.flatnonzero(before.distances <= sampler.tolerance)[: step.count // 2]
        if len(found) >= schedule.FEWEST:
            count = step.count - len(found)
            rest = sampler.generation(mixture, count, step.simulations, count if draws else schedule.FEWEST)
            return rest.with_those_of(before, found)
    return sampler.generation(mixture, step.count, step.simulations, at_least=draws or schedule.FEWEST)


def _proposal(simulator: Simulator, generation: Generation) -> kernel.Mixture | None:
    points, weights = generation.particles.points[:MOST_SHAPING], generation.guide[:MOST_SHAPING]
    return kernel.mixture_round(points, weights / weights.sum(), simulator.log_prior(points))
