"""Judging the points of any Markov chains, and saying in plain words what is wrong with them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.blas import OneThread
from ppl.inference.mcmc.mixing import mixing
from ppl.inference.protocols import Run, Unknowns
from ppl.results.convergence import convergence

MOST_RHAT, LEAST_ESS = 1.01, 400
FEWEST_JUDGED = 4  # draws in each chain
SUSPECTS = 50  # the worst coordinates, among which a cause is sought
MODES = "different modes"
SWAPS = "If labels or signs can be swapped, order or constrain them."
RUN_LONGER = "Take more `draws` or a longer `warmup`, or narrow the priors."


@dataclass(frozen=True)
class Verdict:
    rhats: Floats  # for each coordinate; infinite where it could not be judged
    sizes: Floats  # the lesser of the bulk and tail ESS, likewise
    rhat: float
    ess_bulk: float
    ess_tail: float
    failing: Ints  # the coordinates that fail a check by more than chance allows, the worst first

    @property
    def converged(self) -> bool:
        return self.rhat <= MOST_RHAT and min(self.ess_bulk, self.ess_tail) >= LEAST_ESS

    def figures(self) -> dict[str, float | None]:
        """As a posterior's diagnostics give them."""
        figures = {"ess": self.ess_bulk, "ess_tail": self.ess_tail, "rhat": self.rhat}
        return {name: value if math.isfinite(value) else None for name, value in figures.items()}


def judge(points: Floats, discrete: Bools, run: Run, *, native: bool = True) -> Verdict:
    """Of (chain, draw, size). Without `native` it is slower, and needs no kernels."""
    chains, length, _ = points.shape
    points = points[:, length % 2 :]
    if discrete.any():
        points = np.where(discrete, np.floor(points), points)
    rhats, bulk, tail = mixing(points, run, native=native)
    # The data may leave an integer no doubt at all, but a real number that never moved is stuck.
    certain = discrete & (length >= FEWEST_JUDGED) & (not run.stop.is_set())
    rhats = np.where(np.isnan(rhats), np.where(certain, 1.0, np.inf), rhats)
    unjudged = np.where(certain, chains * points.shape[1], 1.0)
    bulk, tail = (np.where(np.isnan(ess), unjudged, ess) for ess in (bulk, tail))
    rhat, sizes, limit = float(rhats.max()), np.minimum(bulk, tail), _rhat_limit(rhats, chains)
    failing = np.flatnonzero((rhats > limit) | (sizes < LEAST_ESS))
    failing = failing[np.argsort(-rhats[failing] if rhat > limit else sizes[failing])]
    return Verdict(rhats, sizes, rhat, float(bulk.min()), float(tail.min()), failing)


@np.errstate(all="ignore")
def find_problems(
    points: Floats,
    verdict: Verdict,
    unknowns: Unknowns,
    runaway: int | None = None,
    symptoms: Sequence[str] = (),
    cure: str = RUN_LONGER,
) -> list[str]:
    """A fault of the model comes alone, since the rest, and the method's own `symptoms`, would follow from it."""
    if points.shape[1] < FEWEST_JUDGED:
        return ["There are too few draws to check that the chains have converged. Leave `draws` unset."]
    if verdict.rhat > 1.05 and (twins := _twins(points, verdict.failing[:SUSPECTS])):
        first, second = map(unknowns.coordinate, twins)
        return [
            f"The data cannot tell {first} and {second} apart: only a combination of them is pinned down, and the "
            f"chains have not converged (R-hat {verdict.rhat:.2f}). Remove one of them, or give them narrower priors."
        ]
    if runaway is not None:
        return [
            f"The posterior seems to be improper: {unknowns.coordinate(runaway)} drifts without bound. "
            "Give it a proper prior, or add data that bear on it."
        ]
    return [_slow_mixing(points, verdict, unknowns, cure), *symptoms] if verdict.failing.size else [*symptoms]


