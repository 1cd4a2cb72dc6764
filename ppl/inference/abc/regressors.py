"""The ways in which particles still differ from the data, as far as they predict the unknowns.

A distance weighs many values alike, and learned summaries were fitted to simulations far and wide. So among the
particles, other statistics may still tell of the unknowns. They are found by forward selection.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear, summaries
from ppl.inference.abc.particles import Sample
from ppl.inference.abc.workers import in_blocks
from ppl.inference.protocols import Simulator

LEADING, CROSSED = 2, 16  # principal components: the slopes along the second so many may change along the first
KNOTS = 12
LEAST_CHI_SQUARE = 20  # of a statistic that is taken, well beyond the best of a few thousand by chance
ROWS_FOR_EACH, MOST_TAKEN = 40, 30  # statistics of each kind
FURTHEST = 3  # sds from the data, for a statistic that is a curve of its own. Curves do not extrapolate.


@np.errstate(over="ignore", invalid="ignore")
def chosen(simulator: Simulator, sample: Sample) -> Floats:
    """Columns that are zero at the data: the gaps, and then whatever adds to them."""
    points, features, weights = sample.particles.points, sample.particles.features, sample.weights
    gaps, values = (_bounded(each) for each in (sample.gaps, features - simulator.observed))
    bent = np.hstack([gaps, _bends(points, gaps, weights)])
    plain = np.hstack([bent, values, _crossed(values, weights)])
    expansions = [summaries.expansion(simulator, features), *_tallies(simulator)]
    candidates = np.hstack([plain, *(expand(features) - expand(simulator.observed[None]) for expand in expansions)])
    selection = _Selection(candidates, _targets(points, gaps, weights), weights)
    for column in range(gaps.shape[1]):
        selection.take(column)
    selection.extend(bent.shape[1], np.inf)
    selection.extend(plain.shape[1], np.inf)
    selection.extend(candidates.shape[1], FURTHEST)
    return candidates[:, selection.taken]


def gain(points: Floats, weights: Floats, fewer: Floats, more: Floats) -> float:
    """The largest share of a variance that `fewer` columns leave and `more` explain, less two standard errors."""
    targets = _targets(points, fewer if fewer.size else more, weights)
    before, after = (linear.held_out_residuals(targets, each, weights) ** 2 for each in (fewer, more))
    total = linear.mean(before, weights) + 1e-300
    left = linear.mean(after + 1e-300, weights) / total
    errors = np.sqrt(linear.mean(((after - left * before) / total) ** 2, weights**2))
    return float(np.max(1 - left - 2 * errors, initial=0))


def _targets(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    """Where each particle is, and how far from where its gaps put it, which is all that symmetric modes show."""
    residuals = points - linear.product(gaps, linear.slopes(points, gaps, weights))
    return np.hstack([linear.whitened(points, weights), np.abs(residuals - linear.mean(residuals, weights))])


def _bounded(values: Floats) -> Floats:
    values = summaries.averaged(values, summaries.VALUES)
    return np.asarray(values / (np.abs(values).max() or 1))


def _bends(points: Floats, gaps: Floats, weights: Floats) -> Floats:
    """Powers of what the gaps predict. Without them, a curve is fitted by statistics that only mimic it.

    Those mimic it among the particles, whose gaps are all about as long, and not at the data, whose gap is zero.
    """
    predicted = linear.product(gaps, linear.slopes(linear.whitened(points, weights), gaps, weights))
    return np.hstack([summaries.products(predicted), predicted**3])


def _tallies(simulator: Simulator) -> Iterator[Callable[[Floats], Floats]]:
    """Smooth counts of the values beyond each of the data's quantiles. An outlier moves them no more than any value."""
    lower, upper = np.quantile(simulator.observed, [0.25, 0.75])
    knots, width = np.quantile(simulator.observed, (np.arange(KNOTS) + 0.5) / KNOTS), (upper - lower) / 4

    def tally(features: Floats) -> Floats:
        return np.column_stack([np.tanh((features - knot) / width).mean(axis=1) for knot in knots])

    if width > 0 and not simulator.has_summary:
        yield partial(in_blocks, tally)


def _crossed(values: Floats, weights: Floats) -> Floats:
    """How a series tells of its unknowns depends on its main traits, such as when it peaks."""
    _, directions = np.linalg.eigh(linear.covariance(values, values, weights))
    components = linear.product(values, directions[:, ::-1][:, :CROSSED].copy())
    return np.hstack([components[:, each : each + 1] * components[:, each:] for each in range(LEADING)])


class _Selection:
    """Holds the means and covariances of what the columns taken so far leave unexplained."""

    def __init__(self, candidates: Floats, targets: Floats, weights: Floats) -> None:
        both = np.hstack([candidates, targets])
        self._means, self._covariances = linear.mean(both, weights), linear.covariance(both, both, weights)
        self._floors = 1e-9 * self._covariances.diagonal() + 1e-300
        self._targets, self._rows = slice(candidates.shape[1], None), 1 / np.square(weights).sum()
        self.taken: list[int] = []

    def take(self, column: int) -> None:
        shared = self._covariances[column]
        if shared[column] > self._floors[column]:
            self._means = self._means - shared * (self._means[column] / shared[column])
            self._covariances = self._covariances - np.outer(shared, shared / shared[column])
            self.taken.append(column)

    def extend(self, end: int, furthest: float) -> None:
        """By the columns before `end` that predict a target, and whose mean is within so many sds of zero."""
        for _ in range(int(min(MOST_TAKEN, self._rows / ROWS_FOR_EACH))):
            left = self._covariances.diagonal()
            variances = np.where(left > self._floors, left, np.inf)
            shares = self._covariances[:end, self._targets] ** 2 / variances[self._targets]
            is_near = self._means[:end] ** 2 / variances[:end] < furthest**2
            gains = is_near * shares.max(axis=1, initial=0) / variances[:end]
            if not gains.max() * self._rows > LEAST_CHI_SQUARE:
                return
            self.take(int(gains.argmax()))
