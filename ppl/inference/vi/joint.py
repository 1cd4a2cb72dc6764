"""The model's compiled log-density, as a function of many points that autograd can differentiate."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
from autograd.extend import defvjp, primitive
from autograd.tracer import getval

from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Error
from ppl.inference.protocols import Coordinate, Density, Run

SLICE_WORK = 1e7  # in the units of `Density.cost`: a few milliseconds, between two looks at `run.stop`
LEAST_FALL = 5.0  # nats. A thousand widths away, even a Cauchy density has fallen by 14

Traced = Any  # an array or a number, or autograd's box around one
Result = TypeVar("Result")


def _with_gradients(points: Floats, values: Floats, gradients: Floats) -> Floats:
    return values


traced = primitive(_with_gradients)  # the values, as a function of the points
defvjp(traced, lambda _, points, values, gradients: lambda cotangent: cotangent[:, None] * gradients)


def finite(values: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """A point without a finite gradient counts as one of zero density, and has a gradient of zero."""
    zero = ~(np.isfinite(values) & np.isfinite(gradients).all(axis=1))
    values[zero], gradients[zero] = -np.inf, 0.0
    return values, gradients


class Joint:
    """Slices do not depend on the number of threads, so neither do results. A stopped run raises `Halted`."""

    def __init__(self, density: Density, run: Run, threads: Executor) -> None:
        self.density, self.run, self._threads = density, run, threads
        self.gradients = 0

    def __call__(self, points: Traced) -> Traced:
        return traced(points, *self.value_and_gradient(getval(points)))

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        slices = self._in_slices(self.density.value_and_gradient, points)
        values, gradients = (np.concatenate(parts) for parts in zip(*slices, strict=True))
        self.gradients += len(points)
        return finite(values, gradients)

    def log_density(self, points: Floats) -> Floats:
        return np.concatenate(self._in_slices(self.density.log_density, points))

    def holding(self, point: Floats, free: Ints) -> "Joint":
        """As a function of those entries alone, while the others stay at this point."""
        return Joint(cast(Density, _Held(self.density, point, free)), self.run, self._threads)

    def stays_level(self, centre: Floats, moves: Floats, reaches: Sequence[float]) -> Bools:
        """For each move, whether the density has barely fallen at all those multiples of it."""
        top = self.log_density(centre[None])[0]
        heights = np.array([self.log_density(centre + reach * moves) for reach in reaches])
        return np.asarray((heights >= top - LEAST_FALL).all(axis=0) & np.isfinite(top))

    def _in_slices(self, function: Callable[[Floats], Result], points: Floats) -> list[Result]:
        def evaluate(first: int) -> Result:
            self.run.check()
            with np.errstate(all="ignore"):
                return function(np.ascontiguousarray(points[first : first + rows]))

        rows = max(1, int(SLICE_WORK / (self.density.cost + 200)))
        firsts = range(0, len(points), rows)
        return list(self._threads.map(evaluate, firsts) if len(firsts) > 1 else map(evaluate, firsts))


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
