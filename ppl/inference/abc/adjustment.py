"""Regression adjustment (Beaumont, Zhang and Balding 2002): move each particle to where its gap would be zero."""

import math
from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear, regressors
from ppl.inference.abc.particles import Generation
from ppl.inference.protocols import Simulator

LEAST_GAIN = 0.05  # the share of an entry's variance that the gaps must explain in held-out particles
ROWS_FOR_EACH = 20  # regressor, at least
MOST_OUTSIDE = 0.05  # the weight that may leave the prior. Those particles stay where they were.
MOST_WIDENING = 1.2  # of the variance in any direction. More means that particles were moved off a ridge.
MOST_ERROR = 0.3  # posterior sds. A noisier regression moves nothing.
MOST_NARROWING = 0.12  # the log of an sd among the rows that need the least shift, against that of all shifted rows
LEAST_MOVED = 0.15  # their share
MOST_SCALING = 2  # the log of the factor by which a particle's spread may change
SCORES = np.linspace(-5, 5, 201)
LEVELS = np.array([math.erfc(-score / 2**0.5) / 2 for score in SCORES])


@dataclass(frozen=True)
class Adjustment:
    points: Floats
    shifted: Floats  # moved in place but not in shape, which hides more of a drift than it mends
    gaps: Floats  # the regressors
    error: float = 0.0  # of the means, in posterior sds, from the noise of the regression
    narrowing: float = 0.0


def adjusted(simulator: Simulator, generation: Generation, *, moves: bool = True) -> Adjustment:
    """A move is left out where it gains nothing, or leaves the prior. All are, if they fail a check."""
    sample, own = generation.pool or generation, slice(len(generation.weights))
    gaps, weights, stages = regressors.chosen(simulator, sample), sample.weights, [sample.particles.points]
    if not moves or sample.ess < ROWS_FOR_EACH * (gaps.shape[1] + 1):
        return Adjustment(stages[0][own], stages[0][own], gaps[own])
    for move in (_shifted, _reshaped, _folded):
        points = stages[-1]
        moved = np.where(simulator.discrete, points, move(points, gaps, weights))
        inside = np.isfinite(simulator.log_prior(moved))
        moved = np.where(inside[:, None], moved, points)
        is_sound = weights[~inside].sum() <= MOST_OUTSIDE and _widening(stages[0], moved, weights) <= MOST_WIDENING
        stages.append(moved if is_sound else points)
    error = 0.0 if np.array_equal(stages[0], stages[-1]) else _remoteness(gaps, weights) / sample.ess**0.5
    narrowing = _narrowing(stages[0], stages[1], weights)
    is_trusted = error <= MOST_ERROR and narrowing <= MOST_NARROWING
    final, shifted = (stages[-1], stages[1]) if is_trusted else (stages[0], stages[0])
    return Adjustment(final[own], shifted[own], gaps[own], error, narrowing)


def _narrowing(points: Floats, shifted: Floats, weights: Floats) -> float:
    """The rows that need the least shift stand in for the data, so the answer must cover their known points.

    It does not where a scale is unknown, and the particles were kept for having less noise than the data.
    """
    moves = linear.product(shifted - points, linear.whitening(linear.covariance(points, points, weights)))
    lengths = np.where(moves.any(axis=1), np.linalg.norm(moves, axis=1), np.inf)
    near = weights * (lengths < np.sort(lengths)[int(LEAST_MOVED * len(points))])
    if not near.any():
        return 0.0
    near, centred = near / near.sum(), shifted - linear.mean(shifted, weights)
    squares = centred**2 / (linear.mean(centred**2, weights) + 1e-300)
    ratios = linear.mean(squares, near)
    errors = np.sqrt(linear.mean((squares - ratios) ** 2, near**2))
    return float(np.log(np.max(ratios - 2 * errors, initial=1)) / 2)


def _remoteness(gaps: Floats, weights: Floats) -> float:
    """The Mahalanobis distance of the data from the particles' simulations."""
    to_white = linear.whitening(linear.covariance(gaps, gaps, weights))
    return float(np.linalg.norm(linear.mean(gaps, weights) @ to_white))


def _shifted(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    return points - _explained(points, gaps, weights, LEAST_GAIN)


def _reshaped(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    """In place and in spread (Blum and François 2010), as normal scores, which respect bounds and gaps between modes.

    A value that would leave the range of the others stays where it was.
    """
    order, scores = points.argsort(axis=0, kind="stable"), np.empty_like(points)
    ordered = np.interp(weights[order].cumsum(axis=0) - weights[order] / 2, LEVELS, SCORES)
    np.put_along_axis(scores, order, ordered, axis=0)
    shifts = _explained(scores, gaps, weights, LEAST_GAIN)
    centres = linear.mean(scores - shifts, weights)
    residuals = scores - shifts - centres
    log_variances = np.log(residuals**2 + 0.05 * linear.mean(residuals**2, weights) + 1e-300)
    log_widths = _explained(log_variances, gaps, weights, LEAST_GAIN / 2) / 2  # squares are noisier than values
    wanted, moved = centres + residuals * np.exp(-log_widths.clip(-MOST_SCALING, MOST_SCALING)), points.copy()
    for entry in np.flatnonzero(shifts.any(axis=0) | log_widths.any(axis=0)):
        values = np.interp(wanted[:, entry], ordered[:, entry], points[order[:, entry], entry], np.nan, np.nan)
        if weights[is_beyond := np.isnan(values)].sum() <= MOST_OUTSIDE:
            moved[~is_beyond, entry] = values[~is_beyond]
    return moved


def _folded(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    """In distance from the middle, which is what moves a pair of symmetric modes."""
    middle = linear.mean(points, weights)
    reaches = np.abs(points - middle)
    return np.asarray(points + np.sign(points - middle) * (_reshaped(reaches, gaps, weights) - reaches))


def _explained(values: Floats, gaps: Floats, weights: Floats, least_gain: float) -> Floats:
    """The part of each column that is due to the gaps, or zero where they predict too little."""
    gains = _held_out_gain(values, gaps, weights) > least_gain
    return linear.product(gaps, linear.slopes(values, gaps, weights) * gains)


def _widening(points: Floats, moved: Floats, weights: Floats) -> float:
    white = linear.product(moved, linear.whitening(linear.covariance(points, points, weights)))
    return float(np.linalg.eigvalsh(linear.covariance(white, white, weights)).max(initial=0))


def _held_out_gain(values: Floats, gaps: Floats, weights: Floats) -> Floats:
    before = linear.mean((values - linear.mean(values, weights)) ** 2, weights)
    after = linear.mean(linear.held_out_residuals(values, gaps, weights) ** 2, weights)
    return (before - after) / np.where(before > 0, before, 1)
