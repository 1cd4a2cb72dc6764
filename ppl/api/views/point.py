"""A model as `map`, `mle`, `em` and `laplace` see it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ppl.api.compiled import Compiled
from ppl.api.views.density import DensityView
from ppl.api.views.objective import ObjectiveView
from ppl.api.views.vector import View
from ppl.arrays import Floats
from ppl.data.dataset import Dimension
from ppl.errors import OptionError, Unsuitable
from ppl.inference.options import check_names
from ppl.ir.statements import Draw
from ppl.library.laws import distribution
from ppl.passes.estimation.aims import Aim, Estimator, aim
from ppl.passes.plan import Plan

if TYPE_CHECKING:
    from ppl.api.views.finite import FiniteView


class PointView(View):
    def __init__(
        self,
        plain: Plan,
        summed: Callable[[], Plan],
        sampled: Callable[[], tuple[Plan, Compiled]],
        finite: "FiniteView | None",
        dimensions: Mapping[str, Dimension],
        compiled: Compiled,
    ) -> None:
        super().__init__(plain.model, plain.layout, dimensions, compiled)
        self._plain, self._summed, self._sampled, self._finite = plain, summed, sampled, finite

    @property
    def is_normalised(self) -> bool:
        actions = [each.action for each in self._model.equations]
        return all(distribution(each.value).normalised for each in actions if isinstance(each, Draw))

    def finite_mode(self) -> dict[str, Floats] | None:
        return self._finite.mode() if self._finite else None

    def objective(self, estimator: Estimator, point: Collection[str]) -> ObjectiveView:
        check_names("point", point, self._plain.sampled, "an unknown that the data bear on")
        try:
            found, compiled = self._compiled.variant(
                (estimator, frozenset(point)), lambda: aim(self._plain, self._summed(), estimator, point)
            )
            density = self._density(found.plan, compiled)
            if found.integrated:
                from ppl.api.views.marginal import MarginalView

                return MarginalView(found, density, compiled)
        except Unsuitable as unsuitable:
            what = "cannot integrate out the rest" if point else "does not apply"
            hint = "name that in `point` too, or use the method `vi`, which takes `point`" if point else "use `nuts`"
            message = f"`{estimator}` {what}: {unsuitable.obstacle.reason}"
            raise OptionError("no-method", message, unsuitable.obstacle.place, hint) from None
        guide = None
        if found.plan.maximised and density.size:
            smooth, kept = compiled.variant("guide", partial(replace, found.plan, maximised=False))
            guide = ObjectiveView(Aim(smooth), self._density(smooth, kept), kept)
        return ObjectiveView(found, density, compiled, guide)

    def with_jacobian(self) -> tuple[ObjectiveView, DensityView]:
        plan, compiled = self._sampled()
        density = self._density(plan, compiled)
        return ObjectiveView(Aim(plan), density, compiled), density

    def _density(self, plan: Plan, compiled: Compiled) -> DensityView:
        return DensityView(plan, self._dimensions, compiled, self.faults)
