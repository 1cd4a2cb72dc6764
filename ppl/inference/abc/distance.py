"""How far a simulation is from the data: the Euclidean norm of a gap, which is plain, rescaled or learned."""

from collections.abc import Callable

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import summaries
from ppl.inference.protocols import Simulator

Gap = Callable[[Floats], Floats]  # (n, features) -> (n, summaries), which is zero at the data


def norms(gaps: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ns,ns->n", gaps, gaps)))


def plain(observed: Floats) -> Gap:
    return lambda features: features - observed


def rescaled(observed: Floats, training: Floats) -> Gap:
    """Each feature in units of its spread in this generation (Prangle 2017)."""
    _, scales = summaries.centres_and_scales(training)
    return lambda features: (features - observed) / scales


def chosen(simulator: Simulator, points: Floats, features: Floats) -> Gap:
    """The gap that suits these training simulations. Few features are matched as they are, which loses nothing."""
    observed = simulator.observed
    if len(features) < 2:
        return plain(observed)
    if observed.size > simulator.size + 1:
        summarise = summaries.learn(simulator, points, features)
        if summarise is not None:
            target = summarise(observed[None])
            return lambda features: summarise(features) - target
    return rescaled(observed, features)