@np.errstate(all="ignore")
def find_runaway(
    points: Floats,
    verdict: Verdict,
    constrain: Callable[[Floats], Mapping[str, Floats]],
    log_density: Callable[[Floats], Floats],
) -> int | None:
    """A coordinate that has run to the end of the floating-point numbers, or along which the density never falls."""
    last = points[:, -1]
    if any((np.abs(values) >= 1e150).any() for values in constrain(last).values()):
        return int(np.abs(last).max(axis=0).argmax())
    if verdict.converged or points.shape[1] < 50:
        return None
    suspects = np.argsort(verdict.sizes)[:8]
    probes = np.tile(last[0], (len(suspects), 2, 1))
    for probe, position in zip(probes, suspects, strict=True):
        probe[:, position] += np.array([-100, 100]) * (1 + np.ptp(points[:, :, position]))
    heights = log_density(np.vstack([last[0], *probes]))
    level = (heights[1:].reshape(-1, 2) > heights[0] - 2).any(axis=1)
    return int(suspects[level.argmax()]) if level.any() else None


def cut_short(length: int) -> str:
    """The one problem of chains that were stopped."""
    return f"The fit was interrupted after {length:,} draws in each chain, before it was checked."


def standardised(values: Floats) -> Floats:
    """Over all chains and draws."""
    return np.asarray(np.nan_to_num((values - values.mean(axis=(0, 1))) / values.std(axis=(0, 1))))


def _rhat_limit(rhats: Floats, chains: int) -> float:
    """Among hundreds of unknowns, a few pass the usual limit by chance.

    R-hat's excess over 1 goes as a chi-square, so the limit grows as its quantile does under Bonferroni's rule (by the
    bound of Laurent and Massart 2000). That is allowed to one unknown in a hundred, and the ESS has no allowance.
    """
    size, freedom = len(rhats), 2 * chains - 1
    if (rhats > MOST_RHAT).sum() > size // 100:
        return MOST_RHAT
    among_all, alone = (freedom + 2 * math.sqrt(freedom * x) + 2 * x for x in (math.log(100 * size), math.log(100)))
    return 1 + (MOST_RHAT - 1) * among_all / alone


def _slow_mixing(points: Floats, verdict: Verdict, unknowns: Unknowns, cure: str) -> str:
    failing = verdict.failing
    if (apart := held_apart(points, verdict)) is not None:
        return (
            f"The chains are in {MODES} of {unknowns.coordinate(apart)} (R-hat {verdict.rhats[apart]:.2f}), "
            f"so the weight of each mode is unknown. {SWAPS}"
        )
    worst = int(failing[0])
    others = f" and {len(failing) - 1:,} more" if len(failing) > 1 else ""
    figures = (
        f"R-hat is {verdict.rhats[worst]:.3f} (at most {MOST_RHAT} is wanted) and the effective sample size is "
        f"{verdict.sizes[worst]:.0f} (at least {LEAST_ESS} is wanted)"
    )
    return f"The chains have not converged for {unknowns.coordinate(worst)}{others}: {figures}. {cure}".rstrip()


def _twins(points: Floats, suspects: Ints) -> tuple[int, int] | None:
    """The two coordinates that weigh most in a combination which hardly varies within a chain."""
    if len(suspects) < 2 or points.shape[0] * points.shape[1] < 10 * len(suspects):
        return None
    chosen = points[:, :, suspects]
    rows = standardised(chosen - chosen.mean(axis=1, keepdims=True)).reshape(-1, len(suspects))
    if not rows.any(axis=0).all():
        return None
    with OneThread():
        variances, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    first, second = sorted(suspects[np.argsort(-np.abs(directions[:, 0]))[:2]])
    return (int(first), int(second)) if variances[0] < 1e-3 else None


def held_apart(points: Floats, verdict: Verdict) -> int | None:
    """A coordinate in which each chain has settled, with a gap between two of them."""
    if not len(suspects := verdict.failing[:SUSPECTS]):
        return None
    chosen = points[:, :, suspects]
    low, high = np.quantile(chosen, [0.05, 0.95], axis=1)
    settled = np.nan_to_num([convergence(chain[None]).rhat for chain in chosen], nan=1.0).max(axis=0) < 1.2
    apart = settled & (points.shape[1] >= 50) & (low.max(axis=0) > high.min(axis=0))
    return int(suspects[apart.argmax()]) if apart.any() else None
