"""Where to start, and how many particles to take.

A chain gets most for its work where the log-likelihood estimate has a standard deviation of about 1 (Doucet, Pitt,
Deligiannidis and Kohn 2015). Its variance falls in proportion to the number of particles.
"""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Floats
from ppl.inference.particle.protocols import Estimates, Filter
from ppl.inference.particle.runs import estimates_at
from ppl.inference.protocols import Run

FEWEST_PARTICLES, FIRST_PARTICLES, MOST_PARTICLES = 32, 64, 2**14
MOST_WORK = 1e8  # of one run; tuning stops short of it
GUESSES, SEARCH_WORK = 64, 1e10
PROBES, REPEATS = 12, 6
COLLAPSE = 8.0  # an estimate counts as at most this far below the best at its point
TOO_NOISY = 2.0


@dataclass(frozen=True)
class Noise:
    """Of the estimate, near the posterior."""

    particles: int
    sd: float
    hardest: int  # the stage that most often leaves the fewest particles
    fewest: float
    faults: float  # lost particles, for each that a run starts with


class Tuner:
    """`particles` is the number to use for now. It is never changed if the user chose it."""

    def __init__(self, model: Filter, run: Run, particles: int | None) -> None:
        self.model, self.run, self.generator = model, run, np.random.default_rng([run.seed, 0])
        self.particles = particles or FIRST_PARTICLES
        self._least = particles or FEWEST_PARTICLES
        self._most = particles or int(np.clip(MOST_WORK / model.cost, 4 * FIRST_PARTICLES, MOST_PARTICLES))

    def starts(self) -> Floats:
        """Points at which the filter got through, the best first."""
        model, count = self.model, GUESSES
        while True:
            guesses = self.generator.uniform(-2, 2, (count, model.size))
            if model.size and (drawn := model.from_prior(count, self.run.seed + count)) is not None:
                guesses = np.vstack([guesses, drawn[np.isfinite(drawn).all(axis=1)]])
            heights = self.estimates(guesses, "finding a start").log_density
            if valid := np.isfinite(heights).sum():
                return guesses[np.argsort(-heights, kind="stable")[:valid]]
            more = min(4 * self.particles, self._most)
            if count >= 64 * GUESSES or 4 * count * more * model.cost > SEARCH_WORK:
                raise model.why_zero(guesses[-GUESSES:], self.particles, self.run.seed)
            self.particles, count = more, 4 * count

    def adjust(self, points: Floats, most_growth: float) -> Noise:
        """Measures the noise at some of these points, and moves the number of particles to suit it."""
        probes = points[self.generator.integers(len(points), size=PROBES)]
        found = self.estimates(probes.repeat(REPEATS, axis=0), "tuning the particles")
        heights = found.log_density.reshape(PROBES, REPEATS)
        best = heights.max(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            variances = np.maximum(heights - best, -COLLAPSE).var(axis=1, ddof=1)
        variance = float(np.nan_to_num(variances, nan=COLLAPSE**2 / 4).mean())
        hardest = int(np.bincount(np.nan_to_num(found.hardest).astype(int)).argmax())
        fewest, faults = float(np.median(np.nan_to_num(found.fewest))), float(np.nan_to_num(found.faults).mean())
        noise = Noise(self.particles, variance**0.5, hardest, fewest, faults / self.particles)
        if not 0.6 < variance < 1.3:
            wanted = self.particles * np.clip(variance, 0.25, most_growth)
            self.particles = int(np.clip(wanted, self._least, self._most))
        return noise

    def settle(self, points: Floats) -> Noise:
        """Adjusts until the noise needs no more of it."""
        for _ in range(6):
            if (noise := self.adjust(points, most_growth=4)).particles == self.particles:
                break
        self.particles = noise.particles
        return noise

    def estimates(self, points: Floats, stage: str) -> Estimates:
        found = estimates_at(self.model, self.run, points, self.particles, self.generator, stage)
        self.run.check()
        return found


def noise_problem(model: Filter, noise: Noise, symptom: str) -> str:
    step, place = model.stage(noise.hardest)
    return (
        f"{symptom}: with {noise.particles:,} particles the log-likelihood has a standard deviation of {noise.sd:.1f}, "
        f"where about 1 is wanted. The hardest data are at {step}{f' ({place})' if place else ''}, which "
        f"leaves about {noise.fewest:.0f} of them. Set more `particles`, or allow for more noise in those data."
    )


def diagnostics_of(model: Filter, noise: Noise) -> dict[str, float]:
    figures = {"particles": noise.particles, "log_likelihood_sd": noise.sd, "fewest_particles": noise.fewest}
    return figures | {"faults_per_particle": noise.faults, "filters": model.filters}
