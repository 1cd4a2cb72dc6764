"""Sequential ABC (Beaumont, Cornuet, Marin and Robert 2009): each generation is proposed round the one before."""

from dataclasses import replace
from functools import partial

import numpy as np

from ppl.inference.abc import kernel, reach, schedule, search, verdict
from ppl.inference.abc.course import Course, Position
from ppl.inference.abc.particles import Generation
from ppl.inference.abc.sampler import Sampler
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
    budget = schedule.budget_for(simulator, draws, tolerance, simulations)
    reserve(8 * 16 * kernel.MOST_PARENTS * simulator.size**2, f"ABC proposals for {simulator.size:,} unknowns")
    plan = schedule.Schedule(simulator.size, draws, tolerance, max(draws or 1, budget - reach.simulations_for(budget)))
    course = Course(plan.first(), partial(_advance, plan), may_adjust=True)
    return course.follow(simulator, run, draws, tolerance, budget)


def pilot(sampler: Sampler, simulations: int) -> Generation:
    """The last generation of a short run, from which another method can start."""
    plan = schedule.Schedule(sampler.simulator.size, None, None, simulations)
    position = Position(plan.first())
    while position.step:
        position = _advance(plan, sampler, position.step, position)
        sampler.set_mark(None)
    assert position.latest is not None
    return position.latest


def _advance(plan: schedule.Schedule, sampler: Sampler, step: schedule.Step, before: Position) -> Position:
    """One generation, and the plan for the next."""
    if step.is_pilot:
        latest = search.generation(sampler, before.mixture, step)
        mixture = proposal(sampler.simulator, latest) or before.mixture
        log_width, left = mixture.log_width if mixture else 0.0, plan.budget - sampler.simulations
        pilot = before.then(latest, plan.after_pilot(step, latest, np.exp(log_width - before.log_width), left))
        return replace(pilot, mixture=mixture, log_width=log_width)
    latest = _whole(sampler, before.mixture, step, before.latest, plan.draws)
    drift = partial(verdict.drift_of, sampler.simulator, latest)
    after = before.then(latest, plan.after_whole(step, latest, drift, plan.budget - sampler.simulations))
    return replace(after, mixture=proposal(sampler.simulator, latest) or before.mixture) if after.step else after


def _whole(
    sampler: Sampler, mixture: kernel.Mixture | None, step: schedule.Step, before: Generation | None, draws: int | None
) -> Generation:
    """What the generation before found within a given tolerance need not be found again."""
    if sampler.tolerance is None:  # exact matches are then kept alone only if they are enough for an answer
        enough = draws or max(min(schedule.ENOUGH_PARTICLES, step.count // 2), schedule.FEWEST)
        return search.generation(sampler, mixture, step, enough, schedule.pool_for(sampler.simulator, step))
    if before is not None and before.power == 1:
        found = np.flatnonzero(before.distances <= sampler.tolerance)[: step.count // 2]
        if len(found) >= schedule.FEWEST:
            rest = replace(step, count=step.count - len(found))
            fresh = search.generation(sampler, mixture, rest, rest.count if draws else schedule.FEWEST)
            return fresh.with_those_of(before, found)
    return search.generation(sampler, mixture, step, draws or schedule.FEWEST)


def proposal(simulator: Simulator, generation: Generation) -> kernel.Mixture | None:
    points, weights = generation.particles.points[:MOST_SHAPING], generation.guide[:MOST_SHAPING]
    return kernel.mixture_round(points, weights / weights.sum(), simulator.log_prior(points))
