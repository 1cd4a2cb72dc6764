"""The method `particle`: a particle filter, inside MCMC where there are parameters."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from ppl.arrays import Floats
from ppl.inference.kernels.chains import Chains, Draws
from ppl.inference.kernels.layout import STATISTICS
from ppl.inference.kernels.loader import interrupted
from ppl.inference.mcmc import driver
from ppl.inference.mcmc.problems import Verdict, find_problems, judge
from ppl.inference.particle.protocols import Filter
from ppl.inference.particle.runs import estimates_at
from ppl.inference.particle.smoothing import smooth
from ppl.inference.particle.tuning import TOO_NOISY, Noise, Tuner, diagnostics_of, noise_problem
from ppl.inference.particle.walkers import Trace, Walkers
from ppl.inference.particle.warmup import warm_up
from ppl.inference.protocols import Coordinate, Density, Run
from ppl.memory import reserve
from ppl.results.posterior import Posterior

BUDGET = 2e11  # operations; past it, only a fit that is nearly there runs on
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
    trace = walkers.advance(first, proposals, noise.particles, "sampling")
    if not len(trace):
        raise interrupted()
    kept, verdict = _judged(trace, walkers)
    while not draws and not run.stop.is_set():
        more = driver.more_draws(kept, verdict, (BUDGET - walkers.work) / work, None)
        if not more or chains * (len(trace) + more) * model.width > driver.MOST_VALUES:
            break
        trace = trace.followed_by(walkers.advance(more, proposals, noise.particles, "sampling further"))
        kept, verdict = _judged(trace, walkers)

    if run.stop.is_set():
        problems = [f"The fit was interrupted after {len(trace):,} draws in each chain, before it was checked."]
    else:
        problems = _noise_problems(model, noise, trace, verdict)
        problems = problems or find_problems(kept, verdict, cast(Density, _Estimated(tuner)), max_depth=0)
    figures = {"ess": verdict.ess_bulk, "ess_tail": verdict.ess_tail, "rhat": verdict.rhat}
    return Posterior(
        draws=model.arrays(trace.draws),
        diagnostics={
            **diagnostics_of(model, noise),
            **{name: value if np.isfinite(value) else None for name, value in figures.items()},
            "acceptance_rate": float(trace.acceptance.mean()),
            "evaluations": walkers.runs,
            "warmup": warmed,
        },
        problems=tuple(problems),
        is_markov_chain=True,
        statistics={"lp": trace.heights, "acceptance_rate": trace.acceptance},
        interrupted=run.stop.is_set(),
    )


def _judged(trace: Trace, walkers: Walkers) -> tuple[Draws, Verdict]:
    kept = Draws(trace.points, np.zeros(trace.heights.shape, STATISTICS), np.zeros(trace.points.shape[2]))
    return kept, judge(kept, cast(Chains, walkers))  # it asks only for their density, run and count


def _noise_problems(model: Filter, noise: Noise, trace: Trace, verdict: Verdict) -> list[str]:
    """A noisy estimate can hide part of the posterior from every chain, so it is a problem even if they agree."""
    stay = max(np.unique(heights, return_counts=True)[1].max() for heights in trace.heights)
    if stay >= LONG_STAY and (verdict.failing.size or noise.sd > TOO_NOISY):
        return [noise_problem(model, noise, f"A chain stuck for {stay:,} draws")]
    return [noise_problem(model, noise, "The filter is too noisy to trust")] if noise.sd > TOO_NOISY else []


@dataclass(frozen=True)
class _Estimated:
    """As much of a `Density` as it takes to say why chains have not converged."""

    tuner: Tuner

    def coordinate(self, position: int) -> Coordinate:
        return self.tuner.model.coordinate(position)

    def constrain(self, points: Floats) -> dict[str, Floats]:
        return self.tuner.model.constrain(points)

    def log_density(self, points: Floats) -> Floats:
        tuner = self.tuner
        found = estimates_at(tuner.model, tuner.run, points, tuner.particles, tuner.generator, "checking")
        if tuner.run.stop.is_set():
            raise interrupted()
        return found.log_density
