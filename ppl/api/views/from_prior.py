"""A model as the methods that start from its prior see it, and what keeps a model from having an evidence."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from ppl.api.compiled import Compiled
from ppl.api.views.density import DensityView
from ppl.arrays import Bools, Floats
from ppl.data.dataset import Dimension
from ppl.errors import Obstacle, Unsuitable
from ppl.ir.model import Equations, Terms
from ppl.ir.names import called, owner
from ppl.ir.statements import Draw, Factor
from ppl.library.laws import distribution
from ppl.passes.afterwards import predictions
from ppl.passes.masks import draws
from ppl.passes.plan import Plan


def why_no_evidence(model: Equations) -> Obstacle | None:
    for equation in model.equations:
        if isinstance(draw := equation.action, Draw) and not (law := distribution(draw.value)).normalised:
            what = "an `Ordered` of unequal components, which is not normalised" if law.proper else "`Flat`"
            return Obstacle(f"the distribution of {called(draw.target.array)} is {what}", draw.value.places[0])
    return None


class FromPriorView(DensityView):
    def __init__(self, plan: Plan, dimensions: Mapping[str, Dimension], compiled: Compiled) -> None:
        """Raises `Unsuitable` unless the prior can be drawn from, and has a normalised density."""
        super().__init__(plan, dimensions, compiled)
        if obstacle := why_no_evidence(plan.model):
            raise Unsuitable(f"{obstacle.reason}, so there is no evidence", obstacle.place)
        for equation in plan.model.equations:
            if isinstance(draw := equation.action, Draw) and self._is_partly_given(draw):
                reason = f"part of a value of {called(draw.target.array)} is missing, and has no prior of its own"
                raise Unsuitable(reason, equation.place)

    @cached_property
    def prior(self) -> DensityView:
        """It sums over only the states that the vector's own draws depend on, as `from_prior` draws only those."""

        def alone() -> Plan:
            plan = self.plan.with_terms(Terms(data=False))
            unneeded = predictions(plan.conditioned(), kept=plan.layout.arrays)
            summed = {name: each for name, each in plan.summed.items() if each.unknown not in unneeded}
            return replace(plan, predicted=plan.predicted | unneeded, summed=summed)

        plan, compiled = self._compiled.variant("prior alone", alone)
        return DensityView(plan, self._dimensions, compiled)

    @property
    def has_probabilities(self) -> bool:
        actions = [equation.action for equation in self._model.equations]
        data = [each for each in actions if isinstance(each, Draw) and each.target.array in self._model.given]
        is_discrete = all(distribution(draw.value).kind != "real" for draw in data)
        return is_discrete and not any(isinstance(each, Factor) for each in actions)

    def from_prior(self, count: int, seed: int) -> Floats:
        """An entry whose branch is not taken is standard normal, as it is in the density."""
        points = super().from_prior(count, seed)
        assert points is not None
        if (gaps := np.isnan(points)).any():
            points[gaps] = np.random.default_rng(seed).standard_normal(gaps.sum())
            points[gaps.all(axis=1) | (gaps & ~self._is_optional).any(axis=1)] = np.nan
        return points

    @cached_property
    def _is_optional(self) -> Bools:
        draft = self.plan.conditioned().draft
        names = {draw.target.array for each, draw in draws(draft) if not draft.known.is_certain(each.scopes)}
        return np.concatenate(
            [np.full(len(free.discrete), name in names) for name, free in self._layout.arrays.items()]
        )

    def _is_partly_given(self, draw: Draw) -> bool:
        name, rank = draw.target.array, distribution(draw.value).rank
        if not rank or name not in self._model.given or name not in map(owner, self._layout.arrays):
            return False
        gaps, axes = np.isnan(self._model.given[name]), tuple(range(-rank, 0))
        return bool((gaps.any(axis=axes) & ~gaps.all(axis=axes)).any())
