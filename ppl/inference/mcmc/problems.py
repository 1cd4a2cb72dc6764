"""Judging kept draws, and saying in plain words what is wrong with them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.blas import OneThread
from ppl.inference.kernels.chains import Chains, Draws
from ppl.inference.mcmc.mixing import mixing
from ppl.inference.protocols import Density
from ppl.inference.start import Peak
from ppl.results.convergence import convergence

MOST_RHAT, LEAST_ESS = 1.01, 400
LEAST_BFMI = 0.3
MOST_SATURATED = 0.05
MOST_IRREVERSIBLE = 0.3
SUSPECTS = 50  # the worst coordinates, among which a cause is sought
NARROW = "if it is a scale, give it a prior that keeps away from zero"
SWAPS = "If labels or signs can be swapped, order or constrain them."


@dataclass(frozen=True)
class Verdict:
    rhats: Floats  # for each coordinate; infinite where it could not be judged
    sizes: Floats  # the lesser of the bulk and tail ESS, likewise
    rhat: float
    ess_bulk: float
    ess_tail: float
    failing: Ints  # the coordinates that fail a check by more than chance allows, the worst first
    roughness: float  # the share of trajectories that diverged or, if very many were, that were cut short

    @property
    def converged(self) -> bool:
        return self.rhat <= MOST_RHAT and min(self.ess_bulk, self.ess_tail) >= LEAST_ESS


def judge(kept: Draws, chains: Chains) -> Verdict:
    discrete, points = chains.density.discrete, kept.points[:, len(kept) % 2 :]
    if discrete.any():
        points = np.where(discrete, np.floor(points), points)
    rhats, bulk, tail = mixing(points, chains.run)
    # The data may leave an integer no doubt at all, but a real number that never moved is stuck.
    certain = discrete & (len(kept) >= 4) & (not chains.run.stop.is_set())
    rhats = np.where(np.isnan(rhats), np.where(certain, 1.0, np.inf), rhats)
    unjudged = np.where(certain, points.shape[0] * points.shape[1], 1.0)
    bulk, tail = (np.where(np.isnan(ess), unjudged, ess) for ess in (bulk, tail))
    rhat, sizes, limit = float(rhats.max()), np.minimum(bulk, tail), _rhat_limit(rhats, chains.count)
    failing = np.flatnonzero((rhats > limit) | (sizes < LEAST_ESS))
    failing = failing[np.argsort(-rhats[failing] if rhat > limit else sizes[failing])]
    return Verdict(rhats, sizes, rhat, float(bulk.min()), float(tail.min()), failing, float(_rough(kept).mean()))


def find_problems(kept: Draws, verdict: Verdict, density: Density, max_depth: int) -> list[str]:
    """A fault of the model comes alone, since the rest would be its symptoms. `max_depth` is 0 for a random walk."""
    if len(kept) < 4:
        return ["There are too few draws to check that the chains have converged. Leave `draws` unset."]
    failing = verdict.failing
    with np.errstate(all="ignore"):
        if fault := _model_fault(kept.points, verdict, failing[:SUSPECTS], density):
            return [fault]
        problems = [_slow_mixing(kept.points, verdict, failing, density)] if len(failing) else []
        return problems + (_trajectory_problems(kept, density, max_depth) if max_depth else [])


def lost_mode(points: Floats, peaks: Sequence[Peak], density: Density) -> list[str]:
    """Chains that agree may all have missed a peak that the search for starts found, or left it while warming up."""
    if not peaks:
        return []
    rows = points[:, :: -(-points.shape[1] // 100)].reshape(-1, density.size)
    low, high = rows.min(axis=0), rows.max(axis=0)
    for peak in peaks:
        beyond = np.maximum(low - peak.point, peak.point - high) / peak.widths
        if beyond.max() > 2:
            nearest = rows[np.abs((rows - peak.point) / peak.widths).max(axis=1).argmin()]
            heights, gradients = density.value_and_gradient(np.linspace(peak.point, nearest, 20))
            is_summit = np.abs(gradients[0] * peak.widths).max() < 0.3
            if is_summit and heights.min() < min(heights[0], heights[-1]) - 2:
                return [
                    f"The posterior has different modes of {_name(density, beyond.argmax())}, and no chain stayed in "
                    f"one that may hold real weight. Use more `chains`. {SWAPS}"
                ]
    return []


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


def _model_fault(points: Floats, verdict: Verdict, suspects: Ints, density: Density) -> str | None:
    if verdict.rhat > 1.05 and (twins := _twins(points, suspects)):
        return (
            f"The data cannot tell {_name(density, twins[0])} and {_name(density, twins[1])} apart: only a combination "
            f"of them is pinned down, and the chains have not converged (R-hat {verdict.rhat:.2f}). "
            "Remove one of them, or give them narrower priors."
        )
    if (drifting := _drifting(points, verdict, density)) is not None:
        return (
            f"The posterior seems to be improper: {_name(density, drifting)} drifts without bound. "
            "Give it a proper prior, or add data that bear on it."
        )
    return None


def _slow_mixing(points: Floats, verdict: Verdict, failing: Ints, density: Density) -> str:
    if (apart := _apart(points, failing[:SUSPECTS])) is not None:
        return (
            f"The chains are in different modes of {_name(density, apart)} (R-hat {verdict.rhats[apart]:.2f}), so the "
            f"weight of each mode is unknown. {SWAPS}"
        )
    worst = failing[0]
    others = f" and {len(failing) - 1:,} more" if len(failing) > 1 else ""
    figures = (
        f"R-hat is {verdict.rhats[worst]:.3f} (at most {MOST_RHAT} is wanted) and the effective sample size is "
        f"{verdict.sizes[worst]:.0f} (at least {LEAST_ESS} is wanted)"
    )
    return (
        f"The chains have not converged for {_name(density, worst)}{others}: {figures}. "
        "Take more `draws` or a longer `warmup`, or narrow the priors."
    )


def _trajectory_problems(kept: Draws, density: Density, max_depth: int) -> list[str]:
    """What only Hamiltonian trajectories can show."""
    statistics, problems = kept.statistics, []
    if (flagged := _rough(kept)).any():
        what = "diverged" if statistics["diverging"].any() else "were cut short by sharp curvature"
        problems.append(
            f"{flagged.sum():,} of {flagged.size:,} trajectories {what}{_whereabouts(kept, flagged, density)}, "
            f"so the draws may miss part of the posterior. Raise `target_accept` or, {NARROW}. If the density "
            "drops to zero there, make that limit a bound of the prior, or use the method `mh`."
        )
    saturated = (statistics["tree_depth"] >= max_depth).mean()
    if saturated > MOST_SATURATED:
        problems.append(
            f"{saturated:.0%} of trajectories reached the depth limit of {max_depth}, so the chains explore slowly. "
            "Raise `max_depth`, or narrow the priors of unknowns that the data say little about."
        )
    if len(kept) >= 100:
        energy = statistics["energy"]
        bfmi = ((np.diff(energy) ** 2).mean(axis=1) / energy.var(axis=1)).min()
        if bfmi < LEAST_BFMI:
            link = np.abs(np.einsum("cd,cdi->i", _standard(energy), _standard(kept.points)))
            problems.append(
                f"The posterior has a funnel or a heavy tail along {_name(density, link.argmax())}, and the chains may "
                f"miss its ends (E-BFMI {bfmi:.2f}, where {LEAST_BFMI} is wanted). Use lighter tails or, {NARROW}."
            )
    return problems


def _rough(kept: Draws) -> Bools:
    diverging, irreversible = kept.statistics["diverging"], kept.statistics["irreversible"]
    return irreversible if irreversible.mean() > MOST_IRREVERSIBLE and not diverging.any() else diverging


def _name(density: Density, position: int | np.integer) -> str:
    coordinate = density.coordinate(int(position))
    return f"`{coordinate.element}` ({coordinate.place})"


def _standard(values: Floats) -> Floats:
    return np.asarray(np.nan_to_num((values - values.mean(axis=(0, 1))) / values.std(axis=(0, 1))))


def _whereabouts(kept: Draws, flagged: Bools, density: Density) -> str:
    """The coordinate in which the places of the trouble differ most from the draws."""
    points = kept.points
    centre = kept.brinks / flagged.sum() if kept.statistics["diverging"].any() else points[flagged].mean(axis=0)
    shifts = np.nan_to_num((centre - points.mean(axis=(0, 1))) / points.std(axis=(0, 1)), posinf=0, neginf=0)
    position = np.abs(shifts).argmax()
    if abs(shifts[position]) * flagged.sum() ** 0.5 < 2:
        return f", perhaps because of {_name(density, position)}"
    return f", mostly where {_name(density, position)} is {'large' if shifts[position] > 0 else 'small'}"


def _drifting(points: Floats, verdict: Verdict, density: Density) -> int | None:
    """A coordinate that has run to the end of the floating-point numbers, or along which the density never falls."""
    last = points[:, -1]
    if any((np.abs(values) >= 1e150).any() for values in density.constrain(last).values()):
        return int(np.abs(last).max(axis=0).argmax())
    if verdict.converged or points.shape[1] < 50:
        return None
    suspects = np.argsort(verdict.sizes)[:8]
    probes = np.tile(last[0], (len(suspects), 2, 1))
    for probe, position in zip(probes, suspects, strict=True):
        probe[:, position] += np.array([-100, 100]) * (1 + np.ptp(points[:, :, position]))
    heights = density.log_density(np.vstack([last[0], *probes]))
    level = (heights[1:].reshape(-1, 2) > heights[0] - 2).any(axis=1)
    return int(suspects[level.argmax()]) if level.any() else None


def _twins(points: Floats, suspects: Ints) -> tuple[int, int] | None:
    """The two coordinates that weigh most in a combination which hardly varies within a chain."""
    if len(suspects) < 2 or points.shape[0] * points.shape[1] < 10 * len(suspects):
        return None
    chosen = points[:, :, suspects]
    rows = _standard(chosen - chosen.mean(axis=1, keepdims=True)).reshape(-1, len(suspects))
    if not rows.any(axis=0).all():
        return None
    with OneThread():
        variances, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    first, second = sorted(suspects[np.argsort(-np.abs(directions[:, 0]))[:2]])
    return (int(first), int(second)) if variances[0] < 1e-3 else None


def _apart(points: Floats, suspects: Ints) -> int | None:
    """A coordinate in which each chain has settled, with a gap between two of them."""
    chosen = points[:, :, suspects]
    low, high = np.quantile(chosen, [0.05, 0.95], axis=1)
    settled = np.nan_to_num([convergence(chain[None]).rhat for chain in chosen], nan=1.0).max(axis=0) < 1.2
    apart = settled & (points.shape[1] >= 50) & (low.max(axis=0) > high.min(axis=0))
    return int(suspects[apart.argmax()]) if apart.any() else None
