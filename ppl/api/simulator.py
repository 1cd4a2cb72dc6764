"""A model as ABC sees it."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import split
from ppl.api.completion import Completion
from ppl.api.vector import PRIOR_STREAMS, View, or_impossible
from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Error, ModelError
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.memory import reserve
from ppl.passes import routines

if TYPE_CHECKING:
    from ppl.api.compiled import Function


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
        return or_impossible(function(points, FaultLog())[:, 0])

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
            parts.append(Completion(model, ()).variable(comparison.real, {}, 0, np.zeros(1, dtype=int)))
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
