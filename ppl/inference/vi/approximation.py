"""An approximation at rest: a product of Gaussians, tables and points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.gaussian import Gaussian
from ppl.inference.shape import Shape
from ppl.inference.vi.families import Member
from ppl.inference.vi.tables import Table

WATCHED_ROWS, BLOCK_ROWS = 256, 2**14
LEAST_DISCRETE_SD = 0.25  # so that a value that is all but certain does not seem to move far


@dataclass(frozen=True)
class Approximation:
    size: int
    spread: Ints  # the positions of `gaussian`
    gaussian: Member | None
    points: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))  # the positions of `peak`
    peak: Gaussian | None = None  # the optimised values, and what their spread would be if the rest were known
    own: Ints = field(default_factory=lambda: np.zeros((1, 0), dtype=int))  # (row, entry), the positions of `moments`
    moments: Callable[[Ints], tuple[Floats, Floats]] | None = None  # rows -> means and log standard deviations
    tables: tuple[Table, ...] = ()
    encoder: Mapping[str, Floats] = field(default_factory=dict)

    @staticmethod
    def of(gaussian: Member) -> "Approximation":
        return Approximation(len(gaussian.mean), np.arange(len(gaussian.mean)), gaussian)

    @cached_property
    def gaussians(self) -> list[tuple[Ints, Gaussian]]:
        """Each with its positions."""
        found: list[tuple[Ints, Gaussian]] = [(self.spread, self.gaussian)] if self.gaussian else []
        if self.moments:
            blocks = np.split(np.arange(len(self.own)), range(BLOCK_ROWS, len(self.own), BLOCK_ROWS))
            mean, log_sd = (np.vstack(each)[self.own >= 0] for each in zip(*map(self.moments, blocks), strict=True))
            found.append((self.own[self.own >= 0], Gaussian(mean, Shape(np.exp(log_sd)))))
        return found

    @property
    def entropy(self) -> float:
        return sum(each.entropy for _, each in self.gaussians) + sum(table.entropy for table in self.tables)

    @cached_property
    def centre(self) -> Floats:
        """The means, with each discrete entry at its likeliest value."""
        centre = np.zeros(self.size)
        centre[self.points] = self.peak.mean if self.peak else 0
        for positions, gaussian in self.gaussians:
            centre[positions] = gaussian.mean
        for table in self.tables:
            centre[table.positions] = table.first + table.logits.argmax(axis=0)
        return centre

    @cached_property
    def units(self) -> Floats:
        """The standard deviations, with 1 for a point or a discrete entry."""
        units = np.ones(self.size)
        for positions, gaussian in self.gaussians:
            units[positions] = gaussian.sd
        return units

    def draw(self, count: int, generator: np.random.Generator, antithetic: bool = False) -> tuple[Floats, Floats]:
        """(count, size), and the log-density of their Gaussian parts. If `antithetic`, each second mirrors the last."""
        draws, heights, copies = np.tile(self.centre, (count, 1)), np.zeros(count), 1 + antithetic
        for positions, gaussian in self.gaussians:
            standard = generator.standard_normal((count // copies, len(positions)))
            if antithetic:
                standard = np.hstack([standard, -standard]).reshape(count, -1)
            draws[:, positions] = gaussian.place(standard)
            heights += gaussian.heights(standard)
        for table in self.tables:
            draws[:, table.positions] = table.draw(count // copies, generator).repeat(copies, axis=0)
        return draws, heights

    def change_from(self, other: "Approximation") -> float:
        """The root mean square change in the means, in standard deviations, and in their logs: of the worst factor."""
        changes = [
            np.mean(((mean - before) / sd) ** 2 + np.log(sd / sd_before) ** 2)
            for (mean, sd), (before, sd_before) in zip(self._watched(), other._watched(), strict=True)
        ]
        if self.peak and other.peak:
            changes.append(np.mean(((self.peak.mean - other.peak.mean) / self.peak.sd) ** 2))
        return float(np.sqrt(max(changes)))

    def _watched(self) -> list[tuple[Floats, Floats]]:
        watched = [(self.gaussian.mean, self.gaussian.sd)] if self.gaussian else []
        if self.moments:
            mean, log_sd = self.moments(np.arange(min(WATCHED_ROWS, len(self.own))))
            watched.append((mean, np.exp(log_sd)))
        return watched + [(mean, np.maximum(sd, LEAST_DISCRETE_SD)) for mean, sd in (t.moments for t in self.tables)]
