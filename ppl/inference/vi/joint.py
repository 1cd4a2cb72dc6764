"""The model's compiled log-density, as a function of many points that autograd can differentiate."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
from autograd.extend import defvjp, primitive

from ppl.arrays import Bools, Floats, Ints
from ppl.inference.protocols import Density, Run
from ppl.inference.slices import finite, in_slices

LEAST_FALL = 5.0  # nats. A thousand widths away, even a Cauchy density has fallen by 14


def _with_gradients(points: Floats, values: Floats, gradients: Floats) -> Floats:
    return values


traced = primitive(_with_gradients)  # the values, as a function of the points
defvjp(traced, lambda _, points, values, gradients: lambda cotangent: cotangent[:, None] * gradients)


class Joint:
    """A stopped run raises `Halted`."""

    def __init__(self, density: Density, run: Run, threads: Executor) -> None:
        self.density, self.run, self.threads = density, run, threads
        self.gradients = 0
        self._whole = self

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        slices = in_slices(self._value_and_gradient, points, self.density.cost, self.run, self.threads)
        self._whole.gradients += len(points)
        return finite(*(np.concatenate(parts) for parts in zip(*slices, strict=True)))

    def log_density(self, points: Floats) -> Floats:
        return np.concatenate(in_slices(self._log_density, points, self.density.cost, self.run, self.threads))

    def holding(self, point: Floats, free: Ints) -> "Joint":
        """As a function of those entries alone, while the others stay at this point."""
        return self if len(free) == len(point) else _Held(self, point, free)

    def stays_level(self, centre: Floats, moves: Floats, reaches: Sequence[float]) -> Bools:
        """For each move, whether the density has barely fallen at all those multiples of it."""
        top = self.log_density(centre[None])[0]
        heights = np.array([self.log_density(centre + reach * moves) for reach in reaches])
        return np.asarray((heights >= top - LEAST_FALL).all(axis=0) & np.isfinite(top))

    def _value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        return self.density.value_and_gradient(points)

    def _log_density(self, points: Floats) -> Floats:
        return self.density.log_density(points)


class _Held(Joint):
    def __init__(self, whole: Joint, point: Floats, free: Ints) -> None:
        super().__init__(whole.density, whole.run, whole.threads)
        self._whole, self._point, self._free = whole, point, free

    def _value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = self.density.value_and_gradient(self._filled(points))
        return values, gradients[:, self._free]

    def _log_density(self, points: Floats) -> Floats:
        return self.density.log_density(self._filled(points))

    def _filled(self, points: Floats) -> Floats:
        filled = np.tile(self._point, (len(points), 1))
        filled[:, self._free] = points
        return filled
