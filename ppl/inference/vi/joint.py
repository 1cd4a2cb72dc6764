"""The model's compiled log-density, as a function of many points that autograd can differentiate."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from autograd.extend import defvjp, primitive
from autograd.tracer import getval

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Error
from ppl.inference.protocols import Coordinate, Density, Run
from ppl.inference.slices import finite, in_slices

LEAST_FALL = 5.0  # nats. A thousand widths away, even a Cauchy density has fallen by 14

Traced = Any  # an array or a number, or autograd's box around one


def _with_gradients(points: Floats, values: Floats, gradients: Floats) -> Floats:
    return values


traced = primitive(_with_gradients)  # the values, as a function of the points
defvjp(traced, lambda _, points, values, gradients: lambda cotangent: cotangent[:, None] * gradients)


class Joint:
    """A stopped run raises `Halted`."""

    def __init__(self, density: Density, run: Run, threads: Executor) -> None:
        self.density, self.run, self._threads = density, run, threads
        self.gradients = 0

    def __call__(self, points: Traced) -> Traced:
        return traced(points, *self.value_and_gradient(getval(points)))

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        slices = in_slices(self.density.value_and_gradient, points, self.density.cost, self.run, self._threads)
        values, gradients = (np.concatenate(parts) for parts in zip(*slices, strict=True))
        self.gradients += len(points)
        return finite(values, gradients)

    def log_density(self, points: Floats) -> Floats:
        return np.concatenate(in_slices(self.density.log_density, points, self.density.cost, self.run, self._threads))

    def holding(self, point: Floats, free: Ints) -> "Joint":
        """As a function of those entries alone, while the others stay at this point."""
        return Joint(cast(Density, _Held(self.density, point, free)), self.run, self._threads)

    def stays_level(self, centre: Floats, moves: Floats, reaches: Sequence[float]) -> Bools:
        """For each move, whether the density has barely fallen at all those multiples of it."""
        top = self.log_density(centre[None])[0]
        heights = np.array([self.log_density(centre + reach * moves) for reach in reaches])
        return np.asarray((heights >= top - LEAST_FALL).all(axis=0) & np.isfinite(top))


@dataclass(frozen=True)
class _Held:
    """As much of a `Density` as a `Joint` and the checks use."""

    whole: Density
    point: Floats
    free: Ints

    @property
    def size(self) -> int:
        return len(self.free)

    @property
    def cost(self) -> float:
        return self.whole.cost

    def coordinate(self, position: int) -> Coordinate:
        return self.whole.coordinate(int(self.free[position]))

    def log_density(self, points: Floats) -> Floats:
        return self.whole.log_density(self._filled(points))

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = self.whole.value_and_gradient(self._filled(points))
        return values, gradients[:, self.free]

    def constrain(self, points: Floats) -> dict[str, Floats]:
        return self.whole.constrain(self._filled(points))

    def why_zero(self, points: Floats) -> Error:
        return self.whole.why_zero(self._filled(points))

    def _filled(self, points: Floats) -> Floats:
        filled = np.tile(self.point, (*points.shape[:-1], 1))
        filled[..., self.free] = points
        return filled
