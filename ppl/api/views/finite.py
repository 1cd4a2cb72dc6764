"""A model whose unknowns are all finite, as `exact` and `map` see it."""

import bisect
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from ppl.api.compiled import compile_for, quickest_target, split
from ppl.api.completion import Completion
from ppl.arrays import Floats
from ppl.errors import Error, ModelError, Unsuitable
from ppl.evaluate.faults import FaultLog
from ppl.inference.exact.protocols import Finite, Part
from ppl.ir.model import Equations
from ppl.ir.names import called, owner, stem_of
from ppl.ir.statements import Routine
from ppl.passes.layout import layout_of
from ppl.passes.plan import Plan, sampling_everything
from ppl.passes.routines import posterior
from ppl.passes.summing import queries
from ppl.passes.summing.states import States, finite_unknowns
from ppl.results.posterior import Outcomes


class FiniteView:
    def __init__(self, plan: Plan, states: dict[str, States]) -> None:
        """Raises `Unsuitable` if the states cannot be summed out."""
        self.plan, self.states, self.size = plan, states, plan.layout.size
        self._routine, self._listed = queries.with_probabilities(plan.conditioned(), states)

    @property
    def parts(self) -> list[Part]:
        return [Finite(lambda: self.log_evidence, self.probabilities, self.means)]

    def further_means(self, means: Mapping[str, Floats]) -> Mapping[str, Floats]:
        return {}

    @property
    def log_evidence(self) -> float:
        return self._solved[0]

    def probabilities(self) -> dict[str, Outcomes]:
        return outcomes(self._listed, self._solved[1])

    def means(self) -> dict[str, Floats]:
        """Of each derived array that can be summed over in the same way."""
        found, draft = {}, self.plan.conditioned().draft
        random = draft.dependents(each.unknown for each in self.states.values())
        for name, variable in self.plan.model.variables.items():
            if name in random and variable.role == "derived":
                with suppress(Unsuitable, Error):
                    total, [mean] = _at_zero(
                        queries.with_mean(self.plan.conditioned(), self.states, name, variable.place)
                    )
                    if math.isclose(total, self.log_evidence, abs_tol=1e-9) and np.isfinite(mean).all():
                        found[name] = mean
        return found

    def mode(self) -> dict[str, Floats]:
        _ = self._solved
        return Completion(self.plan.model, (), maximise=True).unknowns({}, 0, np.zeros(1, dtype=int))

    @cached_property
    def _solved(self) -> tuple[float, list[Floats]]:
        log_evidence, tables = _at_zero(self._routine)
        if not math.isfinite(log_evidence):
            raise self._contradiction()
        return log_evidence, tables

    def _contradiction(self) -> Error:
        given = self.plan.conditioned()
        evidence = [*given.observations, *(each for each in given.draft.equations if not each.defines)]
        places = sorted({each.place for each in evidence}, key=lambda place: (place.line, place.column))
        first = bisect.bisect_left(
            places,
            True,
            key=lambda at: not math.isfinite(_at_zero(queries.up_to(self.plan.conditioned(), self.states, at))[0]),
        )
        message = "this has probability zero, given what is above it, whatever the unknowns are"
        return ModelError("zero-probability", message, places[min(first, len(places) - 1)] if places else None)


def outcomes(listed: list[States], tables: list[Floats]) -> dict[str, Outcomes]:
    # An array with elements that are given may have values beyond those of its draws.
    whole = [(each, table) for each, table in zip(listed, tables, strict=True) if np.allclose(table.sum(axis=0), 1)]
    return {each.unknown: Outcomes(each.first, table) for each, table in whole if not stem_of(each.unknown)}


def finite_view(model: Equations) -> FiniteView:
    """Finite predictions are summed over with the rest, for their exact probabilities, unless that is too much."""
    draft = posterior(model).draft
    if not layout_of(draft).discrete.any():
        raise Unsuitable("the model has no finite unknowns", None)
    finite = [each.unknown for each in finite_unknowns(draft).values()]
    fullest, least = sampling_everything(model, kept=finite), sampling_everything(model)
    if least.predicted != fullest.predicted:
        with suppress(Unsuitable):
            return _summing(fullest)
    return _summing(least)


def _summing(plan: Plan) -> FiniteView:
    states = finite_unknowns(plan.conditioned().draft)
    for name in plan.layout.arrays:
        if name not in {each.unknown for each in states.values()}:
            raise Unsuitable(f"{called(name)} has infinitely many values", plan.model.variables[owner(name)].place)
    return FiniteView(plan, states)


def _at_zero(routine: Routine) -> tuple[float, list[Floats]]:
    """A routine's value, and its gradient in each input."""
    function = compile_for(quickest_target(routine, 1), routine, gradient=bool(routine.inputs))
    [result] = function(np.zeros((1, routine.size(routine.inputs))), FaultLog())
    return float(result[0]), list(split(result[1:], routine.inputs, routine.shapes).values())
