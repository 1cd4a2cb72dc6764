"""The proposal of a generation: a mixture of the prior, of normals round parents and of normals over them all.

Local covariances (Filippi, Barnes, Cornebise and Stumpf 2013) follow several modes and thin, curved ridges. Global
ones do better in many dimensions. The shares are those that promise the most effective draws for each simulation
(Alsing, Wandelt and Feeney 2018).
"""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear
from ppl.inference.protocols import Simulator

FEWEST_PARENTS, MOST_PARENTS = 64, 256
NEIGHBOURHOODS = (1 / 16, 1 / 3)  # as shares of the particles
LOCAL_INFLATIONS = (2.5, 5.0)  # of each. Narrower normals make a lumpy proposal, and so uneven weights.
INFLATIONS = (2.0, 6.0)  # of the global covariance. Twice is the best for a normal posterior under a vague prior.
# Of each neighbourhood, each inflation and the prior. The widest normal covers tails that the particles do not show.
# The prior bounds the weights, and can find a mode that was lost.
LEAST_SHARES = (0.02, 0.02, 0.02, 0.12, 0.02)
THINNEST = 1e-10  # variance, against the whole population's


@dataclass(frozen=True)
class Mixture:
    """Its normals are held in coordinates where the population is white."""

    origin: Floats  # (size,)
    to_white: Floats  # (size, rank). The rank is less than the size where the prior ties entries together.
    from_white: Floats  # (rank, size)
    centres: Floats  # (normals, rank)
    roots: Floats  # (normals, rank, rank), Cholesky factors
    coefficients: Floats  # (monomials, normals), of each log-density as a quadratic
    shares: Floats  # (normals,), summing to 1
    prior_share: float  # of all proposals. The normals divide the rest.
    log_width: float  # of a typical normal in a typical direction, on the natural scale

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        """From the normals alone."""
        chosen = generator.permutation(np.arange(len(self.shares)).repeat(generator.multinomial(count, self.shares)))
        white = self.centres.T.take(chosen, axis=1)
        for column, steps in enumerate(generator.standard_normal(white.shape)):
            white[column:] += self.roots[:, column:, column].T.take(chosen, axis=1) * steps
        return self.origin + linear.product(white.T, self.from_white)

    def log_density(self, points: Floats, log_priors: Floats) -> Floats:
        """Of the whole mixture. It takes memory for every pair of a point and a normal."""
        white = linear.product(points - self.origin, self.to_white)
        densities, log_units = _exponentials(linear.product(_monomials(white), self.coefficients))
        log_normals = log_units + np.log((1 - self.prior_share) * np.einsum("nk,k->n", densities, self.shares))
        return np.asarray(np.logaddexp(log_normals, np.log(self.prior_share) + log_priors))


def proposals(simulator: Simulator, mixture: Mixture | None, seed: int, numbers: range) -> Floats:
    """From the mixture, or else the prior. One outside the prior is dropped, which only rescales the mixture."""
    rows, generator = len(numbers), np.random.default_rng([seed, numbers.start])
    points = np.empty((rows, simulator.size)) if mixture is None else mixture.draw(rows, generator)
    chosen = np.flatnonzero(generator.random(rows) < (1 if mixture is None else mixture.prior_share))
    if len(chosen):
        fresh = simulator.from_prior(seed, numbers.start + chosen)
        # An integer is spread over its unit cell, or a population that agreed on it could never leave it.
        cells = np.floor(fresh[:, simulator.discrete])
        fresh[:, simulator.discrete] = cells + generator.random(cells.shape)
        points[chosen] = fresh
    usable = np.isfinite(points).all(axis=1) if mixture is None else np.isfinite(simulator.log_prior(points))
    return points.compress(usable, axis=0)


