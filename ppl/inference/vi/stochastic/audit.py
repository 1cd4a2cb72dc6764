"""Judging a stochastic fit on all the rows, with as many draws as are affordable."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.protocols import Density
from ppl.inference.vi.checks import LARGEST_GAP, MOST_BIAS, MOST_MISFIT, slope_gaps
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.protocols import Variational
from ppl.inference.vi.sampling import BLOCK_VALUES
from ppl.inference.vi.stochastic.approximation import LEAST_DISCRETE_SD, Approximation
from ppl.inference.vi.stochastic.points import MOST_ROTATED, along

WORK = 3e9  # in the units of `Density.cost`
LEAST_PAIRS, MOST_PAIRS = 8, 1000
MOST_RESIDUAL = 0.5  # standard deviations, beyond five Monte Carlo errors
SWEEPS = 20


@dataclass(frozen=True)
class Audit:
    elbo: float
    dropped: float  # the share of the draws that had zero density
    residuals: Floats  # (size,): how far the mean gradient would still move each entry, beyond its own noise
    misfits: Floats  # (size,): as in `checks`, and less their own noise. Encoded entries share their mean


def audit(joint: Joint, approximation: Approximation, generator: np.random.Generator) -> Audit:
    size, own, optimised, basis = approximation.size, approximation.own, approximation.points, approximation.basis
    pairs = int(np.clip(WORK / (2 * (joint.density.cost + 300 * size)), LEAST_PAIRS, MOST_PAIRS))
    block, heights, sums = max(1, BLOCK_VALUES // (2 * size)), [], np.zeros((4, size))
    for first in range(0, pairs, block):
        points = approximation.draw(2 * min(block, pairs - first), generator, antithetic=True)
        values, gradients = joint.value_and_gradient(points)
        gaps = np.zeros_like(points)
        gaps[:, optimised] = along(along(gradients[:, optimised], basis.T), basis) / approximation.units
        for positions, gaussian in approximation.gaussians:
            gaps[:, positions] = slope_gaps(gaussian, points[:, positions], gradients[:, positions])
        paired = gaps.reshape(-1, 2, size)[np.isfinite(values).reshape(-1, 2).all(axis=1)]
        means, squares = paired.mean(axis=1), np.fmin(paired**2, LARGEST_GAP**2).mean(axis=1)
        sums += [each.sum(axis=0) for each in (means, means**2, squares, squares**2)]
        heights.append(values)
        joint.run.progress("checking", first, pairs)
    values = np.concatenate(heights)
    valid = np.isfinite(values)
    count = max(2, int(valid.reshape(-1, 2).all(axis=1).sum()))
    (residuals, misfits), squares = sums[::2] / count, sums[1::2] / count
    errors = np.sqrt(np.maximum(squares - np.square([residuals, misfits]), 0) / (count - 1))
    lowered = misfits - 3 * errors[1]
    residuals = np.abs(residuals) - 5 * errors[0]
    for entry in own.T if approximation.encoder else ():
        lowered[entry[entry >= 0]] = misfits[entry[entry >= 0]].sum() / max(1, (entry >= 0).sum())
        residuals[entry[entry >= 0]] = 0  # an encoder need not be at its best in every row
    lowered[optimised] = 0
    elbo = values[valid].sum() / valid.sum() + approximation.entropy
    return Audit(float(elbo), float(1 - valid.mean()), residuals, np.maximum(lowered, 0))


def unsettled(density: Density, found: Audit, is_rising: bool) -> list[str]:
    if not is_rising and found.residuals.max() < MOST_RESIDUAL:
        return []
    worst = density.coordinate(int(found.residuals.argmax()))
    sign = "the ELBO was still rising" if is_rising else f"it is {found.residuals.max():.1f} standard deviations off"
    return [
        f"The optimiser did not converge, most of all for {worst}: {sign}. "
        "Take a larger `batch`, standardise the predictors, narrow the priors, or use the method `nuts`."
    ]


def without_maximum(joint: Joint, approximation: Approximation) -> list[str]:
    """Whether the points can grow without bound, together or singly, at no cost. An end of a support is no fault."""
    centre, optimised, density = approximation.centre, approximation.points, joint.density
    moves = np.zeros((1 + len(optimised) * (len(optimised) <= MOST_ROTATED), len(centre)))
    moves[:, optimised] = centre[optimised] * np.vstack(
        [np.ones(len(optimised)), np.eye(len(moves) - 1, len(optimised))]
    )
    for move in moves[joint.stays_level(centre, moves, [1e3, 1e6])]:
        values = density.constrain(np.array([centre, centre + 1e6 * move])).values()
        if any((np.abs(far) > 1e3 * (1 + np.abs(near))).any() for near, far in values):
            return [
                f"There seems to be no maximum: {density.coordinate(int(np.abs(move).argmax()))} can grow without "
                "bound, as it does when classes are separable. Give it a proper prior."
            ]
    return []


def rough(density: Density, found: Audit) -> list[str]:
    problems = []
    if found.dropped:
        problems.append(
            f"{100 * found.dropped:.2g}% of the approximation lies where the density is zero. Those draws were "
            "replaced, but the fit may be poor near that edge. State a hard limit as the bound of a prior."
        )
    if found.misfits.max() > MOST_MISFIT:
        problems.append(
            f"The approximation is rough, most of all for {density.coordinate(int(found.misfits.argmax()))}: the "
            f"misfit is {found.misfits.max():.2f}. It may predict well, but its spread is not to be trusted, and is "
            "likely too narrow. Use the method `nuts` or `gibbs` where that matters."
        )
    return problems


def overconfident(view: Variational, joint: Joint, draws: Floats, seed: int) -> list[str]:
    """Gibbs sampling leaves the posterior as it is, so draws that it moves on the whole are from something else."""
    positions = np.flatnonzero(view.discrete)
    draws = draws[: int(np.clip(WORK / (SWEEPS * view.update_cost), 100, 2000))]
    swept = draws
    for sweep in range(SWEEPS):
        joint.run.check()
        swept = view.swept(swept, seed + sweep, 1)
    before, after = draws[:, positions], swept[:, positions]
    spreads = np.maximum([before.std(axis=0), after.std(axis=0)], LEAST_DISCRETE_SD)
    shifts = np.abs(after.mean(axis=0) - before.mean(axis=0)) / spreads.max(axis=0)
    shifts = np.maximum(shifts, np.abs(np.log(spreads[0] / spreads[1])))
    if shifts.max() < MOST_BIAS / 2 + 5 / len(draws) ** 0.5:
        return []
    return [
        f"The approximation treats discrete unknowns as independent, and is off for "
        f"{view.coordinate(int(positions[shifts.argmax()]))}: Gibbs sweeps move its mean or spread by "
        f"{shifts.max():.1f} standard deviations. Use the method `gibbs`."
    ]
