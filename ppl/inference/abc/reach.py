"""Whether the model can reach the data: are they much further from the simulations than those are from each other?"""

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.abc import distance, linear
from ppl.inference.abc.particles import Generation
from ppl.inference.abc.sampler import Sampler

SIMULATIONS = 500
LONELIEST = 0.99  # the quantile of the simulations' distances to their nearest neighbours
MARGIN = 2
MOST_SPREADS = 3  # times the root of the number of values. Among simulations the ratio is near 1.4.


def simulations_for(budget: int) -> int:
    """How much of a budget to set aside for the check."""
    return min(SIMULATIONS, budget // 20)


def misses_data(sampler: Sampler, generation: Generation) -> bool:
    """It simulates afresh from the particles, whose own simulations were picked for being near."""
    simulator, particles = sampler.simulator, generation.particles
    count = min(SIMULATIONS, sampler.budget - sampler.simulations)
    fresh = sampler.simulate(particles.points[np.arange(count) % len(particles)]).features
    if len(fresh) < SIMULATIONS // 10:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = np.vstack([fresh, particles.features[:SIMULATIONS]]) - simulator.observed
        if sampler.chooses_distance:
            # Where a feature never varies, any miss is a large one.
            gaps /= np.maximum(gaps.std(axis=0), 1e-6 * np.abs(gaps).max(axis=0) + 1e-300)
        is_distance = simulator.reduced > 0
        distances, covered = gaps[:, is_distance], simulator.reduced[is_distance]
        return _is_lonely(gaps[:, ~is_distance], len(fresh)) or _is_aloof(distances, len(fresh), covered)


def _is_lonely(gaps: Floats, fresh: int) -> bool:
    centred = gaps[:fresh] - gaps[0]
    separations = linear.squared_separations(centred, centred)
    np.fill_diagonal(separations, np.inf)
    loneliest = np.sqrt(np.sort(separations.min(axis=1))[int(LONELIEST * fresh)])
    return bool(distance.norms(gaps).min() > MARGIN * loneliest)


def _is_aloof(distances: Floats, fresh: int, covered: Ints) -> bool:
    """A distance hides how simulations differ, but its spread tells of that.

    Over n values that differ by noise alone, it is about √n times its own sd, as a χ is. A miss adds no spread.
    """
    return bool((distances.min(axis=0) > MOST_SPREADS * np.sqrt(covered) * distances[:fresh].std(axis=0)).any())
