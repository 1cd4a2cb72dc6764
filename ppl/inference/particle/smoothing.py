"""With no parameters: one path from each of many independent filters, accepted by its evidence.

The paths of one filter share their early parts, but these do not. It is particle independent Metropolis-Hastings
(Andrieu, Doucet and Holenstein 2010).
"""

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.importance import effective_size
from ppl.inference.mcmc.verdict import LEAST_ESS, cut_short
from ppl.inference.particle.runs import estimates_at, joined
from ppl.inference.particle.tuning import TOO_NOISY, Tuner, diagnostics_of, noise_problem
from ppl.results.posterior import Posterior

FEWEST_DRAWS, FIRST_DRAWS, MOST_DRAWS = 250, 1000, 16_000
WARMUP = 25
QUICK_WORK, BUDGET = 2e9, 1e11  # operations: for the first draws, and in all
ENOUGH = 2 * LEAST_ESS


def smooth(tuner: Tuner, chains: int, draws: int | None, warmup: int | None) -> Posterior:
    model, run, generator = tuner.model, tuner.run, tuner.generator
    noise = tuner.settle(tuner.starts())
    work = chains * noise.particles * model.cost
    length = draws or int(np.clip(QUICK_WORK / work, FEWEST_DRAWS, FIRST_DRAWS))
    warmup = WARMUP if warmup is None else warmup
    pieces, made = [], 0
    while True:
        points = np.empty((chains * (warmup + length) - made, 0))
        pieces.append(estimates_at(model, run, points, noise.particles, generator, "sampling"))
        found = joined(pieces)
        made = len(found.log_density)
        if made < chains * (warmup + 1):
            run.check()
        if not np.isfinite(found.log_density).any():
            raise model.why_zero(points[:1], noise.particles, run.seed)
        kept = _accepted(found.log_density[: made - made % chains], chains, generator)[:, warmup:]
        size = effective_size(np.log(np.unique(kept, return_counts=True)[1]))
        if draws or run.stop.is_set() or size >= ENOUGH or 2 * length > min(MOST_DRAWS, BUDGET / work):
            break
        length *= 2

    problems, interrupted = [], run.stop.is_set()
    if interrupted:
        problems.append(cut_short(kept.shape[1]))
    elif noise.sd > TOO_NOISY or size < min(LEAST_ESS, kept.size / 10):
        problems.append(noise_problem(model, noise, f"The paths are worth only {size:.0f} independent ones"))
    elif size < LEAST_ESS:
        problems.append(f"The paths are worth {size:.0f} independent ones, of {LEAST_ESS} wanted. Take more `draws`.")
    ratios = np.exp(found.log_density - found.log_density.max())
    figures = {"ess": size, "log_evidence_error": float(ratios.std() / ratios.mean() / made**0.5), "warmup": warmup}
    return Posterior(
        draws=model.arrays(found.draws[kept]),
        diagnostics=diagnostics_of(model, noise) | figures,
        problems=tuple(problems),
        is_markov_chain=True,
        statistics={"lp": found.log_density[kept]},
        log_evidence=float(found.log_density.max() + np.log(ratios.mean())),
        interrupted=interrupted,
    )


def _accepted(heights: Floats, chains: int, generator: np.random.Generator) -> Ints:
    """The runs are dealt to the chains in turn. (chain, draw) of the run that each then holds."""
    offered = np.arange(len(heights)).reshape(-1, chains)
    hurdles = heights[offered] + generator.standard_exponential(offered.shape)
    ratios = np.exp(heights - heights.max())
    current = generator.choice(len(heights), chains, p=ratios / ratios.sum())
    for runs, hurdle in zip(offered, hurdles, strict=True):
        runs[:] = current = np.where(hurdle > heights[current], runs, current)
    return offered.T
