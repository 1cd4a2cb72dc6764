"""Unknowns that are optimised. They have no spread to give them units, so the curvature does."""

from collections.abc import Callable

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.vi.joint import Traced
from ppl.inference.vi.stochastic.factors import Drawn, Noise, Optimiser

FIRST_UNIT = 0.1
MOST_ROTATED = 32  # so many have units that follow their correlations
PROBES, PROBE_STEP = 2, 0.1


class Points:
    def __init__(self, values: Floats, columns: Ints) -> None:
        self.parameters, self.columns = values.copy(), columns
        self.travels = np.ones(len(columns), dtype=bool)
        # A row for each direction of unit curvature, or else the diagonal of that matrix.
        self.basis = FIRST_UNIT * (np.eye(len(columns)) if len(columns) <= MOST_ROTATED else np.ones(len(columns)))

    def rescale(self, slopes: Callable[[Floats], Floats], point: Floats, generator: np.random.Generator) -> None:
        """Part of the way to unit curvature: for many, to unit rows of the Hessian (Dauphin and others 2015)."""
        basis, most = self.basis, np.maximum(1, np.abs(self.parameters))
        probes = basis if basis.ndim > 1 else basis * generator.choice([-1.0, 1.0], (PROBES, len(basis)))
        points = np.tile(point, (1 + len(probes), 1))
        points[1:, self.columns] += PROBE_STEP * probes
        gradients = slopes(points)[:, self.columns]
        bends = along(gradients[1:] - gradients[0], basis.T) / PROBE_STEP
        if not np.isfinite(bends).all():
            return
        if basis.ndim == 1:
            self.basis = np.minimum(basis * _growth(np.sqrt((bends**2).mean(axis=0))), most)
            return
        curvatures, directions = np.linalg.eigh(bends / 2 + bends.T / 2)
        turned = directions.T @ basis
        growth = np.minimum(_growth(np.abs(curvatures)), 1 / np.abs(turned / most).max(axis=1))
        self.basis = (directions * growth) @ turned

    def move(self, parameters: Floats, gradient: Floats, optimiser: Optimiser) -> Floats:
        return along(optimiser(along(gradient, self.basis.T)), self.basis)

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> Drawn:
        zeros = np.zeros((len(noise(0)), len(self.columns)))
        return Drawn(parameters + zeros, zeros[:, 0], zeros)


def along(rows: Floats, basis: Floats) -> Floats:
    return rows @ basis if basis.ndim > 1 else rows * basis


def _growth(curvatures: Floats) -> Floats:
    return np.clip(curvatures**-0.25, 0.3, 1.5)
