"""The shape of a posterior, as the square root of a covariance: what a sampler's metric and a Gaussian are made of."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ppl.arrays import Floats

MOST_DENSE = 1000  # unknowns, for a matrix of them all
RIDGE = 1e-12

Traced = Any  # an array or a number, or autograd's box around one


@dataclass(frozen=True)
class Shape:
    """Uncorrelated coordinates are multiplied by `inner`, widened along some directions, and multiplied by `scale`."""

    scale: Floats  # (size,)
    directions: Floats = field(default_factory=lambda: np.empty((0, 1)))  # (rank, size), orthonormal
    widths: Floats = field(default_factory=lambda: np.empty(0))  # (rank,): the factor along each
    inner: Traced = 1.0  # or (size,)

    @property
    def form(self) -> str:
        rank = len(self.widths)
        return "diagonal" if rank == 0 else "dense" if rank == len(self.scale) else "low-rank"

    @property
    def sd(self) -> Floats:
        if not len(self.directions):
            return np.asarray(self.inner * self.scale)
        directions, variances = self.directions, self.inner**2
        extra = (self.widths - 1)[:, None] * directions
        across = ((directions * variances) @ directions.T @ extra * extra).sum(axis=0)
        return np.asarray(self.scale * np.sqrt(variances * (1 + 2 * (extra * directions).sum(axis=0)) + across))

    @property
    def log_volume(self) -> float:
        """Half the log-determinant of the covariance."""
        return float(np.log(self.inner * self.scale).sum() + np.log(self.widths).sum())

    @property
    def transposed(self) -> "Shape":
        return Shape(self.inner, self.directions, self.widths, self.scale)

    @property
    def inverse(self) -> "Shape":
        return Shape(1 / self.inner, self.directions, 1 / self.widths, 1 / self.scale)

    def stretch(self, rows: Traced) -> Traced:
        """Give uncorrelated rows of unit variance this covariance."""
        if not len(self.directions):
            return rows * (self.inner * self.scale)
        rows = rows * self.inner
        return (rows + (rows @ self.directions.T * (self.widths - 1)) @ self.directions) * self.scale


def covariance(rows: Floats, ridge: float = RIDGE) -> Floats:
    """Of rows that are centred."""
    return np.asarray(rows.T @ rows / len(rows) + ridge * np.eye(rows.shape[1]))


def geometric_mean(of_points: Floats, of_gradients: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and vectors of the S for which S @ of_gradients @ S = of_points.

    For a Gaussian posterior that is its covariance, as soon as there are more draws than unknowns.
    """
    values, vectors = np.linalg.eigh(of_gradients)
    roots = np.sqrt(np.maximum(values, RIDGE))
    values, inner = np.linalg.eigh((vectors * roots).T @ of_points @ (vectors * roots))
    half = (vectors / roots) @ inner * np.maximum(values, RIDGE) ** 0.25
    variances, directions = np.linalg.eigh(half @ half.T)
    return np.clip(variances, RIDGE, 1 / RIDGE), directions
