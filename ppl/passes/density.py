"""Draws become terms of a log-density, and unknowns become functions of a vector."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ppl.ir.expressions import ONE, ZERO, Expr, Fault, Law, Read, Require, Table, select
from ppl.ir.model import Terms
from ppl.ir.names import owner
from ppl.ir.rewriting import subexpressions
from ppl.ir.statements import Add, Check, Draw, Equation, Factor, Let
from ppl.library import transforms
from ppl.library.functions import floor, is_finite, square
from ppl.library.laws import distribution, element_name, kind_of, with_valid_arguments, within_support
from ppl.passes.draft import Draft
from ppl.passes.layout import Layout, Slots
from ppl.passes.masks import Conditioned

LOG_DENSITY = Read(":log_density", ())


def density(model: Conditioned, layout: Layout, *, unconstrained: bool, naming_zeros: bool = False) -> Draft:
    """On the natural scale, or on an unconstrained one with its Jacobian. Discrete entries are floored on both.

    If `naming_zeros`, a term that is not finite is a fault, which names its line, and its datum if it has one.
    """
    draft = model.draft
    slots = Slots(layout, draft)
    draft.shapes[LOG_DENSITY.array] = ()
    equations: list[Equation] = []
    sometimes: dict[str, Equation] = {}
    for equation in draft.equations:
        match equation.action:
            case Draw(target, law) if target.array in layout.arrays:
                free = slots.of(target)
                value, term = _unknown(equation, law, free, unconstrained, draft.terms)
                if unconstrained and not draft.known.is_certain(equation.scopes):
                    sometimes[free.array] = equation
                equations += [replace(equation, action=Let(target, value)), _adding(equation, term)]
            case Draw():
                pass
            case Factor(value):
                equations.append(_adding(equation, value))
            case _:
                equations.append(equation)
    equations += _stand_in_priors(draft, slots, sometimes)
    equations += [_adding(each, _observed(each, naming_zeros, draft)) for each in model.observations]
    draft = replace(draft.with_equations(equations), inputs=tuple(slots.arrays.values()), outputs=(LOG_DENSITY.array,))
    return with_named_zeros(draft) if naming_zeros else draft


def from_vector(draft: Draft, layout: Layout) -> Draft:
    """These unknowns come from a vector on the natural scale, in place of their draws."""
    slots = Slots(layout, draft)

    def read(equation: Equation) -> Equation:
        if not isinstance(draw := equation.action, Draw) or draw.target.array not in layout.arrays:
            return equation
        return replace(equation, action=Let(draw.target, _natural(draw.value, slots.of(draw.target))))

    return replace(draft.with_equations(map(read, draft.equations)), inputs=tuple(slots.arrays.values()))


def with_named_zeros(draft: Draft) -> Draft:
    """A term that is not finite becomes a fault, so that its line can be named."""

    def checked(equation: Equation) -> Equation:
        if equation.defines != LOG_DENSITY.array or unnamed(term := equation.action.value) is not term:
            return equation
        return _adding(
            equation, Require(Fault("zero-probability", _describe, equation.place), is_finite(term), term, (term,))
        )

    return draft.with_equations(map(checked, draft.equations))


def unnamed(term: Expr) -> Expr:
    """Without the faults that name its zeros."""
    return unnamed(term.value) if isinstance(term, Require) and term.fault.code == "zero-probability" else term


def _describe(term: float) -> str:
    return "this has probability zero" if term == -math.inf else f"the log-density of this is {term}"


def checks(model: Conditioned) -> Draft:
    """Every `Require` of the model, for the fold to settle those that it can."""

    def check(equation: Equation, observed: bool) -> Equation:
        if not isinstance(draw := equation.action, Draw):
            return equation
        value = _supported(equation, draw.value, draw.target, ZERO) if observed else ZERO
        return replace(equation, action=Check(with_valid_arguments(draw.value, value)))

    draft = model.draft
    unknowns = [check(each, observed=False) for each in draft.equations if isinstance(each.action, Draw)]
    return draft.with_equations([*draft.equations, *unknowns, *(check(each, True) for each in model.observations)])


def _adding(equation: Equation, term: Expr) -> Equation:
    return replace(equation, action=Add(LOG_DENSITY, term))


def _natural(law: Law, entry: Expr) -> Expr:
    return entry if kind_of(law) == "real" else floor(entry)


def _has_prior(equation: Equation, terms: Terms) -> bool:
    """To the user's unknown, the prior of a hidden part is a Jacobian. The expansion adds the difference."""
    array = equation.defines or ""
    return array not in terms.no_prior if owner(array) == array else owner(array) not in terms.no_jacobian


