"""Redrawing a continuous unknown in one go, where its conditional is of the same family as its prior."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ppl.errors import Unsuitable
from ppl.ir.dependence import computed_from
from ppl.ir.expressions import ZERO, Expr, Law, Read, as_expr, select
from ppl.ir.model import Equations
from ppl.ir.names import owner, part_name
from ppl.ir.statements import Draw, Equation, Let, Routine
from ppl.library import transforms
from ppl.library.functions import maximum, sqrt
from ppl.library.laws import distribution
from ppl.library.positive import Gamma
from ppl.library.real import Beta, Normal
from ppl.library.simplex import Dirichlet, LogitBeta
from ppl.passes.closed_forms.conjugacy import conjugate
from ppl.passes.density import density
from ppl.passes.draft import Draft
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Layout, Slots
from ppl.passes.masks import Conditioned, draws
from ppl.passes.simulation import simulation
from ppl.passes.updates.sweep import in_place


def redrawing(name: str, written: Equations, model: Conditioned, layout: Layout) -> Draft | None:
    """The vector -> the vector with this array of it drawn afresh. None if it is not conjugate."""
    draft, priors = model.draft, list(draws(model.draft, [name]))
    if not all(draft.known.is_certain(equation.scopes) for equation, _ in priors):
        return None
    whole = draft.with_equations([*draft.equations, *model.observations])
    try:
        family, parameters, sums = _posterior(name, written, whole, layout)
    except Unsuitable:
        return None

    slots, drawn = Slots(layout, draft), draft.temporary("drawn", draft.shapes[name])
    after = draft.temporary("after", draft.shapes[slots.arrays[name]])
    for equation, prior in priors:
        value = Read(drawn, prior.target.index)
        law = _law(family, parameters, value.index, draft, equation)
        free = transforms.unconstrain(value, distribution(prior.value).span())
        sums += [
            replace(equation, action=Draw(value, law)),
            replace(equation, action=Let(Read(after, slots.of(prior.target).index), free)),
        ]
    given = density(model, layout, unconstrained=True)
    result = in_place(given, given.inputs, sums, priors[0][0].place)
    return result.giving(after if each == slots.arrays[name] else each for each in result.outputs)


def routine_of(redrawn: Draft) -> Routine:
    return finish(simulation(redrawn))


def _posterior(name: str, written: Equations, draft: Draft, layout: Layout) -> tuple[str, str, list[Equation]]:
    """The family, the array of its parameters, and the equations that add them up."""
    own = [each for each in written.equations if each.defines == owner(name)]
    families = {each.action.value.family if isinstance(each.action, Draw) else None for each in own}
    if name != owner(name):
        if families != {Dirichlet} or owner(name) in written.given:
            raise Unsuitable("of the vectors, only a `Dirichlet` is conjugate", own[0].place)
        others = [each for each in draft.equations if not each.defines or owner(each.defines) != owner(name)]
        draft = draft.with_equations([*own, *others])
    # Unknowns that share a mean, as an intercept and a slope do, are left to NUTS: taking them in turn would be slow.
    continuous = (key for key, free in layout.arrays.items() if not free.discrete.all())
    found = conjugate(owner(name), draft, rivals=computed_from(draft.equations, continuous))
    sums = list(found.equations)
    if found.family == "dirichlet":
        sums += _from_the_end(found.parameters, draft, own[0])
    return found.family, found.parameters, sums


def _law(family: str, parameters: str, index: Sequence[Expr], draft: Draft, prior: Equation) -> Law:
    first, second = (Read(parameters, (as_expr(position), *index)) for position in range(2))
    places = (prior.place,) * 3
    match family:
        case "normal":
            return Law(Normal, (first / second, 1 / sqrt(second)), places)
        case "dirichlet":
            later = Read(
                part_name(parameters, "last"), (ZERO, *index[:-1], draft.shapes[parameters][-1] - 1 - index[-1])
            )
            return Law(LogitBeta, (first, later), places)
    return Law(Beta if family == "beta" else Gamma, (first, second), places)


def _from_the_end(parameters: str, draft: Draft, prior: Equation) -> Iterator[Equation]:
    """For each k, the sum of the last k concentrations. A stick is broken in the ratio of one to all after it."""
    shape = draft.shapes[part_name(parameters, "last")] = draft.shapes[parameters]
    loops, total = draft.whole(part_name(parameters, "last"))
    *row, k = total.index
    fewer = maximum(k - 1, 0)
    more = Read(total.array, (*row, fewer)) + Read(parameters, (*row, shape[-1] - 1 - fewer))
    yield Equation(loops, Let(total, select(k > 0, more, 0)), prior.place)
