"""The proposal of a generation: a normal round each parent, shaped like that parent's neighbourhood.

Local covariances (Filippi, Barnes, Cornebise and Stumpf 2013) follow several modes and thin, curved ridges.
"""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear

PARENTS = 256
NEIGHBOURS = 1 / 6  # as a share of the particles
WIDE_EVERY = 8  # one parent in so many has a wider normal, so that the tails' weights stay moderate
WIDE = 2.5
THINNEST = 1e-10  # variance, against the whole population's


@dataclass(frozen=True)
class Mixture:
    """Equally weighted normals, in coordinates where the population is white."""

    origin: Floats  # (size,)
    to_white: Floats  # (size, rank). The rank is less than the size where the prior ties entries together.
    from_white: Floats  # (rank, size)
    centres: Floats  # (parents, rank)
    roots: Floats  # (parents, rank, rank), Cholesky factors
    coefficients: Floats  # (monomials, parents), of each normal's log-density as a quadratic
    log_width: float  # of a typical normal in a typical direction, on the natural scale

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        parents = generator.integers(len(self.centres), size=count)
        noise = generator.standard_normal((self.centres.shape[1], count))
        white = self.centres.T.take(parents, axis=1)
        for column, steps in enumerate(noise):
            white[column:] += self.roots[:, column:, column].T.take(parents, axis=1) * steps
        return self.origin + linear.product(white.T, self.from_white)

    def log_density(self, points: Floats) -> Floats:
        """Takes memory for every pair of a point and a parent."""
        terms = linear.product(_monomials(linear.product(points - self.origin, self.to_white)), self.coefficients)
        largest = terms.max(axis=1)
        terms -= largest[:, None]
        np.maximum(terms, -100, out=terms)  # exp is slow where it underflows
        return np.asarray(largest + np.log(np.exp(terms, out=terms).mean(axis=1)))


def mixture_round(points: Floats, weights: Floats) -> Mixture | None:
    """None where the particles are too few to show a shape."""
    count, size = points.shape
    even = np.full(count, 1 / count)
    spread = linear.covariance(points, points, even)
    to_white = linear.whitening(spread)
    rank = to_white.shape[1]
    if rank == 0 or count < 4 * size + 16:
        return None
    origin, from_white = linear.mean(points, even), linear.product(to_white.T, spread)
    white = linear.product(points - origin, to_white)
    centres = white[np.searchsorted(np.cumsum(weights), (np.arange(PARENTS) + 0.5) / PARENTS)]
    covariances = _local_covariances(centres, white)
    covariances[::WIDE_EVERY] *= WIDE**2
    roots = np.linalg.cholesky(covariances)
    # The entries that whitening kept are those that the prior has its density in. On them it is triangular.
    log_jacobian = sum(np.log(column[np.flatnonzero(column)[-1]]) for column in to_white.T)
    log_volumes = np.log(np.einsum("pii->pi", roots)).sum(axis=1) - log_jacobian
    coefficients = _coefficients(centres, roots, log_volumes)
    return Mixture(origin, to_white, from_white, centres, roots, coefficients, log_volumes.mean() / rank)


def _local_covariances(centres: Floats, white: Floats) -> Floats:
    count, rank = white.shape
    neighbours = min(count, max(int(NEIGHBOURS * count), 10 * rank))
    nearest = linear.squared_separations(centres, white).argpartition(neighbours - 1, axis=1)[:, :neighbours]
    # About the parent, not the neighbours' mean: a parent on the edge then reaches outwards too.
    steps = white.take(nearest, axis=0) - centres[:, None]
    return np.asarray(steps.mT @ (steps / neighbours) + THINNEST * np.eye(rank))


def _monomials(white: Floats) -> Floats:
    first, second = np.triu_indices(white.shape[1])
    return np.column_stack([white[:, first] * white[:, second], white, np.ones(len(white))])


def _coefficients(centres: Floats, roots: Floats, log_volumes: Floats) -> Floats:
    rank = centres.shape[1]
    inverses = np.linalg.inv(roots)
    precisions = np.einsum("pki,pkj->pij", inverses, inverses)
    first, second = np.triu_indices(rank)
    quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1)
    slopes = np.einsum("pij,pj->pi", precisions, centres)
    constant = -log_volumes - (rank * np.log(2 * np.pi) + np.einsum("pi,pi->p", slopes, centres)) / 2
    return np.ascontiguousarray(np.column_stack([quadratic, slopes, constant]).T)
