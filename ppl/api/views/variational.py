"""A model as variational inference sees it: a density, with its plates and its Markov blankets."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np

from ppl.api.compiled import Compiled
from ppl.api.views.centring import Centring
from ppl.api.views.conditionals import SCALAR_COST, ConditionalsView
from ppl.api.views.density import DensityView
from ppl.api.views.vector import or_impossible
from ppl.arrays import Floats, Ints
from ppl.data.dataset import Dimension
from ppl.errors import Obstacle, OptionError, Unsuitable
from ppl.evaluate.faults import FaultLog
from ppl.ir.cost import cost
from ppl.ir.model import Equations, Variable
from ppl.ir.names import CUT, stem_of
from ppl.ir.statements import Routine
from ppl.memory import reserve
from ppl.passes.finishing.pipeline import finish
from ppl.passes.integration.plan import integrating_out
from ppl.passes.plan import Plan
from ppl.passes.subsampling.batching import Subsampled, subsampled
from ppl.passes.subsampling.plates import Rows, plates
from ppl.passes.updates.blankets import blanket

if TYPE_CHECKING:
    from ppl.api.compiled import Function
    from ppl.api.views.marginal import MarginalView


class VariationalView(ConditionalsView):
    @cached_property
    def origin(self) -> Floats:
        """At zero, each cut of a `Dirichlet`'s stick would take half of what is left."""
        parts = [np.zeros(0)]
        for name, free in self._layout.arrays.items():
            later = np.arange(free.mask.shape[-1])[::-1] if stem_of(name) == CUT else np.ones(())
            parts.append(-np.log(np.broadcast_to(later, free.mask.shape)[free.mask]))
        return np.concatenate(parts)

    def plate(self, batch: int | None) -> "PlateView":
        """The first axis of the data that can be subsampled. One that is longer than the batch comes first."""
        obstacles: list[Obstacle] = []
        for position in np.flatnonzero(self.discrete)[:1]:
            unknown = self.coordinate(int(position))
            obstacles.append(Obstacle(f"`{unknown.variable}` is discrete, and cannot be summed out", unknown.place))
        found = [] if obstacles else [rows for rows in plates(self._model) if rows.count]
        for rows in found[:1] + [each for each in found[1:] if batch and each.count > batch]:
            size = min(batch or rows.count, rows.count)
            try:
                made = self._compiled.kept((rows, size), partial(subsampled, self.plan, rows, size))
            except Unsuitable as unsuitable:
                obstacles.append(unsuitable.obstacle)
                continue
            function = self._compiled.function((rows, size), partial(getattr, made, "routine"), gradient=True)
            return PlateView(self._model, self._dimensions, rows, size, made, function, self.faults)
        first = obstacles[0] if obstacles else Obstacle("the data have no rows", None)
        hint = "leave out `batch` and the family `amortized`, so that every step takes all the data"
        raise OptionError("cannot-subsample", f"the rows cannot be taken apart: {first.reason}", first.place, hint)

    def integrated(self) -> "VariationalView":
        plan, compiled = self._compiled.variant("integrated", partial(integrating_out, self.plan))
        return self if plan is self.plan else self._over(plan, compiled)

    def loosened(self, points: Floats, moved: Floats, held: Collection[str]) -> "VariationalView | None":
        compiled = Compiled(self._compiled.target)
        centring = self._compiled.kept("centring", partial(Centring, self.plan))
        form = centring.recentred(self, points, compiled, partial(self._over, compiled=compiled), moved)
        return cast(VariationalView, form.density) if form and not {*form.variables} & {*held} else None

    def over_points(self, point: Collection[str]) -> "MarginalView | None":
        from ppl.api.views.marginal import MarginalView
        from ppl.passes.estimation.aims import aim

        try:
            found, compiled = aim(self.plan, self.plan, "map", point), Compiled(self._compiled.target)
            density = DensityView(found.plan, self._dimensions, compiled)
            return MarginalView(found, density, compiled) if found.integrated else None
        except Unsuitable:
            return None

    def blankets(self) -> list["BlanketsView"]:
        def routine(name: str) -> Routine:
            return finish(blanket(self.plan.conditioned(), self._layout, name))

        return [
            BlanketsView(np.r_[span], self._compiled.function(("blanket", name), partial(routine, name)))
            for name, span in self._layout.spans.items()
            if self.discrete[span].any()
        ]

    def with_terms(
        self, *, no_jacobian: Collection[str] = (), no_prior: Collection[str] = (), data: bool = True
    ) -> "VariationalView":
        density = super().with_terms(no_jacobian=no_jacobian, no_prior=no_prior, data=data)
        return self._over(density.plan, density._compiled)

    def _over(self, plan: Plan, compiled: Compiled) -> "VariationalView":
        return VariationalView(plan, self._dimensions, compiled, self._scheme, self.faults)


@dataclass(frozen=True)
class PlateView:
    model: Equations
    dimensions: Mapping[str, Dimension]
    rows: Rows
    batch: int
    made: Subsampled
    function: "Function"
    faults: FaultLog

    @property
    def name(self) -> str:
        return self.rows.name

    @cached_property
    def cost(self) -> float:
        return 3 * cost(self.made.routine.body)

    @property
    def shared(self) -> Ints:
        return self.made.shared

    @property
    def own(self) -> Ints:
        return self.made.own

    def value_and_gradient(self, points: Floats, rows: Ints) -> tuple[Floats, Floats]:
        inputs = np.hstack([points, np.broadcast_to(rows, (len(points), len(rows)))])
        results = self.function(inputs, self.faults, kept=1 + points.shape[1])
        return or_impossible(results[:, 0]), results[:, 1:]

    def features(self) -> Floats:
        return features(self.model, self.dimensions, self.rows)


def features(model: Equations, dimensions: Mapping[str, Dimension], rows: Rows) -> Floats:
    """The numbers in each row of the data. Labels count as how often each occurs in the row."""

    def columns(variable: Variable, axis: int) -> Floats:
        values = np.moveaxis(model.given[variable.name], axis, 0).reshape(rows.count, -1)
        if not variable.labels_of:
            return values
        labels = dimensions[variable.labels_of].size
        reserve(24.0 * rows.count * labels, f"the encoder's input from `{variable.name}`", variable.place)
        counts, (row, cell) = np.zeros((rows.count, labels)), np.nonzero(~np.isnan(values))
        np.add.at(counts, (row, values[row, cell].astype(int)), 1)
        return counts

    given = [each for each in model.variables.values() if each.role in ("input", "observed")]
    return np.hstack([columns(each, axis) for each in given if (axis := rows.axis_of(each)) is not None])


@dataclass(frozen=True)
class BlanketsView:
    positions: Ints
    function: "Function"

    @cached_property
    def cost(self) -> float:
        return SCALAR_COST * cost(self.function.source.body)

    def heights(self, points: Floats, candidates: Floats) -> Floats:
        return self.function(np.hstack([points, candidates]), FaultLog())
