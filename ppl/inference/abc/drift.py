"""Whether the answer still moves with the tolerance: do the nearest particles differ from the whole generation?"""

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.abc import linear

NEAREST_SHARE = 1 / 3
NEIGHBOURS = 16
MOST_COMPARED = 1500  # particles, in the search for neighbours
STANDARD_ERRORS = 2  # of a difference are put down to chance


def drift(points: Floats, weights: Floats, distances: Floats, *, in_shape: bool = True) -> float:
    """About how many posterior sds a tolerance that kept a third of the particles would move the answer by."""
    if len(points) < 4 * NEIGHBOURS:
        return 0.0
    near = distances <= np.sort(distances)[int(NEAREST_SHARE * len(points))]
    if near.all():
        near = distances < distances.max()
    white = linear.whitened(points, weights)
    if not weights[near].sum() or white.size == 0:
        return 0.0
    some, moved = slice(MOST_COMPARED), _in_moments(points, white, weights, near)
    return max(moved, _in_shape(white[some], weights[some], near[some])) if in_shape else moved


def _in_moments(points: Floats, white: Floats, weights: Floats, near: Bools) -> float:
    """The largest change in a mean or an sd, of the entries themselves and across their ridges."""
    centred = points - linear.mean(points, weights)
    sds = np.sqrt(linear.mean(centred**2, weights))
    standard = np.hstack([centred / np.where(sds > 0, sds, 1), white])
    influences = np.hstack([standard, (standard**2 - 1) / 2])
    contrast = near * weights / weights[near].sum() - weights
    errors = np.sqrt(linear.mean(influences**2, contrast**2))
    return float(np.max(np.abs(linear.mean(influences, contrast)) - STANDARD_ERRORS * errors, initial=0))


def _in_shape(white: Floats, weights: Floats, near: Bools) -> float:
    """Moments miss a ridge that is still thinning. It shows as near particles having near neighbours.

    The covariance of nearness between neighbours estimates a χ² divergence, which for a shift is its square.
    """
    weights = weights / weights.sum()
    share = weights[near].sum()
    if not share:
        return 0.0
    separations = linear.squared_separations(white, white)
    np.fill_diagonal(separations, np.inf)
    excess = near / share - 1
    agreement = excess * excess[separations.argpartition(NEIGHBOURS, axis=1)[:, :NEIGHBOURS]].mean(axis=1)
    error = np.sqrt(2 * np.square(weights * agreement).sum())  # most pairs are counted from both ends
    return float(np.sqrt(max(0, (weights * agreement).sum() - STANDARD_ERRORS * error)))
