"""Whether the model can reach the data: are they much further from the simulations than those are from each other?"""

import numpy as np

from ppl.inference.abc import distance, linear
from ppl.inference.abc.sampler import Generation, Sampler

SIMULATIONS = 500
LONELIEST = 0.99  # the quantile of the simulations' distances to their nearest neighbours
MARGIN = 2


def simulations_for(budget: int) -> int:
    """How much of a budget to set aside for the check."""
    return min(SIMULATIONS, budget // 20)


def misses_data(sampler: Sampler, generation: Generation) -> bool:
    """It simulates afresh from the particles, whose own simulations were picked for being near."""
    simulator, particles = sampler.simulator, generation.particles
    observed = simulator.observed
    if simulator.has_distance and observed.size == 1 and observed[0] == 0:
        return False  # the feature may be the distance itself, which says nothing of how simulations differ
    count = min(SIMULATIONS, sampler.budget - sampler.simulations)
    fresh = sampler.simulate(particles.points[np.arange(count) % len(particles)]).features
    if len(fresh) < SIMULATIONS // 10:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.vstack([fresh, particles.features[:SIMULATIONS]]) - observed
        if sampler.chooses_distance:
            # Where a feature never varies, any miss is a large one.
            gaps /= np.maximum(gaps.std(axis=0), 1e-6 * np.abs(gaps).max(axis=0) + 1e-300)
        centred = gaps[: len(fresh)] - gaps[0]
        separations = linear.squared_separations(centred, centred)
        np.fill_diagonal(separations, np.inf)
        loneliest = np.sqrt(np.sort(separations.min(axis=1))[int(LONELIEST * len(fresh))])
        return bool(distance.norms(gaps).min() > MARGIN * loneliest)
