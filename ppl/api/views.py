"""The views of a model that methods ask for by name. Each is a view, or else what stands in its way."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ppl.api.compiled import Compiled, Target
from ppl.api.density import DensityView
from ppl.api.external import ExternalView
from ppl.api.finite import FiniteView, finite_view
from ppl.api.simulator import SimulatorView
from ppl.data.dataset import Dimension
from ppl.ir.model import Equations, owner
from ppl.passes import likelihood_free
from ppl.passes.plan import Plan, sampling_everything, summing_out
from ppl.passes.structure import Obstacle, Unsuitable, called, python_simulators, why_no_density

if TYPE_CHECKING:
    from ppl.passes.markov.chain import Chain
    from ppl.passes.updates.scheme import Scheme

NO_UNKNOWNS = Obstacle("the model has no unknowns", None)


class Views:
    """Making a view compiles nothing. Each fit gets a fresh one, and they share what has been compiled."""

    def __init__(self, model: Equations, dimensions: Mapping[str, Dimension]) -> None:
        self._model, self._dimensions = model, dimensions
        self._compiled: dict[tuple[str, Target], Compiled] = {}

    def view(self, name: str, target: Target) -> Any:
        if name == "simulator":
            return likelihood_free.why_not(self._model) or self.simulator(target)
        if name == "filter":
            return self._filter(target)
        makers: dict[str, Callable[[Target], object]] = {
            "solution": lambda _: self._solution,
            "gradient": self._gradient,
            "density": self.density,
            "mode": self._mode,
            "conditionals": self._conditionals,
            "factors": lambda _: self._factors,
        }
        return why_no_density(self._model) or (makers[name](target) if self._plain.layout.size else NO_UNKNOWNS)

    def obstacle(self, name: str) -> Obstacle | None:
        view = self.view(name, "native")
        return view if isinstance(view, Obstacle) else None

    def compiled(self, target: Target, purpose: str = "") -> Compiled:
        return self._compiled.setdefault((purpose, target), Compiled(target))

    def density(self, target: Target) -> DensityView:
        """With the finite unknowns summed out, where that leaves something to sample."""
        return DensityView(self._sampling, self._dimensions, self.compiled(target, "density"))

    def simulator(self, target: Target) -> SimulatorView:
        layout = likelihood_free.parameters(self._model)
        view = ExternalView if python_simulators(self._model) else SimulatorView
        return view(self._model, layout, self._dimensions, self.compiled(target, "simulator"))

    def treatment(self) -> dict[str, str]:
        if why_no_density(self._model):
            return {}
        summed = self._finite.states if isinstance(self._finite, FiniteView) else self._summed.summed
        later = dict.fromkeys(map(owner, sorted(self._plain.predicted)), "drawn afterwards")
        return later | {owner(name): f"summed out over {each.count:,} values" for name, each in summed.items()}

    @cached_property
    def _plain(self) -> Plan:
        return sampling_everything(self._model)

    @cached_property
    def _summed(self) -> Plan:
        return summing_out(self._plain)

    @property
    def _sampling(self) -> Plan:
        return self._summed if self._summed.layout.size else self._plain

    @cached_property
    def _finite(self) -> FiniteView | Obstacle:
        return finite_view(self._model)

    @cached_property
    def _solution(self) -> object:
        from ppl.api.solutions import solution

        return self._finite if self._plain.layout.discrete.any() else solution(self._model)

    @cached_property
    def _scheme(self) -> "Scheme | Obstacle":
        from ppl.passes.updates.scheme import scheme

        return scheme(self._plain)

    @cached_property
    def _factors(self) -> object:
        from ppl.api.factors import factor_view

        return factor_view(self._model, self._dimensions)

    def _conditionals(self, target: Target) -> DensityView | Obstacle:
        from ppl.api.conditionals import ConditionalsView

        if isinstance(self._scheme, Obstacle):
            return self._scheme
        return ConditionalsView(self._plain, self._dimensions, self.compiled(target, "conditionals"), self._scheme)

    @cached_property
    def _chain(self) -> "Chain | Obstacle":
        from ppl.passes.markov.chain import chain_of

        try:
            return chain_of(self._model)
        except Unsuitable as unsuitable:
            return unsuitable.obstacle

    def _filter(self, target: Target) -> object:
        from ppl.api.particle import FilterView

        if isinstance(self._chain, Obstacle):
            return self._chain
        return FilterView(self._model, self._chain, self._dimensions, self.compiled(target, "filter"))

    def _gradient(self, target: Target) -> DensityView | Obstacle:
        plan = self._sampling
        if not self._summed.layout.size:
            return Obstacle("every unknown is discrete", None)
        for name, free in plan.layout.arrays.items():
            if free.discrete.any():
                place = self._model.variables[owner(name)].place
                return plan.why_not_summed or Obstacle(f"{called(name)} is a count with no fixed bound", place)
        return self.density(target)

    def _mode(self, target: Target) -> FiniteView | Obstacle:
        if isinstance(self._finite, FiniteView) and not self._finite.plan.predicted:
            return self._finite
        if isinstance(self._finite, Obstacle) and self._plain.layout.discrete.all():
            return self._finite
        return Obstacle("it is implemented only for models whose unknowns are all finite", None)
