"""The evidence from Markov chains, by the optimal bridge (Meng and Wong 1996) to a Gaussian.

The first half of each chain shapes the Gaussian, and the second half crosses the bridge. The posterior is averaged with
its mirror image, which removes its skew (Meng and Schilling 2002). The error is that of Frühwirth-Schnatter (2004).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.blas import OneThread
from ppl.errors import OptionError
from ppl.inference.evidence.modes import missed_mode
from ppl.inference.evidence.weigher import BUDGET, batch_size, row_work
from ppl.inference.gaussian import nearest_gaussian
from ppl.inference.protocols import Coordinate, Density, Run
from ppl.results.convergence import convergence

FEWEST_DRAWS = 20  # in each chain
PROPOSALS, MOST_PROPOSALS = 8000, 512_000
WANTED_ERROR, WORST_ERROR = 0.05, 0.2
BRIDGE_STREAM = 0x6272_6964  # keeps these random numbers apart from those of the fit


@dataclass(frozen=True)
class Bridge:
    log_evidence: float
    error: float
    problems: tuple[str, ...]


def bridge(density: Density, chains: Floats, run: Run) -> Bridge:
    """From (chain, draw, size) on the unconstrained scale."""
    with OneThread(), np.errstate(all="ignore"):
        missed = missed_mode(density, chains.reshape(-1, density.size), run)
        log_evidence, error = estimate(density, chains, run, MOST_PROPOSALS)
    return Bridge(log_evidence, error, tuple(_problems(missed, error, chains[:, :, 0].size)))


def estimate(density: Density, chains: Floats, run: Run, most_proposals: int = PROPOSALS) -> tuple[float, float]:
    """The log evidence and its error, unchecked."""
    random, size, work = np.random.default_rng([BRIDGE_STREAM, run.seed]), density.size, row_work(density)
    if density.discrete.any():
        chains = _spread_out(density, chains, random)
    elif form := density.recentred(chains.reshape(-1, size)):
        density, chains = form.density, form.from_written(chains.reshape(-1, size)).reshape(chains.shape)
    shaping, crossing = np.array_split(chains, 2, axis=1)
    gaussian = nearest_gaussian(density, shaping)

    def log_ratios(points: Floats) -> Floats:
        run.check()
        mirrored = np.logaddexp(density.log_density(points), density.log_density(2 * gaussian.mean - points))
        return np.asarray(mirrored - math.log(2) - gaussian.log_density(points))

    own, proposed, batch = np.array([log_ratios(chain) for chain in crossing]), np.empty(0), batch_size(density)
    while True:
        count = 3 * len(proposed) or PROPOSALS
        fresh = (gaussian.draw(min(batch, count - done), random) for done in range(0, count, batch))
        proposed = np.concatenate([proposed, *map(log_ratios, fresh)])
        log_evidence, error = _cross(own, proposed)
        if error <= WANTED_ERROR or 4 * len(proposed) > min(most_proposals, BUDGET / 4 / work):
            return log_evidence, error


def _problems(missed: Coordinate | None, error: float, count: int) -> Iterator[str]:
    if missed:
        yield (
            f"The posterior has a mode in {missed} that may hold real weight and that no chain visited, so the "
            "evidence may be too low. Fit with `smc`."
        )
    if error > WORST_ERROR:
        yield (
            f"The posterior is too far from any Gaussian for bridge sampling from {count:,} draws: the error of the "
            f"log evidence is {error:.2f} (at most {WORST_ERROR} is wanted), and may be understated. Fit with more "
            "`draws`, or with `smc`."
        )


def _spread_out(density: Density, chains: Floats, random: np.random.Generator) -> Floats:
    """The density spreads each integer evenly up to the next, and a chain need not."""
    spread = np.where(density.discrete, np.floor(chains) + random.random(chains.shape), chains)
    if not np.allclose(density.log_density(spread[0]), density.log_density(chains[0]), rtol=1e-9):
        message = "bridge sampling cannot weigh a discrete unknown that is drawn in only one branch of an `if`"
        raise OptionError("no-evidence", message, hint="fit with `smc`")
    return spread


def _cross(own: Floats, proposed: Floats) -> tuple[float, float]:
    """The estimate and its error, from the log-ratios of the chains, (chain, draw), and of the Gaussian's draws."""
    log_odds = math.log(_effective_size(own) / len(proposed))

    def terms(guess: float) -> tuple[Floats, Floats]:
        return (
            np.exp(-np.logaddexp(0, log_odds + own - guess)),
            np.exp(-np.logaddexp(log_odds, guess - proposed)),
        )

    # Their means are equal at the estimate. The first rises with the guess, and the second falls.
    low, high = float(np.median(own)) - 700, float(np.median(own)) + 700
    for _ in range(45):
        rising, falling = terms(guess := (low + high) / 2)
        low, high = (guess, high) if rising.mean() < falling.mean() else (low, guess)
    variance = (rising / rising.mean()).var() / _effective_size(rising)
    variance += (falling / falling.mean()).var() / len(falling)
    return guess, math.sqrt(variance) if math.isfinite(variance) else math.inf


def _effective_size(values: Floats) -> float:
    size = values.var() / convergence(values[:, :, None]).mcse_mean[0] ** 2
    return float(min(size, values.size) if size > 0 else values.size)
