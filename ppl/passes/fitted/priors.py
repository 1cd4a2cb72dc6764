"""The priors that a user chose outright, and the model as it stands before any data."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Bools
from ppl.errors import Place
from ppl.ir.dependence import tested
from ppl.ir.expressions import ONE, ZERO, Apply, Const, Law, Read, multiply
from ppl.ir.model import Equations
from ppl.ir.rewriting import subexpressions, unchecked
from ppl.ir.statements import Add, Draw, Equation, Routine
from ppl.library import real
from ppl.library.laws import distribution, kind_of
from ppl.passes.density import LOG_DENSITY, density
from ppl.passes.draft import Draft, draft_of
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Layout
from ppl.passes.masks import draws, reach
from ppl.passes.routines import drawn_elements, observed, posterior


@dataclass(frozen=True)
class Prior:
    """A statement that draws an unknown from a distribution with no random argument."""

    name: str
    place: Place
    elements: Bools
    is_normalised: bool
    bounds: tuple[float, float] | None  # if it is flat between the same two for all its elements
    is_assumption: bool  # the data bear on it, and it is not just the noise or the states that a model is built from


def priors(model: Equations) -> Iterator[Prior]:
    draft = draft_of(model)
    drawn = [name for name, each in model.variables.items() if each.role in ("unknown", "observed")]
    random = draft.dependents([*drawn, *(draw.target.array for _, draw in draws(draft))])
    weighed = {*observed(model), *tested(model.equations)}
    for equation in model.equations:
        name, law = equation.defines or "", _law(equation)
        if law is not None and model.variables[name].role == "unknown" and equation.reads.isdisjoint(random):
            elements = reach(equation, draft)
            is_structure = elements.sum() > 1 and (kind_of(law) != "real" or _is_noise(name, law, model, random))
            is_assumption = not is_structure and not weighed.isdisjoint(draft.dependents([name]))
            bounds = _bounds(law, equation, draft)
            yield Prior(name, equation.place, elements, distribution(law).normalised, bounds, is_assumption)


def log_priors(model: Equations, chosen: Sequence[Prior]) -> Routine:
    """Their unknowns -> the log-density of each statement."""
    names = list(dict.fromkeys(each.name for each in chosen))
    draft = density(posterior(model, at_hand=names), Layout({}), unconstrained=False)
    totals = {each.place: draft.temporary("prior", ()) for each in chosen}
    equations = [
        replace(each, action=Add(Read(totals[each.place], ()), each.action.value))
        if each.defines == LOG_DENSITY.array and each.place in totals
        else each
        for each in draft.equations
    ]
    draft = draft.with_equations(equations).giving(totals.values())
    return finish(replace(draft, inputs=tuple(names)), totals=draft.outputs)


def are_whole(model: Equations, chosen: Sequence[Prior], names: Collection[str]) -> bool:
    """Whether these priors are the whole density of those arrays."""
    places = {each.place for each in chosen}
    own = [each for each in model.equations if each.defines in names]
    return {each.defines for each in own} == {*names} and all(each.place in places for each in own)


def before_data(model: Equations) -> Equations:
    """With no `observe`, no `factor`, and every observed value that is drawn left empty."""
    emptied = {name: np.where(drawn_elements(model, name), np.nan, model.given[name]) for name in observed(model)}
    equations = tuple(each for each in model.equations if each.defines)
    return replace(model, equations=equations, given={**model.given, **emptied})


def _law(equation: Equation) -> Law | None:
    return equation.action.value if isinstance(equation.action, Draw) else None


def _bounds(law: Law, equation: Equation, draft: Draft) -> tuple[float, float] | None:
    if law.family not in (real.Uniform, real.Flat):
        return None
    if not all(draft.known.knows(each, equation.scopes) for each in law.arguments):
        return None
    lower, upper = (np.unique(draft.known.values(each, equation.scopes)) for each in law.arguments)
    return (float(lower[0]), float(upper[0])) if len(lower) == len(upper) == 1 else None


def _is_noise(name: str, law: Law, model: Equations, random: Collection[str]) -> bool:
    """Standard noise that an unknown scales, as `z` is in `mu + tau * z`."""
    standard = [unchecked(each) for each in law.arguments[-2:]]
    if not all(isinstance(each, Const) for each in standard) or standard != [ZERO, ONE]:
        return False
    roots = [root for each in model.equations for root in each.operands]
    return any(
        name in one.arrays and any(array in random and array != name for array in other.arrays)
        for node in subexpressions(*roots)
        if isinstance(node, Apply) and node.primitive is multiply
        for one, other in (node.arguments, node.arguments[::-1])
    )
