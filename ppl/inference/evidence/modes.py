"""A search from all over the prior for a mode that some draws have missed, which would be missing from the evidence."""

import math

import numpy as np

from ppl.arrays import Floats
from ppl.inference.mcmc.problems import missed_peak
from ppl.inference.protocols import Coordinate, Density, Run
from ppl.inference.start import WEIGHTY, find_starts, prior_guesses
from ppl.results.posterior import Posterior

CLIMBS = 32
STRAYING = 0.1  # the share of a chain's draws beyond all the particles that puts it in a mode of its own
MOST_COST = 3e6  # of a model that gets so many. A dearer one gets a quarter


def missed_mode(density: Density, points: Floats, run: Run) -> Coordinate | None:
    """Where a mode that may hold real weight lies apart from these points. It needs a gradient in every unknown."""
    count = CLIMBS if density.cost < MOST_COST else CLIMBS // 4
    if density.discrete.any() or not len(guesses := prior_guesses(density, run, count)):
        return None
    peaks = find_starts(density, run, count // 2, scatter=False, guesses=np.vstack([points[:1], guesses])).peaks
    position = missed_peak(points, peaks, density)
    return None if position is None else density.coordinate(position)


def misses_a_chain(weighed: Posterior, chains: Posterior, density: Density) -> bool:
    """Whether some chain found a mode that may hold real weight, and that these draws have not.

    The log of a mode's mass is its mean log-density plus its entropy, which is at most that of a Gaussian.
    """
    assert weighed.log_evidence is not None and chains.points is not None
    for chain, points in enumerate(chains.points):
        shares = (_share_beyond(chains.draws[name][chain], weighed.draws[name][0]) for name in chains.draws)
        if max(shares) > STRAYING:
            entropy = np.linalg.slogdet(2 * math.pi * math.e * np.atleast_2d(np.cov(points.T)))[1] / 2
            if density.value_and_gradient(points)[0].mean() + entropy > weighed.log_evidence - WEIGHTY:
                return True
    return False


def _share_beyond(draws: Floats, others: Floats) -> float:
    """Of the element for which it is largest."""
    return float(((draws < others.min(axis=0)) | (draws > others.max(axis=0))).mean(axis=0).max(initial=0))
