"""A model as Gibbs sampling sees it."""

import ctypes
import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl.api.compiled import Compiled
from ppl.api.views.density import DensityView
from ppl.arrays import Bools, Floats
from ppl.data.dataset import Dimension
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import NumpyFunction, Streams
from ppl.inference.conditionals import FIRST_WIDTH, Update
from ppl.ir.cost import cost
from ppl.ir.names import owner
from ppl.passes.plan import Plan, summing_out
from ppl.passes.updates.scheme import Scheme

if TYPE_CHECKING:
    from ppl.api.compiled import Function

SCALAR_COST = 4  # updates take one element at a time, where a density takes a vector of them
_POINTER, _INTEGER = ctypes.POINTER(ctypes.c_double), ctypes.c_int64
_UPDATE = ctypes.CFUNCTYPE(None, _POINTER, _POINTER, _POINTER, _INTEGER, _INTEGER, _INTEGER, ctypes.POINTER(_INTEGER))


class ConditionalsView(DensityView):
    def __init__(
        self,
        plan: Plan,
        dimensions: Mapping[str, Dimension],
        compiled: Compiled,
        scheme: Scheme,
        faults: FaultLog | None = None,
    ) -> None:
        super().__init__(plan, dimensions, compiled, faults)
        self._scheme = scheme
        self.conjugates = [owner(name) for name in scheme.conjugates]

    @cached_property
    def redrawn(self) -> Bools:
        return self.discrete | np.isfinite(self._spread(dict.fromkeys(self._scheme.conjugates, 1)))

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        states = self._scheme.sweep.states if self._scheme.sweep else {}
        lowest = self._spread({name: each.first for name, each in states.items()})
        return lowest, lowest + self._spread({name: each.count - 1 for name, each in states.items()})

    @cached_property
    def update_cost(self) -> float:
        work = sum(cost(each.source.body) for each in self._conjugate_updates)
        return SCALAR_COST * (work + (self._scheme.sweep.work if self._scheme.sweep else 0))

    @cached_property
    def marginal(self) -> DensityView | None:
        plan, compiled = self._compiled.variant("summed", partial(summing_out, self.plan))
        if not plan.summed or plan.layout.discrete.any() or plan.layout.size != (~self.discrete).sum():
            return None
        return DensityView(plan, self._dimensions, compiled)

    def updates(self) -> list[Update]:
        sweeps = [self._sweep] if self._scheme.sweep else []
        return [_Update(function) for function in (*sweeps, *self._conjugate_updates)]

    def swept(self, points: Floats, seed: int, sweeps: int) -> Floats:
        routine, count = self._sweep.source, len(points)
        rows = np.full((count, routine.size(routine.inputs)), FIRST_WIDTH)
        rows[:, : self.size], rows[:, self.size] = points, 1
        for number in range(sweeps):
            after = self._sweep(rows, FaultLog(), Streams(seed, number * count + np.arange(count), keyed=False))
            rows = np.where(np.isnan(after), rows, after)
        return rows[:, : self.size]

    @cached_property
    def _sweep(self) -> "Function":
        sweep = self._scheme.sweep
        assert sweep
        return self._compiled.function("sweep", lambda: sweep.routine)

    @cached_property
    def _conjugate_updates(self) -> list["Function"]:
        return [self._compiled.function(("redraw", name), make) for name, make in self._scheme.conjugates.items()]

    def _spread(self, values: Mapping[str, float]) -> Floats:
        """A value for each array -> one for each coordinate, with NaN where there is none."""
        arrays = self._layout.arrays
        return np.repeat([values.get(name, math.nan) for name in arrays], [len(a.discrete) for a in arrays.values()])


class _Update:
    """Its faults are not counted with the density's, though a fatal one is raised."""

    def __init__(self, function: "Function") -> None:
        self._function = function
        self._error: Exception | None = None
        self.length = function.source.size(function.source.inputs)
        if isinstance(function, NumpyFunction):
            self._callback, self.workspace = _UPDATE(self._by_numpy), np.zeros(1)
            self.address = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        else:
            self.address, self.workspace = function.library.address("batch"), function.workspace()

    def check(self) -> None:
        if self._error:
            raise self._error
        if not isinstance(self._function, NumpyFunction):
            self._function.report(self.workspace, FaultLog())

    def _by_numpy(self, _: Any, before: Any, after: Any, length: int, count: int, seed: int, stream: Any) -> None:
        source, target = (np.ctypeslib.as_array(each, (count, length)) for each in (before, after))
        try:
            target[:] = self._function(source.copy(), FaultLog(), Streams(seed, np.array([stream[0]])))
        except Exception as error:  # it cannot pass through native code
            self._error, target[:] = self._error or error, np.nan
