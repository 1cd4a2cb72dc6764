"""A fitted model with more data after its own, and which of its elements the fit holds."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.api.prediction.sources import Elements, Source
from ppl.api.prediction.steps import Step
from ppl.api.program import Program
from ppl.arrays import Bools, Floats, Ints
from ppl.check.extension import Extension, needed_in_new_rows
from ppl.check.intervals import NO_LIMIT
from ppl.check.program import requests_of
from ppl.data.dataset import Dimension, Label
from ppl.data.joining import Grown, Joined, Roles, corner, join
from ppl.errors import DataError, ModelError, Place
from ppl.evaluate.faults import FaultLog
from ppl.inference.methods import METHODS
from ppl.ir.model import Variable
from ppl.ir.names import DENSITY, is_inner, owner
from ppl.ir.statements import Equation
from ppl.passes import likelihood_free
from ppl.passes.prediction import forms
from ppl.passes.prediction.continuation import continuation
from ppl.passes.prediction.influence import Influence
from ppl.results.figures import Input
from ppl.results.quantities import Quantity, element_name
from ppl.syntax import nodes
from ppl.syntax.walk import walk

DENSITIES = {DENSITY: forms.log_density}
RANDOM_ROLES = ("unknown", "simulated", "observed")


def joined_with(fit: Fit, sources: Sequence[object], values: Mapping[str, object]) -> Joined:
    main = fit.model.program.main
    fit.model.program.need_functions("open_fit")
    declared = [node.name.name for node in main.body if isinstance(node, nodes.Dim) and node.value]
    data = (each for each in fit.model.variables.values() if each.role == "observed")
    roles = Roles(declared, {name for each in data for name in each.dimensions if name}, Place(main.source, 1, 1))
    joined = join(fit.dataset, requests_of(main), roles, sources, values)
    _refuse_one_limit(fit, joined)
    arrays = dict(joined.dataset.arrays)
    # Flags only say which values were censored, and a draw is of the true value anyway.
    for name in (_only_censoring(main, ("left", "right"), joined.given) - joined.given.keys()) & arrays.keys():
        arrays[name] = np.nan_to_num(arrays[name], nan=next(fit.dataset.arrays[name].flat, 0))
    return replace(joined, dataset=replace(joined.dataset, arrays=arrays))


def _refuse_one_limit(fit: Fit, joined: Joined) -> None:
    """New rows give both ends of an interval or neither. A column that was forgotten would pass for no limit."""
    program, old, new = fit.model.program, fit.dataset.arrays, joined.dataset.arrays
    limits = _only_censoring(program.main, NO_LIMIT)
    grown = [
        each for each in requests_of(program.main) if each.name in limits and new[each.name].size > old[each.name].size
    ]
    excused = with_defaults(program) | joined.given.keys()
    for draw in (each for each in walk(program.main) if isinstance(each, nodes.Draw)):
        own = limits & {each.name for each in walk(draw) if isinstance(each, nodes.Name)}
        for request in (each for each in grown if each.name in own - excused and own & joined.given.keys()):
            raise joined.absence(request)


def _only_censoring(main: nodes.Module, keywords: Collection[str], given: Collection[str] = ()) -> set[str]:
    """The names that are read only by these arguments of `Censored`, in draws of what is not given."""
    model = [each for statement in main.body if not isinstance(statement, nodes.Data) for each in walk(statement)]
    draws = (each for each in model if isinstance(each, nodes.Draw) and each.target.name.name not in given)
    calls = (each for draw in draws for each in walk(draw) if isinstance(each, nodes.Call))
    flags = (each for call in calls if call.function.name == "Censored" for each in call.keywords)
    inside = {each for flag in flags if flag.name.name in keywords for each in walk(flag)}
    names = [each for each in model if isinstance(each, nodes.Name)]
    return {each.name for each in names} - {each.name for each in names if each not in inside}


class Extended:
    """Masks are by the name of an array, in its larger shape."""

    def __init__(
        self,
        fit: Fit,
        joined: Joined,
        changed: Sequence[str] = (),
        statements: Sequence[nodes.Statement] = (),
        program: Program | None = None,
        kept_sizes: Collection[nodes.Node] = (),
    ) -> None:
        """The `changed` arrays can be set, and the `statements` go after those of the program."""
        self.fit, self.joined, self.faults, self._changed = fit, joined, FaultLog(), changed
        program, old = program or fit.model.program, fit.dataset.dimensions
        self.doubts: list[str] = []
        self.place = Place(program.main.source, 1, 1)
        limits = _only_censoring(program.main, NO_LIMIT)
        self._refuse_absent(program, joined.dataset.arrays, with_defaults(program) | limits)
        sizes, arrays = (
            {name: old[name].size for name in old},
            [name for name, each in fit.model.variables.items() if each.shape],
        )
        is_rows = bool(joined.rows) and not joined.longer
        extension = Extension([*program.main.body, *statements], sizes, changed, arrays, is_rows, kept_sizes)
        self.model = fit.model
        self.has_grown = any(each.size > old[name].size for name, each in joined.dataset.dimensions.items())
        if joined.given or self.has_grown or changed:
            variables = [fit.model.variables[name] for name in changed]
            extension.real = [
                each.name for each in variables if (each.role, each.kind, each.labels_of) == ("derived", "int", None)
            ]
            self.model = _checked(program, Grown(joined, fit.dataset), extension, statements)
            self._refuse_absent(program, self.model.given_values, limits)
        self.axes, self.sizes_in_reals = extension.axes(), extension.sizes_in_reals
        self.draft = forms.folded(self.model.equations, changed)
        self.holdable = self._holdable()

    @cached_property
    def fitted(self) -> dict[str, Bools]:
        """The elements that the fit has, of every array that varies."""
        masks = {}
        for name in self.model.variables.keys() & self.draft.shapes.keys():
            masks[name], old = np.zeros(self.draft.shapes[name], dtype=bool), self.fit.model.variables.get(name)
            if old:
                masks[name][corner(old.shape)] = True
        return masks

    @cached_property
    def observed(self) -> list[str]:
        return [name for name in self.holdable if self.model.variables[name].role == "observed"]

    @cached_property
    def newly_given(self) -> dict[str, Bools]:
        """The cells of observed data that the fit did not see."""
        masks = {name: np.array(~np.isnan(self.model.given_values[name])) for name in self.observed}
        for name in masks.keys() & self.fit.model.given_values.keys():
            old = self.fit.model.given_values[name]
            masks[name][corner(old.shape)] &= np.isnan(old)
        return masks

    @cached_property
    def inputs(self) -> dict[str, Input]:
        """The columns that came with the new rows, or with none, those beside observed rows that have no labels."""
        joined, variables, found = self.joined, self.model.variables, {}
        dimensions, beside = joined.dataset.dimensions, (variables[name].dimensions for name in self.observed)
        unlabelled = (dimensions[name] for names in beside for name in names if name and not dimensions[name].labels)
        rows = joined.rows or {each.name: np.arange(each.size) for each in unlabelled}
        names = joined.given if joined.rows else joined.dataset.arrays
        for each in (Quantity.of(variables[name]) for name in names if name not in self._changed):
            along = each.dimensions[0] if len(each.shape) == 1 else None
            if each.role == "input" and along in rows and along and each.labels_of != along:
                labels, values = each.categories(dimensions), joined.dataset.arrays[each.name]
                found[each.name] = Input(along, [_cell(x, each.kind, labels) for x in values[rows[along]].tolist()])
        return found

    def graph(self, probed: Collection[str] = (), probes: Mapping[str, forms.Probe] = DENSITIES) -> Influence:
        """Of its elements, with figures beside those of the arrays that are `probed`."""
        return Influence(forms.probed(forms.sequential(self.draft), probed, probes))

    def evidence(self, graph: Influence) -> Bools:
        """What the new data give, of what the model draws."""
        return graph.nodes(self.newly_given) & graph.defined

    def held(self, graph: Influence) -> Bools:
        """What the fit holds, and what the new data give."""
        return graph.nodes({name: self.fitted[name] for name in self.holdable}) | graph.nodes(self.newly_given)

    def resting_on_gaps(self, graph: Influence) -> Equation | None:
        """One that was fitted at a guess for an empty cell, whose value the new data give."""
        filled = graph.nodes({name: mask & self.fitted[name] for name, mask in self.newly_given.items()})
        fitted = graph.nodes({name: self.fitted[name] for name in self.holdable})
        return graph.first(graph.descendants(filled, fitted) & graph.above(fitted)) if filled.any() else None

    def step(
        self,
        graph: Influence,
        held: Bools,
        wanted: Bools,
        runs: int,
        is_binding: Callable[[Equation], bool] = lambda _: True,
    ) -> Step:
        return Step(continuation(graph, held, wanted, self.holdable, self.place, is_binding), runs, self.faults)

    def probe(self, graph: Influence, held: Bools, wanted: Bools, source: Source, rows: Ints) -> Mapping[str, Elements]:
        """The wanted elements, with no condition imposed and no fault counted."""
        holdable = [name for name in self.holdable if name in graph.draft.shapes]
        made = continuation(graph, held, wanted, holdable, self.place, lambda _: False, is_probe=True)
        return Step(made, len(rows), FaultLog())(source, rows, np.random.default_rng(0)).patches

    def own_arrays(self, names: Iterable[str]) -> list[str]:
        """Those of the simulators that draw these."""
        drawn = list(names)
        return [name for name in self.holdable if any(is_inner(name, each) for each in drawn)]

    def grew(self, name: str) -> bool:
        return not self.fitted[name].all()

    def region(self, name: str) -> list[Ints]:
        """The positions along each axis that were asked about: the new rows alone, or else all."""
        variable, rows = self.model.variables[name], self.joined.rows
        old, along = self.fit.model.variables.get(name, variable).shape, self.axes.get(name, variable.dimensions)
        region = []
        for size, fitted, named, near in zip(variable.shape, old, variable.dimensions, along, strict=True):
            is_rows = near in rows or (near is None and size > fitted and rows and not self.joined.longer)
            region.append(rows[named] if named and named in rows else np.arange(fitted if is_rows else 0, size))
        return region

    def offsets(self, name: str) -> Ints:
        """The flat offset of each element of the region, in its shape."""
        shape = self.model.variables[name].shape
        return np.asarray(np.ravel_multi_index(np.ix_(*self.region(name)), shape) if shape else 0)

    def quantity(self, name: str) -> Quantity:
        return replace(Quantity.of(self.model.variables[name]), shape=tuple(map(len, self.region(name))))

    @cached_property
    def dimensions(self) -> dict[str, Dimension]:
        """As the regions have them."""
        dimensions = dict(self.model.dataset.dimensions)
        for name, rows in self.joined.rows.items():
            labels = dimensions[name].labels
            dimensions[name] = Dimension(name, len(rows), labels and tuple(labels[row] for row in rows))
        return dimensions

    @property
    def problems(self) -> list[str]:
        """An `observe` is meant to reject runs, and nothing else is."""
        failures = [
            f"{count:,} predictions failed at {error.place} and were drawn again, which may bias them: {error.message}"
            for error, count in self.faults.errors()
            if error.code != "zero-probability" and "`Ordered`" not in error.message
        ]
        return [*self.fit.problems, *self.doubts, *failures]

    def _holdable(self) -> list[str]:
        """The simulations behind a synthetic likelihood owe nothing to the data, so only its parameters count."""
        names = [
            name
            for name, each in self.model.variables.items()
            if each.role in RANDOM_ROLES and name in self.draft.shapes
        ]
        if self.fit.method not in METHODS or METHODS[self.fit.method].view != "summaries":
            return names
        kept = {owner(name) for name in likelihood_free.parameters(self.model.equations).arrays}
        return [name for name in names if name in kept or self.model.variables[name].role == "observed"]

    def _refuse_absent(self, program: Program, arrays: Mapping[str, Floats], excused: Collection[str]) -> None:
        requests, variables = {each.name: each for each in requests_of(program.main)}, self.fit.model.variables
        inputs = (name for name in arrays if name in variables and variables[name].role == "input")
        lacking = [name for name in inputs if name not in excused and np.isnan(arrays[name]).any()]
        for name in filter(needed_in_new_rows(program.main.body).__contains__, lacking):
            for source in (each for each in (name, *lacking) if each in requests and each not in self.joined.given):
                error = self.joined.absence(requests[source])
                raise DataError(
                    error.code, f"the new rows need `{source}`, and none was given", error.place, error.hint
                )
            element = _first(variables[name], np.isnan(arrays[name]), self.joined)
            message = f"`{element}` is missing, counting the new rows after the fitted ones"
            raise DataError("missing-value", message, variables[name].place, "only observed data may be left out")


def refuse_differing(fit: Fit, joined: Joined) -> None:
    for name, array in joined.differing.items():
        variable = fit.model.variables[name]
        hint = "to correct it, fit again; for one more measurement, give the rows a dimension of their own"
        message = f"`{_first(variable, ~np.isnan(array), joined)}` was fitted with another value"
        raise DataError("ambiguous-data", message, variable.place, hint)


def _first(variable: Variable, mask: Bools, joined: Joined) -> str:
    labels = replace(Quantity.of(variable), shape=mask.shape).labels(joined.dataset.dimensions)
    return element_name(variable.name, labels, int(mask.argmax()))


def _cell(value: float, kind: str, labels: Sequence[Label]) -> Label | None:
    return None if math.isnan(value) else labels[int(value)] if labels else value if kind == "real" else int(value)


def with_defaults(program: Program) -> set[str]:
    return {node.name.name for node in program.main.body if isinstance(node, nodes.Data) and node.default}


def _checked(program: Program, supply: Grown, extension: Extension, statements: Sequence[nodes.Statement]) -> Model:
    """The program passed with the fitted data, so some errors can only come of the request."""
    try:
        return program.extended(supply, extension, statements)
    except ModelError as error:
        if error.code == "wrong-type" and extension.real:
            extension.real = ()
            return _checked(program, supply, extension, statements)
        if error.code == "unordered-labels" and not statements:
            message = "a new label falls among the fitted ones, and the model steps from each label to the next"
            hint = "fit again, with a row of empty cells for that label"
        elif error.code == "not-known":
            message = f"a changed value is used here, but {error.message}"
            hint = "to change a size, make it a `dim` and give a larger one; otherwise fit again"
        else:
            raise
        raise ModelError(error.code, message, error.place, hint) from None
