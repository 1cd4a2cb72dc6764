"""A Gaussian, whose covariance is diagonal, low-rank or dense, and the nearest one to some draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl.arrays import Floats
from ppl.inference.protocols import Density
from ppl.inference.shape import MOST_DENSE, Shape, Traced, covariance, geometric_mean


@dataclass(frozen=True)
class Dense:
    """Like a `Shape`, but any square matrix. The covariance is `matrix.T @ matrix`."""

    matrix: Floats

    @property
    def sd(self) -> Floats:
        return np.asarray(np.linalg.norm(self.matrix, axis=0))

    @cached_property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.matrix)[1])

    @property
    def transposed(self) -> "Dense":
        return Dense(self.matrix.T)

    @cached_property
    def inverse(self) -> "Dense":
        return Dense(np.asarray(np.linalg.inv(self.matrix), float))

    def stretch(self, rows: Traced) -> Traced:
        return rows @ self.matrix


@dataclass(frozen=True)
class Gaussian:
    mean: Floats
    root: Shape | Dense

    @cached_property
    def sd(self) -> Floats:
        return self.root.sd

    @property
    def entropy(self) -> float:
        return self.root.log_volume + len(self.mean) * math.log(2 * math.pi * math.e) / 2

    def place(self, standard: Floats) -> Traced:
        """Standard normal rows -> draws."""
        return self.mean + self.root.stretch(standard)

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        return np.asarray(self.place(generator.standard_normal((count, len(self.mean)))))

    def log_density(self, points: Traced) -> Traced:
        return self.heights(self.root.inverse.stretch(points - self.mean))

    def heights(self, standard: Traced) -> Traced:
        """Its log-density at `place(standard)`."""
        return -((standard**2).sum(axis=1) + len(self.mean) * math.log(2 * math.pi)) / 2 - self.root.log_volume

    def falls(self, standard: Floats) -> Floats:
        """Minus the gradient of its log-density there."""
        return np.asarray(self.root.inverse.transposed.stretch(standard))

    def times_covariance(self, rows: Floats) -> Floats:
        return np.asarray(self.root.stretch(self.root.transposed.stretch(rows)))

    def distance(self, other: "Gaussian") -> Floats:
        """How far apart the means are in each coordinate, in standard deviations."""
        return np.asarray(np.abs(self.mean - other.mean) / np.maximum(self.sd, other.sd))

    def change(self, other: "Gaussian") -> Floats:
        """That, or the gap between the logs of the standard deviations if it is greater."""
        return np.asarray(np.maximum(self.distance(other), np.abs(np.log(self.sd / other.sd))))


def nearest_gaussian(density: Density, chains: Floats) -> Gaussian:
    """The kind is chosen on draws that it was not fitted to, since a large covariance is mostly noise."""
    rows = chains.swapaxes(0, 1).reshape(-1, density.size)
    slopes = None if density.discrete.any() else density.value_and_gradient(rows)[1]
    cut = 3 * len(rows) // 4
    trials = _candidates(rows[:cut], None if slopes is None else slopes[:cut])
    scores = np.nan_to_num([each.log_density(rows[cut:]).mean() for each in trials], nan=-np.inf)
    return list(_candidates(rows, slopes))[scores.argmax()]


def _candidates(rows: Floats, slopes: Floats | None) -> Iterator[Gaussian]:
    size, mean = rows.shape[1], rows.mean(axis=0)
    widths = np.maximum(rows.std(axis=0), 1e-14 * np.abs(mean) + 1e-100)
    yield Gaussian(mean, Shape(widths))
    if size > MOST_DENSE:
        return
    variances, axes = np.linalg.eigh(of_points := covariance((rows - mean) / widths, 0))
    spectra = [((1 - share) * np.maximum(variances, 0) + share, axes) for share in (1e-12, 0.01, 0.1, 0.3, 0.6)]
    if slopes is not None and np.isfinite(slopes).all():
        spectra.append(geometric_mean(of_points, covariance((slopes - slopes.mean(axis=0)) * widths, 0)))
    for variances, axes in spectra:
        yield Gaussian(mean, Dense((axes * np.sqrt(variances)).T * widths))
