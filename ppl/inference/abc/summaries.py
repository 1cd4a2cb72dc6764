"""Summaries learned by regression (Fearnhead and Prangle 2012), as canonical variates.

The parameters and their products are regressed on many statistics of the data. The products matter where a
posterior is symmetric, so that its mean says nothing.
"""

from collections.abc import Callable

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear

VALUES, QUANTILES, SQUARES, LAGS = 48, 12, 12, 3  # the most statistics of each kind
ALL_PRODUCTS = 8  # up to this many columns are multiplied in every pair
STRAIGHT = 3  # spreads from the centre, beyond which a statistic is squashed, so that outliers do not steer the fit
FURTHEST = 1e3  # spreads, beyond which all outliers are alike
RIDGES = (1e-8, 1e-5, 1e-3, 1e-2, 1e-1, 1.0)


def learn(points: Floats, features: Floats, observed: Floats, is_raw: bool) -> Callable[[Floats], Floats] | None:
    """Features -> summaries, a unit of which moves the posterior by about one sd. None if nothing could be learned."""
    count, size = points.shape
    even = np.full(count, 1 / count)
    expand = _expansion(features, is_raw)
    statistics, white = expand(features), linear.whitened(points, even)
    if white.size == 0:
        return None
    targets = linear.whitened(np.hstack([white, _products(white)]), even)
    to_white = _whitening_that_covers(expand(observed[None]), statistics)
    correlations = linear.product(to_white.T, linear.covariance(statistics, targets, even))
    explained, directions = np.linalg.eigh(linear.product(correlations.T, correlations.copy()))
    by_chance = (np.sqrt(len(to_white)) + np.sqrt(targets.shape[1])) ** 2 / count  # the edge of a noise spectrum
    best = np.flatnonzero(explained > 1.2 * by_chance)[-2 * size :]
    if best.size == 0:
        return None
    signal_to_noise = (explained[best] - by_chance) / np.maximum(1 - explained[best], 1e-6)
    variates = linear.product(correlations, directions[:, best] * np.sqrt(signal_to_noise / explained[best]))
    coefficients = linear.product(to_white, variates)
    return lambda features: linear.product(expand(features), coefficients)


def centres_and_scales(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median and its median absolute deviation, or the mean one where most values are equal."""
    ordered = np.sort(values, axis=0)
    centres = ordered[len(values) // 2]
    deviations = np.sort(np.abs(ordered - centres), axis=0)
    scales = deviations[len(values) // 2]
    scales = np.where(scales > 0, scales, deviations.mean(axis=0))
    return centres, np.where(scales > 0, scales, 1.0)


def _whitening_that_covers(observed: Floats, statistics: Floats) -> Floats:
    """With the least ridge that makes the data look like a simulation. Otherwise the regression would extrapolate."""
    even = np.full(len(statistics), 1 / len(statistics))
    spread = linear.covariance(statistics, statistics, even)
    centred = np.vstack([observed, statistics[:500]]) - linear.mean(statistics, even)
    for ridge in RIDGES:
        to_white = linear.whitening(spread + ridge * np.eye(len(spread)))
        leverages = np.square(linear.product(centred, to_white)).sum(axis=1)
        if leverages[0] <= 2 * np.sort(leverages[1:])[int(0.98 * (len(leverages) - 1))]:
            break
    return to_white


def _expansion(training: Floats, is_raw: bool) -> Callable[[Floats], Floats]:
    squash_values = _squashing(training)
    squash_patterns = _squashing(_patterns(training)) if is_raw else None

    def expand(features: Floats) -> Floats:
        values = squash_values(features)
        patterns = [squash_patterns(_patterns(features))] if squash_patterns else []
        return np.hstack([_pooled(values, VALUES), _products(values), *patterns])

    return expand


def _squashing(training: Floats) -> Callable[[Floats], Floats]:
    centres, scales = centres_and_scales(training)
    return lambda values: np.arcsinh(np.clip((values - centres) / scales, -FURTHEST, FURTHEST) / STRAIGHT)


def _patterns(features: Floats) -> Floats:
    """What a sample or a series shows that is not linear in its values: quantiles, spread and autocorrelations."""
    features = np.clip(features, -1e150, 1e150)  # so that squares are finite
    deviations = features - _pooled(features, 1)
    squares = np.einsum("nf,nf->n", deviations, deviations)
    lags = range(1, min(LAGS + 1, features.shape[1]))
    lagged = [np.einsum("nf,nf->n", deviations[:, lag:], deviations[:, :-lag]) for lag in lags]
    autocorrelations = [each / np.where(squares > 0, squares, 1) for each in lagged]
    return np.column_stack([_pooled(np.sort(features, axis=1), QUANTILES), np.sqrt(squares), *autocorrelations])


def _products(values: Floats) -> Floats:
    return _pooled(values**2, SQUARES) if values.shape[1] > ALL_PRODUCTS else linear.pairwise_products(values)


def _pooled(values: Floats, most: int) -> Floats:
    """Means over runs of neighbouring columns, where there are more than `most`."""
    columns = values.shape[1]
    if columns <= most:
        return values
    members = (np.arange(columns) * most // columns)[:, None] == np.arange(most)
    return linear.product(values, members / members.sum(axis=0))
