"""A density at many points, in slices that threads may share, and between which a stopped run raises `Halted`."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import TypeVar

import numpy as np

from ppl.arrays import Floats
from ppl.inference.protocols import Run

SLICE_WORK = 1e7  # in the units of `Density.cost`: a few milliseconds, between two looks at `run.stop`

Result = TypeVar("Result")


def in_slices(
    function: Callable[[Floats], Result], points: Floats, cost: float, run: Run, threads: Executor | None
) -> list[Result]:
    """They do not depend on the number of threads, so neither do results."""

    def evaluate(first: int) -> Result:
        run.check()
        with np.errstate(all="ignore"):
            return function(np.ascontiguousarray(points[first : first + rows]))

    rows = max(1, int(SLICE_WORK / (cost + 200)))
    firsts = range(0, len(points), rows)
    return list((threads.map if threads and len(firsts) > 1 else map)(evaluate, firsts))


def finite(values: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """A point without a finite gradient counts as one of zero density, and has a gradient of zero."""
    zero = ~(np.isfinite(values) & np.isfinite(gradients).all(axis=1))
    values[zero], gradients[zero] = -np.inf, 0.0
    return values, gradients
