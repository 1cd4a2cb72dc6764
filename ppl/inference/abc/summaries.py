"""Summaries learned by regression (Fearnhead and Prangle 2012), as canonical variates.

The parameters and their products are regressed on many statistics of the data. The products matter where a
posterior is symmetric, so that its mean says nothing.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.abc import linear
from ppl.inference.protocols import Simulator

VALUES, QUANTILES, SQUARES, LAGS = 48, 12, 12, 3  # the most statistics of each kind
TABLES, FEWEST_ROWS = 4, 3  # the arrays whose columns have statistics of their own
ALL_PRODUCTS = 8  # up to this many columns are multiplied in every pair
STRAIGHT = 3  # spreads from the centre, beyond which a statistic is squashed, so that outliers do not steer the fit
FURTHEST = 1e3  # spreads, beyond which all outliers are alike
FEWEST_MATCHING = 200
RIDGES = (1e-8, 1e-5, 1e-3, 1e-2, 1e-1, 1.0)


def learn(
    simulator: Simulator, points: Floats, features: Floats, *, one_each: bool = False
) -> Callable[[Floats], Floats] | None:
    """Features -> summaries, a unit of which moves the posterior by about one sd. None if nothing could be learned.

    With `one_each` there is at most one for each unknown, so that none is a curved function of the others.
    """
    count, size = points.shape
    even = np.full(count, 1 / count)
    expand = _expansion(features, None if simulator.has_summary else simulator.tables)
    statistics, white = expand(features), linear.whitened(points, even)
    if white.size == 0:
        return None
    to_white = _whitening_that_covers(expand(simulator.observed[None]), statistics)

    def correlations_with(targets: Floats) -> Floats:
        return linear.product(to_white.T, linear.covariance(statistics, targets, even))

    if one_each:
        squares = white**2 / np.maximum((white**2).std(axis=0), 1e-6)
        plain, squared = (np.square(correlations_with(each)).sum(axis=0) for each in (white, squares))
        targets = linear.whitened(np.where(squared > 2 * plain, squares, white), even)
    else:
        targets = linear.whitened(np.hstack([white, _products(white)]), even)
    correlations = correlations_with(targets)
    explained, directions = np.linalg.eigh(linear.product(correlations.T, correlations.copy()))
    by_chance = (np.sqrt(len(to_white)) + np.sqrt(targets.shape[1])) ** 2 / count  # the edge of a noise spectrum
    best = np.flatnonzero(explained > 1.2 * by_chance)[-2 * size :]
    if best.size == 0:
        return None
    signal_to_noise = (explained[best] - by_chance) / np.maximum(1 - explained[best], 1e-6)
    variates = linear.product(correlations, directions[:, best] * np.sqrt(signal_to_noise / explained[best]))
    coefficients = linear.product(to_white, variates)
    return lambda features: linear.product(expand(features), coefficients)


def are_wanted(simulator: Simulator) -> bool:
    """Few features are matched as they are, which loses nothing."""
    return simulator.observed.size > simulator.size + 1


def hide_a_misfit(observed: Floats, matching: Floats) -> bool:
    """Whether the data stand out, by Mahalanobis distance, from simulations that match their summaries.

    If the model is right they are one more such simulation. If not, the answer rests on what the summaries leave out.
    """
    if len(matching) < FEWEST_MATCHING:
        return False
    rows = np.vstack([observed, matching])
    white = linear.whitened(_pooled(_squashing(rows)(rows), VALUES), np.full(len(rows), 1 / len(rows)))
    squares = np.square(white).sum(axis=1)
    others = np.sort(squares[1:])  # of which a few, such as epidemics that start late, may be far out too
    return bool(squares[0] > max(2 * others[int(0.95 * len(others))], others[int(0.98 * len(others))]))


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


def _expansion(training: Floats, tables: Sequence[Ints] | None) -> Callable[[Floats], Floats]:
    """`tables` is None where the features are the user's summaries, which have no pattern."""

    def patterns_of(features: Floats) -> Floats:
        features = np.clip(features, -1e150, 1e150)  # so that squares are finite
        several = [each for each in tables or () if FEWEST_ROWS <= len(each) < features.shape[1]][:TABLES]
        return np.hstack([_patterns(features), *(_moments(features[:, each.T]) for each in several)])

    squash_values = _squashing(training)
    squash_patterns = None if tables is None else _squashing(patterns_of(training))

    def expand(features: Floats) -> Floats:
        values = squash_values(features)
        patterns = [squash_patterns(patterns_of(features))] if squash_patterns else []
        return np.hstack([_pooled(values, VALUES), _products(values), *patterns])

    return expand


def _squashing(training: Floats) -> Callable[[Floats], Floats]:
    centres, scales = centres_and_scales(training)
    return lambda values: np.arcsinh(np.clip((values - centres) / scales, -FURTHEST, FURTHEST) / STRAIGHT)


def _patterns(features: Floats) -> Floats:
    """What a sample or a series shows that is not linear in its values: quantiles, spread and autocorrelations."""
    deviations = features - _pooled(features, 1)
    squares = np.einsum("nf,nf->n", deviations, deviations)
    lags = range(1, min(LAGS + 1, features.shape[1]))
    lagged = [np.einsum("nf,nf->n", deviations[:, lag:], deviations[:, :-lag]) for lag in lags]
    autocorrelations = [each / np.where(squares > 0, squares, 1) for each in lagged]
    return np.column_stack([_pooled(np.sort(features, axis=1), QUANTILES), np.sqrt(squares), *autocorrelations])


def _moments(table: Floats) -> Floats:
    """Of (n, columns, rows), with the rows as units: each column's mean and log sd, and each pair's Fisher z."""
    count, columns, rows = table.shape
    if columns > ALL_PRODUCTS:
        table = _pooled(table.mT.reshape(-1, columns), ALL_PRODUCTS).reshape(count, rows, -1).mT
    means = table.mean(axis=2)
    deviations = table - means[:, :, None]
    lengths = np.sqrt(np.einsum("ncr,ncr->nc", deviations, deviations)) + 1e-150
    deviations /= lengths[:, :, None]
    first, second = np.triu_indices(table.shape[1], 1)
    correlations = np.einsum("ncr,ndr->ncd", deviations, deviations)[:, first, second]
    return np.hstack([means, np.log(lengths), np.arctanh(0.9999 * correlations)])


def _products(values: Floats) -> Floats:
    return _pooled(values**2, SQUARES) if values.shape[1] > ALL_PRODUCTS else linear.pairwise_products(values)


def _pooled(values: Floats, most: int) -> Floats:
    """Means over runs of neighbouring columns, where there are more than `most`."""
    columns = values.shape[1]
    if columns <= most:
        return values
    members = (np.arange(columns) * most // columns)[:, None] == np.arange(most)
    return linear.product(values, members / members.sum(axis=0))
