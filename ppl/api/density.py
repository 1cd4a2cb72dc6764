"""A model as MCMC and variational methods see it."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.centring import Centring
from ppl.api.compiled import Compiled, compile_for, quickest_target, split
from ppl.api.vector import PRIOR_STREAMS, View, or_impossible
from ppl.arrays import Floats
from ppl.data.dataset import Dimension
from ppl.errors import Error, InferenceError, ModelError
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.inference.protocols import Kernel, Recentred
from ppl.ir.cost import cost
from ppl.memory import reserve
from ppl.passes.plan import Plan

if TYPE_CHECKING:
    from ppl.api.compiled import Function

POINTS_TO_EXPLAIN = 20


class DensityView(View):
    def __init__(self, plan: Plan, dimensions: Mapping[str, Dimension], compiled: Compiled) -> None:
        super().__init__(plan.model, plan.layout, dimensions, compiled)
        self.plan = plan

    @cached_property
    def cost(self) -> float:
        return 3 * cost(self._density(gradient=True).source.body)

    def kernel(self, gradient: bool = True) -> Kernel:
        return self._density(gradient).kernel(self.faults)

    def log_density(self, points: Floats) -> Floats:
        return or_impossible(self._density(gradient=False)(points, self.faults)[:, 0])

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        results = self._density(gradient=True)(points, self.faults)
        return or_impossible(results[:, 0]), results[:, 1:]

    def from_prior(self, count: int, seed: int) -> Floats | None:
        try:
            function = self._compiled.function("starts", self.plan.starts)
        except ModelError as error:
            if error.code == "cannot-simulate":
                return None
            raise
        return function(np.empty((count, 0)), FaultLog(), Streams(seed ^ PRIOR_STREAMS, np.arange(count), keyed=False))

    def constrain(self, points: Floats) -> dict[str, Floats]:
        function = self._compiled.function("constrained", self.plan.constrained)
        routine, rows = function.source, points.reshape(-1, self.size)
        reserve(8.0 * len(rows) * routine.size(routine.outputs), "the draws")
        values = function(rows, FaultLog())
        return split(values.reshape(*points.shape[:-1], values.shape[1]), routine.outputs, routine.shapes)

    def why_zero(self, points: Floats) -> Error:
        routine = self.plan.log_density(naming_zeros=True)
        faults, rows = FaultLog(), points[:POINTS_TO_EXPLAIN]
        compile_for(quickest_target(routine, len(rows)), routine)(rows, faults)
        for error, _ in faults.errors():
            return ModelError(error.code, f"no valid start was found: {error.message}", error.place, error.hint)
        return InferenceError("zero-probability", "no valid start was found: the gradient is nowhere finite")

    def recentred(self, points: Floats) -> Recentred | None:
        compiled = Compiled(self._compiled.target)  # the form is this fit's own, so the model does not keep it

        def view(plan: Plan) -> DensityView:
            other = DensityView(plan, self._dimensions, compiled)
            other.faults = self.faults
            return other

        centring = self._compiled.kept("centring", partial(Centring, self.plan))
        return centring.recentred(self, points, compiled, view)

    def _density(self, gradient: bool) -> "Function":
        return self._compiled.function("density", self.plan.log_density, gradient)
