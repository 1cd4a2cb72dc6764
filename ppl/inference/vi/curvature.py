"""The curvature of the log-density, from differences of its gradient."""

import numpy as np

from ppl.arrays import Floats
from ppl.inference.gaussian import Gaussian
from ppl.inference.shape import MOST_DENSE, Shape
from ppl.inference.vi.joint import Joint

KRYLOV_STEPS = 50
LEAST_CURVATURE = 1e-14


def base_draws(pairs: int, size: int, generator: np.random.Generator) -> Floats:
    """Antithetic draws of unit variance, and uncorrelated if there are enough, which is exact for a Gaussian target."""
    half = generator.standard_normal((pairs, size))
    if pairs > size:
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / pairs)).T
    else:
        half /= np.sqrt((half**2).mean(axis=0))
    return np.vstack([half, -half])


def mean_shape(
    joint: Joint, gaussian: Gaussian, scale: Floats, generator: np.random.Generator, pairs: int | None = None
) -> Shape:
    """The inverse of the mean curvature under an approximation, which is the covariance of the best Gaussian.

    With no pairs of draws, it is frugal and at the mean alone.
    """
    pairs = min(32, max(4, 500 // len(scale))) if pairs is None else pairs
    centres = gaussian.place(base_draws(pairs, len(scale), generator)) if pairs else gaussian.mean[None]
    return measure_shape(joint, centres, scale, 0.5, generator, frugal=not pairs)


def measure_shape(
    joint: Joint, centres: Floats, scale: Floats, step: float, generator: np.random.Generator, frugal: bool = False
) -> Shape:
    """The inverse of the mean curvature at the centres, over steps of `step * scale`. The widest direction is first.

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
