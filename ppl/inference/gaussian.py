"""A Gaussian, whose covariance is diagonal, low-rank or dense."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl.arrays import Floats
from ppl.inference.shape import Shape, Traced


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