def _unknown(equation: Equation, law: Law, free: Expr, unconstrained: bool, terms: Terms) -> tuple[Expr, Expr]:
    """An unknown's value, and its term."""
    has_prior = _has_prior(equation, terms)
    if kind_of(law) != "real" or not unconstrained:
        value = _natural(law, free)
        # The check goes with the value, so that nothing uses one outside the support as an index.
        return _supported(equation, law, value, value), _term(equation, law, value, has_prior)
    support = distribution(law).span()
    value = transforms.constrain(free, support)
    prior = distribution(law).log_density(value) if has_prior else ZERO
    jacobian = ZERO if owner(equation.defines or "") in terms.no_jacobian else transforms.log_jacobian(free, support)
    return value, with_valid_arguments(law, prior + jacobian)


def _observed(equation: Equation, naming_zeros: bool, draft: Draft) -> Expr:
    assert isinstance(equation.action, Draw)
    x, law = equation.action.target, equation.action.value
    # An unknown that is summed out is weighed here too.
    is_weighed = x.array in draft.known.constants or _has_prior(equation, draft.terms)
    term = _term(equation, law, x, is_weighed, x if naming_zeros else None)
    if not naming_zeros:
        return term

    def describe(where: str, log_density: float, value: float, *at: float) -> str:
        has = "probability zero" if log_density == -math.inf else f"a log-density of {log_density}"
        return f"`{element_name(x.array, at)}` is {value:.10g}, {where} this `{law.family.name}` gives it {has}"

    shown, support = (term, x, *x.index), distribution(law).support()
    named = Require(Fault("zero-probability", partial(describe, "and"), equation.place), is_finite(term), term, shown)
    if kind_of(law) != "real":
        return named
    hint = "if it was rounded, censor it or move it just inside; if it is exact, give it a probability of its own"
    edge = Fault("zero-probability", partial(describe, "on the edge of the support, where"), equation.place, hint)
    return Require(edge, select(is_finite(term), ONE, (x > support.lower) & (x < support.upper)), named, shown)


def _term(equation: Equation, law: Law, x: Expr, is_weighed: bool, named: Read | None = None) -> Expr:
    # Where `x` indexes an argument, the check goes with it, wherever a later pass moves that read.
    safe = _supported(equation, law, x, x) if any(isinstance(each, Table) for each in subexpressions(law)) else x
    density = distribution(law).log_density(safe) if is_weighed else ZERO
    return with_valid_arguments(law, _supported(equation, law, x, density), named)


def _supported(equation: Equation, law: Law, x: Expr, value: Expr) -> Expr:
    assert isinstance(equation.action, Draw)
    target = equation.action.target
    return within_support(law, x, value, target.index, partial(element_name, target.array), equation.place)


def _stand_in_priors(draft: Draft, slots: Slots, sometimes: dict[str, Equation]) -> Iterator[Equation]:
    """An entry whose branch is not taken would be free to drift, so it is standard normal then."""

    def standard_normal(x: Read) -> Expr:
        """It integrates to 1, or if it is to be maximised, it peaks at 1."""
        is_maximised = owner(sometimes[x.array].defines or "") in draft.terms.no_jacobian
        return -0.5 * square(x) - (0 if is_maximised else 0.5 * math.log(2 * math.pi))

    for array, equation in sometimes.items():
        loops, entry = draft.whole(array)
        yield _adding(replace(equation, scopes=loops), standard_normal(entry))
    for equation in draft.equations:
        if isinstance(equation.action, Draw) and slots.arrays.get(equation.action.target.array) in sometimes:
            yield _adding(equation, -standard_normal(slots.of(equation.action.target)))
