"""How far a simulation is from the data: the Euclidean norm of a gap, which is plain, rescaled or learned."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.abc import summaries
from ppl.inference.protocols import Simulator

Gap = Callable[[Floats], Floats]  # (n, features) -> (n, summaries), which is zero at the data


@dataclass(frozen=True)
class Region:
    """The features within some distance of the data."""

    gap: Gap
    radius: float

    def may_hold(self, features: Floats) -> Bools:
        """With a margin, since the rounding of a gap can depend on how its rows were grouped."""
        if self.radius == np.inf:
            return np.ones(len(features), bool)
        with np.errstate(over="ignore", invalid="ignore"):
            return norms(self.gap(features)) <= self.radius * (1 + 1e-6) + 1e-9


EVERYWHERE = Region(np.asarray, np.inf)


def norms(gaps: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ns,ns->n", gaps, gaps)))


def plain(observed: Floats) -> Gap:
    return lambda features: features - observed


def rescaled(observed: Floats, training: Floats) -> Gap:
    """Each feature in units of its spread in this generation (Prangle 2017)."""
    _, scales = summaries.centres_and_scales(training)
    return lambda features: (features - observed) / scales


@np.errstate(over="ignore", invalid="ignore")
def chosen(simulator: Simulator, points: Floats, features: Floats) -> Gap:
    """The gap that suits these training simulations."""
    observed = simulator.observed
    if len(features) < 2:
        return plain(observed)
    learned = summaries.learn(simulator, points, features) if summaries.are_wanted(simulator) else None
    return learned.gap_from(observed) if learned else rescaled(observed, features)
