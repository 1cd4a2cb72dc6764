"""The curvature of the log-density, from differences of its gradient."""

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np

from ppl.arrays import Floats
from ppl.inference.vi.joint import Joint, Traced

MOST_DENSE = 1000  # unknowns
KRYLOV_STEPS = 50
LEAST_CURVATURE = 1e-14


@dataclass(frozen=True)
class Shape:
    """A covariance: divided by `scale`, it has unit variance except along some directions."""

    scale: Floats  # (size,)
    directions: Floats  # (rank, size), orthonormal
    widths: Floats  # (rank,): the standard deviation along each, the greatest first

    @staticmethod
    def diagonal(scale: Floats) -> "Shape":
        return Shape(scale, np.empty((0, len(scale))), np.empty(0))

    @property
    def sd(self) -> Floats:
        return np.asarray(self.scale * np.sqrt(1 + (self.widths**2 - 1) @ self.directions**2))

    @property
    def log_volume(self) -> Traced:
        return anp.sum(anp.log(self.scale)) + anp.sum(anp.log(self.widths))

    def stretch(self, standard: Traced) -> Traced:
        """Give uncorrelated rows of unit variance this covariance."""
        if not len(self.directions):
            return standard * self.scale
        along = anp.dot(standard, self.directions.T) * (self.widths - 1)
        return (standard + anp.dot(along, self.directions)) * self.scale


def measure_shape(
    joint: Joint, centres: Floats, scale: Floats, step: float, generator: np.random.Generator, frugal: bool = False
) -> Shape:
    """The inverse of the mean curvature at the centres, over steps of `step * scale`.

    If `frugal`, or past `MOST_DENSE` unknowns, it keeps the extreme directions, which Lanczos's method finds first.
    """

    def bend(directions: Floats) -> Floats:
        total, count, moves = np.zeros_like(directions), np.zeros((len(directions), 1)), step * scale * directions
        for centre in centres:
            values, gradients = joint.value_and_gradient(np.vstack([centre - moves, centre + moves]))
            valid = np.isfinite(values).reshape(2, -1, 1).all(axis=0)
            total += valid * np.subtract(*np.split(gradients, 2)) * scale / (2 * step)
            count += valid
        return np.where((count > 0) & np.isfinite(total), total / np.maximum(count, 1), directions)

    size = len(scale)
    if size <= (KRYLOV_STEPS if frugal else MOST_DENSE):
        basis = np.eye(size)
        images = bend(basis)
    else:
        basis, images = np.zeros((2, KRYLOV_STEPS, size))
        for row in range(KRYLOV_STEPS):
            # The noise leads on where the directions so far span all that they can reach.
            direction = images[row - 1] + 1e-9 * generator.standard_normal(size)
            for _ in range(2):
                direction -= (basis @ direction) @ basis
            basis[row] = direction / np.linalg.norm(direction)
            images[row] = bend(basis[row : row + 1])[0]
    projected = np.nan_to_num(basis @ images.T)
    curvatures, rotation = np.linalg.eigh(projected / 2 + projected.T / 2)
    widths = np.maximum(np.abs(curvatures), LEAST_CURVATURE) ** -0.5
    order = np.argsort(-widths, kind="stable")
    return Shape(scale, rotation.T[order] @ basis, widths[order])
