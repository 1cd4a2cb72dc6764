"""Draws from the prior with their likelihoods, and the densities between the prior and the posterior."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from ppl.arrays import Floats
from ppl.blas import OneThread
from ppl.errors import Error
from ppl.inference.evidence.edges import Edges
from ppl.inference.protocols import Density, Run
from ppl.results.weights import log_sums

# Work is counted in rough processor cycles, as it is for Markov chains.
OPERATIONS_PER_CYCLE, EACH_ROW, EACH_VALUE = 8, 150, 40
BUDGET = 2e10  # past it, `draws` grows no further
CHUNK_WORK = 5e6  # for one thread at a time
BATCH_WORK, BATCH_VALUES = 2e8, 2**20  # the most for one batch of prior draws
BLOCK_VALUES = 2**22  # the most that NumPy works on between two looks at `run.stop`, and that a stopped run keeps
LEAST_ESS = 400
EDGE_DRAWS = 4000


class FromPrior(Density, Protocol):
    """A density that is a prior times a likelihood. Every `observe` and `factor` counts as likelihood."""

    @property
    def prior(self) -> Density:
        """The density of `from_prior`, whose only NaN are whole rows."""

    @property
    def has_probabilities(self) -> bool:
        """The data are discrete and there is no `factor`, so the likelihood is at most 1."""


class Weigher:
    def __init__(self, model: FromPrior, run: Run, threads: Executor) -> None:
        self.model, self.run, self.random = model, run, np.random.default_rng(run.seed)
        self.row_work, self.batch = row_work(model), batch_size(model)
        self.evaluations = self.gradients = 0
        self._threads = threads
        self.edges = Edges(self._from_prior(min(self.batch, EDGE_DRAWS)), model)

    @property
    def work(self) -> float:
        return (self.evaluations + self.gradients) * self.row_work

    def draw(self, count: int) -> tuple[Floats, Floats, Floats]:
        """Points, and what `weigh` gives for them."""
        points = self._from_prior(count)
        return points, *self.weigh(points)

    def weigh(self, points: Floats) -> tuple[Floats, Floats]:
        """The log-prior and the log-likelihood. The latter is -inf wherever the posterior has no density."""

        def both(rows: Floats) -> tuple[Floats, Floats]:
            prior, likelihood = self.model.prior.log_density(rows), np.full(len(rows), -np.inf)
            is_inside = np.isfinite(prior) & ~self.edges.is_beyond(rows)
            inside = slice(None) if is_inside.all() else is_inside
            likelihood[inside] = self.model.log_density(rows[inside]) - prior[inside]
            return prior, likelihood

        self.evaluations += len(points)
        prior, likelihood = self._in_chunks(both, points)
        return prior, likelihood

    def slopes(self, points: Floats, power: float) -> tuple[Floats, Floats, Floats]:
        """What `weigh` gives, and the gradient with the likelihood raised to that power. It is 0 if not finite."""

        def all_three(rows: Floats) -> tuple[Floats, Floats, Floats]:
            prior, prior_slopes = self.model.prior.value_and_gradient(rows)
            joint, joint_slopes = self.model.value_and_gradient(rows)
            slopes = (1 - power) * prior_slopes + power * joint_slopes
            slopes[~np.isfinite(slopes.sum(axis=1) + prior + joint)] = 0
            return prior, np.where(np.isfinite(prior) & ~self.edges.is_beyond(rows), joint - prior, -np.inf), slopes

        self.gradients += len(points)
        prior, likelihood, slopes = self._in_chunks(all_three, points)
        return prior, likelihood, slopes

    def why_zero(self) -> Error:
        points = self._from_prior(min(self.batch, 100))
        return self.model.why_zero(np.nan_to_num(points, posinf=0, neginf=0))

    def _from_prior(self, count: int) -> Floats:
        self.run.check()
        points = self.model.from_prior(count, int(self.random.integers(2**63)))
        assert points is not None
        return points

    def _in_chunks(self, function: Callable[[Floats], tuple[Floats, ...]], points: Floats) -> tuple[Floats, ...]:
        def chunk(rows: Floats) -> tuple[Floats, ...]:
            self.run.check()
            with np.errstate(all="ignore"):
                return function(rows)

        count = min(len(points), int(len(points) * self.row_work / CHUNK_WORK))
        if count < 2:
            return chunk(points)
        results = self._threads.map(chunk, np.array_split(points, count))
        return tuple(np.concatenate(each) for each in zip(*results, strict=True))


@contextmanager
def weighing(model: FromPrior, run: Run) -> Iterator[Weigher]:
    """Wild proposals overflow as a matter of course, and are then refused."""
    with ThreadPoolExecutor(run.cores) as threads, OneThread(), np.errstate(all="ignore"):
        yield Weigher(model, run, threads)


def row_work(density: Density) -> float:
    return density.cost / OPERATIONS_PER_CYCLE + EACH_ROW + EACH_VALUE * density.size


def batch_size(density: Density) -> int:
    return max(1, int(min(BATCH_WORK / row_work(density), BATCH_VALUES / density.size)))


def log_sum(values: Floats) -> float:
    return float(log_sums(values, 0))
