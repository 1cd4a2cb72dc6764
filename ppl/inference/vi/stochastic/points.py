"""Unknowns that are optimised. They have no spread to give them units, so the curvature does."""

from collections.abc import Callable

import numpy as np

from ppl.arrays import Floats, Ints
from ppl.inference.gaussian import Dense
from ppl.inference.shape import Shape, Traced
from ppl.inference.vi.stochastic.factors import Drawn, Noise, Optimiser

FIRST_UNIT = 0.1
MOST_ROTATED = 32  # so many have units that follow their correlations
PROBES, PROBE_STEP = 2, 0.1
REMEMBERED = 10  # rescalings


class Points:
    def __init__(self, values: Floats, columns: Ints) -> None:
        self.parameters, self.columns = values.copy(), columns
        self.travels = np.ones(len(columns), dtype=bool)
        units = np.full(len(columns), FIRST_UNIT)
        self.basis = Dense(np.diag(units)) if len(columns) <= MOST_ROTATED else Shape(units)  # of unit curvature
        self._log_units = np.log(units)

    @property
    def steady_basis(self) -> Dense | Shape:
        """Without the noise of the latest probes, which would decide which of many points seems furthest off."""
        return self.basis if isinstance(self.basis, Dense) else Shape(np.exp(self._log_units))

    def rescale(self, slopes: Callable[[Floats], Floats], point: Floats, generator: np.random.Generator) -> None:
        """Part of the way to unit curvature: for many, to unit rows of the Hessian (Dauphin and others 2015)."""
        basis, most = self.basis, np.maximum(1, np.abs(self.parameters))
        is_dense = isinstance(basis, Dense)
        probes = basis.stretch(np.eye(len(most)) if is_dense else generator.choice([-1.0, 1.0], (PROBES, len(most))))
        points = np.tile(point, (1 + len(probes), 1))
        points[1:, self.columns] += PROBE_STEP * probes
        gradients = slopes(points)[:, self.columns]
        bends = basis.transposed.stretch(gradients[1:] - gradients[0]) / PROBE_STEP
        if not np.isfinite(bends).all():
            return
        if isinstance(basis, Shape):
            self.basis = Shape(np.minimum(basis.scale * _growth(np.sqrt((bends**2).mean(axis=0))), most))
            self._log_units += (np.log(self.basis.scale) - self._log_units) / REMEMBERED
            return
        curvatures, directions = np.linalg.eigh(bends / 2 + bends.T / 2)
        turned = basis.stretch(directions.T)
        growth = np.minimum(_growth(np.abs(curvatures)), 1 / np.abs(turned / most).max(axis=1))
        self.basis = Dense((directions * growth) @ turned)

    def move(self, parameters: Floats, gradient: Floats, optimiser: Optimiser) -> Floats:
        return np.asarray(self.basis.stretch(optimiser(self.basis.transposed.stretch(gradient))))

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> Drawn:
        zeros = np.zeros((len(noise(0)), len(self.columns)))
        return Drawn(parameters + zeros, zeros[:, 0], zeros)


def _growth(curvatures: Floats) -> Floats:
    return np.clip(curvatures**-0.25, 0.3, 1.5)
