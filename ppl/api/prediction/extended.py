"""A fitted model with more data after its own, and which of its elements the fit holds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.api.prediction.sources import Draws
from ppl.api.prediction.steps import Step
from ppl.api.program import Program
from ppl.arrays import Bools, Ints
from ppl.check.extension import Extension, needed_in_new_rows
from ppl.check.program import requests_of
from ppl.data.dataset import Dimension
from ppl.data.joining import Grown, Joined, Roles, corner, join
from ppl.errors import DataError, ModelError, OptionError, Place
from ppl.evaluate.faults import FaultLog
from ppl.inference.methods import METHODS
from ppl.ir.statements import Equation
from ppl.passes.draft import Draft
from ppl.passes.prediction import forms
from ppl.passes.prediction.continuation import continuation, is_draw
from ppl.passes.prediction.influence import Influence
from ppl.results.quantities import Quantity, element_name
from ppl.syntax import nodes

RANDOM_ROLES = ("unknown", "simulated", "observed")
COMPARED_DRAWS = 4


def joined_with(fit: Fit, sources: Sequence[object], values: Mapping[str, object]) -> Joined:
    main = fit.model.program.main
    fit.model.program.need_functions("open_fit")
    declared = [node.name.name for node in main.body if isinstance(node, nodes.Dim) and node.value]
    data = (each for each in fit.model.variables.values() if each.role == "observed")
    roles = Roles(declared, {name for each in data for name in each.dimensions if name}, Place(main.source, 1, 1))
    return join(fit.dataset, requests_of(main), roles, sources, values)


class Extended:
    """Masks are by the name of an array, in its larger shape."""

    def __init__(
        self,
        fit: Fit,
        joined: Joined,
        changed: Sequence[str] = (),
        statements: Sequence[nodes.Statement] = (),
        program: Program | None = None,
    ) -> None:
        """The `changed` arrays can be set, and the `statements` go after those of the program."""
        self.fit, self.joined, self.faults = fit, joined, FaultLog()
        program, old = program or fit.model.program, fit.dataset.dimensions
        self.place = Place(program.main.source, 1, 1)
        self._refuse_absent(program, joined.dataset.arrays)
        extension = Extension([*program.main.body, *statements], {name: old[name].size for name in old}, changed)
        self.model = fit.model
        self.has_grown = any(each.size > old[name].size for name, each in joined.dataset.dimensions.items())
        if joined.given or self.has_grown or changed:
            try:
                self.model = program.extended(Grown(joined, fit.dataset), extension, statements)
            except ModelError as error:
                raise _explained(error) from None
            self._refuse_absent(program, self.model.given_values)
        self.axes = extension.axes()
        self.draft = forms.folded(self.model.equations, changed)
        self.holdable = [name for name in self.model.variables if self._is_holdable(name)]
        if self.has_grown:
            self._refuse_other_laws()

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

    def held(self, graph: Influence) -> Bools:
        """What the fit holds, and what the new data give."""
        return graph.nodes({name: self.fitted[name] for name in self.holdable}) | graph.nodes(self.newly_given)

    def step(
        self,
        graph: Influence,
        held: Bools,
        wanted: Bools,
        runs: int,
        is_binding: Callable[[Equation], bool] = lambda _: True,
    ) -> Step:
        return Step(continuation(graph, held, wanted, self.holdable, self.place, is_binding), runs, self.faults)

    def own_arrays(self, names: Iterable[str]) -> list[str]:
        """Those of the simulators that draw these."""
        prefixes = tuple(f"{name}." for name in names)
        return [name for name in self.holdable if name.startswith(prefixes)]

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
        return [*self.fit.problems, *failures]

    def _is_holdable(self, name: str) -> bool:
        """A method that only simulates has no way to work out what it did not keep."""
        role, method = self.model.variables[name].role, METHODS.get(self.fit.method)
        only_simulates = method is not None and method.view in ("simulator", "summaries")
        is_lost = only_simulates and role != "observed" and name not in self.fit.posterior.draws
        return role in RANDOM_ROLES and name in self.draft.shapes and not is_lost

    def _refuse_absent(self, program: Program, arrays: Mapping[str, np.ndarray]) -> None:
        requests = {each.name: each for each in requests_of(program.main)}
        inputs = [name for name, each in self.fit.model.variables.items() if each.role == "input" and name in arrays]
        has_default = {node.name.name for node in program.main.body if isinstance(node, nodes.Data) and node.default}
        is_checked = arrays is not self.joined.dataset.arrays
        lacking = [name for name in inputs if np.isnan(arrays[name]).any() and (is_checked or name not in has_default)]
        for name in (name for name in lacking if name in needed_in_new_rows(program.main.body)):
            for source in (each for each in (name, *lacking) if each in requests and each not in self.joined.given):
                error = self.joined.absence(requests[source])
                message = f"the new rows need `{source}`, and none was given"
                raise DataError(error.code, message, error.place, error.hint)
            variable = self.fit.model.variables[name]
            labels = replace(Quantity.of(variable), shape=arrays[name].shape).labels(self.joined.dataset.dimensions)
            element = element_name(name, labels, int(np.isnan(arrays[name]).argmax()))
            message = f"`{element}` is missing, counting the new rows after the fitted ones"
            raise DataError("missing-value", message, variable.place, "only observed data may be left out")

    def _refuse_other_laws(self) -> None:
        """The fit is a posterior of the larger model only if that draws the fitted elements as the smaller one did."""
        old, draws = self.fit.model, Draws(self.fit, COMPARED_DRAWS)
        names = [name for name in self.holdable if name in old.variables and not self._is_plain_prior(name)]
        before = self._fingerprints(old, forms.folded(old.equations), names, draws)
        after = self._fingerprints(self.model, self.draft, names, draws)
        for name in (name for name in names if name in before and name in after):
            first, second = before[name], after[name][:, *corner(old.variables[name].shape)]
            both = np.isfinite(first) & np.isfinite(second)
            slack = 1e-4 * np.ptp(first[both]) + 1e-6 * np.abs(first[both]) + 1e-12 if both.any() else 0
            if (np.abs(first - second)[both] > slack).any():
                message = f"with the new data, the fitted part of `{name}` would come from another distribution"
                hint = (
                    "it rests on the size of a dimension, or on later rows: give that size as data of its own, "
                    "write `mean(x)` for `sum(x) / N`, or fit again with the new rows' outcomes left empty"
                )
                raise OptionError("cannot-predict", message, self._place_of(name), hint)

    def _is_plain_prior(self, name: str) -> bool:
        """Such as that of a change point among the fitted days, which stays as it was fitted."""
        own = [each for each in self.draft.equations if each.defines == name]
        is_fixed = all(each.reads.isdisjoint(self.draft.shapes) for each in own)
        return is_fixed and self.model.variables[name].role == "unknown" and not self.grew(name)

    def _place_of(self, name: str) -> Place:
        return [each.place for each in self.draft.equations if each.defines == name][-1]

    def _fingerprints(self, model: Model, draft: Draft, names: Sequence[str], draws: Draws) -> dict[str, np.ndarray]:
        graph = Influence(forms.probed(forms.sequential(draft), names, {"law": forms.fingerprint}))
        fitted = {name: self.fitted[name][corner(draft.shapes[name])] for name in self.holdable if name in draft.shapes}
        held = graph.nodes(fitted)
        unrecorded = graph.runs_of(lambda each: is_draw(each) and each.defines not in self.holdable)
        wanted = graph.nodes({f"{name}@law": mask for name, mask in fitted.items()}) & graph.defined
        wanted &= ~graph.descendants(unrecorded, held)
        if not wanted.any():
            return {}
        made = continuation(graph, held, wanted, self.holdable, self.place, lambda _: False, is_probe=True)
        found = Step(made, COMPARED_DRAWS, FaultLog())(draws.within(model), draws.rows, np.random.default_rng(0))
        arrays = {}
        for probe, elements in found.patches.items():
            name = probe.removesuffix("@law")
            arrays[name] = np.full((COMPARED_DRAWS, *draft.shapes[name]), np.nan)
            arrays[name].reshape(COMPARED_DRAWS, -1)[:, elements.offsets] = elements.values
        return arrays


def _explained(error: ModelError) -> ModelError:
    """The program passed with the fitted data, so these two can only come of the request."""
    if error.code == "unordered-labels":
        message = "a new label falls among the fitted ones, and the model steps from each label to the next"
        return ModelError(error.code, message, error.place, "fit again, with a row of empty cells for that label")
    if error.code == "not-known":
        return ModelError(error.code, f"a changed value is used here, but {error.message}", error.place)
    return error
