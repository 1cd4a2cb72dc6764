"""One generation of ABC: propose, simulate, keep the nearest, weigh."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import InferenceError
from ppl.inference.abc import distance, tempering
from ppl.inference.abc.kernel import Mixture
from ppl.inference.abc.workers import Stopped, Workers
from ppl.inference.protocols import Run, Simulator
from ppl.memory import reserve

BATCH_ROWS, BATCH_CELLS, FIRST_BATCH = 2**14, 2**20, 2**10
TRIAL_ROWS = 2**12  # If all of these first ones are rejected, that is an error.
TRAINING_ROWS, TRAINING_CELLS = 40_000, 2**22  # the noise of a regression biases the last generation
PROPOSALS_PER_SIMULATION = 50  # ends a generation whose proposals nearly all fall outside the prior
WEIGHED_AT_ONCE = 2**8
GRACE_SECONDS = 0.5


@dataclass(frozen=True)
class Particles:
    points: Floats
    numbers: Ints  # which key their random streams
    features: Floats

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Particles":
        return Particles(self.points[rows], self.numbers[rows], self.features[rows])

    def __add__(self, other: "Particles") -> "Particles":
        return Particles(
            np.concatenate([self.points, other.points]),
            np.concatenate([self.numbers, other.numbers]),
            np.concatenate([self.features, other.features]),
        )


@dataclass(frozen=True)
class Generation:
    particles: Particles
    weights: Floats
    gaps: Floats
    draws: Mapping[str, Floats]  # replayed at once: after a request to stop there may be no time
    tolerance: float
    simulations: int
    guide: Floats  # the weights that shape the next proposal
    power: float  # of the ordinary likelihood, in those

    @property
    def distances(self) -> Floats:
        return distance.norms(self.gaps)

    @property
    def ess(self) -> float:
        return float(1 / np.square(self.weights).sum())

    def with_those_of(self, earlier: "Generation", rows: Ints) -> "Generation":
        """Two samples of one posterior as one, each counting by its effective size."""
        carried = earlier.weights[rows] * earlier.weights[rows].sum() / np.square(earlier.weights[rows]).sum()
        weights = np.concatenate([self.weights * self.ess, carried])
        return replace(
            self,
            particles=self.particles + earlier.particles[rows],
            weights=weights / weights.sum(),
            guide=weights / weights.sum(),
            gaps=np.concatenate([self.gaps, earlier.gaps[rows]]),
            draws={name: np.concatenate([values, earlier.draws[name][rows]]) for name, values in self.draws.items()},
        )


class Sampler:
    """Numbers the simulations of one fit and counts them. Nothing here depends on the number of threads."""

    def __init__(self, simulator: Simulator, run: Run, workers: Workers, budget: int, tolerance: float | None) -> None:
        self.simulator, self.run, self.workers, self.budget, self.tolerance = simulator, run, workers, budget, tolerance
        self.chooses_distance = tolerance is None and not simulator.has_distance
        self.proposals = self.simulations = self.rejected = 0
        self.worst_rejected_share = 0.0  # of any generation
        self._width = simulator.size + simulator.observed.size + 2

    def reserve(self, count: int) -> None:
        reserve(8 * 6 * count * self._width, f"{count:,} ABC particles")

    def generation(self, mixture: Mixture | None, count: int, simulations: int, at_least: int = 0) -> Generation:
        """The nearest `count` of so many simulations from the mixture, or else from the prior.

        It ends early once `count` are within the tolerance. Failing that, if `at_least` are, it keeps those alone.
        It gives up where even that is out of the question.
        """
        self.reserve(count)
        began, rejected_before = self.simulations, self.rejected
        gap = self._gap(mixture, min(simulations // 3, simulations // 8 + 4000, simulations - count))
        particles, distances = self._nearest(mixture, gap, count, began + simulations, at_least)
        within = distances <= (self.tolerance or 0)
        if within.sum() >= at_least > 0:
            particles, distances = particles[within], distances[within]
        spent = self.simulations - began
        self.worst_rejected_share = max(self.worst_rejected_share, (self.rejected - rejected_before) / max(spent, 1))
        if not len(particles):
            raise self._all_rejected(spent)
        log_ratios, log_likelihoods = self._log_weights(mixture, particles)
        weights = tempering.normalised(log_ratios + log_likelihoods)
        guide, power = tempering.tempered(log_ratios, log_likelihoods)
        draws, tolerance = self.replay(particles.points, particles.numbers), float(distances.max())
        with np.errstate(over="ignore", invalid="ignore"):
            return Generation(particles, weights, gap(particles.features), draws, tolerance, spent, guide, power)

    def simulate(self, points: Floats, give_up: float = np.inf) -> Particles:
        """One new simulation at each point, less those that were rejected."""
        simulator, seed = self.simulator, self.run.seed
        numbers = np.arange(self.simulations, self.simulations + len(points))
        features = np.empty((len(points), simulator.observed.size))

        def fill(rows: slice) -> None:
            features[rows] = simulator.simulate(points[rows], seed, numbers[rows], give_up)

        self.workers.map(fill, len(points))
        particles, finite = Particles(points, numbers, features), np.isfinite(features)
        if not finite.all():
            particles = particles[np.asarray(finite.all(axis=1))]
        self.simulations += len(points)
        self.rejected += len(points) - len(particles)
        return particles

    def replay(self, points: Floats, numbers: Ints) -> dict[str, Floats]:
        def some(rows: slice) -> dict[str, Floats]:
            return self.simulator.replay(points[rows], self.run.seed, numbers[rows])

        self.workers.check()
        first = some(slice(1))
        reserve(3 * len(points) * sum(values.nbytes for values in first.values()), f"{len(points):,} ABC draws")
        parts = self.workers.map(some, len(points))
        return {name: np.concatenate([part[name] for part in parts]) for name in first}

    def _gap(self, mixture: Mixture | None, affordable: int) -> distance.Gap:
        if not self.chooses_distance or affordable == 0:
            return distance.plain(self.simulator.observed)
        # Training simulations never become particles: a regression flatters the rows that it was fitted to.
        rows = min(affordable, TRAINING_ROWS, max(FIRST_BATCH, TRAINING_CELLS // self._width))
        training = self._batch(mixture and replace(mixture, prior_share=0), rows)  # far draws would steer the fit
        with np.errstate(over="ignore", invalid="ignore"):
            return distance.chosen(self.simulator, training.points, training.features)

    def _nearest(
        self, mixture: Mixture | None, gap: distance.Gap, count: int, end: int, at_least: int
    ) -> tuple[Particles, Floats]:
        """Distances count as no less than the tolerance and ties go to the earliest, so all within it fare alike."""
        floor, cutoff, began = self.tolerance or 0.0, np.inf, self.simulations
        last_proposal = self.proposals + PROPOSALS_PER_SIMULATION * (end - began)
        kept, distances, hits = self.simulate(np.empty((0, self.simulator.size))), np.empty(0), 0
        while hits < count and self.simulations < end and self.proposals < last_proposal:
            spent = self.simulations - began
            if self.tolerance is not None and len(kept) == count and _is_hopeless(hits, at_least, spent, end - began):
                break
            needed = (count - hits) * spent // (hits + 1) + FIRST_BATCH // 4 if spent else max(count, FIRST_BATCH)
            rows = min(needed, end - self.simulations, BATCH_ROWS, max(64, BATCH_CELLS // self._width))
            try:
                batch = self._batch(mixture, rows, np.inf if self.chooses_distance else cutoff)
            except Stopped:
                if mixture is not None or not len(kept):
                    raise
                self.workers.allow(GRACE_SECONDS)  # to replay what there is, since no generation came before
                break
            with np.errstate(over="ignore", invalid="ignore"):
                fresh = np.maximum(distance.norms(gap(batch.features)), floor)
            nearer = np.flatnonzero(fresh < cutoff if len(kept) == count else fresh <= cutoff)
            kept, distances = kept + batch[nearer], np.concatenate([distances, fresh[nearer]])
            if len(kept) >= count:
                best = np.sort(distances.argsort(kind="stable")[:count])
                kept, distances = kept[best], distances[best]
                cutoff = distances.max()
            hits = int(np.count_nonzero(distances <= floor))
            self.run.progress("simulating", self.simulations, self.budget)
        return kept, distances

    def _batch(self, mixture: Mixture | None, rows: int, give_up: float = np.inf) -> Particles:
        is_first = self.simulations == 0
        if is_first and rows > TRIAL_ROWS:
            return self._batch(mixture, TRIAL_ROWS) + self._batch(mixture, rows - TRIAL_ROWS)
        batch = self.simulate(self._propose(mixture, rows), give_up)
        if is_first and not len(batch):
            raise self._all_rejected(rows)
        return batch

    def _propose(self, mixture: Mixture | None, rows: int) -> Floats:
        """Up to so many points. One outside the prior is dropped with its parent, which only rescales the mixture."""
        simulator, first = self.simulator, self.proposals
        self.proposals += rows
        generator = np.random.default_rng([self.run.seed, first])
        points = np.empty((rows, simulator.size)) if mixture is None else mixture.draw(rows, generator)
        chosen = np.flatnonzero(generator.random(rows) < (1 if mixture is None else mixture.prior_share))
        if len(chosen):
            fresh = simulator.from_prior(self.run.seed, first + chosen)
            # An integer is spread over its unit cell, or a population that agreed on it could never leave it.
            cells = np.floor(fresh[:, simulator.discrete])
            fresh[:, simulator.discrete] = cells + generator.random(cells.shape)
            points[chosen] = fresh
        usable = np.isfinite(points).all(axis=1) if mixture is None else np.isfinite(simulator.log_prior(points))
        if mixture is None:
            failures = rows - int(np.count_nonzero(usable))
            self.simulations += failures
            self.rejected += failures
        return points.compress(usable, axis=0)

    def _log_weights(self, mixture: Mixture | None, particles: Particles) -> tuple[Floats, Floats]:
        """Their two parts: the prior over the proposal, and the ordinary likelihood."""
        simulator, points = self.simulator, particles.points
        log_weights = np.zeros(len(points)) if mixture is None else simulator.log_prior(points).copy()
        log_likelihoods = np.zeros(len(points))
        for start in range(0, len(points), WEIGHED_AT_ONCE):
            rows = slice(start, start + WEIGHED_AT_ONCE)
            if mixture:
                self.workers.check()
                log_weights[rows] -= mixture.log_density(points[rows], log_weights[rows])
            if simulator.has_likelihood:
                log_likelihoods[rows] = simulator.log_likelihood(points[rows], self.run.seed, particles.numbers[rows])
        if not np.isfinite((log_weights + log_likelihoods).max()):
            message = "the likelihood of the other data is zero in every simulation that came near"
            raise InferenceError("all-simulations-rejected", message, hint="widen the priors, or raise `simulations`")
        return log_weights, log_likelihoods

    def _all_rejected(self, count: int) -> Exception:
        return self.simulator.why_rejected() or InferenceError(
            "all-simulations-rejected",
            f"none of {count:,} simulations gave finite values",
            hint="look for an overflow or a division by zero in the simulator and its summary, or narrow the priors",
        )


def _is_hopeless(hits: int, wanted: int, spent: int, allowed: int) -> bool:
    """Even the highest likely rate of hits would fall short. A tenth is spent regardless, on a nearer answer."""
    return 10 * spent >= allowed and (hits + 4 * hits**0.5 + 8) * allowed < wanted * spent
