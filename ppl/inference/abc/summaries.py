"""Summaries learned by regression (Fearnhead and Prangle 2012), as canonical variates.

The parameters, their products and their distances from the middle are regressed on many statistics of the data. The
last two matter where a posterior is symmetric, so that its mean says nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.inference.abc import linear
from ppl.inference.abc.workers import in_blocks
from ppl.inference.protocols import Simulator

VALUES, QUANTILES, SQUARES, LAGS = 48, 12, 12, 3  # the most statistics of each kind
TABLES, FEWEST_ROWS = 4, 3  # the arrays whose columns have statistics of their own
ALL_PRODUCTS = 8  # up to this many columns are multiplied in every pair
STRAIGHT = 3  # spreads from the centre, beyond which a statistic is squashed, so that outliers do not steer the fit
FURTHEST = 1e3  # spreads, beyond which all outliers are alike
FEWEST_MATCHING, FEW = 200, 500  # simulations, to judge by
NEAR_SHARE = 0.25  # of the training simulations
RIDGES = (1e-8, 1e-5, 1e-3, 1e-2, 1e-1, 1.0)


@dataclass(frozen=True)
class Summaries:
    """Features -> summaries, a unit of which moves the posterior by about one sd."""

    expand: Callable[[Floats], Floats]
    coefficients: Floats
    is_familiar: Callable[[Floats], Bools]  # of statistics: whether the training simulations were like them
    training: Floats  # the summaries of a few of those

    def __call__(self, features: Floats) -> Floats:
        return linear.product(self.expand(features), self.coefficients)

    def gap_from(self, observed: Floats) -> Callable[[Floats], Floats]:
        """An unfamiliar simulation never counts as near. It would match by chance, with a far point's huge weight."""
        target = self(observed[None])
        near = np.quantile(np.linalg.norm(self.training - target, axis=1), NEAR_SHARE)

        def gap(features: Floats) -> Floats:
            statistics = self.expand(features)
            gaps = linear.product(statistics, self.coefficients) - target
            rows = np.flatnonzero(np.einsum("ns,ns->n", gaps, gaps) < near**2)
            gaps[rows[~self.is_familiar(statistics[rows])]] = near
            return gaps

        return gap


def learn(simulator: Simulator, points: Floats, features: Floats, *, one_each: bool = False) -> Summaries | None:
    """None if nothing could be learned.

    With `one_each` there is at most one for each unknown, so that none is a curved function of the others.
    """
    count, size = points.shape
    even = np.full(count, 1 / count)
    expand = expansion(simulator, features)
    statistics, white = expand(features), linear.whitened(points, even)
    if white.size == 0:
        return None
    to_white, is_familiar = _whitening_that_covers(expand(simulator.observed[None]), statistics)

    def correlations_with(targets: Floats) -> Floats:
        return linear.product(to_white.T, linear.covariance(statistics, targets, even))

    if one_each:
        squares = white**2 / np.maximum((white**2).std(axis=0), 1e-6)
        plain, squared = (np.square(correlations_with(each)).sum(axis=0) for each in (white, squares))
        targets = linear.whitened(np.where(squared > 2 * plain, squares, white), even)
    else:
        targets = linear.whitened(np.hstack([white, products(white), _reaches(points)]), even)
    correlations = correlations_with(targets)
    explained, directions = np.linalg.eigh(linear.product(correlations.T, correlations.copy()))
    by_chance = (np.sqrt(len(to_white)) + np.sqrt(targets.shape[1])) ** 2 / count  # the edge of a noise spectrum
    best = np.flatnonzero(explained > 1.2 * by_chance)[-2 * size :]
    if best.size == 0:
        return None
    signal_to_noise = (explained[best] - by_chance) / np.maximum(1 - explained[best], 1e-6)
    variates = linear.product(correlations, directions[:, best] * np.sqrt(signal_to_noise / explained[best]))
    coefficients = linear.product(to_white, variates)
    return Summaries(expand, coefficients, is_familiar, linear.product(statistics[:FEW], coefficients))


def are_wanted(simulator: Simulator) -> bool:
    """Few features are matched as they are, which loses nothing."""
    return simulator.observed.size > simulator.size + 1


def hide_a_misfit(observed: Floats, matching: Floats, regressors: Floats) -> bool:
    """Whether the data stand out from simulations that match their summaries, in their values or in the regressors.

    If the model is right they are one more such simulation. If not, the answer rests on what the summaries leave out.
    """
    if len(matching) < FEWEST_MATCHING:
        return False
    rows = np.vstack([observed, matching])
    squash = _squashing(rows)
    values = in_blocks(lambda some: averaged(squash(some), VALUES), rows)
    return first_stands_out(values) or first_stands_out(np.pad(regressors, ((1, 0), (0, 0))))


def first_stands_out(rows: Floats) -> bool:
    """By Mahalanobis distance."""
    squares = np.square(linear.whitened(rows, np.full(len(rows), 1 / len(rows)))).sum(axis=1)
    others = np.sort(squares[1:])  # of which a few, such as epidemics that start late, may be far out too
    return bool(squares[0] > max(2 * others[int(0.95 * len(others))], others[int(0.98 * len(others))]))


