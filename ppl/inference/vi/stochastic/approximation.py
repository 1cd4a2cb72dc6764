"""An approximation at rest: a product of Gaussians, tables and points."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.vi.curvature import Shape
from ppl.inference.vi.families import Gaussian, MeanField
from ppl.inference.vi.stochastic.tables import Table

UNIT_ENTROPY = math.log(2 * math.pi * math.e) / 2
WATCHED_ROWS, BLOCK_ROWS = 256, 2**14
LEAST_DISCRETE_SD = 0.25  # so that a value that is all but certain does not seem to move far


@dataclass(frozen=True)
class Approximation:
    size: int
    spread: Ints  # the positions of `gaussian`
    gaussian: Gaussian | None
    points: Ints  # the positions of `values`
    values: Floats
    basis: Floats  # as in `Points`
    own: Ints  # (row, entry), the positions of `moments`
    moments: Callable[[Ints], tuple[Floats, Floats]] | None  # rows -> means and log standard deviations
    tables: tuple[Table, ...]
    encoder: Mapping[str, Floats]

    @cached_property
    def gaussians(self) -> list[tuple[Ints, Gaussian]]:
        """Each with its positions."""
        found = [(self.spread, self.gaussian)] if self.gaussian else []
        if self.moments:
            blocks = np.split(np.arange(len(self.own)), range(BLOCK_ROWS, len(self.own), BLOCK_ROWS))
            mean, log_sd = (np.vstack(each)[self.own >= 0] for each in zip(*map(self.moments, blocks), strict=True))
            found.append((self.own[self.own >= 0], MeanField(mean, np.exp(log_sd), Shape.diagonal(np.exp(log_sd)))))
        return found

    @property
    def units(self) -> Floats:
        """What the standard deviations of the points would be, if the rest were known."""
        return np.asarray(np.linalg.norm(np.atleast_2d(self.basis), axis=0))

    @property
    def entropy(self) -> float:
        continuous = sum(each.log_volume + len(positions) * UNIT_ENTROPY for positions, each in self.gaussians)
        return float(continuous + sum(table.entropy for table in self.tables))

    @cached_property
    def centre(self) -> Floats:
        """The means, with each discrete entry at its likeliest value."""
        centre = np.zeros(self.size)
        centre[self.points] = self.values
        for positions, gaussian in self.gaussians:
            centre[positions] = gaussian.mean
        for table in self.tables:
            centre[table.positions] = table.first + table.logits.argmax(axis=0)
        return centre

    def draw(self, count: int, generator: np.random.Generator, antithetic: bool = False) -> Floats:
        """(count, size). If `antithetic`, each second draw mirrors the one before."""
        draws, copies = np.tile(self.centre, (count, 1)), 1 + antithetic
        for positions, gaussian in self.gaussians:
            standard = generator.standard_normal((count // copies, len(positions))).repeat(copies, axis=0)
            standard[1::2] *= -1
            draws[:, positions] = gaussian.place(standard)
        for table in self.tables:
            draws[:, table.positions] = table.draw(count // copies, generator).repeat(copies, axis=0)
        return draws

    def change_from(self, other: "Approximation") -> float:
        """The root mean square change in the means, in standard deviations, and in their logs: of the worst factor."""
        changes = [
            np.sqrt(np.mean(((mean - before) / sd) ** 2 + np.log(sd / sd_before) ** 2))
            for (mean, sd), (before, sd_before) in zip(self._watched(), other._watched(), strict=True)
        ]
        moves = (self.values - other.values) / self.units
        return float(max([*changes, np.sqrt((moves**2).sum() / max(1, len(moves)))]))

    def _watched(self) -> list[tuple[Floats, Floats]]:
        watched = [(self.gaussian.mean, self.gaussian.sd)] if self.gaussian else []
        if self.moments:
            mean, log_sd = self.moments(np.arange(min(WATCHED_ROWS, len(self.own))))
            watched.append((mean, np.exp(log_sd)))
        return watched + [(mean, np.maximum(sd, LEAST_DISCRETE_SD)) for mean, sd in (t.moments for t in self.tables)]
