"""A program with its data."""

import warnings
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ppl.api.compiled import Target
from ppl.api.fit import Fit
from ppl.api.interrupts import Interrupted
from ppl.api.long_runs import Checkpoints, FilePath, to_resume, until_stopped, witness_of
from ppl.api.values import arrays_for, point_for
from ppl.api.views.catalogue import Views
from ppl.api.views.vector import View
from ppl.arrays import AnyArray, Floats, Ints
from ppl.check.program import Checked
from ppl.errors import DataError, InferenceError, ModelError, OptionError
from ppl.evaluate.faults import FaultLog
from ppl.inference.methods import METHODS, choose, method_named, second_choice, settles
from ppl.inference.options import checked, checked_options, cores_or_all, seed_or_fresh
from ppl.inference.protocols import Run
from ppl.ir.dependence import dependents
from ppl.ir.model import Equations, Variable
from ppl.ir.procedures import PYTHON_SIMULATOR
from ppl.ir.statements import Call, Draw, Equation, Noise
from ppl.passes import routines
from ppl.passes.layout import Layout
from ppl.passes.structure import why_no_density
from ppl.results.posterior import Posterior

if TYPE_CHECKING:
    from ppl.api.completion import Completion
    from ppl.api.program import Program
    from ppl.api.views.density import DensityView
    from ppl.api.views.simulator import SimulatorView
    from ppl.display.graph import Graph


