"""The views of a model that methods ask for by name. Each is imported only once it is known to be wanted."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar, cast

from ppl.api.compiled import Compiled, Target
from ppl.data.dataset import Dimension
from ppl.errors import Error, ModelError, Obstacle, Unsuitable
from ppl.ir.model import Equations
from ppl.ir.names import called, owner
from ppl.ir.statements import Draw
from ppl.passes.structure import python_simulators, why_no_density

if TYPE_CHECKING:
    from ppl.api.views.finite import FiniteView
    from ppl.inference.bp.fit import FactorGraph
    from ppl.inference.conditionals import Conditionals
    from ppl.inference.evidence.weigher import FromPrior
    from ppl.inference.exact.protocols import Solution
    from ppl.inference.particle.protocols import Filter
    from ppl.inference.point.protocols import Estimable
    from ppl.inference.protocols import Density, Simulator
    from ppl.inference.vi.protocols import Variational
    from ppl.passes.plan import Plan

Found = TypeVar("Found")


class Views:
    """Making a view compiles nothing. Each fit gets a fresh one, and they share what has been compiled.

    A maker raises `Unsuitable` if the model has no such view.
    """

    def __init__(self, model: Equations, dimensions: Mapping[str, Dimension]) -> None:
        self._model, self._dimensions = model, dimensions
        self._compiled: dict[tuple[str, Target], Compiled] = {}
        self._found: dict[str, object] = {}

    def view(self, name: str, target: Target) -> object:
        try:
            return _MAKERS[name](self, target)
        except Unsuitable as unsuitable:
            reason, place = unsuitable.obstacle.reason, unsuitable.obstacle.place
            raise ModelError("no-method", f"the model has no {name}: {reason}", place) from None

    def obstacle(self, name: str) -> Obstacle | None:
        try:
            _MAKERS[name](self, "native")
        except Unsuitable as unsuitable:
            return unsuitable.obstacle
        return None

    def compiled(self, target: Target, purpose: str = "") -> Compiled:
        return self._compiled.setdefault((purpose, target), Compiled(target))

    def treatment(self) -> dict[str, str]:
        if why_no_density(self._model):
            return {}
        summed = self._summed.summed
        with suppress(Unsuitable):
            summed = self._finite().states
        later = dict.fromkeys(map(owner, sorted(self._plain.predicted)), "drawn afterwards")
        if recovery := self._integrated.recovery:
            later |= {name: "integrated out" for name in recovery.sampled if name not in self._integrated.sampled}
        return later | {owner(name): f"summed out over {each.count:,} values" for name, each in summed.items()}

    def solution(self, _: Target) -> "Solution":
        has_data = any(each.role == "observed" for each in self._model.variables.values())
        if has_data and not why_no_density(self._model) and not self._plain.layout.size:
            from ppl.api.views.solutions import without_unknowns

            return without_unknowns(self._model)
        self._need_density()
        return self._finite() if self._plain.layout.discrete.any() else self._once("solution", self._closed_form)

    def density(self, target: Target) -> "Density":
        """With the finite unknowns summed out, where that leaves something to sample."""
        self._need_density()
        from ppl.api.views.density import DensityView

        plan, compiled = self._sampled(target)
        return DensityView(plan, self._dimensions, compiled)

    def gradient(self, target: Target) -> "Density":
        self._need_density()
        if not self._summed.layout.size:
            raise Unsuitable("every unknown is discrete", None)
        self._need_bounded_counts()
        return self.density(target)

    def prior(self, target: Target) -> "FromPrior":
        self._need_density()
        from ppl.api.views.from_prior import FromPriorView

        plan, compiled = self._sampled(target)
        return FromPriorView(plan, self._dimensions, compiled)

    def conditionals(self, target: Target) -> "Conditionals":
        self._need_density()
        from ppl.api.views.conditionals import ConditionalsView
        from ppl.passes.updates.scheme import scheme

        found = self._once("scheme", partial(scheme, self._plain))
        return ConditionalsView(self._plain, self._dimensions, self.compiled(target, "conditionals"), found)

    def variational(self, target: Target) -> "Variational":
        """Discrete unknowns are summed out where that leaves only continuous ones, and otherwise have tables."""
        self._need_density()
        from ppl.api.views.variational import VariationalView
        from ppl.passes.updates.scheme import Scheme, scheme

        if not self.obstacle("gradient"):
            return VariationalView(self._summed, self._dimensions, self.compiled(target, "density"), Scheme(None, {}))
        found = self._once("scheme", partial(scheme, self._plain))
        return VariationalView(self._plain, self._dimensions, self.compiled(target, "conditionals"), found)

    def factors(self, _: Target) -> "FactorGraph":
        self._need_density()
        from ppl.api.views.factors import factor_view

        return self._once("factors", partial(factor_view, self._model, self._dimensions))

    def mode(self, target: Target) -> "Estimable":
        self._need_density()
        if not self._plain.layout.discrete.all():
            return self.smooth_mode(target)
        if not self._summed.why_not_summed:
            self._need_bounded_counts()
        finite = self._finite()
        return self._point(target, None if finite.plan.predicted else finite)

    def smooth_mode(self, target: Target) -> "Estimable":
        """With some continuous unknowns."""
        self.gradient(target)
        return self._point(target, None)

    def filter(self, target: Target) -> "Filter":
        for comparison in self._model.comparisons:
            reason = f"`{comparison.data}` comes straight from a simulator, with no noise to weigh particles by"
            raise Unsuitable(reason, comparison.place)
        from ppl.api.views.particle import FilterView
        from ppl.passes.markov.chain import chain_of

        chain = self._once("chain", partial(chain_of, self._model))
        return FilterView(self._model, chain, self._dimensions, self.compiled(target, "filter"))

    def simulator(self, target: Target) -> "Simulator":
        from ppl.api.views.simulator import SimulatorView
        from ppl.passes import likelihood_free

        _refuse(likelihood_free.why_not(self._model))
        view = SimulatorView
        if python_simulators(self._model):
            from ppl.api.views.external import ExternalView

            view = ExternalView
        layout = likelihood_free.parameters(self._model)
        return view(self._model, layout, self._dimensions, self.compiled(target, "simulator"))

    def summaries(self, target: Target) -> "Simulator":
        simulator = self.simulator(target)
        for each in self._model.comparisons:
            if each.is_reduced:
                raise Unsuitable(
                    f"`distance=` reduces `{each.data}` to a distance, which leaves no summaries", each.place
                )
        return simulator

    def _point(self, target: Target, finite: "FiniteView | None") -> "Estimable":
        from ppl.api.views.point import PointView

        sampled, compiled = partial(self._sampled, target), self.compiled(target, "density")
        return PointView(self._plain, lambda: self._summed, sampled, finite, self._dimensions, compiled)

    def _sampled(self, target: Target) -> tuple["Plan", Compiled]:
        """What a density is made from."""
        if self._integrated is not self._summed:
            return self._integrated, self.compiled(target, "integrated")
        plan = self._summed if self._summed.layout.size else self._plain
        return plan, self.compiled(target, "density")

    def _need_density(self) -> None:
        _refuse(why_no_density(self._model))
        if not self._plain.layout.size:
            raise Unsuitable("the model has no unknowns", None)

    def _need_bounded_counts(self) -> None:
        for name, free in self._summed.layout.arrays.items():
            if free.discrete.any():
                _refuse(self._summed.why_not_summed)
                place = self._model.variables[owner(name)].place
                cure = "give it one that it will not reach, as in `Truncated(Poisson(rate), 0, 1000)`"
                raise Unsuitable(f"{called(name)} is a count with no fixed bound", place, cure)

    def _once(self, key: str, find: Callable[[], Found | Obstacle]) -> Found:
        """A refusal is remembered too, since it may have taken as long to reach."""
        if key not in self._found:
            try:
                self._found[key] = find()
            except Unsuitable as unsuitable:
                self._found[key] = unsuitable.obstacle
        found = self._found[key]
        _refuse(found if isinstance(found, Obstacle) else None)
        return cast(Found, found)

    @cached_property
    def _plain(self) -> "Plan":
        from ppl.passes.plan import sampling_everything

        return sampling_everything(self._model)

    @cached_property
    def _summed(self) -> "Plan":
        from ppl.passes.plan import summing_out

        return summing_out(self._plain)

    @cached_property
    def _integrated(self) -> "Plan":
        draws = [each.action for each in self._model.equations if isinstance(each.action, Draw)]
        has_table = any(len(draw.target.index) == 2 for draw in draws if draw.target.array in self._model.given)
        if not has_table and not any(draw.value.family.name == "MvNormal" for draw in draws):
            return self._summed
        from ppl.passes.integration.plan import integrating_out

        return integrating_out(self._summed)

    def _finite(self) -> "FiniteView":
        from ppl.api.views.finite import finite_view

        return self._once("finite", partial(finite_view, self._model))

    def _closed_form(self) -> "Solution":
        """The form is checked in full before any number is computed, so that most models are turned down at once."""
        from ppl.passes.closed_forms.recognition import closed_form

        try:
            form = closed_form(self._model)
            from ppl.api.views.solutions import solution

            return solution(self._model, form)
        except Error as error:
            raise Unsuitable(error.message, error.place) from None


_MAKERS: dict[str, Callable[[Views, Target], object]] = {
    "solution": Views.solution,
    "density": Views.density,
    "gradient": Views.gradient,
    "prior": Views.prior,
    "conditionals": Views.conditionals,
    "variational": Views.variational,
    "factors": Views.factors,
    "mode": Views.mode,
    "smooth mode": Views.smooth_mode,
    "filter": Views.filter,
    "simulator": Views.simulator,
    "summaries": Views.summaries,
}


def _refuse(obstacle: Obstacle | None) -> None:
    if obstacle:
        raise Unsuitable(obstacle.reason, obstacle.place, obstacle.cure)
