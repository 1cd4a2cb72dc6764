"""Draws become random numbers."""

import sys
from collections.abc import Iterator
from dataclasses import replace

from ppl.errors import ModelError
from ppl.ir.expressions import INFINITY, ZERO, Expr, Read, fresh, select
from ppl.ir.statements import Bind, Draw, Equation, Factor, For, Let, Noise, Scope, While
from ppl.library import transforms
from ppl.library.functions import absolute, floor, maximum, minimum
from ppl.library.laws import distribution, kind_of, sample, with_valid_arguments
from ppl.library.noise import UNIFORM, Search
from ppl.passes.draft import Draft
from ppl.passes.layout import Layout, Slots
from ppl.passes.masks import draws

CLOSE = 1e-13  # to the target of a search, as a share of it


def simulation(draft: Draft) -> Draft:
    return draft.with_equations(step for each in draft.equations for step in _sampled(each, draft))


def _sampled(equation: Equation, draft: Draft) -> Iterator[Equation]:
    match equation.action:
        case Factor():
            hint = "fit the model instead, with a method that uses its density"
            raise ModelError("cannot-simulate", "a model with a `factor` cannot be simulated", equation.place, hint)
        case Draw(_, law) if not distribution(law).proper:
            message = f"`{law.family.name}` is improper, so nothing can be drawn from it"
            raise ModelError("cannot-simulate", message, law.places[0], "give it a proper prior, or fix its value")
        case Draw(target, law):
            steps, value = sample(law)
            scopes = (*equation.scopes, Bind(fresh("checked"), with_valid_arguments(law, ZERO)))
            for step in steps:
                if isinstance(step, Search):
                    found, searching = _searching(step, scopes, draft)
                    yield from (Equation(inner, action, equation.place) for inner, action in searching)
                scopes = (*scopes, Bind(step.symbol, found) if isinstance(step, Search) else step)
            yield Equation(scopes, Let(target, value), equation.place)
        case _:
            yield equation


def _searching(
    search: Search, scopes: tuple[Scope, ...], draft: Draft
) -> tuple[Expr, list[tuple[tuple[Scope, ...], Let]]]:
    """Doubles towards an infinite end, and then closes in until no number lies between the two.

    It halves a range of whole numbers, and cuts any other by the Illinois method (Dowell and Jarratt 1971).
    """
    loops = [scope for scope in draft.known.scopes(scopes) if isinstance(scope, For)]
    shape = [draft.known.most_passes(loop, scopes[: scopes.index(loop)]) for loop in loops]
    index = tuple(loop.symbol - loop.start for loop in loops)
    state = [Read(draft.temporary("search", shape), index) for _ in range(7)]
    draft.mutable.update(each.array for each in state)
    low, high, middle, excess, at_low, at_high, was_past = state
    is_past, is_found = excess <= 0, ZERO if search.whole else absolute(excess) < CLOSE * absolute(search.target)
    cut = low + (high - low) * (at_low / (at_low - at_high))
    halfway = (
        floor(0.5 * low + 0.5 * high)
        if search.whole
        else select((low < cut) & (cut < high), cut, 0.5 * low + 0.5 * high)
    )
    upward = minimum(select(low < 0, 0, 2 * low + 1), sys.float_info.max)
    downward = maximum(select(high > 0, 0, 2 * high - 1), -sys.float_info.max)
    split = Let(middle, select(high < INFINITY, select(low > -INFINITY, halfway, downward), upward))
    inside = (*scopes, While((low < middle) & (middle < high)))
    start = [Let(low, search.start), Let(high, search.end), Let(at_low, INFINITY), Let(at_high, -INFINITY)]
    start += [Let(was_past, ZERO), split]
    step = [
        Let(excess, search.falling(middle) - search.target),
        Let(low, select(is_past & ~is_found, low, middle)),
        Let(high, select(is_past | is_found, middle, high)),
        Let(at_low, select(is_past, select(was_past, 0.5, 1) * at_low, excess)),
        Let(at_high, select(is_past, excess, select(was_past, 1, 0.5) * at_high)),
        Let(was_past, is_past),
        split,
    ]
    return select(high < INFINITY, high, low), [(scopes, each) for each in start] + [(inside, each) for each in step]


def into_vector(draft: Draft, layout: Layout, *, unconstrained: bool) -> Draft:
    """Gives the unknowns as the vector of a density. A discrete one lies anywhere above the int that it floors to."""
    slots, equations = Slots(layout, draft), list(draft.equations)
    for equation, draw in draws(draft, layout.arrays):
        scopes: tuple[Scope, ...] = equation.scopes
        if kind_of(draw.value) != "real":
            fraction = fresh("fraction")
            scopes, value = (*scopes, Noise(fraction, UNIFORM, ())), draw.target + fraction
        else:
            value = (
                transforms.unconstrain(draw.target, distribution(draw.value).span()) if unconstrained else draw.target
            )
        equations.append(Equation(scopes, Let(slots.of(draw.target), value), equation.place))
    return replace(draft.with_equations(equations), outputs=tuple(slots.arrays.values()))
