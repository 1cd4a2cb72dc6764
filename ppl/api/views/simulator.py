"""A model as ABC sees it."""

import math
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ppl.api.compiled import split
from ppl.api.completion import Completion
from ppl.api.views.vector import PRIOR_STREAMS, View, or_impossible
from ppl.arrays import Bools, Floats, Ints
from ppl.errors import Error, ModelError
from ppl.evaluate.faults import FaultLog
from ppl.evaluate.target import Streams
from ppl.inference.protocols import FAR, External
from ppl.ir.statements import Routine
from ppl.memory import reserve
from ppl.passes import likelihood_free, routines

if TYPE_CHECKING:
    from ppl.api.compiled import Function

SQUARES, LOG_LIKELIHOOD, FEATURES = range(3)  # where each starts among a simulation's outputs
ROUNDING = 1 + 1e-9


class SimulatorView(View):
    @property
    def external(self) -> External | None:
        return None

    @property
    def has_distance(self) -> bool:
        return any(each.has_distance for each in self._model.comparisons)

    @property
    def has_summary(self) -> bool:
        return bool(self._model.comparisons) and all(each.has_summary for each in self._model.comparisons)

    @cached_property
    def has_likelihood(self) -> bool:
        return likelihood_free.has_likelihood(self._model)

    @cached_property
    def observed(self) -> Floats:
        return self._flat_real[self._compared]

    @cached_property
    def tables(self) -> list[Ints]:
        """Empty cells break the rows, so what is left of such an array is one column."""
        tables, first = [], 0
        for real in self._real.values():
            if count := int(np.count_nonzero(~np.isnan(real))):
                rows = len(real) if real.ndim and count == real.size else count
                tables.append(np.arange(first, first + count).reshape(rows, -1))
                first += count
        return tables

    @cached_property
    def reduced(self) -> Ints:
        counts = {name: np.zeros(real.size, int) for name, real in self._real.items()}
        for each in self._model.comparisons:
            if each.is_reduced:
                counts[each.simulated] += self._model.given[each.data].size // len(counts[each.simulated])
        return np.concatenate(list(counts.values()))[self._compared]

    def from_prior(self, seed: int, numbers: Ints) -> Floats:
        function = self._compiled.function("prior", partial(likelihood_free.prior_draws, self._model, self._layout))
        return function(np.empty((len(numbers), 0)), self.faults, Streams(seed ^ PRIOR_STREAMS, numbers))

    def log_prior(self, points: Floats) -> Floats:
        function = self._compiled.function("log prior", partial(likelihood_free.log_prior, self._model, self._layout))
        return or_impossible(function(points, FaultLog())[:, 0])

    def simulate(self, points: Floats, seed: int, numbers: Ints, give_up: float = math.inf) -> Floats:
        most_squares = ROUNDING * give_up * give_up
        rows = self._run(points, Streams(seed, numbers), self.faults, FEATURES + len(self._compared), most_squares)
        features = rows[:, FEATURES:]
        features[rows[:, SQUARES] > most_squares] = FAR
        return features if self._compared.all() else features[:, self._compared]

    def log_likelihood(self, points: Floats, seed: int, numbers: Ints) -> Floats:
        return or_impossible(self._run(points, Streams(seed, numbers), FaultLog(), FEATURES)[:, LOG_LIKELIHOOD])

    def replay(self, points: Floats, seed: int, numbers: Ints) -> dict[str, Floats]:
        routine = self._simulation.source
        reserve(8.0 * len(points) * routine.size(routine.outputs), "the simulators' own arrays")
        return self._unknowns_in(self._run(points, Streams(seed, numbers), FaultLog()))

    def why_rejected(self) -> Error | None:
        return next((error for error, _ in self.faults.errors()), None)

    def _run(
        self,
        points: Floats,
        streams: Streams,
        faults: FaultLog,
        kept: int | None = None,
        most_squares: float = math.inf,
    ) -> Floats:
        return self._simulation(np.column_stack([points, np.full(len(points), most_squares)]), faults, streams, kept)

    def _unknowns_in(self, rows: Floats) -> dict[str, Floats]:
        routine, given = self._simulation.source, self._model.given
        arrays = split(rows, routine.outputs, routine.shapes)
        return {
            name: np.where(np.isnan(given[name]), arrays[name], given[name]) if name in given else arrays[name]
            for name in self._unknowns
        }

    def _routine(self) -> Routine:
        return likelihood_free.simulation_of(self._model, self._layout, self._real, self._unknowns)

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
        # One routine serves every question, so that each takes the same random numbers in the same order.
        return self._compiled.function("simulation", self._routine)

    @cached_property
    def _real(self) -> dict[str, Floats]:
        """For each array of simulated features, those of the real data, with NaN for any that is not compared."""
        model, found = self._model, {}
        for each in model.comparisons:
            found[each.simulated] = real = Completion(model, ()).variable(each.real, {}, 0, np.zeros(1, dtype=int))[0]
            if np.isinf(real).any() or (each.has_summary and np.isnan(real).any()):
                what = "the summary of " * each.has_summary + f"`{each.data}`"
                raise ModelError("outside-domain", f"{what} is not finite, so nothing can be near it", each.place)
        return found or {
            name: np.where(routines.drawn_elements(model, name), model.given[name], np.nan)
            for name in routines.observed(model)
        }

    @cached_property
    def _flat_real(self) -> Floats:
        return np.concatenate([np.ravel(each) for each in self._real.values()])

    @cached_property
    def _compared(self) -> Bools:
        return ~np.isnan(self._flat_real)
