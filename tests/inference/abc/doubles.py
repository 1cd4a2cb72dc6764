"""Simulators written in NumPy, whose posteriors are known."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import special, stats

from ppl.errors import Error, Place, Source
from ppl.evaluate.faults import FaultLog
from ppl.inference.protocols import Coordinate, Run

PLACE = Place(Source("double.pml", "y ~ double(theta)"), 1, 5, 6)


def uniforms(seed, numbers, columns, stream=0):
    """(n, columns), each row a function of the seed and its number alone (SplitMix64)."""

    def mix(state):
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        return state ^ (state >> np.uint64(31))

    golden = np.uint64(0x9E3779B97F4A7C15)
    keys = mix(mix(np.array([2 * seed + stream + 1], np.uint64)) + numbers.astype(np.uint64) * golden)
    return ((mix(keys[:, None] + np.arange(1, columns + 1, dtype=np.uint64) * golden) >> np.uint64(12)) + 0.5) / 2**52


@dataclass
class Double:
    """Independent SciPy priors, and a function of the points and of standard normal noise."""

    priors: list
    function: Callable
    data: object
    noises: int = 1
    has_distance: bool = False
    has_summary: bool = False
    fault: Error | None = None
    calls: list = field(default_factory=list)
    faults: FaultLog = field(default_factory=FaultLog)
    external = None

    @property
    def size(self):
        return len(self.priors)

    @property
    def observed(self):
        return np.atleast_1d(np.asarray(self.data, float))

    @property
    def discrete(self):
        return np.array([hasattr(prior, "pmf") for prior in self.priors], bool)

    @property
    def tables(self):
        return [np.arange(self.observed.size)[:, None]]

    @property
    def reduced(self):
        return np.zeros(self.observed.size, int)

    def coordinate(self, position):
        return Coordinate("theta", f"theta[{position}]", PLACE)

    def from_prior(self, seed, numbers):
        points = uniforms(seed, numbers, self.size, stream=1)
        for column, prior in enumerate(self.priors):
            points[:, column] = prior.ppf(points[:, column])
        return points

    def log_prior(self, points):
        terms = zip(self.priors, self._floored(points).T, self.discrete, strict=True)
        densities = (prior.logpmf(values) if whole else prior.logpdf(values) for prior, values, whole in terms)
        return sum(densities, np.zeros(len(points)))

    has_likelihood = False

    def simulate(self, points, seed, numbers, give_up=np.inf):
        self.calls.append(len(points))
        return self.replay(points, seed, numbers)["y.features"]

    def replay(self, points, seed, numbers):
        theta, noise = self._floored(points), special.ndtri(uniforms(seed, numbers, self.noises))
        return {"theta": theta, "y.features": self.function(theta, noise).reshape(len(points), -1)}

    def why_rejected(self):
        return self.fault

    def _floored(self, points):
        return np.where(self.discrete, np.floor(points), points)


def uniform(lower, upper):
    return stats.uniform(lower, upper - lower)


def shifted(data=2.0, prior=None, **options):
    """y ~ Normal(theta, 1), by default with theta ~ Normal(0, 1)."""
    return Double([prior or stats.norm()], np.add, data, **options)


def two_moons():
    def crescent(theta, noise):
        (a, b), angle, radius = theta.T, np.pi * (special.ndtr(noise[:, 0]) - 0.5), 0.1 + 0.01 * noise[:, 1]
        across, along = radius * np.cos(angle) - abs(a + b) / 2**0.5, radius * np.sin(angle) + (b - a) / 2**0.5
        return np.column_stack([across, along])

    return Double([uniform(-1, 1)] * 2, crescent, [-0.8, 0.1], noises=2)


def sample(data):
    """Exchangeable normal values, of unknown mean and sd."""
    priors = [uniform(-10, 10), uniform(0.1, 5)]
    return Double(priors, lambda theta, noise: theta[:, :1] + theta[:, 1:] * noise, data, noises=len(data))


def run(seed=1, cores=1, **options):
    return Run(seed, cores, **options)


def moments(values, weights):
    mean = np.average(values, axis=0, weights=weights)
    return mean, np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))


def window(prior, data, tolerance):
    """The mean and sd of theta, given that Normal(theta, 1) fell within the tolerance of the data."""
    grid = prior.ppf((np.arange(100_000) + 0.5) / 100_000)
    return moments(grid, special.ndtr(data + tolerance - grid) - special.ndtr(data - tolerance - grid))


def errors(posterior, mean, sd, values=None):
    """The largest error of a mean or a variance, in Monte Carlo standard errors."""
    values = posterior.draws["theta"][0] if values is None else values
    weights = posterior.weights[:, None]
    gaps = np.column_stack([values - mean, (values - mean) ** 2 - np.square(sd)])
    bias = (weights * gaps).sum(axis=0)
    return np.max(np.abs(bias) / np.sqrt((weights**2 * (gaps - bias) ** 2).sum(axis=0)))
