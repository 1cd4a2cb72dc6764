"""Sets some elements of a prediction, and draws again what lies downstream of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ppl.api.holdings import UnknownName
from ppl.api.prediction.changes import differing, set_elements, starts_of
from ppl.api.prediction.extended import Extended
from ppl.api.prediction.shown import Question
from ppl.api.prediction.sources import Draws, Elements, Patched, Source
from ppl.api.prediction.steps import Step, streams
from ppl.arrays import AnyArray, Bools, Floats, Ints
from ppl.errors import OptionError, did_you_mean
from ppl.ir.names import BEFORE, is_inner, is_temporary, owner, part_name, stem_of
from ppl.ir.statements import Equation
from ppl.passes.prediction.forms import sequential
from ppl.passes.prediction.influence import Influence, Masks
from ppl.passes.prediction.onset import Onset, with_onset
from ppl.results.quantities import in_own_type

REDRAWN = 2


class Intervention:
    """A baseline is one prediction of the unchanged model, with every array that can be held."""

    def __init__(
        self,
        extended: Extended,
        graph: Influence,
        question: Question,
        draws: Draws,
        baselines: Callable[[int], Source],
    ) -> None:
        self._baselines, baseline = baselines, baselines(0)
        self._extended, self._changes, self._draws, self._unchanged = extended, question.changes, draws, graph
        self._readers: dict[str, Step] = {}
        self._meant: dict[int, Bools | slice] = {}  # for each change, as the first baseline decides
        self._first = baseline, self._values(baseline)
        self.notes: list[str] = []
        shapes, masks = extended.draft.shapes, {}
        for name, elements in self._first[1].items():
            masks[name] = np.zeros(shapes[name], dtype=bool)
            masks[name].flat[elements.offsets] = True
        onset = self._onset(question.since, keeps_past=not question.afresh and all(map(np.all, masks.values())))
        self._draft = with_onset(extended.draft, onset, masks, extended.holdable) if onset.starts else extended.draft
        self._set = {name: mask & ~onset.past(name, shapes[name]) for name, mask in masks.items()}
        self.moved = self._downstream({name: onset.past(name, shapes[name]) for name in extended.holdable}, onset)

    def compile(self, wanted: Masks, seed: int) -> float:
        """Returns the cost of a run."""
        extended, graph = self._extended, Influence(sequential(self._draft))
        kept = {name: ~self.moved[name] for name in extended.holdable}
        held = (
            graph.nodes(kept)
            | graph.nodes(self._set)
            | graph.whole(part_name(name, BEFORE) for name in extended.holdable)
        )

        def is_binding(condition: Equation) -> bool:
            """The model's own `observe` is a fact about what did happen. A simulator's is part of how it works."""
            variables = extended.model.equations.variables
            return any(is_inner(name) or variables[name].mutable for name in condition.reads & variables.keys())

        self._step = extended.step(graph, held, graph.nodes(wanted), len(self._draws.rows), is_binding)
        self._streams = streams(seed, REDRAWN)
        return self._step.cost

    def __call__(self, repeat: int) -> Source:
        baseline = self._baselines(repeat) if repeat else self._first[0]
        changed = Patched(baseline, self._values(baseline) if repeat else self._first[1])

        def source(name: str, offsets: Ints, rows: Ints) -> Floats:
            if stem_of(name) == BEFORE:
                return baseline(owner(name), offsets, rows)
            is_set = self._set[name].ravel()[offsets] if name in self._set else np.zeros(len(offsets), dtype=bool)
            values = np.empty((len(rows), len(offsets)))
            for part, origin in (is_set, changed), (~is_set, baseline):
                values[:, part] = origin(name, offsets[part], rows) if part.any() else 0
            return values

        return self._step(source, self._draws.rows, self._streams(repeat))

    def read(self, name: str, baseline: Source) -> Floats:
        """(draw, element), for any array of the unchanged model."""
        extended, graph, rows = self._extended, self._unchanged, self._draws.rows
        if name not in extended.draft.shapes:
            constant = extended.draft.known.constants[name]
            return np.broadcast_to(constant.ravel(), (len(rows), constant.size))
        if name not in self._readers:
            held = graph.whole(extended.holdable)
            self._readers[name] = extended.step(graph, held, graph.whole([name]), len(rows), lambda _: False)
        return self._readers[name](baseline, rows, np.random.default_rng(0)).patches[name].values

    def _values(self, baseline: Source) -> dict[str, Elements]:
        """Every change reads the unchanged model, so their order does not matter."""
        unchanged, found = _Unchanged(self, baseline, self._extended, self._draws), dict[str, Elements]()
        for number, change in enumerate(self._changes):
            new = set_elements(change, self._extended.model, unchanged, self._draws.shape)
            if number not in self._meant:
                is_function = (change.formula or callable(change.value)) and len(new.offsets) > 1
                self._meant[number] = differing(new, self.read(change.name, baseline)) if is_function else slice(None)
            parts = [found[change.name]] if change.name in found else []
            parts.append(Elements(new.offsets[self._meant[number]], new.values[:, self._meant[number]]))
            offsets, first = np.unique(np.concatenate([each.offsets for each in parts]), return_index=True)
            if len(offsets) < sum(len(each.offsets) for each in parts):
                raise OptionError("bad-change", f"an element of `{change.name}` is changed twice", hint="drop one")
            found[change.name] = Elements(offsets, np.hstack([each.values for each in parts])[:, first])
        return found

    def _onset(self, since: object, keeps_past: bool) -> Onset:
        """Unless it says where it starts, a change in a forecast starts where the fitted data end."""
        extended, joined = self._extended, self._extended.joined
        dimensions = extended.model.dataset.dimensions
        starts = dict(starts_of(since, extended.model)) if since is not None else {}
        if since is None and keeps_past:
            starts = {name: extended.fit.dataset.dimensions[name].size for name in (*joined.rows, *joined.longer)}
        for name, start in starts.items():
            if start and name not in joined.rows:
                label = (dimensions[name].labels or range(start + 1))[start]
                self.notes.append(f"The change holds from {name} {label} on. What comes before is as it was fitted.")
        sizes = {name: dimensions[name].size for name in starts}
        return Onset(starts if all(starts.values()) else {}, sizes, extended.axes)

    def _downstream(self, past: Masks, onset: Onset) -> dict[str, Bools]:
        """What is set or must be made again."""
        extended, graph = self._extended, Influence(self._draft, skipping_zeros=True)
        changed = graph.nodes(self._set)
        fixed = changed | graph.nodes(past)
        for name in self._set:
            own = graph.nodes({name: self._set[name]})
            if not (graph.below(graph.below(own)).any() or name in extended.observed):
                hint = "change what it is computed from" if extended.model.variables[name].role == "derived" else None
                place = extended.model.variables[name].place
                raise OptionError("bad-change", f"nothing depends on what is changed of `{name}`", place, hint)
        moved = graph.descendants(changed, fixed)
        if not extended.has_grown:
            untouched = {name for name in extended.observed if not graph.part(moved, name).any()}
            causes = graph.ancestors(moved, fixed)
            covariates = {name for name in untouched if graph.part(causes, name).any()}
            replicated = ({*extended.observed} if onset.starts else untouched) - covariates
            moved |= graph.whole(replicated) & graph.defined & ~fixed
        # An observed simulator's own noise is drawn again, except where it led to data that stay.
        data = graph.whole(extended.observed) & graph.defined
        noise = graph.whole(extended.own_arrays(extended.observed)) & graph.ancestors(data & moved, fixed) & ~fixed
        noise &= ~graph.ancestors(data & ~moved, np.zeros_like(data))
        moved = graph.descendants(moved | noise, fixed)
        for name in () if onset.starts or extended.joined.rows else extended.observed:
            if count := int((graph.part(data & ~moved, name) & extended.fitted[name]).sum()):
                self.notes.append(f"{count:,} values of `{name}` do not depend on the change, so they are the data.")
        return graph.masks(moved)


@dataclass(frozen=True, eq=False)
class _Unchanged(Mapping[str, AnyArray]):
    """What a function in `change` is given: name -> (chain, draw, *shape)."""

    intervention: Intervention
    baseline: Source
    extended: Extended
    draws: Draws

    def __getitem__(self, name: str) -> AnyArray:
        if not (variable := self.extended.model.variables.get(name)):
            raise UnknownName("not-in-fit", f"the fit has no `{name}`", hint=did_you_mean(str(name), self))
        values = self.intervention.read(name, self.baseline)
        return in_own_type(values.reshape((*self.draws.shape, *variable.shape)), variable.kind)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.extended.model.variables if not is_temporary(name))

    def __len__(self) -> int:
        return sum(1 for _ in self)
