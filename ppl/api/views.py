"""A model as the methods see it: the protocols of `ppl.inference.protocols`, made of compiled routines."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import Compiled, compile_for, quickest_target, split
from ppl.arrays import Bools, Floats, Ints
from ppl.data.dataset import Dimension
from ppl.errors import Error, InferenceError, ModelError
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.inference.protocols import Coordinate, Kernel
from ppl.ir.cost import cost
from ppl.ir.model import Equations, owner
from ppl.memory import reserve
from ppl.passes import routines
from ppl.passes.layout import Layout

if TYPE_CHECKING:
    from ppl.api.compiled import Function

PRIOR_STREAMS = 0x5BD1E9955BD1E995  # sets the seed of prior draws apart from that of simulations
POINTS_TO_EXPLAIN = 20


class View:
    """Each fit has a view of its own, so that it counts its own faults."""

    def __init__(
        self, model: Equations, layout: Layout, dimensions: Mapping[str, Dimension], compiled: Compiled
    ) -> None:
        self._model, self._layout, self._dimensions, self._compiled = model, layout, dimensions, compiled
        self.size, self.discrete = layout.size, layout.discrete
        self.faults = FaultLog()

    def coordinate(self, position: int) -> Coordinate:
        part, index = self._layout.locate(position)
        name = owner(part)
        variable = self._model.variables[name]
        axes = [self._dimensions[each].labels if each else None for each in variable.dimensions]
        labels = ",".join(str(each[at] if each else at) for each, at in zip(axes, index, strict=True))
        return Coordinate(name, f"{name}[{labels}]" if index else name, variable.place)


class DensityView(View):
    @cached_property
    def cost(self) -> float:
        return 3 * cost(self._density(gradient=True).source.body)

    def kernel(self, gradient: bool = True) -> Kernel:
        return self._density(gradient).kernel(self.faults)

    def log_density(self, points: Floats) -> Floats:
        return _or_impossible(self._density(gradient=False)(points, self.faults)[:, 0])

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        results = self._density(gradient=True)(points, self.faults)
        return _or_impossible(results[:, 0]), results[:, 1:]

    def from_prior(self, count: int, seed: int) -> Floats | None:
        try:
            function = self._compiled.function("starts", partial(routines.starts, self._model, self._layout))
        except ModelError as error:
            if error.code == "cannot-simulate":
                return None
            raise
        return function(np.empty((count, 0)), FaultLog(), Streams(seed ^ PRIOR_STREAMS, np.arange(count), keyed=False))

    def constrain(self, points: Floats) -> dict[str, Floats]:
        function = self._compiled.function("constrained", partial(routines.constrained, self._model, self._layout))
        routine, rows = function.source, points.reshape(-1, self.size)
        reserve(8.0 * len(rows) * routine.size(routine.outputs), "the draws")
        values = function(rows, FaultLog())
        return split(values.reshape(*points.shape[:-1], values.shape[1]), routine.outputs, routine.shapes)

    def why_zero(self, points: Floats) -> Error:
        routine = routines.log_density(self._model, self._layout, unconstrained=True, naming_zeros=True)
        faults, rows = FaultLog(), points[:POINTS_TO_EXPLAIN]
        compile_for(quickest_target(routine, len(rows)), routine)(rows, faults)
        for error, _ in faults.errors():
            return ModelError(error.code, f"no valid start was found: {error.message}", error.place, error.hint)
        return InferenceError("zero-probability", "no valid start was found: the gradient is nowhere finite")

    def _density(self, gradient: bool) -> "Function":
        make = partial(routines.log_density, self._model, self._layout, unconstrained=True)
        return self._compiled.function("density", make, gradient)


class SimulatorView(View):
    @property
    def has_distance(self) -> bool:
        return any(each.has_distance for each in self._model.comparisons)

    @property
    def has_summary(self) -> bool:
        return bool(self._model.comparisons) and all(each.has_summary for each in self._model.comparisons)

    @cached_property
    def observed(self) -> Floats:
        return self._real[self._compared]

    def from_prior(self, seed: int, numbers: Ints) -> Floats:
        function = self._compiled.function("prior draws", partial(routines.prior_draws, self._model, self._layout))
        return function(np.empty((len(numbers), 0)), self.faults, Streams(seed ^ PRIOR_STREAMS, numbers))

    def log_prior(self, points: Floats) -> Floats:
        function = self._compiled.function("log prior", partial(routines.log_prior, self._model, self._layout))
        return _or_impossible(function(points, FaultLog())[:, 0])

    def simulate(self, points: Floats, seed: int, numbers: Ints) -> Floats:
        features = self._simulation(points, self.faults, Streams(seed, numbers), kept=len(self._real))
        return features if self._compared.all() else features[:, self._compared]

    def replay(self, points: Floats, seed: int, numbers: Ints) -> dict[str, Floats]:
        routine, model = self._simulation.source, self._model
        reserve(8.0 * len(points) * routine.size(routine.outputs), "the simulators' own arrays")
        arrays = split(self._simulation(points, FaultLog(), Streams(seed, numbers)), routine.outputs, routine.shapes)
        return {
            name: np.where(np.isnan(model.given[name]), arrays[name], model.given[name])
            if name in model.given
            else arrays[name]
            for name in self._unknowns
        }

    def why_rejected(self) -> Error | None:
        return next((error for error, _ in self.faults.errors()), None)

    @cached_property
    def _unknowns(self) -> list[str]:
        given = self._model.given
        return [
            name
            for name, variable in self._model.variables.items()
            if variable.role in ("unknown", "simulated")
            or (variable.role == "observed" and np.isnan(given[name]).any())
        ]

    @cached_property
    def _simulation(self) -> "Function":
        # One routine serves `simulate` and `replay`, so that both take the same random numbers in the same order.
        features = [each.simulated for each in self._model.comparisons] or routines.observed(self._model)
        outputs = dict.fromkeys([*features, *self._unknowns])
        return self._compiled.function(
            "simulation", partial(routines.simulated_from, self._model, self._layout, outputs)
        )

    @cached_property
    def _real(self) -> Floats:
        """Every feature, with NaN for those that are not compared."""
        model, parts = self._model, []
        for comparison in model.comparisons:
            parts.append(
                compile_for("numpy", routines.derived(model, comparison.real, ()))(np.empty((1, 0)), FaultLog())[0]
            )
            if np.isinf(parts[-1]).any() or (comparison.has_summary and np.isnan(parts[-1]).any()):
                what = "the summary of " * comparison.has_summary + f"`{comparison.data}`"
                raise ModelError("outside-domain", f"{what} is not finite, so nothing can be near it", comparison.place)
        if not model.comparisons:
            parts = [
                np.where(routines.drawn_elements(model, n), model.given[n], np.nan) for n in routines.observed(model)
            ]
        return np.concatenate([each.ravel() for each in parts])

    @cached_property
    def _compared(self) -> Bools:
        return ~np.isnan(self._real)


def _or_impossible(log_density: Floats) -> Floats:
    return np.where(log_density < np.inf, log_density, -np.inf)