class Model:
    def __init__(self, program: "Program", checked: Checked) -> None:
        self.program, self.dataset = program, checked.dataset
        self._equations, self._absent = checked.equations, checked.absent
        self._views = Views(self._equations, self.dataset.dimensions)
        self._completions: dict[frozenset[str], Completion] = {}

    def fit(
        self,
        method: str = "auto",
        *,
        seed: int | None = None,
        cores: int | None = None,
        target: Target = "native",
        progress: Callable[[str, float, float | None], None] | None = None,
        timeout: float | None = None,
        executor: object = None,
        checkpoint: FilePath | Callable[[Fit], None] | None = None,
        resume: Fit | FilePath | None = None,
        **options: Any,
    ) -> Fit:
        """The posterior, by that method. The same seed gives the same draws on any number of cores or workers."""
        self._need_data()
        target, reason, earlier, is_auto = checked("target", target, Target), "", None, False
        timeout = None if timeout is None else checked("timeout", timeout, float)
        if progress is not None and not callable(progress):
            hint = "it is called with a stage's name, the work done, and the total or None"
            raise OptionError("bad-option", f"`progress` must be a function, not {progress!r}", hint=hint)
        if resume is not None:
            asked = {"method": None if method == "auto" else method, "seed": seed, "target": target, **options}
            earlier = to_resume(resume, self, asked)
            method, reason, seed, options = earlier.method, earlier.reason, earlier.seed, earlier.options
        elif method == "auto":
            is_auto = True
            method, reason = self.choice(options)
        chosen = method_named(method, self._views.obstacle)
        options = checked_options(method, chosen.options(), options)
        for name, value in ("executor", executor), ("checkpoint", checkpoint), ("resume", resume):
            if value is not None and name not in chosen.heeds:
                able = ", ".join(other for other, each in METHODS.items() if name in each.heeds)
                raise OptionError("bad-option", f"`{method}` has no option `{name}`", hint=f"these take it: {able}")
        view = self._views.view(chosen.view, target)
        faults = view.faults if isinstance(view, View) else FaultLog()
        run = Run(seed_or_fresh(seed), cores_or_all(cores), resume=earlier.posterior.state if earlier else None)

        def as_fit(posterior: Posterior) -> Fit:
            diagnostics = {"rejected": _rejections(faults), **posterior.diagnostics}
            state = posterior.state and {**posterior.state, "target": target, "witness": witness and witness.state}
            posterior = replace(posterior, diagnostics=diagnostics, state=state)
            return Fit.of(self, posterior, method=method, reason=reason, seed=run.seed, options=options)

        def work(run: Run) -> Posterior:
            nonlocal method, reason, faults
            first = chosen.fit(view, run, **options)
            density = cast("DensityView", view)  # if there is a second choice
            if is_auto and (second := second_choice(first, density, self._views.obstacle, options)):
                other = METHODS[second[0]]
                own = cast(View, self._views.view(other.view, target))
                with suppress(InferenceError):  # it was stopped before it had draws
                    if settles(posterior := other.fit(own, run, **options), first, density):
                        (method, reason), faults = second, own.faults
                        return posterior
            return first

        checkpoints = None if checkpoint is None else Checkpoints(checkpoint, as_fit, earlier)
        witness = witness_of(self, target, executor, run) if "resume" in chosen.heeds and self.program.externs else None
        run = replace(run, witness=witness.record if witness else None)
        run = replace(run, progress=progress or run.progress, checkpoint=checkpoints.offer if checkpoints else None)
        if executor is not None:
            from ppl.api.remote import RemoteSimulator

            run = replace(run, remote=RemoteSimulator(executor, self, target, faults))
        if earlier and not run.resume:  # it had finished
            posterior, was_interrupted = earlier.posterior, False
        else:
            posterior, was_interrupted = until_stopped(work, run, timeout)
        fit = as_fit(posterior)
        if checkpoints:
            checkpoints.close(fit)
        if was_interrupted:
            raise Interrupted(fit)
        _warn_of_failures(faults, fit)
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
        from ppl.api.simulate import simulate

        settable = [name for name, variable in self.variables.items() if variable.role != "input"]
        values = arrays_for(fixed or {}, self.variables, self.dataset.dimensions, settable)
        return simulate(
            self._equations,
            checked("count", count, int),
            seed_or_fresh(seed),
            values,
            checked("target", target, Target),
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
        found = {name: self._views.obstacle(method.view) for name, method in METHODS.items()}
        return {name: obstacle.reason if obstacle else None for name, obstacle in found.items()}

    def choice(self, options: Collection[str] = ()) -> tuple[str, str]:
        """The method that `auto` takes when given these options, and why."""
        return choose(self._views.obstacle, options)

    def treatment(self) -> dict[str, str]:
        """The unknowns that MCMC does not sample, and what becomes of them."""
        return self._views.treatment()

    def show(self) -> str:
        """The equations that the program compiles to."""
        from ppl.ir.printer import show_model

        return show_model(self._equations)

    def graph(self) -> "Graph":
        """The plate diagram."""
        from ppl.display.graph import graph_of

        return graph_of(self.program.main, self.variables, self.dataset.dimensions)

    @property
    def views(self) -> Views:
        return self._views

    @property
    def equations(self) -> Equations:
        return self._equations

    @cached_property
    def variables(self) -> Mapping[str, Variable]:
        return {name: variable for name, variable in self._equations.variables.items() if variable.role != "hidden"}

    @cached_property
    def given_values(self) -> Mapping[str, Floats]:
        """The data, with NaN for an empty cell."""
        return {name: self._equations.given[name] for name in self.variables if name in self._equations.given}

    @cached_property
    def constants(self) -> set[str]:
        """The derived values that depend on data alone."""
        equations, given = self._equations.equations, self.given_values
        fixed = {name for name, values in given.items() if not np.isnan(values).any()}
        free = [each for each in equations if each.defines not in fixed]
        varying = dependents(free, (each.defines for each in free if each.defines and _is_random(each)))
        return {name for name, variable in self.variables.items() if variable.role == "derived"} - varying

    def density(self, target: Target = "native") -> "DensityView":
        """The model as MCMC and variational methods see it."""
        return cast("DensityView", self._views.view("density", checked("target", target, Target)))

    def simulator(self, target: Target = "native") -> "SimulatorView":
        """The model as ABC sees it."""
        return cast("SimulatorView", self._views.view("simulator", checked("target", target, Target)))

    def derive(self, name: str, draws: Mapping[str, Floats], *, seed: int = 0, numbers: Ints | None = None) -> Floats:
        """Any variable, (chain, draw, *shape), from draws of the unknowns."""
        if numbers is None:
            leading = next((values.shape[:2] for values in draws.values()), (1, 1))
            numbers = np.arange(leading[0] * leading[1]).reshape(leading)
        shape = (*numbers.shape, *self.variables[name].shape)
        if name in draws or (name in self.given_values and not np.isnan(self.given_values[name]).any()):
            return np.broadcast_to(draws[name] if name in draws else self.given_values[name], shape)
        from ppl.api.completion import Completion

        completion = self._completions.setdefault(frozenset(draws), Completion(self._equations, draws))
        rows = {key: values.reshape(numbers.size, *values.shape[2:]) for key, values in draws.items()}
        return completion.variable(name, rows, seed, numbers.ravel()).reshape(shape)

    if not TYPE_CHECKING:  # which would take any name for an attribute

        def __getattr__(self, name):
            if not name.startswith("_") and hasattr(Fit, name) and not hasattr(Model, name):
                raise AttributeError(f"a Model has no `{name}`, but its fit has: write `model.fit().{name}`")
            return object.__getattribute__(self, name)

    def __repr__(self) -> str:
        return f"<Model {next(iter(self.program.sources))} with {self._layout.size:,} unknowns>"

    def _repr_html_(self) -> str:
        from ppl.display.notebook import beside_diagram

        return beside_diagram(repr(self)[1:-1], self.program.sources, self.graph)

    @cached_property
    def _layout(self) -> Layout:
        return routines.unknowns(self._equations)

    def _need_data(self, is_fit: bool = True) -> None:
        """A fit never falls back on the prior in silence."""
        for error in self._absent:
            if is_fit or getattr(error, "code", None) != "unused-data":  # the log-joint of a prior is fair to ask for
                raise error
        for name in routines.observed(self._equations):
            if self.given_values[name].size and np.isnan(self.given_values[name]).all():
                raise DataError("missing-value", f"every value of `{name}` is missing", self.variables[name].place)

    def _at(self, values: Mapping[str, Any], target: Target, gradient: bool) -> Floats:
        self._need_data(is_fit=False)
        if obstacle := why_no_density(self._equations):
            raise ModelError("no-method", f"the model has no log-joint: {obstacle.reason}", obstacle.place)
        point = point_for(values, self._equations, self._layout, self.dataset.dimensions)
        make = partial(routines.log_joint, self._equations, self._layout)
        function = self._views.compiled(checked("target", target, Target)).function("log joint", make, gradient)
        result: Floats = function(point[None], FaultLog())[0]
        return result


def _is_random(equation: Equation) -> bool:
    return isinstance(equation.action, Draw) or any(
        isinstance(scope, Noise) or (isinstance(scope, Call) and scope.procedure.name == PYTHON_SIMULATOR)
        for scope in equation.scopes
    )


def _rejections(faults: FaultLog) -> list[str]:
    return [
        f"{count:,} at {error.place}: {error.message}"
        for error, count in faults.errors()
        if error.code not in ("outside-support", "zero-probability")
    ]


def _warn_of_failures(faults: FaultLog, fit: Fit) -> None:
    """Even a rare exception in a user's Python is likely to be a bug."""
    for error, count in faults.errors():
        if error.code == "simulator-failed" and not any(error.message in each for each in fit.problems):
            warnings.warn(f"{error.place}: {count:,} simulations were rejected: {error.message}", stacklevel=3)
