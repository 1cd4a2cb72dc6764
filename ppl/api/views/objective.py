"""What a point estimate maximises, and what it reports at the peak."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ppl.api.compiled import Compiled, compile_for, quickest_target, split
from ppl.api.views.density import DensityView
from ppl.api.views.guesses import near_data
from ppl.arrays import Bools, Floats
from ppl.errors import Error
from ppl.evaluate.faults import FaultLog
from ppl.inference.protocols import Coordinate
from ppl.ir.names import owner
from ppl.ir.statements import Routine
from ppl.passes.estimation import readouts
from ppl.passes.estimation.aims import Aim
from ppl.results.posterior import Outcomes

DERIVED_VALUES = 2**22  # of one array, at all the points that its standard errors take


class ObjectiveView:
    """A density's vector holds what is optimised, and perhaps other entries, which follow from those."""

    noise = 0.0

    def __init__(
        self, aim: Aim, density: DensityView, compiled: Compiled, guide: "ObjectiveView | None" = None
    ) -> None:
        self._aim, self._plan, self._density, self._compiled, self.guide = aim, aim.plan, density, compiled, guide
        self._is_own: Bools = ~density.discrete
        for name in aim.integrated:
            self._is_own[density.positions[name]] = False
        self.integrated = aim.integrated
        self.size = int(self._is_own.sum())
        self.picks_states = aim.plan.maximised or bool(aim.enumerated)
        self.drawn_afterwards = sorted(set(map(owner, aim.plan.predicted)))

    @property
    def cost(self) -> float:
        return self._density.cost * len(self._combinations)

    def coordinate(self, position: int) -> Coordinate:
        """A hidden part, such as a cut of a stick, stands for no one element."""
        position = int(np.flatnonzero(self._is_own)[position])
        found = self._density.coordinate(position)
        return (
            found if self._plan.layout.locate(position)[0] == found.variable else replace(found, element=found.variable)
        )

    def value_and_gradient(self, points: Floats) -> tuple[Floats, Floats]:
        values, gradients = self._density.value_and_gradient(self._completed(points))
        return values, gradients[:, self._is_own]

    def from_prior(self, count: int, seed: int) -> Floats | None:
        draws = self._density.from_prior(count, seed)
        return None if draws is None else draws[:, self._is_own]

    def near_data(self, count: int, generator: np.random.Generator) -> Floats:
        return near_data(self._plan, self._limits(np.zeros(self._density.size)), count, generator)[:, self._is_own]

    def why_zero(self, points: Floats) -> Error:
        return self._density.why_zero(self._padded(points))

    def limits(self, point: Floats) -> Floats:
        return self._limits(self._padded(point[None])[0])[:, self._is_own]

    def constrain(self, points: Floats, shown: Floats | None = None) -> dict[str, Floats]:
        whole = self._completed(points).copy()
        whole[:, self._is_own] = points if shown is None else shown
        return self._density.constrain(whole) if self._density.size else {}

    def derived(self, points: Floats) -> dict[str, Floats]:
        return self._derived(self._completed(points))

    def variances(self, point: Floats) -> Mapping[str, Floats]:
        return {}

    def scatter(self, point: Floats) -> Callable[[Iterable[np.random.Generator]], dict[str, Floats]]:
        return lambda _: {}

    def further_means(self, means: Mapping[str, Floats], is_point: bool) -> Mapping[str, Floats]:
        if not self._plan.predicted or self._plan.summed or self._plan.recovery or {*self._plan.sampled} - {*means}:
            return {}
        from ppl.api.views.solutions import further_means

        return further_means(self._plan.model, means, means.keys() - self.integrated if is_point else ())

    def states(self, points: Floats) -> dict[str, Floats]:
        return self._read("states", partial(readouts.best_states, self._plan), points) if self._plan.maximised else {}

    def probabilities(self, points: Floats) -> dict[str, Outcomes]:
        if self._plan.maximised or not self._plan.summed:
            return {}
        from ppl.api.views.finite import outcomes
        from ppl.passes.summing.queries import with_probabilities

        routine, listed = with_probabilities(self._plan.conditioned(), self._plan.summed, self._plan.layout)
        rows = np.zeros((len(points), routine.size(routine.inputs)))
        rows[:, : self._density.size] = self._completed(points)
        slopes = compile_for(quickest_target(routine, len(rows)), routine, gradient=True)(rows, FaultLog())
        tables = split(slopes[:, 1:].mean(axis=0), routine.inputs, routine.shapes)
        return outcomes(listed, list(tables.values())[len(self._plan.layout.arrays) :])

    def _completed(self, points: Floats) -> Floats:
        """The density's vectors, with the best of the values that are enumerated."""
        if not self._aim.enumerated:
            return points
        whole = self._padded(points)
        for row in whole:
            tried = np.tile(row, (len(self._combinations), 1))
            tried[:, ~self._is_own] = self._combinations
            row[:] = tried[self._density.log_density(tried).argmax()]
        return whole

    def _padded(self, points: Floats) -> Floats:
        whole = np.zeros((len(points), self._density.size))
        whole[:, self._is_own] = points
        if self._aim.enumerated:
            whole[:, ~self._is_own] = self._combinations[0]
        return whole

    @cached_property
    def _combinations(self) -> Floats:
        tried = [(self._aim.enumerated.get(name), free) for name, free in self._plan.layout.arrays.items()]
        ranges = [range(each.first, each.first + each.count) for each, free in tried if each for _ in free.discrete]
        return np.array(list(itertools.product(*ranges)), dtype=float)

    def _limits(self, whole: Floats) -> Floats:
        arrays = self._read("limits", partial(readouts.limits, self._plan), whole[None])
        found = np.concatenate([each.ravel() for each in arrays.values()]).reshape(2, -1)
        return np.where(np.isnan(found), [[-np.inf], [np.inf]], found)

    def _derived(self, whole: Floats) -> dict[str, Floats]:
        make = partial(readouts.derived, self._plan, DERIVED_VALUES / (2 * min(self._density.size, 1000)))
        return self._density.constrain(whole) | self._read("derived", make, whole)

    def _read(self, key: str, make: Callable[[], Routine], whole: Floats) -> dict[str, Floats]:
        """These routines run only a few times, so most are not worth compiling."""
        function = self._compiled.kept(key, lambda: compile_for(quickest_target(routine := make(), 20), routine))
        return split(function(whole, FaultLog()), function.source.outputs, function.source.shapes)
