"""`fit.predict`: from a request to the elements that are held, drawn and shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ppl.api.fit import Fit
from ppl.api.prediction.changes import Change, changes_of
from ppl.api.prediction.consistency import ending_near_the_data, extend
from ppl.api.prediction.extended import Extended, joined_with
from ppl.api.prediction.forward import Forward, lasting_unknowns
from ppl.api.prediction.intervention import Intervention
from ppl.api.prediction.result import Prediction
from ppl.api.prediction.shown import Question, Shown
from ppl.api.prediction.sources import Draws, Source, at_same_estimate, on_same_axes
from ppl.api.prediction.steps import affordable, refusing, streams, totals_by
from ppl.api.prediction.tally import Split, Tally
from ppl.api.prediction.update import refitted
from ppl.arrays import Bools, Ints
from ppl.errors import DataError, OptionError, Unsuitable
from ppl.inference.methods import METHODS
from ppl.inference.options import Names, check_names, checked, seed_or_fresh
from ppl.ir.names import DENSITY, part_name
from ppl.passes.prediction.influence import Influence, Masks

SPLIT_REPEATS, WEIGHED_REPEATS = (3, 16), (8, 64)  # the fewest and the most
FEWEST_EFFECTIVE = 200
SPLIT_VALUES = 2**22  # a larger answer has its variance split on fewer draws
MORE_REPEATS, MORE_VALUES = 512, 2**23  # at most, for a small answer whose learnable part is still rough
ROUGH = 0.1
TALLIES = 3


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
    question = Question(
        changes, since, names, None if draws is None else checked("draws", draws, int), seed_or_fresh(seed)
    )
    statements = [statement for each in changes for statement in each.statements]
    with refusing():
        return _answer(extend(fit, joined, [each.name for each in changes], statements), question)


def _answer(extended: Extended, question: Question) -> Prediction:
    graph, notes = extended.graph(), list[str]()
    held, evidence = extended.held(graph), extended.evidence(graph)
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
    moved &= ~evidence
    draws = Draws(extended.fit, question.count)
    if extended.has_grown and METHODS[extended.fit.method].view == "simulator":
        draws = ending_near_the_data(extended, graph, held, draws, notes)
    if not evidence.any():
        return _drawn(extended, graph, held, graph.masks(moved), draws, question, notes)
    is_shared = (lasting_unknowns(extended, graph, held) & graph.ancestors(graph.above(evidence), held)).any()
    if not (question.changes or is_shared or extended.resting_on_gaps(graph)):
        try:
            return _weighed(extended, graph.masks(held), graph.masks(moved), graph.masks(evidence), draws, question)
        except Unsuitable:
            pass
    for each in extended.fit.model.equations.comparisons:
        message = f"`{each.data}` comes from a simulator, so a prediction cannot be weighed by new outcomes"
        raise OptionError("cannot-predict", message, each.place, "`update` the fit with them, and predict from that")
    # The given cells say too much for the fit's own draws to serve, or they speak of a new group.
    if (fit := at_same_estimate(extended.fit, extended.model)) is None:
        fit = on_same_axes(extended.fit, refitted(extended.fit, extended.model, question.seed))
        notes.append(f"To take in the given cells, the model was fitted again with the new rows, by {fit.method}.")
    settled = graph.ancestors(graph.above(evidence), held) & graph.whole(extended.holdable)
    prediction = _drawn(
        extended, graph, held | settled, graph.masks(moved), Draws(fit, question.count), question, notes
    )
    return replace(prediction, problems=list(dict.fromkeys([*prediction.problems, *fit.problems])))


def _set_aside(extended: Extended, graph: Influence) -> str | None:
    """Rows that give every outcome are a test set, unless each has a hidden class, or a score and no inputs."""
    variables, rows = extended.model.variables, extended.joined.rows
    given = [name for name, mask in extended.newly_given.items() if mask.any()]
    latent = [
        variables[name] for name in extended.holdable if variables[name].role == "unknown" and extended.grew(name)
    ]
    inputs = (variables[name] for name in extended.joined.given if variables[name].role == "input")
    has_inputs = any(each.dimensions != (each.labels_of,) for each in inputs)  # the rows' own names are none
    if any((each.kind != "real" or not has_inputs) and not rows.keys().isdisjoint(each.dimensions) for each in latent):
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
    run: Callable[[int], Source]
    if question.changes:
        forward = Forward(extended, graph, held, graph.whole(extended.holdable) & graph.defined, draws, question.seed)
        run = intervention = Intervention(extended, graph, question, draws, forward)
        both = {name: moved[name] | intervention.moved[name] for name in extended.fitted}
        shown = Shown(extended, both, draws, question, notes + intervention.notes)
        cost = forward.cost + intervention.compile(shown.masks, question.seed)
    else:
        shown = Shown(extended, moved, draws, question, notes)
        run = forward = Forward(extended, graph, held, graph.nodes(shown.masks), draws, question.seed)
        cost = forward.cost
    values = shown.columns(run(0))
    count, width = values.shape

    def split() -> Split:
        if draws.is_point and not forward.has_lasting:
            return Split(np.ones(width), np.zeros(width))
        if count > (fewer := max(FEWEST_EFFECTIVE, SPLIT_VALUES // width)):
            same = replace(question, names=list(shown.offsets))
            return _drawn(extended, graph, held, moved, draws.among(draws.rows, (1, fewer)), same, []).split()
        tally, random = Tally(values, np.zeros(width, dtype=int), 1), np.random.default_rng(0)
        wanted = affordable(cost + 20 * width, count, *SPLIT_REPEATS)
        most = min(affordable(cost + 20 * width, count, wanted, MORE_REPEATS), MORE_VALUES // values.size)
        while True:
            for repeat in range(tally.repeats, wanted):
                tally.add(shown.columns(run(repeat)) if repeat else values, np.zeros((count, 1)), random)
            found, wanted = tally.split(), 2 * wanted
            if wanted > most or not (found.error > ROUGH * found.learnable).any():
                return found

    return shown.prediction(values, split)


def _weighed(
    extended: Extended, held: Masks, moved: Masks, evidence: Masks, draws: Draws, question: Question
) -> Prediction:
    """Importance resampling, apart for each set of rows that nothing new links. Raises `Unsuitable` if it is poor."""
    evidence = {name: mask for name, mask in evidence.items() if mask.any()}
    graph = extended.graph(evidence)
    shown = Shown(extended, moved, draws, question, [])
    fixed, terms = graph.nodes(held), graph.nodes({part_name(name, DENSITY): mask for name, mask in evidence.items()})
    terms &= graph.defined
    forward = Forward(extended, graph, fixed, graph.nodes(shown.masks) | terms, draws, question.seed)
    components = forward.links(graph.nodes(evidence))
    own = {name: np.flatnonzero(mask) for name, mask in graph.masks(terms).items() if mask.any()}

    def components_of(offsets: Mapping[str, Ints]) -> Ints:
        return np.concatenate([graph.part(components, name).ravel()[at.ravel()] for name, at in offsets.items()])

    linked, of_terms = np.unique(components_of(own), return_inverse=True)
    of_columns = components_of(shown.offsets)
    groups = np.where(np.isin(of_columns, linked), linked.searchsorted(of_columns), len(linked))
    random, count = streams(question.seed, TALLIES)(0), len(draws.rows)
    tally = Tally(shown.columns(forward(0)), groups, len(linked) + 1)
    for repeat in range(affordable(forward.cost, count, *WEIGHED_REPEATS)):
        source = forward(repeat)
        figures = np.hstack([source(name, at, draws.rows) for name, at in own.items()])
        tally.add(shown.columns(source), totals_by(of_terms, figures, len(linked) + 1), random)
        if tally.repeats >= WEIGHED_REPEATS[0] and tally.effective_size() >= 2 * count:
            break
    if tally.effective_size() < min(FEWEST_EFFECTIVE, count):
        raise Unsuitable("the weights are too uneven", None)
    return shown.prediction(tally.resampled(random), tally.split)
