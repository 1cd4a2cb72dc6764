"""Each question that is put to a model, as a routine."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.errors import Place
from ppl.ir.expressions import ONE, Read
from ppl.ir.model import Equations
from ppl.ir.statements import Equation, Let, Routine
from ppl.passes import density, simulation
from ppl.passes.draft import Draft, draft_of, unexpanded
from ppl.passes.expansion import Form
from ppl.passes.finishing.fold import fold
from ppl.passes.finishing.pipeline import finish
from ppl.passes.finishing.prune import prune
from ppl.passes.finishing.schedule import schedule
from ppl.passes.layout import Layout, layout_of
from ppl.passes.masks import Conditioned, always_defined, condition, reach


def verify(model: Equations) -> None:
    """Raises every error that the data alone decide."""
    fold(density.checks(posterior(model)))
    schedule(draft_of(model))


def posterior(model: Equations, natural: bool = False, at_hand: Collection[str] = ()) -> Conditioned:
    """Given the data, and the arrays at hand, whose values arrive when the routine runs.

    If `natural`, the unknowns are the user's own arrays, and not the hidden parts that they are built from.
    """
    data = {name: model.given[name] for name in observed(model) if name not in at_hand}
    draft = draft_of(model, "natural" if natural else "posterior", at_hand)
    given = condition(draft, data, _places(model), at_hand)
    return given if model.terms.data else replace(given, observations=())


def observed(model: Equations) -> list[str]:
    return [name for name, variable in model.variables.items() if variable.role == "observed"]


def unknowns(model: Equations) -> Layout:
    """Every one, as the user wrote it."""
    return layout_of(posterior(model, natural=True).draft)


def log_joint(model: Equations, layout: Layout) -> Routine:
    draft = density.density(posterior(model, natural=True), layout, unconstrained=False)
    return finish(draft, totals=draft.outputs)


def from_prior(draft: Draft, layout: Layout) -> Routine:
    """Draws the unconstrained vector."""
    draft = simulation.into_vector(draft, layout, unconstrained=True)
    return finish(simulation.simulation(prune(draft.giving(draft.outputs))))


def simulated(model: Equations, fixed: Mapping[str, Floats], outputs: Collection[str]) -> Routine:
    """The first output is 1, so that a run that failed can be told from one that computed NaN."""
    draft = generative(model, fixed, outputs).draft
    succeeded = Read(draft.temporary("succeeded", ()), ())
    marks = [Equation((), Let(succeeded, ONE), each.place) for each in list(model.variables.values())[:1]]
    draft = replace(draft.with_equations([*marks, *draft.equations]), outputs=(succeeded.array, *outputs))
    return finish(simulation.simulation(draft))


def drawn_elements(model: Equations, name: str) -> Bools:
    draft = unexpanded(model)
    reached = [reach(equation, draft) for equation in model.equations if equation.defines == name]
    return np.asarray(np.any([np.zeros(model.variables[name].shape, dtype=bool), *reached], axis=0))


def _places(model: Equations) -> dict[str, Place]:
    return {name: variable.place for name, variable in model.variables.items()}


def generative(
    model: Equations, fixed: Mapping[str, Floats], outputs: Collection[str], form: Form = "generative"
) -> Conditioned:
    """Observed data are drawn afresh, but where no draw reaches them they keep their given values."""
    values = {name: np.where(drawn_elements(model, name), np.nan, model.given[name]) for name in observed(model)}
    for name, array in fixed.items():
        values[name] = np.where(np.isnan(array), values.get(name, np.nan), array)
    conditioned = condition(replace(draft_of(model, form), outputs=tuple(outputs)), values, _places(model))
    return replace(conditioned, draft=keeping_undrawn_data(conditioned.draft, model))


def keeping_undrawn_data(draft: Draft, model: Equations) -> Draft:
    """Where a random branch skips its draw, a datum stays as it was given."""
    defaults = []
    for name in observed(model):
        own = [each for each in draft.equations if each.defines == name]
        if (
            all(draft.known.is_certain(each.scopes) for each in own)
            or always_defined(own, draft)[drawn_elements(model, name)].all()
        ):
            continue
        loops, element = draft.whole(name)
        given = Read(draft.known.add(name, model.given[name]), element.index)
        defaults.append(Equation(loops, Let(element, given), model.variables[name].place))
        draft.mutable.add(name)
    return draft.with_equations([*defaults, *draft.equations])
