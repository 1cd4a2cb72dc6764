"""Draws become random numbers."""

from dataclasses import replace

from ppl.errors import ModelError
from ppl.ir.expressions import ZERO, fresh
from ppl.ir.statements import Bind, Draw, Equation, Factor, Let, Noise, Scope
from ppl.library import transforms
from ppl.library.laws import distribution, sample, with_valid_arguments
from ppl.library.noise import UNIFORM
from ppl.passes.draft import Draft
from ppl.passes.layout import Layout, Slots
from ppl.passes.masks import draws


def simulation(draft: Draft) -> Draft:
    return draft.with_equations(map(_sampled, draft.equations))


def _sampled(equation: Equation) -> Equation:
    match equation.action:
        case Factor():
            hint = "fit the model instead, with a method that uses its density"
            raise ModelError("cannot-simulate", "a model with a `factor` cannot be simulated", equation.place, hint)
        case Draw(_, law) if not law.family.proper:
            message = f"`{law.family.name}` is improper, so nothing can be drawn from it"
            raise ModelError("cannot-simulate", message, law.places[0], "give it a proper prior, or fix its value")
        case Draw(target, law):
            noise, value = sample(law)
            checked = Bind(fresh("checked"), with_valid_arguments(law, ZERO))
            return Equation((*equation.scopes, checked, *noise), Let(target, value), equation.place)
    return equation


def into_vector(draft: Draft, layout: Layout, *, unconstrained: bool) -> Draft:
    """Gives the unknowns as the vector of a density. A discrete one lies anywhere above the int that it floors to."""
    slots, equations = Slots(layout, draft), list(draft.equations)
    for equation, draw in draws(draft, layout.arrays):
        scopes: tuple[Scope, ...] = equation.scopes
        if draw.value.family.kind != "real":
            fraction = fresh("fraction")
            scopes, value = (*scopes, Noise(fraction, UNIFORM, ())), draw.target + fraction
        else:
            value = (
                transforms.unconstrain(draw.target, distribution(draw.value).span()) if unconstrained else draw.target
            )
        equations.append(Equation(scopes, Let(slots.of(draw.target), value), equation.place))
    return replace(draft.with_equations(equations), outputs=tuple(slots.arrays.values()))
