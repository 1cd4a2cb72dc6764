"""A program with its data."""

import os
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ppl.api.compiled import Compiled, Target, compile_for, quickest_target
from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted, setting_on_interrupt
from ppl.api.simulate import simulate
from ppl.api.solutions import SolutionView, solution
from ppl.api.values import arrays_for
from ppl.api.views import DensityView, SimulatorView
from ppl.arrays import AnyArray, Floats, Ints
from ppl.check.program import Checked
from ppl.errors import DataError, InferenceError, ModelError
from ppl.evaluate.faults import FaultLog
from ppl.inference.methods import METHODS, choose, method_named
from ppl.inference.options import checked, checked_options
from ppl.inference.protocols import Run
from ppl.ir.model import Variable
from ppl.ir.printer import show_model
from ppl.passes import routines
from ppl.passes.draft import draft_of
from ppl.passes.layout import Layout, layout_of
from ppl.passes.structure import Need, Obstacle, obstacles, parameters

if TYPE_CHECKING:
    from ppl.api.program import Program


class Model:
    def __init__(self, program: "Program", checked: Checked) -> None:
        self.program, self.dataset = program, checked.dataset
        self._equations, self._absent = checked.equations, checked.absent
        self._compiled = {"native": Compiled("native"), "numpy": Compiled("numpy")}

    def fit(
        self,
        method: str = "auto",
        *,
        seed: int | None = None,
        cores: int | None = None,
        target: Target = "native",
        progress: Callable[[str, float, float | None], None] | None = None,
        **options: Any,
    ) -> Fit:
        """The posterior, by that method. The same seed gives the same draws on any number of cores."""
        self._need_data()
        method, reason = choose(self._obstacle, options) if method == "auto" else (method, "")
        chosen = method_named(method, self._obstacle)
        options = checked_options(method, chosen.options(), options)
        run = Run(_seed(seed), _cores(cores), **({"progress": progress} if progress else {}))  # type: ignore[arg-type]
        view = self.simulator(target) if "simulator" in chosen.needs else self.density(target)
        if "solution" in chosen.needs:
            view = self._solution  # type: ignore[assignment]
        if not view.size:
            raise ModelError(
                "no-method", "the model has no unknowns", hint="draw one with `~`, as in `mu ~ Normal(0, 1)`"
            )
        try:
            with setting_on_interrupt(run.stop):
                posterior = chosen.fit(view, run, **options)
        except InferenceError:
            if run.stop.is_set():
                raise Interrupted(None) from None
            raise
        rejected = [
            f"{count:,} at {error.place}: {error.message}"
            for error, count in view.faults.errors()
            if error.code == "outside-domain"
        ]
        posterior = replace(posterior, diagnostics={**posterior.diagnostics, "rejected": rejected})
        fit = Fit(self, posterior, method=method, reason=reason, seed=run.seed, options=options)
        if run.stop.is_set():
            raise Interrupted(fit)
        return fit

    def simulate(
        self,
        count: int = 1,
        *,
        seed: int | None = None,
        fixed: Mapping[str, Any] | None = None,
        target: Target = "native",
    ) -> dict[str, AnyArray]:
        """Draws from the prior, and data from those, each (draw, *shape). `fixed` overrides definitions."""
        settable = [name for name, variable in self.variables.items() if variable.role != "input"]
        values = arrays_for(fixed or {}, self.variables, settable)
        return simulate(
            self._equations, checked("count", count, int), _seed(seed), values, checked("target", target, Target)
        )

    def log_joint(self, values: Mapping[str, Any], *, target: Target = "native") -> float:
        """The normalised log-density of the unknowns and the data, on the natural scale."""
        value = self._at(values, target, gradient=False)[0]
        return float(value) if not np.isnan(value) else -np.inf

    def gradient(self, values: Mapping[str, Any], *, target: Target = "native") -> dict[str, Any]:
        """The derivative of `log_joint` in each continuous unknown. It is NaN where the density is zero."""
        result = self._at(values, target, gradient=True)
        slopes = self._layout.scatter(np.where(np.isfinite(result[0]), result[1:], np.nan))
        return {name: slopes[name][()] for name, free in self._layout.arrays.items() if not free.discrete.all()}

    def methods(self) -> dict[str, str | None]:
        """Each method, and why it does not apply, or None if it does."""
        found = {name: method.obstacle(self._obstacle) for name, method in METHODS.items()}
        return {name: obstacle.reason if obstacle else None for name, obstacle in found.items()}

    def choice(self) -> tuple[str, str]:
        """The method that `auto` takes, and why."""
        return choose(self._obstacle)

    def show(self) -> str:
        """The equations that the program compiles to."""
        return show_model(self._equations)

    @cached_property
    def variables(self) -> Mapping[str, Variable]:
        return {name: variable for name, variable in self._equations.variables.items() if variable.role != "hidden"}

    @cached_property
    def given_values(self) -> Mapping[str, Floats]:
        """The data, with NaN for an empty cell."""
        return {name: self._equations.given[name] for name in self.variables if name in self._equations.given}

    def density(self, target: Target = "native") -> DensityView:
        """The model as MCMC and variational methods see it."""
        return DensityView(self._equations, self._layout, self.dataset.dimensions, self._functions(target))

    def simulator(self, target: Target = "native") -> SimulatorView:
        """The model as ABC sees it."""
        return SimulatorView(self._equations, self._parameters, self.dataset.dimensions, self._functions(target))

    def derive(self, name: str, draws: Mapping[str, Floats], *, seed: int = 0, numbers: Ints | None = None) -> Floats:
        """Any variable, (chain, draw, *shape), from draws of the unknowns."""
        leading = next((values.shape[:2] for values in draws.values()), (1, 1))
        shape, runs = (*leading, *self.variables[name].shape), leading[0] * leading[1]
        if name in draws or name in self.given_values:
            return np.broadcast_to(draws[name] if name in draws else self.given_values[name], shape)
        routine, faults = routines.derived(self._equations, name, list(draws)), FaultLog()
        inputs = np.hstack([np.empty((runs, 0)), *(draws[each].reshape(runs, -1) for each in routine.inputs)])
        values = compile_for(quickest_target(routine, runs), routine)(inputs, faults)
        for error, _ in faults.errors():
            raise error
        return values.reshape(shape)

    def __repr__(self) -> str:
        return f"<Model {next(iter(self.program.sources))} with {self._layout.size:,} unknowns>"

    @cached_property
    def _layout(self) -> Layout:
        return routines.unknowns(self._equations)

    @cached_property
    def _parameters(self) -> Layout:
        return layout_of(draft_of(self._equations), parameters(self._equations))

    @cached_property
    def _obstacles(self) -> dict[Need, Obstacle]:
        return obstacles(self._equations, self._layout)

    @cached_property
    def _solution(self) -> SolutionView | Obstacle:
        return solution(self._equations)

    def _obstacle(self, need: Need) -> Obstacle | None:
        found = self._solution if need == "solution" else self._obstacles.get(need)
        return found if isinstance(found, Obstacle) else None

    def _functions(self, target: Target) -> Compiled:
        return self._compiled[checked("target", target, Target)]

    def _need_data(self) -> None:
        """A fit never falls back on the prior in silence."""
        for error in self._absent:
            raise error
        for name in routines.observed(self._equations):
            if self.given_values[name].size and np.isnan(self.given_values[name]).all():
                raise DataError("missing-value", f"every value of `{name}` is missing", self.variables[name].place)

    def _at(self, values: Mapping[str, Any], target: Target, gradient: bool) -> Floats:
        self._need_data()
        if obstacle := self._obstacles.get("density"):
            raise ModelError("no-method", f"the model has no log-joint: {obstacle.reason}", obstacle.place)
        unknowns = self._layout.arrays
        arrays = arrays_for(values, self.variables, unknowns)
        for name in unknowns.keys() - arrays.keys():
            raise DataError("missing-value", f"no value is given for `{name}`", self.variables[name].place)
        point = np.concatenate([np.empty(0), *(arrays[name][free.mask] for name, free in unknowns.items())])
        make = partial(routines.log_density, self._equations, self._layout, unconstrained=False)
        result: Floats = self._functions(target).function("log joint", make, gradient)(point[None], FaultLog())[0]
        return result


def _seed(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else int(checked("seed", seed, int))


def _cores(cores: int | None) -> int:
    if cores is not None:
        return int(checked("cores", cores, int))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
