"""Whether a fit can be carried on: the larger model must draw the fitted elements as the smaller one did."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.api.prediction.extended import Extended
from ppl.api.prediction.sources import FEWEST_DRAWS, Draws
from ppl.api.program import Program
from ppl.arrays import Bools, Floats
from ppl.data.joining import Joined, corner
from ppl.data.table import listing
from ppl.errors import Error, OptionError
from ppl.ir.names import owner, part_name
from ppl.passes.draft import Draft
from ppl.passes.prediction import forms
from ppl.passes.prediction.continuation import is_draw
from ppl.passes.prediction.influence import Influence, event_rank
from ppl.syntax import nodes

COMPARED_DRAWS = 4
LOOSE_START, FAR_START = 0.3, 0.75  # of the sd of the series
KEPT_ONE_IN = 4
# Rounding may move a figure by this share of the spread of them all, and this share of its own size.
OF_SPREAD, OF_SIZE = 1e-4, 1e-7


def extend(
    fit: Fit,
    joined: Joined,
    changed: Sequence[str] = (),
    statements: Sequence[nodes.Statement] = (),
    program: Program | None = None,
) -> Extended:
    """Sizes that go into real numbers grow, unless it takes their fitted values to leave the fitted part as it was."""
    extended = Extended(fit, joined, changed, statements, program)
    if not extended.has_grown or (name := _drawn_otherwise(extended)) is None:
        return extended
    if extended.sizes_in_reals:
        with suppress(Error):
            if not _drawn_otherwise(
                kept := Extended(fit, joined, changed, statements, program, extended.sizes_in_reals)
            ):
                return kept
    raise _refusal(extended, name)


def _drawn_otherwise(extended: Extended) -> str | None:
    """The first array whose fitted elements have another distribution in the larger model."""
    old, draws = extended.fit.model, Draws(extended.fit, COMPARED_DRAWS)
    names = [name for name in extended.holdable if name in old.variables and not _is_plain_prior(extended, name)]
    before = _fingerprints(extended, old, forms.folded(old.equations), names, draws)
    after = _fingerprints(extended, extended.model, extended.draft, names, draws)
    for name in (name for name in names if name in before and name in after):
        first, second = before[name], after[name][:, *corner(old.variables[name].shape)]
        both = np.isfinite(first) & np.isfinite(second)
        first, second = first[both], second[both]
        if both.any() and (np.abs(first - second) > OF_SPREAD * np.ptp(first) + OF_SIZE * np.abs(first) + 1e-12).any():
            return name
    return None


def ending_near_the_data(extended: Extended, graph: Influence, held: Bools, draws: Draws, notes: list[str]) -> Draws:
    """ABC may accept a simulation for its summaries, though it ends nowhere near where the data do.

    The last datum then serves as one more summary, with a tolerance of its own.
    """
    comparisons = {each.data: each for each in extended.fit.model.equations.comparisons}
    gaps = {name: gap for name in comparisons if (gap := _last_gaps(extended, graph, held, draws, name)) is not None}
    by_summaries = [name for name in gaps if comparisons[name].has_summary or not comparisons[name].has_distance]
    kept, count = draws.rows, max(FEWEST_DRAWS, len(draws.rows) // KEPT_ONE_IN)
    if count < len(kept) and any(_typical(gaps[name]) > LOOSE_START for name in by_summaries):
        kept = np.sort(np.argsort(sum((each**2).sum(axis=1) for each in gaps.values()), kind="stable")[:count])
        notes.append(f"The forecast goes on from the {count:,} accepted simulations that end nearest to the data.")
    extended.doubts += [
        f"the forecast of `{name}` goes on from simulations that end {typical:.2g} of its sd away from its last value: "
        "fit with `distance=euclidean` and a smaller tolerance, or add noise and use `particle`"
        for name in gaps
        if (typical := _typical(gaps[name][kept])) > FAR_START
    ]
    return draws if kept is draws.rows else draws.among(kept, draws.shape)


def _typical(gaps: Floats) -> float:
    return float(np.sqrt((gaps**2).mean(axis=0)).max())


def _last_gaps(extended: Extended, graph: Influence, held: Bools, draws: Draws, name: str) -> Floats | None:
    """(draw, element of the last row), in units of the series' sd. None if no simulation of it is carried on."""
    data, fitted = extended.fit.model.given_values[name], extended.fitted[name]
    state = graph.whole(extended.own_arrays([name])) & held
    is_carried = (graph.ancestors(graph.whole([name]) & ~held, held) & state).any()
    if not is_carried or not data.ndim or len(data) < 3 or len(data) == len(fitted) or np.isnan(data[-1]).any():
        return None
    last = np.zeros_like(fitted)
    last[len(data) - 1] = fitted[len(data) - 1]
    wanted = graph.nodes({name: last})
    found = extended.probe(graph, held & ~wanted, wanted, draws.within(extended.model), draws.rows)
    spread = np.nanstd(data, axis=0).ravel()
    return np.asarray((found[name].values - data[-1].ravel()) / np.where(spread > 0, spread, np.inf))


def _is_plain_prior(extended: Extended, name: str) -> bool:
    """Such as that of a change point among the fitted days, which stays as it was fitted."""
    own = [each for each in extended.draft.equations if each.defines == name]
    is_fixed = all(each.reads.isdisjoint(extended.draft.shapes) for each in own)
    return is_fixed and extended.model.variables[name].role == "unknown" and not extended.grew(name)


def _fingerprints(
    extended: Extended, model: Model, draft: Draft, names: Sequence[str], draws: Draws
) -> dict[str, Floats]:
    """Of the law of each fitted element, (draw, *shape). It is NaN where it rests on what the fit does not hold."""
    graph = Influence(forms.probed(forms.sequential(draft), names, {"law": forms.fingerprint}))
    holdable = [name for name in extended.holdable if name in draft.shapes]
    fitted = {name: extended.fitted[name][corner(draft.shapes[name])] for name in holdable}
    held, unrecorded = graph.nodes(fitted), graph.runs_of(lambda each: is_draw(each) and each.defines not in holdable)
    wanted = graph.nodes({part_name(name, "law"): mask for name, mask in fitted.items()}) & graph.defined
    wanted &= ~graph.descendants(unrecorded, held)
    if not wanted.any():
        return {}
    found = extended.probe(graph, held, wanted, draws.within(model, with_data=False), draws.rows)
    arrays = {}
    for probe, elements in found.items():
        name = owner(probe)
        arrays[name] = np.full((COMPARED_DRAWS, *draft.shapes[name]), np.nan)
        arrays[name].reshape(COMPARED_DRAWS, -1)[:, elements.offsets] = elements.values
    return arrays


def _refusal(extended: Extended, name: str) -> OptionError:
    equation, variable = (
        [each for each in extended.draft.equations if each.defines == name][-1],
        extended.model.variables[name],
    )
    cause, cure = "with the new data", "fit again with the new rows' outcomes left empty"
    hint = f"it rests on the size of a dimension, or on later rows: give that size as data of its own, or {cure}"
    for along in filter(None, [variable.labels_of, *variable.dimensions[len(variable.shape) - event_rank(equation) :]]):
        labels = extended.model.dataset.dimensions[along].labels or ()
        if new := labels[extended.fit.dataset.dimensions[along].size :]:
            cause, hint = f"with {listing(new)} added to `{along}`", f"check the spelling, or {cure}"
    message = f"{cause}, the fitted part of `{name}` would come from another distribution"
    return OptionError("cannot-predict", message, equation.place, hint)
