"""How the slopes of an approximation differ from the posterior's, on all the rows.

Importance ratios show a funnel only when a rare draw lands in its mouth, but the slopes show it at every draw.
"""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.vi.approximation import Approximation
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.sampling import BLOCK_VALUES

LEAST_PAIRS = 8
MOST_RESIDUAL = 0.5  # standard deviations, beyond five Monte Carlo errors
LARGEST_GAP = 2.0  # so that a few draws in a light tail do not make the misfit


@dataclass(frozen=True)
class Audit:
    elbo: float
    dropped: float  # the share of the draws that had zero density
    residuals: Floats  # (size,): how far the mean gradient would still move each entry, beyond its own noise
    misfits: Floats  # (size,): the Fisher divergence along each entry. Encoded ones share their mean
    misfit_errors: Floats


def audit(joint: Joint, approximation: Approximation, pairs: int, generator: np.random.Generator) -> Audit:
    size, own, optimised, peak = approximation.size, approximation.own, approximation.points, approximation.peak
    factors = approximation.gaussians + ([(optimised, peak)] if peak else [])
    block, heights, sums = max(1, BLOCK_VALUES // (2 * size)), [], np.zeros((4, size))
    for first in range(0, pairs, block):
        points, _ = approximation.draw(2 * min(block, pairs - first), generator, antithetic=True)
        values, gradients = joint.value_and_gradient(points)
        gaps = np.zeros_like(points)  # between the two slopes, as the move that each calls for
        for at, gaussian in factors:
            gaps[:, at] = (gaussian.times_covariance(gradients[:, at]) + points[:, at] - gaussian.mean) / gaussian.sd
        valid = np.isfinite(values).reshape(-1, 2)
        paired = gaps.reshape(-1, 2, size)[valid.all(axis=1)]
        means, squares = paired.mean(axis=1), np.fmin(paired**2, LARGEST_GAP**2).mean(axis=1)
        sums += [each.sum(axis=0) for each in (means, means**2, squares, squares**2)]
        heights.append(values)
        joint.run.progress("checking", first, pairs)
    values = np.concatenate(heights)
    valid = np.isfinite(values)
    count = max(2, int(valid.reshape(-1, 2).all(axis=1).sum()))
    (residuals, misfits), squares = sums[::2] / count, sums[1::2] / count
    residual_errors, errors = np.sqrt(np.maximum(squares - np.square([residuals, misfits]), 0) / (count - 1))
    residuals = np.abs(residuals) - 5 * residual_errors
    for entry in own.T if approximation.encoder else ():
        at = entry[entry >= 0]
        misfits[at] = misfits[at].sum() / max(1, len(at))
        residuals[at] = errors[at] = 0  # an encoder need not be at its best in every row
    misfits[optimised] = 0
    elbo = values[valid].sum() / valid.sum() + approximation.entropy
    return Audit(float(elbo), float(1 - valid.mean()), residuals, misfits, errors)
