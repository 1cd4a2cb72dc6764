"""A model as MCMC and variational methods see it."""

import zlib
from collections.abc import Collection, Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import Compiled, compile_for, split
from ppl.api.views.centring import Centring
from ppl.api.views.vector import View, or_impossible
from ppl.arrays import Floats
from ppl.data.dataset import Dimension
from ppl.errors import Error, InferenceError, ModelError
from ppl.evaluate.faults import FaultLog
from ppl.inference.protocols import Kernel, Recentred
from ppl.ir.cost import cost
from ppl.ir.model import Terms
from ppl.memory import reserve
from ppl.passes.plan import Plan

if TYPE_CHECKING:
    from ppl.api.compiled import Function
    from ppl.inference.symmetry import Symmetry

POINTS_TO_EXPLAIN = 100
BLOCK_VALUES = 2**20
MOST_COMPONENTS = 100  # along a dimension that is searched for a symmetry
INDEX_IN_RANK = 3  # of a value outside its support, after the run's number, the value and the bound


class DensityView(View):
    def __init__(
        self, plan: Plan, dimensions: Mapping[str, Dimension], compiled: Compiled, faults: FaultLog | None = None
    ) -> None:
        super().__init__(plan.model, plan.layout, dimensions, compiled, faults)
        self.plan = plan

    @property
    def cost(self) -> float:
        return self._compiled.kept("cost", lambda: 3 * cost(self._density(gradient=True).source.body))

    def kernel(self, gradient: bool = True) -> Kernel:
        return self._density(gradient).kernel(self.faults)

    def log_density(self, points: Floats) -> Floats:
        return or_impossible(self._density(gradient=False)(points, self.faults)[:, 0])

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        results = self._density(gradient=True)(points, self.faults)
        return or_impossible(results[:, 0]), results[:, 1:]

    def from_prior(self, count: int, seed: int) -> Floats | None:
        return self._starts(self.plan.starts, count, seed)

    def constrain(self, points: Floats) -> dict[str, Floats]:
        function = self._compiled.function("constrained", self.plan.constrained)
        routine, rows = function.source, points.reshape(-1, self.size)
        reserve(8.0 * len(rows) * routine.size(routine.outputs), "the draws")
        values = self._recovered(function, rows) if self.plan.recovery else function(rows, FaultLog())
        return split(values.reshape(*points.shape[:-1], values.shape[1]), routine.outputs, routine.shapes)

    def why_zero(self, points: Floats) -> Error:
        routine = self.plan.log_density(naming_zeros=True)
        rows, overall = points[:: 1 + len(points) // POINTS_TO_EXPLAIN], FaultLog()
        function, logs = compile_for(self._compiled.target, routine), [FaultLog() for _ in rows]
        for row, faults in zip(rows, logs, strict=True):
            function(row[None], faults)
            overall.add(faults.tallies())
        if not (fault := overall.commonest()):
            return InferenceError("zero-probability", "no valid start was found: the gradient is nowhere finite")
        # A run ends at its first fault, so the latest row to fail is the likeliest to fail whatever the start.
        alike = [each for log in logs for each in log.tallies() if (each.code, each.place) == (fault.code, fault.place)]
        latest = max(alike, key=lambda each: each.rank[INDEX_IN_RANK:])
        varies = len({each.message for each in alike}) > 1
        message = f"no valid start was found: {latest.message}{', at one of the starts that were tried' * varies}"
        return ModelError(latest.code, message, latest.place, latest.hint)

    def recentred(self, points: Floats) -> Recentred | None:
        compiled = Compiled(self._compiled.target)  # the form is this fit's own, so the model does not keep it
        view = partial(DensityView, dimensions=self._dimensions, compiled=compiled, faults=self.faults)
        centring = self._compiled.kept("centring", partial(Centring, self.plan))
        return centring.recentred(self, points, compiled, view)

    def symmetries(self, points: Floats) -> list["Symmetry"]:
        if not (sizes := self._dimensions_without_data()):
            return []
        from ppl.api.views.symmetries import candidates
        from ppl.inference.symmetry import confirmed

        def heights(rows: Floats) -> Floats:
            return or_impossible(self._density(gradient=True)(rows, FaultLog())[:, 0])

        possible = self._compiled.kept("symmetries", lambda: list(candidates(self.plan, sizes)))
        return [found for each in possible if (found := confirmed(each, points, heights))]

    def with_terms(
        self, *, no_jacobian: Collection[str] = (), no_prior: Collection[str] = (), data: bool = True
    ) -> "DensityView":
        terms = Terms(frozenset(no_jacobian), frozenset(no_prior), data)
        plan, compiled = self._compiled.variant(terms, partial(self.plan.with_terms, terms))
        return DensityView(plan, self._dimensions, compiled, self.faults)

    def _dimensions_without_data(self) -> dict[str, int]:
        """An input that is the same throughout tells nothing apart. A model with no data has nothing to align by."""
        given = self._model.given
        data = [each for name, each in self._model.variables.items() if name in given and given[name].size]
        telling = [each for each in data if each.role == "observed" or len(each.shape) > 1 or np.ptp(given[each.name])]
        taken = {each.labels_of for each in data}.union(*(each.dimensions for each in telling))
        sizes = {name: each.size for name, each in self._dimensions.items() if 0 < each.size <= MOST_COMPONENTS}
        has_data = any(each.role == "observed" for each in data)
        return {name: size for name, size in sizes.items() if has_data and name not in taken}

    def _recovered(self, function: "Function", rows: Floats) -> Floats:
        """The points carry the fit's seed, so they can key the noise."""
        routine, random = function.source, np.random.default_rng(zlib.crc32(rows.tobytes()))
        width, values = routine.size(routine.inputs), np.empty((len(rows), routine.size(routine.outputs)))
        for start in range(0, len(rows), step := 1 + BLOCK_VALUES // width):
            own = rows[start : start + step]
            noise = random.standard_normal((len(own), width - self.size))
            values[start : start + step] = function(np.hstack([own, noise]), FaultLog())
        return values

    def _density(self, gradient: bool) -> "Function":
        return self._compiled.function("density", self.plan.log_density, gradient)
