"""Metropolis-Hastings on an estimated likelihood, in which a chain keeps its estimate until it moves."""

from collections.abc import Sequence

import numpy as np

from ppl.arrays import Floats
from ppl.inference.abc import linear
from ppl.inference.abc.distance import Gap
from ppl.inference.abc.kernel import Mixture
from ppl.inference.abc.particles import Particles
from ppl.inference.abc.sampler import Sampler
from ppl.inference.synthetic.likelihood import estimate

STREAM = 2**62  # sets these random numbers apart from the pilot's


class Chains:
    """They step together, so that one batch of simulations serves them all."""

    def __init__(self, sampler: Sampler, gap: Gap, batch: int, starts: Particles) -> None:
        self.sampler, self.gap, self.batch, self.current = sampler, gap, batch, starts
        self.heights = np.full(len(starts), -np.inf)  # so the first possible proposal is taken
        self.moves = self.proposals = 0
        self._generator = np.random.default_rng([sampler.run.seed, STREAM])

    def sweep(self, mixtures: Sequence[Mixture]) -> Particles:
        """A random step shaped like the first mixture, then an independent jump from each. Jumps cross modes."""
        simulator, generator, count = self.sampler.simulator, self._generator, len(self.current)
        rank = len(mixtures[0].from_white)
        # Some steps are much shorter, in case the posterior is narrower than the mixture knows.
        lengths = 2.38 / rank**0.5 * generator.random((count, 1)) ** 0.5
        steps = linear.product(lengths * generator.standard_normal((count, rank)), mixtures[0].from_white)
        proposed = np.vstack([self.current.points + steps, *(each.draw(count, generator) for each in mixtures)])
        heights = simulator.log_prior(proposed).copy()
        inside, sources = np.isfinite(heights), np.zeros(len(proposed), int)
        pool = self.current
        if inside.any():
            estimates = estimate(self.sampler, self.gap, proposed[inside], self.batch)
            heights[inside] += estimates.log_likelihoods
            sources[inside], pool = count + estimates.nearest, pool + estimates.particles

        held = np.arange(count)
        for stage, mixture in enumerate([None, *mixtures]):
            some = slice(stage * count, (stage + 1) * count)
            needed = self.heights - generator.standard_exponential(count)
            if mixture is not None:
                both = np.vstack([proposed[some], pool.points[held]])
                there, here = mixture.log_density(both, np.full(2 * count, -np.inf)).reshape(2, count)
                needed += there - here
            moves = heights[some] > needed
            held, self.heights = np.where(moves, sources[some], held), np.where(moves, heights[some], self.heights)
            self.moves, self.proposals = self.moves + int(moves.sum()), self.proposals + count
        self.current = pool[held]
        self.sampler.run.progress("simulating", self.sampler.simulations, None)
        return self.current


def points_of(sweeps: Sequence[Particles]) -> Floats:
    """(chain, draw, size)."""
    return np.stack([each.points for each in sweeps], axis=1)
