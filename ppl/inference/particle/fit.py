"""The method `particle`: a particle filter, inside MCMC where there are parameters."""

from contextlib import suppress

import numpy as np

from ppl.inference.mcmc import driver
from ppl.inference.mcmc.verdict import Verdict, cut_short, find_problems, find_runaway, judge
from ppl.inference.particle.protocols import Filter
from ppl.inference.particle.smoothing import smooth
from ppl.inference.particle.tuning import TOO_NOISY, Noise, Tuner, diagnostics_of, noise_problem
from ppl.inference.particle.walkers import Trace, Walkers
from ppl.inference.particle.warmup import warm_up
from ppl.inference.protocols import Halted, Run
from ppl.memory import reserve
from ppl.results.posterior import Posterior

BUDGET = 2e11  # operations; past it, only a fit that is nearly there runs on
QUICK_WORK = 1e10  # a fit of more may stop short of the usual draws, at the first look that finds it converged
FIRST_LOOK, NEXT_LOOK = 500, 125  # draws
LONG_STAY = 50  # draws for which a chain did not move


def fit(
    model: Filter,
    run: Run,
    *,
    particles: int | None = None,
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
) -> Posterior:
    length = (draws or driver.FIRST_DRAWS) + (warmup or 0)
    draw_bytes = 8 * driver.COPIES * chains * (model.width + model.size + 4)
    reserve(draw_bytes * length, f"{chains:,} chains of {length:,} paths")
    tuner = Tuner(model, run, particles)
    if not model.size:
        return smooth(tuner, chains, draws, warmup)
    starts = tuner.starts()
    walkers = Walkers(model, run, starts[np.arange(chains) % len(starts)])
    proposals, noise, warmed = warm_up(walkers, tuner, starts, warmup)

    work = walkers.work_per_draw(noise.particles)
    first = draws or int(np.clip(BUDGET / work, driver.FEWEST_DRAWS, driver.FIRST_DRAWS))
    look = draws or min(first, max(FIRST_LOOK, int(QUICK_WORK / work)))
    trace = walkers.advance(look, proposals, noise.particles, "sampling")
    if not len(trace):
        run.check()
    verdict = judge(trace.points, model.discrete, run)
    while not draws and not run.stop.is_set() and not (verdict.converged and len(trace) >= FIRST_LOOK):
        room = (BUDGET - walkers.work) / work
        more = min(NEXT_LOOK, max(0, first - len(trace))) or driver.more_draws(trace.points, verdict, room, None)
        if not more or chains * (len(trace) + more) * model.width > driver.MOST_VALUES:
            break
        trace = trace.followed_by(walkers.advance(more, proposals, noise.particles, "sampling further"))
        verdict = judge(trace.points, model.discrete, run)

    problems, interrupted = [cut_short(len(trace))], True
    with suppress(Halted):
        run.check()
        problems = _noise_problems(model, noise, trace, verdict) or _chain_problems(tuner, trace, verdict)
        interrupted = False
    return Posterior(
        draws=model.arrays(trace.draws),
        diagnostics={
            **diagnostics_of(model, noise),
            **verdict.figures(),
            "acceptance_rate": float(trace.acceptance.mean()),
            "evaluations": walkers.runs,
            "warmup": warmed,
        },
        problems=tuple(problems),
        is_markov_chain=True,
        statistics={"lp": trace.heights, "acceptance_rate": trace.acceptance},
        interrupted=interrupted,
    )


def _chain_problems(tuner: Tuner, trace: Trace, verdict: Verdict) -> list[str]:
    model, points = tuner.model, trace.points
    runaway = find_runaway(points, verdict, model.constrain, lambda at: tuner.estimates(at, "checking").log_density)
    return find_problems(points, verdict, model, runaway)


def _noise_problems(model: Filter, noise: Noise, trace: Trace, verdict: Verdict) -> list[str]:
    """A noisy estimate can hide part of the posterior from every chain, so it is a problem even if they agree."""
    stay = max(np.unique(heights, return_counts=True)[1].max() for heights in trace.heights)
    if stay >= LONG_STAY and (verdict.failing.size or noise.sd > TOO_NOISY):
        return [noise_problem(model, noise, f"A chain stuck for {stay:,} draws")]
    return [noise_problem(model, noise, "The filter is too noisy to trust")] if noise.sd > TOO_NOISY else []
