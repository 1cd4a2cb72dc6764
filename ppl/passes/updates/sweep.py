"""One Gibbs sweep: each discrete entry in turn is redrawn given all the others (Geman and Geman 1984)."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ppl.errors import Place, Unsuitable
from ppl.ir.expressions import INFINITY, ONE, ZERO, Expr, Read, Reduce, Symbol, as_expr, equal, fresh, select
from ppl.ir.names import called
from ppl.ir.rewriting import substitute, table
from ppl.ir.statements import Bind, Draw, Equation, Factor, For, Let, Noise, Routine, Scope, When, While, loop_to
from ppl.library.functions import absolute, exp, floor, minimum, sqrt
from ppl.library.noise import CATEGORICAL, EXPONENTIAL, UNIFORM
from ppl.passes.density import density
from ppl.passes.draft import Draft
from ppl.passes.finishing.pipeline import finish
from ppl.passes.layout import Layout, Slots
from ppl.passes.masks import Conditioned, always_defined, draws
from ppl.passes.summing.states import States, finite_unknowns
from ppl.passes.summing.terms import Term, separate
from ppl.passes.updates.neighbourhoods import SMALL_WORK, Neighbourhood, neighbourhood

FEW_STATES = 64  # so many are always weighed one by one, and more only if that is cheap
SLICE_EVALUATIONS = 5
DRAW_COST = 40
WIDEST = 2.0**50

Step = tuple[Sequence[Scope], Read, Expr]  # under these scopes, this element takes this value


@dataclass(frozen=True)
class Sweep:
    """Its inputs, and its outputs alike, are the vector, then 1 to tune or 0 not to, then the widths of the slices."""

    draft: Draft
    states: Mapping[str, States]  # of the unknowns that are finite, by name
    work: float  # in the units of `cost`

    @cached_property
    def routine(self) -> Routine:
        return finish(self.draft)


def sweep(model: Conditioned, layout: Layout) -> Sweep:
    """Raises `Unsuitable`."""
    draft, terms, states, places = separated(model, layout)
    entries = dict(zip(layout.arrays, draft.inputs, strict=True))
    tuning = Read(draft.temporary("tuning", ()), ())
    carried, equations, work = [*draft.inputs, tuning.array], list[Equation](), 0.0
    for name in places:
        (loops, element), candidate, own = draft.whole(entries[name]), fresh("candidate"), states.get(name)
        near = neighbourhood(element, candidate, terms, draft)
        if own and (own.count <= FEW_STATES or own.count * near.work <= SMALL_WORK):
            steps, evaluations = _weigh_each(element, candidate, near, own, draft), own.count
        else:
            carried.append(draft.temporary("widths", draft.shapes[element.array]))
            width = Read(carried[-1], element.index)
            steps, evaluations = _slice(element, candidate, near, own, width, tuning, draft), SLICE_EVALUATIONS
        equations += [Equation((*loops, *scopes), Let(at, value), places[name]) for scopes, at, value in steps]
        work += evaluations * (near.work + DRAW_COST * math.prod(draft.shapes[element.array]))
    draft.mutable.update(each.defines for each in equations if each.defines)
    return Sweep(in_place(draft, carried, equations, next(iter(places.values()))), states, work)


def separated(model: Conditioned, layout: Layout) -> tuple[Draft, list[Term], dict[str, States], dict[str, Place]]:
    """The density less its terms that read discrete unknowns, those terms, and those unknowns' states and places."""
    drawn = {draw.target.array: equation.place for equation, draw in draws(model.draft, layout.arrays)}
    discrete = [name for name, free in layout.arrays.items() if free.discrete.any()]
    states = {each.unknown: each for each in finite_unknowns(model.draft).values() if each.unknown in discrete}
    draft = density(_reading_vector(model, layout, discrete, states), layout, unconstrained=True)
    entries = dict(zip(layout.arrays, draft.inputs, strict=True))
    draft, terms = separate(draft, [entries[name] for name in discrete], ())
    return draft, terms, states, {name: drawn[name] for name in discrete}


