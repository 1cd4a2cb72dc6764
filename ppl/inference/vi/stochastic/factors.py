"""The independent factors of an approximation, as a noisy optimiser moves them."""

import math
from collections.abc import Callable
from typing import Protocol

import autograd.numpy as anp
import numpy as np

from ppl.arrays import Bools, Floats, Ints
from ppl.inference.vi.families import LOG_SCALE_UNIT, Gaussian
from ppl.inference.vi.joint import Traced

UNIT_ENTROPY = math.log(2 * math.pi * math.e) / 2
STALE = 1.0  # a parameter of the spread that has moved so far has outgrown its units
FIRST_UNIT, FIRST_OWN_SD = 0.1, 0.3

Noise = Callable[[int], Floats]  # a width -> standard normal rows, one for each draw of a step


class Factor(Protocol):
    """If `parameters` has two axes, the first is over the plate's rows, and the methods get the batch's alone."""

    parameters: Floats

    @property
    def columns(self) -> Ints:
        """Which entries of a point it draws."""

    @property
    def travels(self) -> Bools:
        """Which parameters are locations."""

    def units(self, parameters: Floats) -> Floats:
        """Roughly how far each can move before the approximation is a different one."""

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> tuple[Traced, Traced]:
        """Its entries of some points, and its entropy."""


class Spread:
    """A Gaussian over shared unknowns."""

    def __init__(self, gaussian: Gaussian, columns: Ints) -> None:
        self.columns = columns
        self.start_from(gaussian)

    def start_from(self, gaussian: Gaussian) -> None:
        self.anchor, self._paces = gaussian, gaussian.paces
        self.parameters = np.zeros(gaussian.parameter_count)
        self.travels = np.arange(gaussian.parameter_count) < len(self.columns)

    def renew(self) -> bool:
        """Whether it took new units, so that its parameters mean something else."""
        if is_stale := bool(np.abs(self.parameters[len(self.columns) :]).max() > STALE):
            self.start_from(self.anchor.moved(self.parameters))
        return is_stale

    def units(self, parameters: Floats) -> Floats:
        return self._paces

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> tuple[Traced, Traced]:
        gaussian, size = self.anchor.moved(parameters), len(self.columns)
        return gaussian.place(noise(size)), gaussian.log_volume + size * UNIT_ENTROPY


class Points:
    """Unknowns that are optimised. They have no spread to give them units, so the curvature does."""

    def __init__(self, values: Floats, columns: Ints) -> None:
        self.parameters, self.columns = values.copy(), columns
        self.travels = np.ones(len(columns), dtype=bool)
        self.scale = np.full(len(columns), FIRST_UNIT)

    def rescale(self, slopes: Callable[[Floats], Floats], point: Floats, generator: np.random.Generator) -> None:
        """Toward the units in which each row of the Hessian has unit length (Dauphin and others 2015)."""
        probes, step = 2, 0.1
        moves = np.zeros((1 + probes, len(point)))
        moves[1:, self.columns] = step * self.scale * generator.choice([-1.0, 1.0], (probes, len(self.columns)))
        gradients = slopes(point + moves)[:, self.columns]
        bends = np.sqrt((((gradients[1:] - gradients[0]) * self.scale / step) ** 2).mean(axis=0))
        self.scale = np.minimum(self.scale * np.clip(bends**-0.25, 0.3, 1.5), np.maximum(1, np.abs(self.parameters)))

    def units(self, parameters: Floats) -> Floats:
        return self.scale

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> tuple[Traced, Traced]:
        return parameters + noise(0).sum(axis=1, keepdims=True), 0.0


class ByRow:
    """Independent Gaussians over each row's own unknowns. A subclass says where their moments come from."""

    parameters: Floats

    def __init__(self, own: Ints, columns: Ints) -> None:
        self.columns, self._present = columns, (own >= 0).astype(float)

    def moments(self, parameters: Traced, rows: Ints) -> tuple[Traced, Traced]:
        """The means and the logs of the standard deviations, each (row, entry)."""
        raise NotImplementedError

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> tuple[Traced, Traced]:
        (mean, log_sd), present = self.moments(parameters, rows), self._present[rows]
        entropy = anp.sum((log_sd + UNIT_ENTROPY) * present) * (len(self._present) / len(rows))
        return anp.ravel(mean.T) + noise(present.size) * anp.ravel(anp.exp(log_sd).T), entropy


class Listed(ByRow):
    """Each row has parameters of its own, which move only when it is in the batch."""

    def __init__(self, own: Ints, columns: Ints, start: Floats) -> None:
        super().__init__(own, columns)
        self._width = width = own.shape[1]
        self.parameters = np.hstack([start[own], np.full(own.shape, math.log(FIRST_OWN_SD))])
        self.travels = np.arange(2 * width) < width

    def moments(self, parameters: Traced, rows: Ints) -> tuple[Traced, Traced]:
        return parameters[:, : self._width], parameters[:, self._width :]

    def units(self, parameters: Floats) -> Floats:
        sd = np.exp(parameters[:, self._width :])
        return np.hstack([sd, np.full_like(sd, LOG_SCALE_UNIT)])
