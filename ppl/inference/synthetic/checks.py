"""The reasons not to trust a synthetic likelihood, or the chains that ran on it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.protocols import Simulator
from ppl.inference.synthetic.likelihood import Estimates
from ppl.results.convergence import convergence

MOST_RHAT, LEAST_ESS = 1.01, 400
MOST_SKEW, KURTOSES = 1.0, (2.0, 7.0)  # a Poisson count of mean 1 is on the limit, and a uniform is beyond it
SURPRISE = np.log(1000)  # data that the model made are further out than the limit at most once in a thousand
UNREACHED = (
    "The model cannot reach the data: they are far outside its simulations at the best parameters found. "
    "Compare simulations with the data, then widen the priors or add the missing noise."
)


@dataclass(frozen=True)
class Mixing:
    """The worst of any unknown."""

    rhat: float
    ess_bulk: float
    ess_tail: float
    worst: int  # its position

    @property
    def converged(self) -> bool:
        return self.rhat <= MOST_RHAT and min(self.ess_bulk, self.ess_tail) >= LEAST_ESS


def mixing(simulator: Simulator, points: Floats) -> Mixing:
    """Of (chain, draw, size). The data may leave an integer no doubt, so one that never varies is judged unrounded."""
    floors = np.floor(points)
    judged = convergence(np.where(simulator.discrete & (np.ptp(floors, axis=(0, 1)) > 0), floors, points))
    rhats = np.nan_to_num(judged.rhat, nan=np.inf)
    bulk = np.nan_to_num(judged.ess_bulk)
    tail = np.where(np.isnan(judged.ess_tail), bulk, judged.ess_tail)
    worst = rhats.argmax() if rhats.max() > MOST_RHAT else np.minimum(bulk, tail).argmin()
    return Mixing(float(rhats.max()), float(bulk.min()), float(tail.min()), int(worst))


def of_chains(simulator: Simulator, found: Mixing) -> Iterator[str]:
    if not found.converged:
        coordinate = simulator.coordinate(found.worst)
        yield (
            f"The chains have not converged for `{coordinate.element}` ({coordinate.place}): R-hat is {found.rhat:.3f} "
            f"(at most {MOST_RHAT} is wanted) and the effective sample size is "
            f"{min(found.ess_bulk, found.ess_tail):.0f} (at least {LEAST_ESS} is wanted). "
            "Leave `draws` unset and raise `simulations`, or give fewer summaries."
        )


def misses_data(estimates: Estimates) -> bool:
    """At a draw of the posterior the data's squared distance is a χ², bounded as by Laurent and Massart (2000)."""
    size = estimates.data.shape[1]
    limit = size + 2 * np.sqrt(size * SURPRISE) + 2 * SURPRISE
    return bool(np.median(np.square(estimates.data).sum(axis=1)) > limit)


def of_shape(estimates: Estimates) -> Iterator[str]:
    """Along each principal axis of the summaries, at a typical draw."""
    third, fourth = (np.einsum("pb,pbs->ps", estimates.weights, estimates.simulations**power) for power in (3, 4))
    skew = np.median(np.abs(third).max(axis=1))
    flattest, heaviest = np.median(fourth.min(axis=1)), np.median(fourth.max(axis=1))
    if skew > MOST_SKEW or flattest < KURTOSES[0] or heaviest > KURTOSES[1]:
        kurtosis = flattest if flattest < KURTOSES[0] else heaviest
        yield (
            f"The summaries are far from normal: their skewness is {skew:.1f} and their kurtosis {kurtosis:.1f}, where "
            "a normal has 0 and 3. Give a `summary` made of means or logs, or use the method `abc`."
        )
