"""Regression adjustment (Beaumont, Zhang and Balding 2002): move each particle to where its gap would be zero."""

import math

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear
from ppl.inference.abc.particles import Generation
from ppl.inference.protocols import Simulator

LEAST_GAIN = 0.05  # the share of an entry's variance that the gaps must explain in held-out particles
MOST_OUTSIDE = 0.05  # the weight that may leave the prior. Those particles stay where they were.
MOST_WIDENING = 1.2  # of the variance in any direction. More means that particles were moved off a ridge.
SCORES = np.linspace(-5, 5, 201)
LEVELS = np.array([math.erfc(-score / 2**0.5) / 2 for score in SCORES])


def adjusted(simulator: Simulator, generation: Generation, *, reshapes: bool = True) -> Floats | None:
    """The moved points, or None where that gains nothing or takes them out of the prior."""
    points, weights, gaps = generation.particles.points, generation.weights, generation.gaps
    if generation.tolerance == 0 or generation.ess < 20 * (gaps.shape[1] + 1):
        return None
    for move in (_shifted, _reshaped) if reshapes else (_shifted,):
        moved = np.where(simulator.discrete, points, move(points, gaps, weights))
        inside = np.isfinite(simulator.log_prior(np.nan_to_num(moved))) & np.isfinite(moved).all(axis=1)
        moved = np.where(inside[:, None], moved, points)
        if weights[~inside].sum() <= MOST_OUTSIDE and _widening(points, moved, weights) <= MOST_WIDENING:
            points = moved
    return None if np.array_equal(points, generation.particles.points) else points


def _shifted(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    return points - _explained(points, gaps, weights, LEAST_GAIN)


def _reshaped(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    """In place and in spread (Blum and François 2010), as normal scores, which respect bounds and gaps between modes.

    The spread is what moves a pair of symmetric modes. A point that would leave the range of the others is NaN.
    """
    order, scores = points.argsort(axis=0, kind="stable"), np.empty_like(points)
    ordered = np.interp(weights[order].cumsum(axis=0) - weights[order] / 2, LEVELS, SCORES)
    np.put_along_axis(scores, order, ordered, axis=0)
    shifts = _explained(scores, gaps, weights, LEAST_GAIN)
    centres = linear.mean(scores - shifts, weights)
    residuals = scores - shifts - centres
    log_variances = np.log(residuals**2 + 0.05 * linear.mean(residuals**2, weights) + 1e-300)
    log_widths = _explained(log_variances, gaps, weights, LEAST_GAIN / 2) / 2  # squares are noisier than values
    wanted, moved = centres + residuals * np.exp(-log_widths), points.copy()
    for entry in np.flatnonzero(shifts.any(axis=0) | log_widths.any(axis=0)):
        values = points[order[:, entry], entry]
        moved[:, entry] = np.interp(wanted[:, entry], ordered[:, entry], values, left=np.nan, right=np.nan)
    return moved


def _explained(values: Floats, gaps: Floats, weights: Floats, least_gain: float) -> Floats:
    """The part of each column that is due to the gaps, or zero where they predict too little."""
    gains = _held_out_gain(values, gaps, weights) > least_gain
    return linear.product(gaps, _slopes(values, gaps, weights) * gains)


def _widening(points: Floats, moved: Floats, weights: Floats) -> float:
    white = linear.product(moved, linear.whitening(linear.covariance(points, points, weights)))
    return float(np.linalg.eigvalsh(linear.covariance(white, white, weights)).max(initial=0))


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
