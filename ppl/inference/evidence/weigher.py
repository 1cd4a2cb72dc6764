"""Draws from the prior with their likelihoods, and the densities between the prior and the posterior."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from ppl.arrays import Floats
from ppl.blas import OneThread
from ppl.errors import Error
from ppl.inference.protocols import Density, Run

# Work is counted in rough processor cycles, as it is for Markov chains.
OPERATIONS_PER_CYCLE, EACH_ROW, EACH_VALUE = 8, 150, 40
BUDGET = 2e10  # past it, `draws` grows no further
CHUNK_WORK = 5e6  # for one thread at a time
BATCH_WORK, BATCH_VALUES = 2e8, 2**20  # the most for one batch of prior draws
LEAST_ESS = 400
RARE = 0.002  # a share of the draws that is too small to matter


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
        self.row_work = model.cost / OPERATIONS_PER_CYCLE + EACH_ROW + EACH_VALUE * model.size
        self.batch = max(1, int(min(BATCH_WORK / self.row_work, BATCH_VALUES / model.size)))
        self.evaluations = self.gradients = 0
        self._threads, self._drawn = threads, 0
        # For the lower and the upper end of each coordinate: the draws that were rounded to it, and the nearest other.
        self._lost, self._reach = np.zeros((2, model.size)), np.zeros((2, model.size))

    @property
    def work(self) -> float:
        return (self.evaluations + self.gradients) * self.row_work

    def draw(self, count: int) -> tuple[Floats, Floats, Floats]:
        """Points, and what `weigh` gives for them."""
        self.run.check()
        points = self.model.from_prior(count, int(self.random.integers(2**63)))
        assert points is not None
        self._drawn += count
        if (is_lost := np.isinf(points)).any():
            outward = np.stack([-points, points])
            self._lost += (outward == np.inf).sum(axis=1)
            self._reach = np.fmax(self._reach, np.fmax.reduce(np.where(is_lost, 0, outward), axis=1))
        return points, *self.weigh(points)

    def weigh(self, points: Floats) -> tuple[Floats, Floats]:
        """The log-prior and the log-likelihood. The latter is -inf wherever the posterior has no density."""

        def both(rows: Floats) -> tuple[Floats, Floats]:
            prior, likelihood = self.model.prior.log_density(rows), np.full(len(rows), -np.inf)
            inside = slice(None) if np.isfinite(prior).all() else np.isfinite(prior)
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
            return prior, np.where(np.isfinite(prior), joint - prior, -np.inf), slopes

        self.gradients += len(points)
        prior, likelihood, slopes = self._in_chunks(all_three, points)
        return prior, likelihood, slopes

    def why_zero(self) -> Error:
        points = self.draw(min(self.batch, 100))[0]
        return self.model.why_zero(np.nan_to_num(points, posinf=0, neginf=0))

    def rounding_problems(self, points: Floats, weights: Floats | None = None) -> list[str]:
        """Draws that were rounded to an end of their support have no weight. That is wrong if the posterior is near."""
        for side, position in np.argwhere(self._lost > RARE * self._drawn).tolist():
            is_near = (2 * side - 1) * points[:, position] > self._reach[side, position] / 2
            if np.average(is_near, weights=weights) > RARE:
                return [
                    f"{self._lost[side, position] / self._drawn:.0%} of the prior of {self.model.coordinate(position)} "
                    "lies too near a limit for floating-point numbers, and the data do not rule that part out. It "
                    "is missing from the draws and the evidence. Use a less extreme prior."
                ]
        return []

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


def log_sum(values: Floats) -> float:
    top = values.max(initial=-np.inf)
    return float(top + np.log(np.exp(values - top).sum()) if np.isfinite(top) else top)