def in_place(draft: Draft, arrays: Sequence[str], changes: Sequence[Equation], place: Place) -> Draft:
    """These arrays come in, and go out after the changes."""
    inputs, copies = [], []
    for array in arrays:
        loops, element = draft.whole(array)
        inputs.append(draft.temporary("before", draft.shapes[array]))
        copies.append(Equation(loops, Let(element, Read(inputs[-1], element.index)), place))
    return replace(draft.with_equations([*copies, *draft.equations, *changes]).giving(arrays), inputs=tuple(inputs))


def _reading_vector(
    model: Conditioned, layout: Layout, discrete: Sequence[str], states: Mapping[str, States]
) -> Conditioned:
    """Each discrete unknown is its entries as they stand, and its draw weighs them like data."""
    draft, slots = model.draft, Slots(layout, model.draft)
    own = {name: [equation for equation, _ in draws(draft, [name])] for name in discrete}
    equations = [
        replace(each, action=Let(each.action.target, slots.of(each.action.target)))
        if isinstance(each.action, Draw) and each.defines in own
        else each
        for each in draft.equations
    ]
    for name, drawing in own.items():
        free, place = layout.arrays[name], drawing[0].place
        if not free.discrete.all():
            raise Unsuitable(f"{called(name)} is partly discrete and partly continuous", place)
        if not always_defined(drawing, draft)[free.mask].all():
            if name not in states:
                raise Unsuitable(f"{called(name)} has no bound, and is drawn only in some branches", place)
            # An entry that is not drawn is uniform over its states.
            equations += [replace(each, action=Factor(as_expr(math.log(states[name].count)))) for each in drawing]
    priors = [equation for drawing in own.values() for equation in drawing]
    return Conditioned(draft.with_equations(equations), (*priors, *model.observations))


def _weigh_each(element: Read, candidate: Symbol, near: Neighbourhood, states: States, draft: Draft) -> Iterator[Step]:
    weights, each = draft.temporary("weights", [states.count]), loop_to(states.count, "k")
    weight, value = Read(weights, (each.symbol,)), each.symbol + states.first
    if near.reads_element:
        yield [each], element, value
    yield [each], weight, substitute(near.log_density, {candidate: value})
    peak = Bind(fresh("peak"), Reduce("peak", each.symbol, each.start, each.stop, weight))
    yield [peak, For(each.symbol, each.start, each.stop)], weight, exp(weight - peak.symbol)
    choice = Noise(fresh("choice"), CATEGORICAL, (table(states.count, lambda k: Read(weights, (k,))),))
    yield [choice], element, choice.symbol + states.first


def _slice(
    element: Read,
    candidate: Symbol,
    near: Neighbourhood,
    states: States | None,
    width: Read,
    tuning: Read,
    draft: Draft,
) -> Iterator[Step]:
    """Slice sampling by shrinkage (Neal 2003), on the real line with each whole number stretched over a unit.

    The first interval has a random length with a heavy tail, so that a poor width or a gap in the support is survived.
    """
    old, low, high, level, searching = (
        Read(draft.temporary(stem, ()), ()) for stem in ("old", "low", "high", "level", "searching")
    )
    stretch, place, fraction, share = (Noise(fresh("uniform"), UNIFORM, ()) for _ in range(4))
    depth = Noise(fresh("depth"), EXPONENTIAL, ())
    height = substitute(near.log_density, {candidate: element})
    if states:
        height = select((element >= states.first) & (element < states.first + states.count), height, -INFINITY)

    yield [], old, element
    yield [depth], level, height - depth.symbol
    yield [stretch], high, minimum(width / sqrt(1 - stretch.symbol), WIDEST)
    yield [fraction, place], low, fraction.symbol - place.symbol * high  # both ends are measured from the old value
    yield [], high, low + high
    yield [], searching, ONE
    point = Bind(fresh("point"), low + share.symbol * (high - low))
    trying: list[Scope] = [While(searching), share, point]
    yield trying, element, old + floor(point.symbol)
    yield trying, searching, select(equal(element, old), ZERO, height < level)
    yield trying, low, select(point.symbol < 0, point.symbol, low)
    yield trying, high, select(point.symbol < 0, high, point.symbol)
    yield [When(tuning)], width, width + 0.2 * (4 + 8 * absolute(element - old) - width)
