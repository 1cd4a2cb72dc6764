"""A search from all over the prior for a mode that some draws have missed, which would be missing from the evidence."""

import numpy as np

from ppl.arrays import Floats
from ppl.inference.mcmc.problems import missed_peak
from ppl.inference.protocols import Coordinate, Density, Run
from ppl.inference.start import find_starts, prior_guesses

CLIMBS = 32
MOST_COST = 3e6  # of a model that gets so many. A dearer one gets a quarter


def missed_mode(density: Density, points: Floats, run: Run) -> Coordinate | None:
    """Where a mode that may hold real weight lies apart from these points. It needs a gradient in every unknown."""
    count = CLIMBS if density.cost < MOST_COST else CLIMBS // 4
    if density.discrete.any() or not len(guesses := prior_guesses(density, run, count)):
        return None
    peaks = find_starts(density, run, count // 2, scatter=False, guesses=np.vstack([points[:1], guesses])).peaks
    position = missed_peak(points, peaks, density)
    return None if position is None else density.coordinate(position)
