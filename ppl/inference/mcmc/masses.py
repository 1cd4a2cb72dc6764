"""How much mass lies in the mode that a chain is in, by importance sampling to and from its nearest Gaussian.

Each estimate is a bound in probability: the chance that it is wrong by k nats in the other direction is under exp(-k).
"""

import math

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.blas import OneThread
from ppl.inference.gaussian import nearest_gaussian
from ppl.inference.protocols import Density, Run
from ppl.results.convergence import convergence
from ppl.results.weights import log_mean

SLIGHT = math.log(1000)  # a mode with so many nats less mass than the whole is not worth a chain
MOST_POINTS = 1000  # of each chain
SETTLED = 1.2  # a chain's own R-hat, past which it has not seen the whole of its mode


@np.errstate(all="ignore")
def in_slight_modes(density: Density, chains: Floats, run: Run) -> Bools:
    """Which of the chains, (chain, draw, size), are shown to be in a mode of next to no weight."""
    chains, random = chains[:, :: -(-chains.shape[1] // MOST_POINTS)], np.random.default_rng(run.seed)
    with OneThread():
        least, most = np.transpose([_log_mass_bounds(density, chain, random) for chain in chains])
    is_settled = np.array([convergence(chain[None]).rhat.max() < SETTLED for chain in chains])
    is_slight = is_settled & (most < least.max() - SLIGHT)
    return np.asarray(is_slight & ~is_slight.all())


def _log_mass_bounds(density: Density, chain: Floats, random: np.random.Generator) -> tuple[float, float]:
    """The upper one is that of Gelfand and Dey (1994), from draws that did not shape the Gaussian."""
    shaping, own = np.array_split(chain, 2)
    gaussian = nearest_gaussian(density, shaping[None])
    of_gaussian, of_chain = (
        density.value_and_gradient(points)[0] - gaussian.log_density(points)
        for points in (gaussian.draw(len(own), random), own)
    )
    return log_mean(of_gaussian), -log_mean(-of_chain)
