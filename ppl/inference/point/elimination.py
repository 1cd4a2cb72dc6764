"""Solves with a sparse precision matrix, and finds its determinant and the entries of its inverse that it has itself.

Unknowns that share no entry are eliminated together, so a chain takes a few dozen array operations however long it is,
and a hierarchy takes one for each level. The way back is the recursion of Takahashi, Fagan and Chin (1973).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Unsuitable

FEW, MOST_DENSE = 32, 2000  # unknowns that are left to one dense factorisation
DENSE_SHARE = 0.2
MOST_PAIRS = 2**23
LEAST_PIVOT = 1e-9  # of the entry that it began as. Below that it is mostly rounding


@dataclass(frozen=True)
class Factored:
    solve: Callable[[Floats], Floats]
    colour: Callable[[Floats], Floats]  # white noise -> a draw whose precision is this matrix
    log_determinant: float
    covariance: Floats  # at the entries of the pattern


@dataclass(frozen=True)
class _Level:
    pivots: Ints
    owners: Ints  # for each edge, which of the pivots it leaves
    ends: Ints  # and the unknown that it reaches
    first: Ints  # each pair of edges that leave one pivot
    second: Ints

    def totals(self, of_edges: Floats) -> Floats:
        return np.asarray(np.bincount(self.owners, of_edges, len(self.pivots)), dtype=float)


class Elimination:
    """The order of elimination for one symmetric pattern, whose entries are taken in the order of its rows."""

    def __init__(self, pattern: sparse.csr_array) -> None:
        size = pattern.shape[0]
        self._levels, self._top = _levels(pattern)
        if len(self._top) > MOST_DENSE:
            raise Unsuitable(f"{len(self._top):,} of the normal unknowns all depend on each other", None)
        rows, columns = pattern.nonzero()
        places = [(rows.astype(int), columns), (np.arange(size),) * 2, (self._top[:, None], self._top)]
        for level in self._levels:
            starts = level.pivots[level.owners]
            places += [(starts, level.ends), (level.ends, starts), (level.ends[level.first], level.ends[level.second])]
        keys = [row * size + column for row, column in places]
        known = np.unique(np.concatenate([each.ravel() for each in keys]))
        self._count = len(known)
        self._given, self._diagonal, self._dense, *slots = (known.searchsorted(each) for each in keys)
        self._slots = [slots[first : first + 3] for first in range(0, len(slots), 3)]
        self.operations = 200.0 * sum(len(level.first) + 100 for level in self._levels) + len(self._top) ** 3

    def factorise(self, entries: Floats) -> Factored | None:
        """None if the matrix is not clearly positive definite."""
        matrix, inverse = np.zeros((2, self._count))
        matrix[self._given] = entries
        before, ratios = matrix[self._diagonal], []
        for level, (edges, _, pairs) in zip(self._levels, self._slots, strict=True):
            values = matrix[edges]
            ratios.append(values / matrix[self._diagonal[level.pivots]][level.owners])
            np.subtract.at(matrix, pairs, ratios[-1][level.first] * values[level.second])
        pivots = matrix[self._diagonal]
        root, failed = lapack.dpotrf(matrix[self._dense], lower=True)
        pivots[self._top] = root.diagonal() ** 2
        if failed or not (pivots > LEAST_PIVOT * np.abs(before)).all():
            return None
        lower = lapack.dpotri(root, lower=True)[0]
        inverse[self._dense] = lower + np.tril(lower, -1).T
        for level, (edges, mirrored, pairs), ratio in [*zip(self._levels, self._slots, ratios, strict=True)][::-1]:
            across = -np.bincount(level.first, inverse[pairs] * ratio[level.second], len(ratio))
            inverse[edges] = inverse[mirrored] = across
            inverse[self._diagonal[level.pivots]] = 1 / pivots[level.pivots] - level.totals(ratio * across)
        solve, colour = (partial(each, ratios, pivots, root) for each in (self._solve, self._colour))
        return Factored(solve, colour, float(np.log(pivots).sum()), inverse[self._given])

    def _solve(self, ratios: list[Floats], pivots: Floats, root: Floats, right: Floats) -> Floats:
        x, steps = right.copy(), list(zip(self._levels, ratios, strict=True))
        for level, ratio in steps:
            np.subtract.at(x, level.ends, ratio * x[level.pivots][level.owners])
        x[self._top] = lapack.dpotrs(root, x[self._top], lower=True)[0]
        for level, ratio in reversed(steps):
            x[level.pivots] = x[level.pivots] / pivots[level.pivots] - level.totals(ratio * x[level.ends])
        return x

    def _colour(self, ratios: list[Floats], pivots: Floats, root: Floats, noise: Floats) -> Floats:
        x = noise / np.sqrt(pivots)
        x[self._top] = lapack.dtrtrs(root, noise[self._top], lower=True, trans=1)[0]
        for level, ratio in zip(self._levels[::-1], ratios[::-1], strict=True):
            x[level.pivots] -= level.totals(ratio * x[level.ends])
        return x


def unlinked(graph: sparse.csr_array, eligible: Bools) -> Bools:
    """As many of the eligible nodes as share no edge, by the method of Luby (1986). Each node has an edge to itself."""
    ranks, chosen = np.random.default_rng(0).permutation(len(eligible)), np.zeros(len(eligible), dtype=bool)
    while eligible.any():
        standing = np.where(eligible, ranks, len(ranks))
        chosen |= eligible & (standing == np.minimum.reduceat(standing[graph.indices], graph.indptr[:-1]))
        eligible = eligible & (graph @ chosen.astype(float) == 0)
    return chosen


def _levels(graph: sparse.csr_array) -> tuple[list[_Level], Ints]:
    """And the unknowns that are left, of which there is always one."""
    levels, left, pairs = list[_Level](), np.arange(graph.shape[0]), 0
    while len(left) > FEW and graph.nnz < DENSE_SHARE * len(left) ** 2:
        degrees = np.diff(graph.indptr)
        chosen = unlinked(graph, degrees <= max(np.median(degrees), degrees.min() + 2))
        chosen[np.argmax(degrees)] = False
        edges = graph[np.flatnonzero(chosen)][:, np.flatnonzero(~chosen)]
        counts = np.diff(edges.indptr).astype(int)
        if (pairs := pairs + counts @ counts) > MOST_PAIRS + 16 * len(levels[0].ends if levels else edges.indices):
            break
        owners = np.repeat(np.arange(len(counts)), counts)
        sharing = sparse.csr_array(
            (np.ones(len(owners)), owners, np.arange(len(owners) + 1)), (len(owners), len(counts))
        )
        first, second = (sharing @ sharing.T).nonzero()
        levels.append(_Level(left[chosen], owners, left[~chosen][edges.indices], first, second))
        left, rest = left[~chosen], np.flatnonzero(~chosen)
        graph = sparse.csr_array((graph[rest][:, rest] + edges.T @ edges) != 0, dtype=float)
    return levels, left
