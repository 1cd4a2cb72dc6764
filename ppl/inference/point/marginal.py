"""Integrates out the unknowns in which a log-density is quadratic, with the gradient in the others.

The density's gradient at a few probes holds their whole precision matrix, since columns that share no row can share a
probe (Curtis, Powell and Reid 1974). By Fisher's identity, the gradient of the integral is the mean of the density's
gradient over their normal posterior, and twice as many probes give that mean exactly.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Unsuitable
from ppl.inference.point.elimination import Elimination, Factored, unlinked

FAR = 2.0**80  # so far out, a quadratic has lost its other terms to rounding
MOST_PROBES = 1000
SHARP, TOO_SHARP = 1e4, 1e12  # past these, the rounding of the mean shows in the gradient, and in the value
MAGNIFIED = 2.0**40

# (the other unknowns, weights, probes) -> the gradient of the weighted sum of the log-density in each of the three
Probed = Callable[[Floats, Floats, Floats], tuple[Floats, Floats, Floats]]


@dataclass(frozen=True)
class Conditional:
    precision: sparse.csr_array
    factored: Factored
    mean: Floats
    variances: Floats

    @property
    def sharpness(self) -> float:
        """The most of its own widths that a mean lies from zero."""
        return float((np.abs(self.mean) * np.sqrt(self.precision.diagonal())).max())


class Marginal:
    def __init__(self, pattern: sparse.csr_array) -> None:
        """Raises `Unsuitable` if it would cost too much."""
        pattern.sort_indices()
        self._pattern, self.size = pattern, pattern.shape[0]
        self._colours, is_hub = _colours(pattern)
        self.probes = max(3, int(self._colours.max()) + 2)  # the first is at the centre
        self.elimination = Elimination(pattern)
        rows, columns = pattern.nonzero()
        # A hub's row mixes all the columns of a colour, so its entries are read from its column.
        is_mirrored = is_hub[rows] & ~is_hub[columns]
        self._rows, self._columns = np.where(is_mirrored, columns, rows), np.where(is_mirrored, rows, columns)
        self._is_diagonal = rows == columns

    def conditional(self, probed: Probed, point: Floats) -> Conditional | None:
        """The posterior of the normal unknowns, given the others. None if it is improper, or lost in rounding."""
        slopes = probed(point, np.ones(self.probes), FAR * self._indicators(np.ones(self.size)))[2]
        entries = (slopes[0, self._rows] - slopes[1 + self._colours[self._columns], self._rows]) / FAR
        if not np.isfinite(slopes).all() or not (factored := self.elimination.factorise(entries)):
            return None
        precision = sparse.csr_array((entries, self._pattern.indices, self._pattern.indptr), self._pattern.shape)
        found = Conditional(precision, factored, factored.solve(slopes[0]), factored.covariance[self._is_diagonal])
        return found if found.sharpness < TOO_SHARP else None

    def value_and_gradient(self, probed: Probed, point: Floats) -> tuple[float, Floats]:
        if not (found := self.conditional(probed, point)):
            return -math.inf, np.zeros_like(point)
        sd, factored = np.sqrt(found.variances), found.factored
        own, partners = self._indicators(sd), np.zeros((self.probes, self.size))
        np.add.at(partners, (1 + self._colours[self._columns], self._rows), factored.covariance / sd[self._columns])
        # The outer products of each probe with its partner add up to the covariance, where the pattern has entries.
        sums, differences = FAR * (partners + own), FAR * (partners - own)
        weights = np.full(self.probes, 0.25 / FAR**2)
        weights[0] = 0.0
        gradient = -probed(point, weights, differences)[0]
        sums[0], weights[0] = found.mean, 1.0
        slope, values, residuals = probed(point, weights, sums)
        if found.sharpness > SHARP:
            gradient += self._correction(probed, point, found.mean, factored.solve(residuals[0]))
        return float(values[0] + (self.size * math.log(2 * math.pi) - factored.log_determinant) / 2), gradient + slope

    def _correction(self, probed: Probed, point: Floats, mean: Floats, error: Floats) -> Floats:
        """What the gradient would gain if the mean could move by less than its last digit."""
        probes, weights = np.tile(mean, (self.probes, 1)), np.zeros(self.probes)
        probes[1:3] += np.outer([MAGNIFIED, -MAGNIFIED], error)
        weights[1:3] = 0.5 / MAGNIFIED, -0.5 / MAGNIFIED
        return probed(point, weights, probes)[0]

    def _indicators(self, heights: Floats) -> Floats:
        probes = np.zeros((self.probes, self.size))
        probes[1 + self._colours, np.arange(self.size)] = heights
        return probes


def _colours(pattern: sparse.csr_array) -> tuple[Ints, Bools]:
    """Each hub has a colour of its own. Other columns share one if only the rows of hubs hold two of them."""
    size, degrees = pattern.shape[0], np.diff(pattern.indptr).astype(int)
    order = np.argsort(-degrees, kind="stable")
    count = int(np.argmin(np.arange(size + 1) + np.append(degrees[order], 0) ** 2))
    colours, is_hub = np.zeros(size, dtype=int), np.zeros(size, dtype=bool)
    colours[order[:count]], is_hub[order[:count]] = np.arange(count), True
    others = np.flatnonzero(~is_hub)
    links = pattern[others][:, others]
    conflicts, waiting = links @ links, np.ones(len(others), dtype=bool)
    while waiting.any() and count <= MOST_PROBES:
        chosen = unlinked(conflicts, waiting)
        colours[others[chosen]], waiting, count = count, waiting & ~chosen, count + 1
    if count > MOST_PROBES:
        raise Unsuitable(f"over {MOST_PROBES:,} of the normal unknowns all depend on each other", None)
    return colours, is_hub
