"""Simulations that were kept, and a weighted generation of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.inference.abc import distance


@dataclass(frozen=True)
class Particles:
    points: Floats
    numbers: Ints  # which key their random streams
    features: Floats
    carried: Floats  # all else that an external simulation gave. A compiled one has no columns here: it is replayed.

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Particles":
        return Particles(*(values[rows] for values in vars(self).values()))

    def __add__(self, other: "Particles") -> "Particles":
        return self.followed_by([other])

    def followed_by(self, others: Sequence["Particles"]) -> "Particles":
        return Particles(*(np.concatenate([vars(each)[name] for each in (self, *others)]) for name in vars(self)))


@dataclass(frozen=True)
class Sample:
    """Of the posterior at some tolerance."""

    particles: Particles
    weights: Floats
    gaps: Floats

    @property
    def distances(self) -> Floats:
        return distance.norms(self.gaps)

    @property
    def ess(self) -> float:
        return float(1 / np.square(self.weights).sum())


@dataclass(frozen=True)
class Generation(Sample):
    draws: Mapping[str, Floats]  # replayed at once: after a request to stop there may be no time
    tolerance: float
    simulations: int
    guide: Floats  # the weights that shape the next proposal
    power: float  # of the ordinary likelihood, in those
    pool: Sample | None = None  # its particles and then the next nearest, for a regression that needs more rows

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
