"""The log-likelihood of each observation apart, given the arrays that a fit holds.

Where it rests on finite unknowns, it is the probability of the observation given the others, with those summed out.
Adding `exp(floor)` to one observation's likelihood multiplies the whole sum by `1 + exp(floor) / that probability`.
So with low floors, one gradient gives them all, through the same elimination that gives the density.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ppl.arrays import Bools
from ppl.errors import ModelError, Unsuitable
from ppl.evaluate.footprints import footprint
from ppl.ir.dependence import computed_from
from ppl.ir.expressions import INFINITY, ZERO, Expr, Read, select
from ppl.ir.faults import validity, without_faults
from ppl.ir.model import Equations
from ppl.ir.names import called
from ppl.ir.rewriting import substitute
from ppl.ir.statements import Add, Draw, Equation, Factor, Routine, Scope, loop_symbols
from ppl.library.distribution import Distribution
from ppl.library.laws import distribution
from ppl.passes.afterwards import leaving_out, predictions
from ppl.passes.density import LOG_DENSITY, density
from ppl.passes.draft import Draft, draft_of, unexpanded
from ppl.passes.fitted.completion import taking
from ppl.passes.layout import Layout
from ppl.passes.masks import Conditioned, draws
from ppl.passes.plan import MOST_ARRAYS
from ppl.passes.routines import posterior
from ppl.passes.structure import why_no_density
from ppl.passes.summing import elimination
from ppl.passes.summing.states import as_states, finite_unknowns


@dataclass(frozen=True)
class Site:
    """A statement that draws observed data. A vector or a matrix is counted at its first element."""

    equation: Equation
    law: Distribution
    outer: tuple[Scope, ...]  # without the loops over one value
    first: Read

    @property
    def axes(self) -> set[int]:
        """Of the array, but for those that lie within one value."""
        assert isinstance(self.equation.action, Draw)
        pairs = zip(self.equation.action.target.index, self.first.index, strict=True)
        return {axis for axis, (at, first) in enumerate(pairs) if at is first or first is not ZERO}


@dataclass(frozen=True)
class Observed:
    axes: tuple[int, ...]  # of the data, that tell one observation from another
    mask: Bools  # along those: where there is one


@dataclass(frozen=True)
class Likelihoods:
    """A routine that takes some of the arrays at hand, and the array that it has for each observed name."""

    routine: Routine
    arrays: Mapping[str, str]
    is_summed: bool  # they are then floors among its inputs, and not terms among its outputs


def sites(model: Equations) -> Iterator[Site]:
    for equation in model.equations:
        if isinstance(draw := equation.action, Draw) and model.variables[draw.target.array].role == "observed":
            law = distribution(draw.value)
            depth = len(equation.scopes) - law.rank
            origin = dict.fromkeys(loop_symbols(equation.scopes[depth:]), ZERO)
            first = draw.target.with_children(*(substitute(at, origin) for at in draw.target.index))
            yield Site(equation, law, equation.scopes[:depth], first)


def observations(model: Equations) -> dict[str, Observed]:
    for comparison in model.comparisons:
        message = f"`{comparison.data}` comes from a simulator, so it has no likelihood"
        raise ModelError("no-likelihood", message, comparison.place, 'compare such models with `by="evidence"`')
    known, found, every = unexpanded(model).known, {}, list(sites(model))
    for name in dict.fromkeys(site.first.array for site in every):
        own, gaps = [site for site in every if site.first.array == name], np.isnan(model.given[name])
        axes = tuple(sorted(set().union(*(site.axes for site in own))))
        mask = np.zeros(gaps.size, dtype=bool)
        for site in own:
            assert isinstance(site.equation.action, Draw)
            firsts, elements = (
                footprint(each, site.equation.scopes, gaps.shape, known, every_pass=True)[0]
                for each in (site.first, site.equation.action.target)
            )
            is_empty = gaps.ravel()[elements]
            mask[firsts[~is_empty]] = True
            if mask[firsts[is_empty]].any():
                message = f"a value of `{name}` is partly missing, and what is left has no density of its own"
                raise ModelError("no-likelihood", message, site.equation.place, "fill it in, or leave all of it empty")
        shape = tuple(gaps.shape[axis] for axis in axes)
        found[name] = Observed(axes, mask.reshape(gaps.shape)[_along(axes, gaps.ndim)].reshape(shape))
    if not any(each.mask.any() for each in found.values()):
        hint = "declare the outcome with `data` and draw it with `~`: a `factor` or an `observe` does not count"
        raise ModelError("no-likelihood", "the model has no observed data", hint=hint)
    return found


def _along(axes: tuple[int, ...], rank: int) -> tuple[slice, ...]:
    return tuple(slice(None if axis in axes else 1) for axis in range(rank))


def terms(model: Equations, observed: Mapping[str, Observed], at_hand: Collection[str]) -> list[Likelihoods]:
    """Finite unknowns that are at hand are summed out too, unless they cannot be."""
    if not why_no_density(model):
        draft = posterior(model).draft
        finite = computed_from(draft.equations, (each.unknown for each in finite_unknowns(draft).values()))
        if not finite.isdisjoint(at_hand):
            with suppress(Unsuitable):
                return _terms(model, observed, [name for name in at_hand if name not in finite], MOST_ARRAYS)
    try:
        return _terms(model, observed, at_hand, elimination.MOST_ARRAYS)
    except Unsuitable as unsuitable:
        message = f"the observations have no likelihood at these draws: {unsuitable.obstacle.reason}"
        hint = "fit with a method that draws every unknown, such as `gibbs`"
        raise ModelError("no-likelihood", message, unsuitable.obstacle.place, hint) from None


def _terms(
    model: Equations, observed: Mapping[str, Observed], at_hand: Collection[str], most: int
) -> list[Likelihoods]:
    given = _needed(model, at_hand)
    undrawn = given.draft.dependents(draw.target.array for _, draw in draws(given.draft))
    draft = density(given, Layout({}), unconstrained=False)
    moved = {site.first.array for each, site in _by_site(model, draft) if site and not each.reads.isdisjoint(undrawn)}
    plain = {name: each for name, each in observed.items() if name not in moved}
    summed = {name: each for name, each in observed.items() if name in moved}
    found = [_summed(model, summed, at_hand, most)] if summed else []
    return [*found, _plain(model, plain, at_hand, draft)] if plain else found


def _needed(model: Equations, at_hand: Collection[str]) -> Conditioned:
    given = posterior(model, at_hand=at_hand)
    return leaving_out(given, predictions(given))


def _plain(model: Equations, observed: Mapping[str, Observed], at_hand: Collection[str], draft: Draft) -> Likelihoods:
    arrays = {name: draft.temporary("pointwise", each.mask.shape) for name, each in observed.items()}
    equations = []
    for equation, site in _by_site(model, draft):
        if site and (name := site.first.array) in observed:
            element = _element(site, observed[name], arrays[name])
            equations.append(replace(equation, action=Add(element, _or_impossible(equation.action.value))))
        elif equation.defines != LOG_DENSITY.array:
            equations.append(equation)
    draft = draft.with_equations(equations).giving(arrays.values())
    return Likelihoods(taking(draft, at_hand, are_totals=True), arrays, is_summed=False)


def _summed(model: Equations, observed: Mapping[str, Observed], at_hand: Collection[str], most: int) -> Likelihoods:
    given = _needed(model, at_hand)
    states = {} if why_no_density(model) else finite_unknowns(given.draft)
    for equation, draw in draws(given.draft):
        if draw.target.array not in {each.unknown for each in states.values()}:
            raise Unsuitable(f"there are no draws of {called(draw.target.array)}", equation.place)
    draft = density(as_states(given, states), Layout({}), unconstrained=False)
    floors = {name: draft.temporary("floor", each.mask.shape) for name, each in observed.items()}
    equations = []
    for equation, site in _by_site(model, draft):
        if site and (name := site.first.array) in observed:
            if site.law.is_sequential:
                raise Unsuitable(f"the `{site.law.name}` of `{name}` depends on discrete unknowns", equation.place)
            floor = _element(site, observed[name], floors[name])
            term = elimination.log_add_exp(_or_impossible(equation.action.value), floor)
            equation = replace(equation, action=Add(LOG_DENSITY, term))
        equations.append(equation)
    draft = elimination.summed_out(draft.with_equations(equations), states, most_arrays=most).draft
    return Likelihoods(taking(draft, at_hand, floors.values(), are_totals=True), floors, is_summed=True)


def _by_site(model: Equations, draft: Draft) -> Iterator[tuple[Equation, Site | None]]:
    """Each equation of a density, with its statement if it is the term of an observation."""
    every = list(sites(model))
    for each in draft.equations:
        own = (site for site in every if site.equation.place == each.place and each.defines == LOG_DENSITY.array)
        yield each, next((site for site in own if each.scopes[: len(site.outer)] == site.outer), None)


def _element(site: Site, observed: Observed, array: str) -> Read:
    return Read(array, tuple(site.first.index[axis] for axis in observed.axes))


def _or_impossible(term: Expr) -> Expr:
    """A fault then costs one observation, and not all those of the draw."""
    return select(validity([term]), without_faults(term), -INFINITY)


def caveats(model: Equations, at_hand: Collection[str]) -> Iterator[str]:
    """Why dividing the posterior by one of these likelihoods may not take its observation out."""
    equations, every = draft_of(model).equations, list(sites(model))
    drawn = computed_from(equations, (name for name in at_hand if model.variables[name].role != "observed"))
    data = computed_from(equations, (site.first.array for site in every))
    blocks = {site.outer[0] for site in every if site.outer}
    for each in model.equations:
        if isinstance(each.action, Factor) and (each.reads & data or not blocks.isdisjoint(each.scopes)):
            yield (
                f"The `factor` at {each.place} seems to be part of the likelihood, and leave-one-out counts it as "
                "prior. Put it into the distribution, with `Truncated` or `Censored`, or compare by evidence."
            )
    for site in every:
        support = site.law.support()
        if (support.lower.arrays | support.upper.arrays) & drawn:
            yield (
                f"The range of `{site.first.array}` ({site.equation.place}) depends on an unknown. The fit has no "
                "draws that only the most extreme observations rule out, so leave-one-out is too high for those. "
                "Score held-out rows with `log_predictive`, or compare by evidence."
            )