def centres_and_scales(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median and its median absolute deviation, or the mean one where most values are equal."""
    centres, scales = in_blocks(_centres_over_scales, values, axis=1)
    return centres, scales


def _centres_over_scales(values: Floats) -> Floats:
    ordered = np.sort(values, axis=0)
    centres = ordered[len(values) // 2]
    deviations = np.sort(np.abs(ordered - centres), axis=0)
    scales = deviations[len(values) // 2]
    scales = np.where(scales > 0, scales, deviations.mean(axis=0))
    return np.array([centres, np.where(scales > 0, scales, 1.0)])


def _whitening_that_covers(observed: Floats, statistics: Floats) -> tuple[Floats, Callable[[Floats], Bools]]:
    """With the least ridge that makes the data look like a simulation, and that test. Beyond it is extrapolation."""
    even = np.full(len(statistics), 1 / len(statistics))
    centre, spread = linear.mean(statistics, even), linear.covariance(statistics, statistics, even)

    def leverages(rows: Floats) -> Floats:
        return np.asarray(np.square(linear.product(rows - centre, to_white)).sum(axis=1))

    for ridge in RIDGES:
        to_white = linear.whitening(spread + ridge * np.eye(len(spread)))
        own, limit = leverages(observed)[0], 2 * np.quantile(leverages(statistics[:FEW]), 0.98, method="lower")
        if own <= limit:
            break
    return to_white, lambda rows: leverages(rows) <= max(limit, 2 * own)


def expansion(simulator: Simulator, training: Floats) -> Callable[[Floats], Floats]:
    """Features -> many statistics of them, on the scales of these simulations."""
    tables = None if simulator.has_summary else simulator.tables  # the user's summaries have no pattern

    def patterns_of(features: Floats) -> Floats:
        features = np.clip(features, -1e150, 1e150)  # so that squares are finite
        several = [each for each in tables or () if FEWEST_ROWS <= len(each) < features.shape[1]][:TABLES]
        return np.hstack([_patterns(features), *(_moments(features[:, each.T]) for each in several)])

    squash_values = _squashing(training)
    squash_patterns = None if tables is None else _squashing(in_blocks(patterns_of, training))

    def expand(features: Floats) -> Floats:
        values = squash_values(features)
        patterns = [squash_patterns(patterns_of(features))] if squash_patterns else []
        return np.hstack([averaged(values, VALUES), products(values), *patterns])

    return partial(in_blocks, expand)


def _squashing(training: Floats) -> Callable[[Floats], Floats]:
    centres, scales = centres_and_scales(training)
    return lambda values: np.arcsinh(np.clip((values - centres) / scales, -FURTHEST, FURTHEST) / STRAIGHT)


def _reaches(points: Floats) -> Floats:
    """How far each is from the middle, as a rank. Unlike a square, that tells small scales apart."""
    return np.asarray(np.abs(points - points.mean(axis=0)).argsort(axis=0).argsort(axis=0) / len(points))


def _patterns(features: Floats) -> Floats:
    """What a sample or a series shows that is not linear in its values: quantiles, spread and autocorrelations."""
    deviations = features - averaged(features, 1)
    squares = np.einsum("nf,nf->n", deviations, deviations)
    lags = range(1, min(LAGS + 1, features.shape[1]))
    lagged = [np.einsum("nf,nf->n", deviations[:, lag:], deviations[:, :-lag]) for lag in lags]
    autocorrelations = [each / np.where(squares > 0, squares, 1) for each in lagged]
    return np.column_stack([averaged(np.sort(features, axis=1), QUANTILES), np.sqrt(squares), *autocorrelations])


def _moments(table: Floats) -> Floats:
    """Of (n, columns, rows), with the rows as units: each column's mean and log sd, and each pair's Fisher z."""
    count, columns, rows = table.shape
    if columns > ALL_PRODUCTS:
        table = averaged(table.mT.reshape(-1, columns), ALL_PRODUCTS).reshape(count, rows, -1).mT
    means = table.mean(axis=2)
    deviations = table - means[:, :, None]
    lengths = np.sqrt(np.einsum("ncr,ncr->nc", deviations, deviations)) + 1e-150
    deviations /= lengths[:, :, None]
    first, second = np.triu_indices(table.shape[1], 1)
    correlations = np.einsum("ncr,ndr->ncd", deviations, deviations)[:, first, second]
    return np.hstack([means, np.log(lengths), np.arctanh(0.9999 * correlations)])


def products(values: Floats) -> Floats:
    return averaged(values**2, SQUARES) if values.shape[1] > ALL_PRODUCTS else linear.pairwise_products(values)


def averaged(values: Floats, most: int) -> Floats:
    """Means over runs of neighbouring columns, where there are more than `most`."""
    columns = values.shape[1]
    if columns <= most:
        return values
    members = (np.arange(columns) * most // columns)[:, None] == np.arange(most)
    return linear.product(values, members / members.sum(axis=0))