def mixture_round(points: Floats, weights: Floats, log_priors: Floats) -> Mixture | None:
    """None where the particles are too few to show a shape."""
    count, size = points.shape
    if count < 4 * size + 16:
        return None
    tempered = np.sqrt(weights) / np.sqrt(weights).sum()  # one heavy particle must not decide the shape
    origin, spread = linear.mean(points, tempered), linear.covariance(points, points, tempered)
    to_white = linear.whitening(spread)
    rank = to_white.shape[1]
    if rank == 0:
        return None
    white = linear.product(points - origin, to_white)
    places = int(np.clip(count // 4, FEWEST_PARENTS, MOST_PARENTS))
    parents = np.searchsorted(np.cumsum(weights), (np.arange(places) + 0.5) / places)
    middle = linear.mean(white, weights)
    centres = np.vstack([white[parents]] * len(NEIGHBOURHOODS) + [middle] * len(INFLATIONS))
    overall = (linear.covariance(white, white, weights) + np.eye(rank)) / 2
    covariances = [*_local_covariances(white[parents], white), np.multiply.outer(INFLATIONS, overall)]
    roots = np.asarray(np.linalg.cholesky(np.concatenate(covariances) + THINNEST * np.eye(rank)), np.float64)
    # Whitening is triangular on the entries that it keeps, and those are the ones that the prior has its density in.
    log_jacobian = sum(np.log(column[np.flatnonzero(column)[-1]]) for column in to_white.T)
    log_volumes = np.log(np.einsum("pii->pi", roots)).sum(axis=1) - log_jacobian
    coefficients = _coefficients(centres, roots, log_volumes)

    log_densities = linear.product(_monomials(white), coefficients)
    own = np.tile(parents, len(NEIGHBOURHOODS))
    log_densities[own, np.arange(len(own))] = -np.inf  # a normal is not judged on its own parent
    members = np.array([len(parents)] * len(NEIGHBOURHOODS) + [1] * len(INFLATIONS) + [1])
    densities, _ = _exponentials(np.column_stack([log_densities, log_priors]))
    shares = _best_shares(np.add.reduceat(densities, members.cumsum() - members, axis=1) / members, weights)
    return Mixture(
        origin=origin,
        to_white=to_white,
        from_white=linear.product(to_white.T, spread),
        centres=centres,
        roots=roots,
        coefficients=coefficients,
        shares=(shares / members).repeat(members)[:-1] / shares[:-1].sum(),
        prior_share=shares[-1],
        log_width=log_volumes[: len(parents)].mean() / rank,
    )


def _best_shares(densities: Floats, weights: Floats) -> Floats:
    """Of the families whose densities are the columns, the prior last: they minimise the mean of prior / proposal."""
    families = densities.shape[1]
    shares = np.full(families, 1 / families)
    for _ in range(12):
        proposal = np.einsum("nf,f->n", densities, shares)
        shares = shares * linear.mean(densities, weights * densities[:, -1] / proposal**2) ** 0.75
        shares = np.maximum(shares / shares.sum(), LEAST_SHARES)
    return np.asarray(shares / shares.sum())


def _local_covariances(centres: Floats, white: Floats) -> list[Floats]:
    """About the parent, not the neighbours' mean: a parent on the edge then reaches outwards too."""
    count, rank = white.shape
    order = linear.squared_separations(centres, white).argsort(axis=1)
    sizes = [min(count, max(int(share * count), 8 * rank)) for share in NEIGHBOURHOODS]
    steps = white.take(order[:, : max(sizes)], axis=0) - centres[:, None]
    inflated = zip(sizes, LOCAL_INFLATIONS, strict=True)
    return [steps[:, :size].mT @ (steps[:, :size] * (inflation / size)) for size, inflation in inflated]


def _exponentials(logs: Floats) -> tuple[Floats, Floats]:
    """In place, in units of each row's largest, with the logs of those units."""
    largest = logs.max(axis=1)
    logs -= largest[:, None]
    np.maximum(logs, -500, out=logs)  # exp is slow where it underflows
    return np.exp(logs, out=logs), largest


def _monomials(white: Floats) -> Floats:
    return np.column_stack([linear.pairwise_products(white), white, np.ones(len(white))])


def _coefficients(centres: Floats, roots: Floats, log_volumes: Floats) -> Floats:
    rank = centres.shape[1]
    inverses = np.linalg.inv(roots)
    precisions = inverses.mT @ inverses
    first, second = linear.pairs(rank)
    quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1)
    slopes = np.einsum("pij,pj->pi", precisions, centres)
    constant = -log_volumes - (rank * np.log(2 * np.pi) + np.einsum("pi,pi->p", slopes, centres)) / 2
    return np.ascontiguousarray(np.column_stack([quadratic, slopes, constant]).T)
