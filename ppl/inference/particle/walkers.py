"""Particle marginal Metropolis-Hastings (Andrieu, Doucet and Holenstein 2010).

A sweep makes two proposals, whose filters run in one call: a step from where the chain is, and a leap to a point
drawn from a Student's t that was fitted to the posterior. Leaps mix far better where that fit is fair.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ppl.arrays import Floats
from ppl.inference.particle.protocols import Filter
from ppl.inference.particle.runs import STREAMS, together
from ppl.inference.protocols import Run

FREEDOM = 5  # of the leaps
WANTED_ACCEPTANCE = 0.3  # of steps, while the current estimate is renewed
SLICE = 50  # draws


@dataclass(frozen=True)
class Proposals:
    steps: Floats  # a root of the covariance of a step of unit length
    centre: Floats
    leaps: Floats  # and of the scale matrix of the leaps

    @cached_property
    def _whitening(self) -> Floats:
        return np.asarray(np.linalg.inv(self.leaps))

    def log_leap(self, point: Floats) -> float:
        offset = self._whitening @ (point - self.centre)
        return -0.5 * (FREEDOM + len(point)) * math.log1p(float(offset @ offset) / FREEDOM)


@dataclass(frozen=True)
class Trace:
    """Each is (chain, draw, ...)."""

    points: Floats
    heights: Floats  # the estimate of the log-density
    acceptance: Floats
    draws: Floats

    def __len__(self) -> int:
        return int(self.points.shape[1])

    def part(self, kept: slice) -> "Trace":
        return Trace(*(each[:, kept] for each in vars(self).values()))

    def followed_by(self, more: "Trace") -> "Trace":
        return Trace(*map(np.hstack, zip(vars(self).values(), vars(more).values(), strict=True)))


class Walker:
    """One chain. It has its own random numbers, so the number of threads cannot change a draw."""

    def __init__(self, model: Filter, seed: int, number: int, point: Floats) -> None:
        self._model, self._seed, self._generator = model, seed, np.random.default_rng([seed, 1, number])
        self.point, self.height, self.draw = point, -math.inf, np.full(model.width, np.nan)
        self.length, self.done = 1.0, 0

    def sweep(self, proposals: Proposals, particles: int, adapting: bool) -> float:
        """Gives the chance of acceptance. While adapting, the leap is to the same point, and is always taken.

        That is not exact, but a chain cannot then stick at a lucky estimate, and so shrink its steps to nothing.
        """
        random, size = self._generator, len(self.point)
        normal = random.standard_normal((2, size))
        step = self.point + self.length * (proposals.steps @ normal[0])
        leap = proposals.centre + proposals.leaps @ normal[1] * math.sqrt(FREEDOM / random.chisquare(FREEDOM))
        points = np.array([step, self.point if adapting else leap])
        found = self._model.run(points, particles, self._seed, random.integers(STREAMS, size=2))

        def offer(row: int, log_odds: float) -> float:
            height = float(found.log_density[row])
            chance = math.exp(min(0.0, height - self.height + log_odds)) if height > -math.inf else 0.0
            if random.random() < chance:
                self.point, self.height, self.draw = points[row], height, found.draws[row]
            return chance

        if not adapting:
            chance = offer(0, 0.0)
            return (chance + offer(1, proposals.log_leap(self.point) - proposals.log_leap(leap))) / 2
        offer(1, math.inf)
        chance = offer(0, 0.0)
        self.length *= math.exp(3 * (chance - WANTED_ACCEPTANCE) / (9 + self.done) ** 0.6)
        return chance


class Walkers:
    def __init__(self, model: Filter, run: Run, starts: Floats) -> None:
        self.model, self.run, self.count = model, run, len(starts)
        self.members = [Walker(model, run.seed, number, point) for number, point in enumerate(starts)]
        self.sweeps = -(-model.size // 2)  # in each draw
        self.runs, self.work = 0, 0.0

    def work_per_draw(self, particles: int) -> float:
        return 2 * self.count * self.sweeps * particles * self.model.cost

    def advance(self, length: int, proposals: Proposals, particles: int, stage: str, adapting: bool = False) -> Trace:
        """Make that many draws in each chain, or fewer if the run is stopped."""
        model, run = self.model, self.run
        trace = Trace(*(np.empty((self.count, length, *each)) for each in ([model.size], [], [], [model.width])))

        def walk(chain: int, until: int) -> None:
            walker = self.members[chain]
            while walker.done < until and not run.stop.is_set():
                chances = [walker.sweep(proposals, particles, adapting) for _ in range(self.sweeps)]
                at = chain, walker.done
                trace.points[at], trace.heights[at], trace.draws[at] = walker.point, walker.height, walker.draw
                trace.acceptance[at] = sum(chances) / self.sweeps
                walker.done += 1

        def report(_: int) -> None:
            run.progress(stage, sum(each.done for each in self.members) / self.count, length)

        for walker in self.members:
            walker.done = 0
        # In slices, so that with fewer cores than chains a stop finds draws in all of them.
        for until in range(SLICE, length + SLICE, SLICE):
            if not run.stop.is_set():
                together(run, [partial(walk, chain, min(until, length)) for chain in range(self.count)], report)
        self.runs += 2 * self.count * self.sweeps * length
        self.work += length * self.work_per_draw(particles)
        return trace.part(slice(min(each.done for each in self.members)))
