"""Regression adjustment (Beaumont, Zhang and Balding 2002): move each particle to where its gap would be zero."""

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear
from ppl.inference.abc.sampler import Generation
from ppl.inference.protocols import Simulator

LEAST_GAIN = 0.05  # the share of an entry's variance that the gaps must explain in held-out particles
MOST_OUTSIDE = 0.01  # the weight that may leave the prior. Those particles stay where they were.


def adjusted(simulator: Simulator, generation: Generation) -> Floats | None:
    """The moved points, or None where that gains nothing or takes them out of the prior."""
    points, weights, gaps = generation.particles.points, generation.weights, generation.gaps
    if generation.tolerance == 0 or generation.ess < 20 * (gaps.shape[1] + 1):
        return None
    gains = (_held_out_gain(points, gaps, weights) > LEAST_GAIN) & ~simulator.discrete
    if not gains.any():
        return None
    moved = points - linear.product(gaps, _slopes(points, gaps, weights) * gains)
    inside = np.isfinite(simulator.log_prior(moved))
    return np.where(inside[:, None], moved, points) if weights[~inside].sum() <= MOST_OUTSIDE else None


def _held_out_gain(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    centred, centred_gaps = points - linear.mean(points, weights), gaps - linear.mean(gaps, weights)
    residuals, is_odd = centred.copy(), np.arange(len(points)) % 2 == 1
    for held in (is_odd, ~is_odd):
        slopes = _slopes(points[~held], gaps[~held], weights[~held] / weights[~held].sum())
        residuals[held] -= linear.product(centred_gaps[held], slopes)
    before, after = linear.mean(centred**2, weights), linear.mean(residuals**2, weights)
    return (before - after) / np.where(before > 0, before, 1)


def _slopes(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    to_white = linear.whitening(linear.covariance(gaps, gaps, weights))
    return linear.product(to_white, linear.product(to_white.T, linear.covariance(gaps, points, weights)))
