"""An `observe` that holds a continuous draw between limits from the data becomes a truncation, and its probability.

A sampler then never meets the wall. If nothing else reads the draw, as with a time that is censored to an interval, it
need not be sampled at all.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ppl.arrays import Floats
from ppl.errors import Error
from ppl.evaluate.footprints import footprint
from ppl.evaluate.known import Known
from ppl.ir.expressions import (
    INFINITY,
    ZERO,
    Apply,
    Expr,
    Law,
    Read,
    Require,
    Select,
    as_expr,
    at_most,
    less,
    negation,
    select,
)
from ppl.ir.model import Equations
from ppl.ir.names import fresh_name
from ppl.ir.statements import Check, Draw, Equation, Factor, Scope, When
from ppl.library.composite import Censored, Truncated, Unseen, lacking_tails, log_mass
from ppl.library.functions import maximum, minimum
from ppl.library.laws import distribution, with_valid_arguments

NO_ENDS = [[-np.inf, np.inf]] * 2


@dataclass(frozen=True)
class _Limit:
    scopes: tuple[Scope, ...]
    element: Read
    value: Expr
    is_upper: bool
    is_strict: bool


class _NotALimit(Exception):
    pass


def with_bounds(model: Equations) -> Equations:
    """It has the same density. Conditions of any other kind stay as they are."""
    conditions = {each: found for each in model.equations if (found := _condition(each)) is not None}
    if not conditions:
        return model
    variables = model.variables
    known = Known(
        {name: each for name, each in model.given.items() if name not in variables or variables[name].role == "input"}
    )
    ends: dict[str, Floats] = {}  # by whether it is strict, then the lower and the upper, for each element
    absorbed: set[Equation] = set()
    for equation, condition in conditions.items():
        try:
            if known.is_fixed(equation.scopes):
                narrowed = _narrowed(ends, list(_limits(condition, equation.scopes, known)), model, known)
                ends |= narrowed
                # A value that is clipped may be unable to reach its limits, which the condition stays to report.
                if not any(law.family is Censored for name in narrowed for law in _laws(name, model)):
                    absorbed.add(equation)
        except (_NotALimit, Error):  # the condition itself will report any error
            continue
    given, equations = dict(model.given), list[Equation]()
    for equation in model.equations:
        if isinstance(draw := equation.action, Draw) and draw.target.array in ends:
            law, mass = _truncated(draw.value, ends[draw.target.array], partial(_tabulated, draw.target, given))
            equations.append(replace(equation, action=Draw(draw.target, law)))
            equations.append(
                replace(equation, action=Factor(with_valid_arguments(draw.value, mass), draw.target.array))
            )
        elif equation not in absorbed:
            equations.append(equation)
    return replace(model, equations=tuple(equations), given=given)


def _truncated(law: Law, ends: Floats, tabulated: Callable[[Floats], Expr]) -> tuple[Law, Expr]:
    """And the log of the probability that is kept. Where a value is clipped, the limits go to the one behind it."""
    inner = _uncensored(law)
    if isinstance(clip := distribution(law), Censored):
        (least, most), (above, below) = (map(tabulated, each) for each in ends)
        lower = maximum(select(least > clip.lower, least, -INFINITY), select(above >= clip.lower, above, -INFINITY))
        upper = minimum(select(most < clip.upper, most, INFINITY), select(below <= clip.upper, below, INFINITY))
    else:
        lower, upper = map(tabulated, _tightest(ends))
    kept, mass = Law(Truncated, (inner, lower, upper), law.places[:1] * 4), log_mass(distribution(inner), lower, upper)
    return (law.with_children(kept, *law.arguments[1:]) if law.family is Censored else kept), mass


def _uncensored(law: Law) -> Law:
    outer = distribution(law)
    return outer.distribution if isinstance(outer, Censored | Unseen) else law


def _tightest(ends: Floats) -> tuple[Floats, Floats]:
    return ends[:, 0].max(axis=0), ends[:, 1].min(axis=0)


def _condition(equation: Equation) -> Expr | None:
    match equation.action:
        case Check(Require(fault, condition)) if fault.code == "zero-probability":
            return condition
    return None


def _limits(condition: Expr, scopes: tuple[Scope, ...], known: Known, holds: bool = True) -> Iterator[_Limit]:
    def is_known(expression: Expr) -> bool:
        return known.knows(expression, scopes)

    match condition:
        case _ if is_known(condition):
            if (known.values(condition, scopes) != holds).any():
                raise _NotALimit
        case Apply(primitive, (a,)) if primitive is negation:
            yield from _limits(a, scopes, known, not holds)
        case Apply(primitive, (Read() as element, limit)) if primitive in (less, at_most) and is_known(limit):
            yield _Limit(scopes, element, limit, is_upper=holds, is_strict=(primitive is less) == holds)
        case Apply(primitive, (limit, Read() as element)) if primitive in (less, at_most) and is_known(limit):
            yield _Limit(scopes, element, limit, is_upper=not holds, is_strict=(primitive is less) == holds)
        case Select(test, then, otherwise) if is_known(test):
            yield from _limits(then, (*scopes, When(test)), known, holds)
            yield from _limits(otherwise, (*scopes, When(~test)), known, holds)
        case Select(test, then, otherwise) if holds and otherwise is ZERO:  # `and`
            yield from _limits(test, scopes, known)
            yield from _limits(then, scopes, known)
        case Select(test, then, otherwise) if holds and then is as_expr(True) and is_known(otherwise):  # `or`
            yield from _limits(test, (*scopes, When(~otherwise)), known)
        case _:
            raise _NotALimit


def _narrowed(ends: dict[str, Floats], limits: list[_Limit], model: Equations, known: Known) -> dict[str, Floats]:
    narrowed: dict[str, Floats] = {}
    for limit in limits:
        name = limit.element.array
        if not _can_be_truncated(name, model) or not known.locates(limit.element, limit.scopes):
            raise _NotALimit
        shape = model.variables[name].shape
        if name not in narrowed:
            narrowed[name] = ends[name].copy() if name in ends else np.multiply.outer(NO_ENDS, np.ones(shape))
        for position in limit.element.index:
            known.values(position, limit.scopes)  # which raises if one is out of range
        offsets, points = footprint(limit.element, limit.scopes, shape, known, every_pass=True)
        if len(offsets):
            if np.isnan(values := known.at(limit.value, points)).any():
                raise _NotALimit
            end = narrowed[name].reshape(2, 2, -1)[int(limit.is_strict), int(limit.is_upper)]
            (np.minimum if limit.is_upper else np.maximum).at(end, offsets, values)
    if not all((lower < upper).all() for lower, upper in map(_tightest, narrowed.values())):
        raise _NotALimit
    return narrowed


def _can_be_truncated(name: str, model: Equations) -> bool:
    variable, laws = model.variables.get(name), [distribution(_uncensored(each)) for each in _laws(name, model)]
    definitions = sum(each.defines == name for each in model.equations)
    is_drawn = variable and variable.role == "unknown" and not variable.mutable and len(laws) == definitions
    return bool(is_drawn) and all(law.kind == "real" and not lacking_tails(law) for law in laws)


def _laws(name: str, model: Equations) -> list[Law]:
    return [each.action.value for each in model.equations if each.defines == name and isinstance(each.action, Draw)]


def _tabulated(target: Read, given: dict[str, Floats], values: Floats) -> Expr:
    if len(np.unique(values)) == 1:
        return as_expr(np.ravel(values)[0])
    given[name := fresh_name("limit")] = values
    return Read(name, target.index)
