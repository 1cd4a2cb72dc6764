"""Proposes points and simulates at them, and keeps the count that numbers their random streams."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.errors import Error, InferenceError, ModelError
from ppl.evaluate.faults import Tally
from ppl.inference.abc.distance import EVERYWHERE, Region
from ppl.inference.abc.kernel import Mixture, proposals
from ppl.inference.abc.particles import Particles
from ppl.inference.abc.workers import Workers
from ppl.inference.protocols import FAR, Run, Simulator
from ppl.memory import reserve

BATCH_ROWS = 2**16
HALVED_ROWS = 2**13  # so many proposals are made in two halves. More and smaller pieces would only contend for Python
TRIAL_ROWS = 2**12  # If all of these first ones are rejected, that is an error.
EXTERNAL_ROWS, EXTERNAL_BLOCKS, EXTERNAL_TRIAL = 512, 16, 64  # Python may be slow, so its batches are small.


@dataclass(frozen=True)
class Counts:
    proposals: int = 0
    simulations: int = 0
    rejected: int = 0


@dataclass(frozen=True)
class Search:
    """A generation that is under way."""

    began: Counts
    trained: Counts | None  # once the training simulations are all there
    training: Particles
    kept: Particles
    distances: Floats


@dataclass(frozen=True)
class Mark:
    """All that a sampler knows between two batches."""

    counts: Counts
    worst_rejected_share: float
    faults: tuple[Tally, ...]
    search: Search | None


class Sampler:
    """Numbers the simulations of one fit and counts them. Nothing here depends on the number of workers."""

    def __init__(self, simulator: Simulator, run: Run, workers: Workers, budget: int, tolerance: float | None) -> None:
        self.simulator, self.run, self.workers, self.budget, self.tolerance = simulator, run, workers, budget, tolerance
        self.chooses_distance = tolerance is None and not simulator.has_distance
        self.proposals = self.simulations = self.rejected = 0
        self.worst_rejected_share = 0.0  # of any generation
        self.mark = Mark(Counts(), 0.0, (), None)
        self.on_mark: Callable[[], None] = lambda: None
        external = simulator.external
        widths = simulator.size, simulator.observed.size, external.carried if external else 0
        points, features, carried = (np.empty((0, each)) for each in widths)
        self.width = sum(widths) + 2  # of a particle, with its number and its distance
        self.nothing = Particles(points, np.empty(0, int), features, carried)
        self.most_rows = max(EXTERNAL_ROWS, EXTERNAL_BLOCKS * external.block) if external else BATCH_ROWS
        self._trial_rows = max(EXTERNAL_TRIAL, external.block) if external else TRIAL_ROWS

    def reserve(self, count: int) -> None:
        reserve(8 * 6 * count * self.width, f"{count:,} ABC particles")

    def set_mark(self, search: Search | None) -> None:
        self.mark = Mark(self.counts, self.worst_rejected_share, self.simulator.faults.tallies(), search)
        self.on_mark()

    def go_on_from(self, mark: Mark) -> None:
        """The next generation must be the one that was under way, if any was."""
        self.proposals, self.simulations, self.rejected = vars(mark.counts).values()
        self.mark, self.worst_rejected_share = mark, mark.worst_rejected_share
        self.simulator.faults.add(mark.faults)

    def simulate(self, points: Floats, region: Region = EVERYWHERE) -> Particles:
        """One new simulation at each point, less those rejected. Each thread drops what is outside the region."""
        numbers, width = np.arange(self.simulations, self.simulations + len(points)), self.simulator.observed.size

        def screened(some: slice, results: Floats) -> tuple[Particles, int]:
            rows = np.flatnonzero(results[:, 0] != FAR)
            features = results[rows, :width]
            finite = np.isfinite(features).all(axis=1)
            kept = rows[finite & region.may_hold(features)]
            particles = Particles(points[some][kept], numbers[some][kept], results[kept, :width], results[kept, width:])
            return particles, len(rows) - int(np.count_nonzero(finite))

        give_up = np.inf if self.chooses_distance else region.radius
        parts = self.workers.simulate(self.simulator, points, numbers, give_up, screened)
        self.simulations += len(points)
        self.rejected += sum(rejected for _, rejected in parts)
        return self.nothing.followed_by([particles for particles, _ in parts])

    def log_likelihoods(self, particles: Particles) -> Floats:
        """Of the ordinary terms, in these simulations."""
        simulator, points, numbers = self.simulator, particles.points, particles.numbers
        if simulator.external:
            return simulator.external.unpack(particles.carried)[0]
        if not simulator.has_likelihood or not len(particles):
            return np.zeros(len(particles))
        seed = self.run.seed
        parts = self.workers.map(lambda rows: simulator.log_likelihood(points[rows], seed, numbers[rows]), len(points))
        return np.concatenate(parts)

    def draws_of(self, particles: Particles) -> dict[str, Floats]:
        external = self.simulator.external
        return external.unpack(particles.carried)[1] if external else self.replay(particles.points, particles.numbers)

    def replay(self, points: Floats, numbers: Ints) -> dict[str, Floats]:
        def some(rows: slice) -> dict[str, Floats]:
            return self.simulator.replay(points[rows], self.run.seed, numbers[rows])

        self.workers.check()
        first = some(slice(1))
        reserve(3 * len(points) * sum(values.nbytes for values in first.values()), f"{len(points):,} ABC draws")
        parts = self.workers.map(some, len(points))
        return {name: np.concatenate([part[name] for part in parts]) for name in first}

    @property
    def counts(self) -> Counts:
        return Counts(self.proposals, self.simulations, self.rejected)

    def batch(self, mixture: Mixture | None, rows: int, region: Region = EVERYWHERE) -> Particles:
        """The simulations of so many proposals, from the mixture or else the prior."""
        is_first = self.simulations == 0
        if is_first and rows > self._trial_rows:
            return self.batch(mixture, self._trial_rows) + self.batch(mixture, rows - self._trial_rows)
        batch = self.simulate(self._propose(mixture, rows), region)
        if is_first and not len(batch):
            error = self.all_rejected(rows)
            if error.code == "simulator-failed":
                message = f"all of the first {rows} simulations failed: {error.message}"
                raise ModelError(error.code, message, error.place, error.hint)
            if not self.simulator.external:  # whose trial is too short to tell a rare condition from an impossible one
                raise error
        return batch

    def _propose(self, mixture: Mixture | None, rows: int) -> Floats:
        """Up to so many points, made in pieces that do not depend on the number of threads."""
        edges = [self.proposals + each for each in ((0, rows) if rows < HALVED_ROWS else (0, rows // 2, rows))]
        propose = partial(proposals, self.simulator, mixture, self.run.seed)
        points = np.concatenate(self.workers.each(self.simulator, propose, list(map(range, edges, edges[1:]))))
        self.proposals += rows
        if mixture is None:  # a draw from the prior that fails is a simulation rejected
            self.simulations += rows - len(points)
            self.rejected += rows - len(points)
        return points

    def all_rejected(self, count: int) -> Error:
        return self.simulator.why_rejected() or InferenceError(
            "all-simulations-rejected",
            f"none of {count:,} simulations gave finite values",
            hint="look for an overflow or a division by zero in the simulator and its summary, or narrow the priors",
        )
