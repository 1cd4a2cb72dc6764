"""The independent factors of an approximation, as a noisy optimiser moves them."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval

from ppl.arrays import Bools, Floats, Ints
from ppl.inference.gaussian import Gaussian
from ppl.inference.shape import Traced
from ppl.inference.vi.families import LOG_SCALE_UNIT, Member

STALE = 1.0  # a parameter of the spread that has moved so far has outgrown its units
FIRST_OWN_SD = 0.3

Noise = Callable[[int], Floats]  # a width -> standard normal rows, one for each draw of a step
Optimiser = Callable[[Floats], Floats]  # a gradient -> a step


class Drawn(NamedTuple):
    """Only the points carry a gradient, so that its noise vanishes where the fit is exact (Roeder and others 2017)."""

    points: Traced  # (draw, column)
    log_density: Floats  # (draw,)
    falls: Floats  # minus its gradient in the points


class Factor(Protocol):
    """If `parameters` has two axes, the first is over the plate's rows, and the methods get the batch's alone."""

    parameters: Floats

    @property
    def columns(self) -> Ints:
        """Which entries of a point it draws."""

    @property
    def travels(self) -> Bools:
        """Which parameters are locations."""

    def move(self, parameters: Floats, gradient: Floats, optimiser: Optimiser) -> Floats:
        """The optimiser works in units of how far each can go before the approximation is a different one."""

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> Drawn: ...


class Spread:
    """A Gaussian over shared unknowns."""

    def __init__(self, gaussian: Member, columns: Ints) -> None:
        self.columns = columns
        self.start_from(gaussian)

    def start_from(self, gaussian: Member) -> None:
        self.anchor, self._paces = gaussian, gaussian.paces
        self.parameters = np.zeros(len(self._paces))
        self.travels = np.arange(len(self._paces)) < len(self.columns)

    def renew(self) -> bool:
        """Whether it took new units, so that its parameters mean something else."""
        if is_stale := bool(np.abs(self.parameters[len(self.columns) :]).max() > STALE):
            self.start_from(self.anchor.moved(self.parameters))
        return is_stale

    def move(self, parameters: Floats, gradient: Floats, optimiser: Optimiser) -> Floats:
        return self._paces * optimiser(gradient)

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> Drawn:
        standard, moved = noise(len(self.columns)), self.anchor.moved(parameters)
        root = type(moved.root)(*map(getval, vars(moved.root).values()))
        plain = Gaussian(getval(moved.mean), root)
        return Drawn(moved.place(standard), plain.heights(standard), plain.falls(standard))


class ByRow:
    """Independent Gaussians over each row's own unknowns. A subclass says where their moments come from."""

    parameters: Floats

    def __init__(self, own: Ints, columns: Ints) -> None:
        self.columns, self._present = columns, (own >= 0).astype(float)

    def moments(self, parameters: Traced, rows: Ints) -> tuple[Traced, Traced]:
        """The means and the logs of the standard deviations, each (row, entry)."""
        raise NotImplementedError

    def draw(self, parameters: Traced, rows: Ints, noise: Noise) -> Drawn:
        mean, log_sd = (anp.ravel(each, order="F") for each in self.moments(parameters, rows))
        weights = self._present[rows].ravel(order="F") * (len(self._present) / len(rows))
        standard, sd = noise(len(weights)), anp.exp(log_sd)
        heights = -((standard**2 + math.log(2 * math.pi)) / 2 + getval(log_sd)) @ weights
        return Drawn(mean + standard * sd, heights, standard * (weights / getval(sd)))


class Listed(ByRow):
    """Each row has parameters of its own, which move only when it is in the batch."""

    def __init__(self, own: Ints, columns: Ints, start: Floats) -> None:
        super().__init__(own, columns)
        self._width = width = own.shape[1]
        self.parameters = np.hstack([start[own], np.full(own.shape, math.log(FIRST_OWN_SD))])
        self.travels = np.arange(2 * width) < width

    def moments(self, parameters: Traced, rows: Ints) -> tuple[Traced, Traced]:
        return parameters[:, : self._width], parameters[:, self._width :]

    def move(self, parameters: Floats, gradient: Floats, optimiser: Optimiser) -> Floats:
        sd = np.exp(parameters[:, self._width :])
        units = np.hstack([sd, np.full_like(sd, LOG_SCALE_UNIT)])
        return np.asarray(units * optimiser(gradient * units * (len(parameters) / len(self.parameters))))
