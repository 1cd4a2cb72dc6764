"""`fit.predict`: from a request to the elements that are held, drawn and shown."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl.api.fit import Fit
from ppl.api.model import _seed
from ppl.api.prediction.changes import Change, changes_of
from ppl.api.prediction.extended import Extended, joined_with
from ppl.api.prediction.forward import Forward, lasting_unknowns
from ppl.api.prediction.intervention import Intervention
from ppl.api.prediction.result import Prediction
from ppl.api.prediction.sources import Draws, Source
from ppl.api.prediction.steps import affordable, streams
from ppl.api.prediction.tally import Tally
from ppl.api.prediction.update import refitted
from ppl.arrays import Bools, Floats, Ints
from ppl.errors import DataError, OptionError, Unsuitable
from ppl.inference.options import Names, check_names, checked
from ppl.passes.prediction import forms
from ppl.passes.prediction.continuation import is_draw
from ppl.passes.prediction.influence import Influence, Masks

SPLIT_REPEATS, WEIGHED_REPEATS = (2, 16), (8, 64)  # the fewest and the most
FEWEST_EFFECTIVE = 200
MOST_DERIVED = 2**24  # values of one derived array, over all draws
TALLIES = 3


@dataclass(frozen=True)
class Question:
    changes: Sequence[Change]
    since: object
    afresh: Sequence[str]
    count: int | None
    seed: int


def predict(
    fit: Fit,
    sources: Sequence[object],
    values: Mapping[str, object],
    *,
    seed: int | None,
    change: object,
    since: object,
    afresh: object,
    draws: int | None,
) -> Prediction:
    joined, variables = joined_with(fit, sources, values), fit.model.variables
    changes = changes_of({} if change is None else change, fit.model)
    for name, array in joined.differing.items():
        if variables[name].role == "observed":
            hint = "to learn from it, use `update`; to score it, `log_predictive`; to impose it, `change`"
            message = f"`{name}` is given where the fit has already observed it, with another value"
            raise DataError("ambiguous-data", message, variables[name].place, hint)
        changes.append(Change(name, name, array))
    if since is not None and not changes:
        raise OptionError("bad-change", "`since` says when a change starts, and there is no `change`")
    names = [] if afresh is None else checked("afresh", afresh, Names)
    check_names("afresh", names, [name for name, each in variables.items() if each.role in ("unknown", "observed")])
    question = Question(changes, since, names, None if draws is None else checked("draws", draws, int), _seed(seed))
    statements = [statement for each in changes for statement in each.statements]
    try:
        return _answer(Extended(fit, joined, [each.name for each in changes], statements), question)
    except Unsuitable as unsuitable:
        raise OptionError("cannot-predict", unsuitable.obstacle.reason, unsuitable.obstacle.place) from None


def _answer(extended: Extended, question: Question) -> Prediction:
    graph, notes = Influence(forms.sequential(extended.draft)), list[str]()
    held, evidence = extended.held(graph), graph.nodes(extended.newly_given) & graph.defined
    is_replicate = not (extended.has_grown or question.changes)
    if evidence.any() and not (graph.whole(extended.observed) & graph.defined & ~held).any():
        if aside := _set_aside(extended, graph):
            notes.append(f"The given values of `{aside}` play no part. To score them, use `log_predictive`.")
            held, evidence = held & ~evidence, np.zeros_like(evidence)
    elif evidence.any() and is_replicate:
        raise _nothing_left()
    again = [*question.afresh, *extended.observed * is_replicate]
    freed = graph.descendants(graph.whole([*again, *extended.own_arrays(again)]) & graph.defined & ~evidence, evidence)
    held &= ~freed
    moved = graph.descendants(freed | graph.nodes({name: ~mask for name, mask in extended.fitted.items()}), held)
    draws = Draws(extended.fit, question.count)
    if not evidence.any():
        return _drawn(extended, graph, held, graph.masks(moved), draws, question, notes)
    is_shared = (lasting_unknowns(extended, graph, held) & graph.ancestors(graph.above(evidence), held)).any()
    if not (question.changes or is_shared):
        try:
            return _weighed(extended, graph.masks(held), graph.masks(moved), graph.masks(evidence), draws, question)
        except Unsuitable:
            pass
    # The given cells say too much for the fit's own draws to serve, or they speak of a new group.
    fit = refitted(extended.fit, extended.model, question.seed)
    settled = graph.ancestors(graph.above(evidence), held) & graph.whole(extended.holdable)
    notes.append(f"To take in the given cells, the model was fitted again with the new rows, by {fit.method}.")
    prediction = _drawn(
        extended, graph, held | settled, graph.masks(moved), Draws(fit, question.count), question, notes
    )
    return replace(prediction, problems=list(dict.fromkeys([*prediction.problems, *fit.problems])))


def _set_aside(extended: Extended, graph: Influence) -> str | None:
    """Rows that give every outcome are a test set, unless each has a hidden class or state to ask about."""
    variables, rows = extended.model.variables, extended.joined.rows
    given = [name for name, mask in extended.newly_given.items() if mask.any()]
    latent = [
        variables[name] for name in extended.holdable if variables[name].role == "unknown" and extended.grew(name)
    ]
    if any(each.kind != "real" and not rows.keys().isdisjoint(each.dimensions) for each in latent):
        return None
    if len(given) > 1 or not extended.has_grown:
        raise _nothing_left()
    return given[0]


def _nothing_left() -> OptionError:
    hint = "leave out the columns to predict; `log_predictive` scores given values, and `update` learns from them"
    return OptionError("cannot-predict", "the new data give every outcome, which leaves nothing to predict", hint=hint)


def _drawn(
    extended: Extended, graph: Influence, held: Bools, moved: Masks, draws: Draws, question: Question, notes: list[str]
) -> Prediction:
    if question.changes:
        baseline = Forward(extended, graph, held, graph.whole(extended.holdable) & graph.defined, draws, question.seed)
        first = baseline(0)
        intervention = Intervention(extended, graph, question.changes, question.since, draws, first)
        moved = {name: moved[name] | intervention.moved[name] for name in extended.fitted}
        shown = _Shown(extended, moved, draws, question, notes + intervention.notes)
        intervention.compile(shown.masks, question.seed)
        forward, cost = baseline, baseline.cost + intervention.cost

        def run(repeat: int) -> Source:
            return intervention(baseline(repeat) if repeat else first, repeat)
    else:
        shown = _Shown(extended, moved, draws, question, notes)
        forward = Forward(extended, graph, held, graph.nodes(shown.masks), draws, question.seed)
        run, cost = forward, forward.cost  # type: ignore[assignment]
    values = shown.columns(run(0))

    def share_of_chance() -> Floats:
        if draws.is_point and not forward.has_lasting:
            return np.ones(values.shape[1])
        tally = Tally(values, np.zeros(values.shape[1], dtype=int), 1)
        for repeat in range(affordable(cost + 20 * values.shape[1], len(values), *SPLIT_REPEATS)):
            tally.add(
                shown.columns(run(repeat)) if repeat else values, np.zeros((len(values), 1)), np.random.default_rng(0)
            )
        return tally.share_of_chance()

    return shown.prediction(values, share_of_chance)


def _weighed(
    extended: Extended, held: Masks, moved: Masks, evidence: Masks, draws: Draws, question: Question
) -> Prediction:
    """Importance resampling, apart for each set of rows that nothing new links. Raises `Unsuitable` if it is poor."""
    evidence = {name: mask for name, mask in evidence.items() if mask.any()}
    graph = Influence(forms.probed(forms.sequential(extended.draft), evidence, {"density": forms.log_density}))
    shown = _Shown(extended, moved, draws, question, [], hidden=evidence)
    fixed, terms = graph.nodes(held), graph.nodes({f"{name}@density": mask for name, mask in evidence.items()})
    terms &= graph.defined
    wanted = graph.nodes(shown.masks) | terms
    forward = Forward(extended, graph, fixed, wanted, draws, question.seed)
    needed = graph.ancestors(wanted, forward.held)
    news = (needed & graph.runs_of(is_draw)) | graph.nodes(evidence)
    components = graph.components(graph.descendants(news, forward.held) & needed)
    own = {name: np.flatnonzero(mask) for name, mask in graph.masks(terms).items() if mask.any()}

    def components_of(offsets: Mapping[str, Ints]) -> Ints:
        return np.concatenate([graph.part(components, name).ravel()[at.ravel()] for name, at in offsets.items()])

    linked, of_terms = np.unique(components_of(own), return_inverse=True)
    of_columns = components_of(shown.offsets)
    groups = np.where(np.isin(of_columns, linked), linked.searchsorted(of_columns), len(linked))
    order = np.argsort(of_terms, kind="stable")
    random, count = streams(question.seed, TALLIES)(0), len(draws.rows)
    tally = Tally(shown.columns(forward(0)), groups, len(linked) + 1)
    for repeat in range(affordable(forward.cost, count, *WEIGHED_REPEATS)):
        source = forward(repeat)
        figures = np.hstack([source(name, at, draws.rows) for name, at in own.items()])[:, order]
        totals = np.add.reduceat(
            np.where(np.isnan(figures), 0, figures), of_terms[order].searchsorted(range(len(linked))), 1
        )
        tally.add(shown.columns(source), np.column_stack([totals, np.zeros(count)]), random)
        if tally.repeats >= WEIGHED_REPEATS[0] and tally.effective_size() >= 2 * count:
            break
    if tally.effective_size() < min(FEWEST_EFFECTIVE, count):
        raise Unsuitable("the weights are too uneven", None)
    return shown.prediction(tally.resampled(random), tally.share_of_chance)


class _Shown:
    """The arrays of the answer, side by side as columns."""

    def __init__(
        self,
        extended: Extended,
        moved: Masks,
        draws: Draws,
        question: Question,
        notes: list[str],
        hidden: Masks | None = None,
    ) -> None:
        self._extended, self._draws, self._question, self._notes = extended, draws, question, notes
        changed, model = {each.name for each in question.changes}, extended.model
        self.offsets: dict[str, Ints] = {}
        for name, variable in model.variables.items():
            if name not in extended.fitted or "'" in name or (name in model.constants and name not in changed):
                continue
            offsets = extended.offsets(name)
            is_asked = extended.grew(name) or name in changed or not extended.joined.rows
            is_given = hidden is not None and name in hidden and hidden[name].ravel()[offsets].all()
            if not is_asked or is_given or not moved[name].ravel()[offsets].any():
                continue
            is_square = len(set(variable.dimensions)) < len(variable.shape) and offsets.size > 2500
            if variable.role == "derived" and (is_square or offsets.size * len(draws.rows) > MOST_DERIVED):
                notes.append(f"`{name}` is left out for its size.")
            else:
                self.offsets[name] = offsets
        if not self.offsets:
            hint = "give new rows, a larger size or a `change`; the unknowns' own draws are in the fit"
            raise OptionError("cannot-predict", "nothing is observed or new, so there is nothing to predict", hint=hint)
        self.masks = {name: np.zeros(model.variables[name].shape, dtype=bool) for name in self.offsets}
        for name, offsets in self.offsets.items():
            self.masks[name].flat[offsets.ravel()] = True

    def columns(self, source: Source) -> Floats:
        return np.hstack([source(name, offsets.ravel(), self._draws.rows) for name, offsets in self.offsets.items()])

    def prediction(self, values: Floats, share_of_chance: Callable[[], Floats]) -> Prediction:
        extended, question, notes = self._extended, self._question, list(self._notes)
        sizes = extended.model.dataset.dimensions
        asked = [f"{len(rows):,} new along {name}" for name, rows in extended.joined.rows.items()]
        asked += [f"{name} carried on to {sizes[name].size:,}" for name in extended.joined.longer]
        title = ", ".join(asked or ["replicates"])
        if question.changes:
            title += f", with {', '.join(each.target for each in question.changes)} changed"
        if self._draws.is_point:
            notes.append("The fit is a point estimate, so this leaves out the uncertainty of its unknowns.")
        for equation in filter(forms.is_elliptical, extended.draft.equations):
            if (
                (name := equation.defines or "") in extended.observed
                and extended.grew(name)
                and extended.fitted[name].any(axis=-1).all()
            ):
                notes.append(f"`{name}` has its signal and its noise in one covariance, so both count as chance.")
        return Prediction(
            [f"prediction: {title}", f"{math.prod(self._draws.shape):,} draws, seed {question.seed}"],
            {name: extended.quantity(name) for name in self.offsets},
            extended.dimensions,
            values.reshape(*self._draws.shape, -1),
            share_of_chance,
            question.seed,
            notes,
            extended.problems,
        )
