"""One generation of ABC: propose, simulate, keep the nearest, weigh."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.errors import Error, InferenceError, ModelError
from ppl.evaluate.faults import Tally
from ppl.inference.abc import distance, tempering
from ppl.inference.abc.distance import EVERYWHERE, Region
from ppl.inference.abc.kernel import Mixture, proposals
from ppl.inference.abc.particles import Generation, Particles
from ppl.inference.abc.workers import Workers
from ppl.inference.protocols import FAR, Run, Simulator
from ppl.memory import reserve

BATCH_ROWS, BATCH_CELLS, FIRST_BATCH = 2**16, 2**21, 2**10
HALVED_ROWS = 2**13  # so many proposals are made in two halves. More and smaller pieces would only contend for Python
TRIAL_ROWS = 2**12  # If all of these first ones are rejected, that is an error.
EXTERNAL_ROWS, EXTERNAL_BLOCKS, EXTERNAL_TRIAL = 512, 16, 64  # Python may be slow, so its batches are small.
TRAINING_ROWS, TRAINING_CELLS = 40_000, 2**22  # the noise of a regression biases the last generation
PROPOSALS_PER_SIMULATION = 50  # ends a generation whose proposals nearly all fall outside the prior
WEIGHED_AT_ONCE = 2**8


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
        self._carried = external.carried if external else 0
        self._width = simulator.size + simulator.observed.size + self._carried + 2
        points, features, carried = (np.empty((0, n)) for n in (simulator.size, simulator.observed.size, self._carried))
        self._nothing = Particles(points, np.empty(0, int), features, carried)
        self._most_rows = max(EXTERNAL_ROWS, EXTERNAL_BLOCKS * external.block) if external else BATCH_ROWS
        self._trial_rows = max(EXTERNAL_TRIAL, external.block) if external else TRIAL_ROWS

    def reserve(self, count: int) -> None:
        reserve(8 * 6 * count * self._width, f"{count:,} ABC particles")

    def set_mark(self, search: Search | None) -> None:
        self.mark = Mark(self._counts, self.worst_rejected_share, self.simulator.faults.tallies(), search)
        self.on_mark()

    def go_on_from(self, mark: Mark) -> None:
        """The next call of `generation` must be the one that was under way, if any was."""
        self.proposals, self.simulations, self.rejected = vars(mark.counts).values()
        self.mark, self.worst_rejected_share = mark, mark.worst_rejected_share
        self.simulator.faults.add(mark.faults)

    def generation(self, mixture: Mixture | None, count: int, simulations: int, at_least: int = 0) -> Generation:
        """The nearest `count` of so many simulations from the mixture, or else from the prior.

        It ends early once `count` are within the tolerance. Failing that, if `at_least` are, it keeps those alone.
        It gives up where even that is out of the question.
        """
        self.reserve(count)
        search = self.mark.search or Search(self._counts, None, self._nothing, self._nothing, np.empty(0))
        search = self._train(search, mixture, min(simulations // 3, simulations // 8 + 4000, simulations - count))
        gap, began = self._gap(search.training), search.began
        search = self._nearest(search, mixture, gap, count, began.simulations + simulations, at_least)
        particles, distances = search.kept, search.distances
        within = distances <= (self.tolerance or 0)
        if within.sum() >= at_least > 0:
            particles, distances = particles[within], distances[within]
        spent = self.simulations - began.simulations
        self.worst_rejected_share = max(self.worst_rejected_share, (self.rejected - began.rejected) / max(spent, 1))
        if not len(particles):
            raise self._all_rejected(spent)
        return self._weighed(mixture, particles, gap, float(distances.max()), spent)

    def so_far(self, count: int) -> Generation | None:
        """The nearest simulations of a first generation that is not finished."""
        if not (search := self.mark.search) or not len(particles := search.kept or search.training):
            return None
        gap = self._gap(search.training)
        with np.errstate(over="ignore", invalid="ignore"):
            distances = np.maximum(distance.norms(gap(particles.features)), self.tolerance or 0)
        best = np.sort(distances.argsort(kind="stable")[:count])
        return self._weighed(None, particles[best], gap, float(distances[best].max()), self.mark.counts.simulations)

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
        return self._nothing.followed_by([particles for particles, _ in parts])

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
    def _counts(self) -> Counts:
        return Counts(self.proposals, self.simulations, self.rejected)

    def _train(self, search: Search, mixture: Mixture | None, affordable: int) -> Search:
        """Training simulations never become particles: a regression flatters the rows that it was fitted to."""
        if search.trained:
            return search
        rows = min(affordable, TRAINING_ROWS, max(FIRST_BATCH, TRAINING_CELLS // self._width)) * self.chooses_distance
        mixture = mixture and replace(mixture, prior_share=0)  # far draws would steer the fit
        while (left := search.began.proposals + rows - self.proposals) > 0:
            search = replace(search, training=search.training + self._batch(mixture, min(left, self._most_rows)))
            self._reached(search)
        return replace(search, trained=self._counts)

    def _gap(self, training: Particles) -> distance.Gap:
        if not len(training):
            return distance.plain(self.simulator.observed)
        with np.errstate(over="ignore", invalid="ignore"):
            return distance.chosen(self.simulator, training.points, training.features)

    def _nearest(
        self, search: Search, mixture: Mixture | None, gap: distance.Gap, count: int, end: int, at_least: int
    ) -> Search:
        """Distances count as no less than the tolerance and ties go to the earliest, so all within it fare alike."""
        floor, began = self.tolerance or 0.0, search.trained or search.began
        last_proposal = began.proposals + PROPOSALS_PER_SIMULATION * (end - began.simulations)
        while self.simulations < end and self.proposals < last_proposal:
            kept, distances, spent = search.kept, search.distances, self.simulations - began.simulations
            hits, is_full = int(np.count_nonzero(distances <= floor)), len(kept) == count
            is_hopeless = self.tolerance is not None and _is_hopeless(hits, at_least, spent, end - began.simulations)
            if hits >= count or (is_full and is_hopeless):
                break
            cutoff = distances.max() if is_full else np.inf
            needed = (count - hits) * spent // (hits + 1) + FIRST_BATCH // 4 if spent else max(count, FIRST_BATCH)
            needed = min(needed, max(8 * FIRST_BATCH, 2 * spent)) if spent else needed  # while the cutoff is loose
            rows = min(needed, end - self.simulations, self._most_rows, max(64, BATCH_CELLS // self._width))
            batch = self._batch(mixture, rows, Region(gap, cutoff))
            with np.errstate(over="ignore", invalid="ignore"):
                fresh = np.maximum(distance.norms(gap(batch.features)), floor)
            nearer = np.flatnonzero(fresh < cutoff if is_full else fresh <= cutoff)
            kept, distances = kept + batch[nearer], np.concatenate([distances, fresh[nearer]])
            if len(kept) > count:
                best = np.sort(distances.argsort(kind="stable")[:count])
                kept, distances = kept[best], distances[best]
            self._reached(search := replace(search, kept=kept, distances=distances))
        return search

    def _reached(self, search: Search) -> None:
        self.set_mark(search)
        self.run.progress("simulating", self.simulations, self.budget)

    def _batch(self, mixture: Mixture | None, rows: int, region: Region = EVERYWHERE) -> Particles:
        is_first = self.simulations == 0
        if is_first and rows > self._trial_rows:
            return self._batch(mixture, self._trial_rows) + self._batch(mixture, rows - self._trial_rows)
        batch = self.simulate(self._propose(mixture, rows), region)
        if is_first and not len(batch):
            error = self._all_rejected(rows)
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

    def _weighed(
        self, mixture: Mixture | None, particles: Particles, gap: distance.Gap, tolerance: float, spent: int
    ) -> Generation:
        log_ratios, log_likelihoods = self._log_weights(mixture, particles)
        weights = tempering.normalised(log_ratios + log_likelihoods)
        guide, power = tempering.tempered(log_ratios, log_likelihoods)
        draws = self.draws_of(particles)
        with np.errstate(over="ignore", invalid="ignore"):
            return Generation(particles, weights, gap(particles.features), draws, tolerance, spent, guide, power)

    def _log_weights(self, mixture: Mixture | None, particles: Particles) -> tuple[Floats, Floats]:
        """Their two parts: the prior over the proposal, and the ordinary likelihood."""
        simulator, points = self.simulator, particles.points
        log_weights = np.zeros(len(points)) if mixture is None else simulator.log_prior(points).copy()
        log_likelihoods = self.log_likelihoods(particles)
        for start in range(0, len(points), WEIGHED_AT_ONCE):
            rows = slice(start, start + WEIGHED_AT_ONCE)
            if mixture:
                self.workers.check()
                log_weights[rows] -= mixture.log_density(points[rows], log_weights[rows])
        if not np.isfinite((log_weights + log_likelihoods).max()):
            message = "the likelihood of the other data is zero in every simulation that came near"
            raise InferenceError("all-simulations-rejected", message, hint="widen the priors, or raise `simulations`")
        return log_weights, log_likelihoods

    def _all_rejected(self, count: int) -> Error:
        return self.simulator.why_rejected() or InferenceError(
            "all-simulations-rejected",
            f"none of {count:,} simulations gave finite values",
            hint="look for an overflow or a division by zero in the simulator and its summary, or narrow the priors",
        )


def _is_hopeless(hits: int, wanted: int, spent: int, allowed: int) -> bool:
    """Even the highest likely rate of hits would fall short. A tenth is spent regardless, on a nearer answer."""
    return 10 * spent >= allowed and (hits + 4 * hits**0.5 + 8) * allowed < wanted * spent
