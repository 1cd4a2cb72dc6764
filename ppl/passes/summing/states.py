"""Which unknowns are finite, and the states that stand for their values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ppl.errors import Error, Place, Unsuitable
from ppl.ir.dependence import computed_from
from ppl.ir.expressions import Apply, Expr, Read, Require, Select, add, as_expr, subtract
from ppl.ir.names import called, part_name
from ppl.ir.statements import Draw, Equation, Factor, Let, Scope, When
from ppl.library.laws import distribution, kind_of
from ppl.passes.draft import Draft
from ppl.passes.masks import Conditioned, always_defined, draws, reach

EVERYTHING = (-math.inf, math.inf)


@dataclass(frozen=True)
class States:
    """An array shaped like an unknown, whose elements count its values from 0."""

    unknown: str
    first: int
    count: int
    place: Place


def finite_unknowns(draft: Draft) -> dict[str, States]:
    """By the name of the array of states."""
    ranges: dict[str, tuple[float, float]] = {}
    places: dict[str, Place] = {}
    for equation, draw in draws(draft):
        name, support = draw.target.array, distribution(draw.value).support()
        low, high = ranges.get(name, EVERYTHING[::-1])
        lowest = _range(support.lower, equation.scopes, draft, ranges)[0]
        highest = _range(support.upper, equation.scopes, draft, ranges)[1]
        ranges[name] = EVERYTHING if kind_of(draw.value) == "real" else (min(low, lowest), max(high, highest))
        places.setdefault(name, equation.place)
    return {
        part_name(name, "state"): States(name, math.ceil(low), math.floor(high) - math.ceil(low) + 1, places[name])
        for name, (low, high) in ranges.items()
        if -math.inf < low <= high < math.inf
    }


def _range(
    node: Expr, scopes: Sequence[Scope], draft: Draft, ranges: Mapping[str, tuple[float, float]]
) -> tuple[float, float]:
    if draft.known.knows(node, scopes):
        try:
            values = draft.known.values(node, scopes)
        except Error:  # under a random guard, so it may never be reached
            return EVERYTHING
        return float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))
    inner = [_range(child, scopes, draft, ranges) for child in node.children] if not isinstance(node, Read) else []
    match node:
        case Read(array) if _is_drawn_once(array, draft):
            return ranges.get(array, EVERYTHING)
        case Require():
            return inner[1]
        case Select():
            return min(inner[1][0], inner[2][0]), max(inner[1][1], inner[2][1])
        case Apply(primitive) if primitive is add:
            return inner[0][0] + inner[1][0], inner[0][1] + inner[1][1]
        case Apply(primitive) if primitive is subtract:
            return inner[0][0] - inner[1][1], inner[0][1] - inner[1][0]
    return EVERYTHING


def _is_drawn_once(array: str, draft: Draft) -> bool:
    """So that the range of that one draw is the range of the array."""
    return sum(equation.defines == array for equation in draft.equations) == 1


def as_states(model: Conditioned, states: Mapping[str, States]) -> Conditioned:
    """Each finite unknown is read from its states, which nothing defines, and its draw weighs them like data."""
    draft, by_unknown = model.draft, {each.unknown: name for name, each in states.items()}
    equations, observations = [], list(model.observations)
    for equation in draft.equations:
        if not isinstance(draw := equation.action, Draw) or draw.target.array not in by_unknown:
            equations.append(equation)
            continue
        name = by_unknown[draw.target.array]
        value = Read(name, draw.target.index) + states[name].first
        equations.append(replace(equation, action=Let(draw.target, value)))
        observations.append(equation)
    for name, each in states.items():
        draft.shapes[name] = draft.shapes[each.unknown]
        own = [equation for equation, _ in draws(draft, [each.unknown])]
        if not always_defined(own, draft).all():
            # A state that is not drawn is uniform, so that it sums to 1.
            log_count = as_expr(math.log(each.count))
            equations.append(Equation(draft.whole(name)[0], Factor(-log_count), each.place))
            equations += [replace(equation, action=Factor(log_count)) for equation in own]
    _refuse_moving_supports(draft, by_unknown)
    return Conditioned(draft.with_equations(equations), tuple(observations))


def _refuse_moving_supports(draft: Draft, finite: Mapping[str, str]) -> None:
    """The other unknowns must exist, on the same scale, whatever the states."""
    moving = computed_from(draft.equations, finite)
    for name in dict.fromkeys(draw.target.array for _, draw in draws(draft) if draw.target.array not in finite):
        own = list(draws(draft, [name]))
        spans = [distribution(draw.value).span() for _, draw in own if kind_of(draw.value) == "real"]
        guards = [each.condition for equation, _ in own for each in equation.scopes if isinstance(each, When)]
        is_guarded = any(guard.arrays & moving for guard in guards)
        equations = [equation for equation, _ in own]
        if any((span.lower.arrays | span.upper.arrays) & moving for span in spans) or (
            is_guarded
            and (len(set(spans)) > 1 or (reach(equations[0], draft) & ~always_defined(equations, draft)).any())
        ):
            raise Unsuitable(f"the support of {called(name)} depends on a discrete unknown", equations[0].place)
