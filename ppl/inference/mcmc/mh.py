"""The method `mh`: adaptive Metropolis (Haario, Saksman and Tamminen 2001), which allows discrete unknowns."""

from functools import partial

from ppl.inference.kernels.chains import Chains, Draws, Metric
from ppl.inference.mcmc import driver
from ppl.inference.mcmc.metric import diagonal, from_covariance
from ppl.inference.protocols import Density, Run
from ppl.results.posterior import Posterior

STATISTICS = ("lp", "step_size", "acceptance_rate")
DRAW_WORK = 1e7  # thinning stops short of spending more on one draw


def fit(
    density: Density,
    run: Run,
    *,
    chains: int = 4,
    draws: int | None = None,
    warmup: int | None = None,
    thin: int | None = None,
) -> Posterior:
    group = driver.make_chains("metropolis", density, run, chains, draws, warmup)
    size, records = density.size, group.records
    # At best, a random walk takes about three steps for each unknown to forget where it was.
    thin = thin or max(1, min(3 * size + 3, int(DRAW_WORK / group.step_work)))
    records["thinning"], records["single_moves"] = thin, density.discrete.any()
    records["step_size"], records["target_accept"] = 2.38 / size**0.5, 0.234 + 0.2 / size
    outcome = driver.sample(group, partial(_estimate, group, thin), draws, warmup, gradients=False)
    return driver.to_posterior(
        group,
        outcome,
        STATISTICS,
        gradients=outcome.start_gradients,
        evaluations=group.evaluations,
        thin=thin,
    )


def _estimate(chains: Chains, thin: int, window: Draws) -> Metric:
    effective = chains.count * len(window) * min(1, thin / (3 * chains.size))
    return from_covariance(window, diagonal(window, chains.metric), effective)
