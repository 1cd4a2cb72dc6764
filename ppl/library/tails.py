"""The two tails of a distribution, as logs that stay accurate however small either is."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ppl.ir.expressions import INFINITY, Apply, Expr, Primitive, equal, select
from ppl.library.functions import (
    LIBM,
    absolute,
    ceil,
    exp,
    expm1,
    log,
    log1m_exp,
    log1p,
    log_sum_exp,
    maximum,
    minimum,
    softplus,
    sqrt,
    total,
)
from ppl.library.special import LOG_ROOT_TWO_PI, log_ndtr, stirling_error

_NEGLIGIBLE = 40.0  # exp(-40) is lost beside 1
_FIRST_NODE = -3.6  # exp(s - exp(-s)) is negligible below
_MOST_NODES = 200_000  # more than any finite arguments ask for

# The same value with no gradient, for what an exact result does not depend on.
held = Primitive("held", formula=lambda x: x)


# These combine tails in primitives, so that each tail is computed and differentiated once. Inside a `select` its code
# would be repeated in both branches, and again at each level of nesting.
complement_if = Primitive(
    "complement_if",
    partials=lambda _, flag, tail: (0, select(flag, -1 / expm1(-tail), 1)),
    formula=lambda flag, tail: select(flag, log1m_exp(tail), tail),
    cost=2 * LIBM,
)


def _log_between(start_below: Expr, start_above: Expr, end_below: Expr, end_above: Expr) -> Expr:
    is_low = end_below < start_above
    whole, cut = select(is_low, end_below, start_above), select(is_low, start_below, end_above)
    return select(whole > cut, whole + log1m_exp(cut - whole), -INFINITY)


def _log_between_partials(y: Expr, *tails: Expr) -> list[Expr]:
    start_below, start_above, end_below, end_above = (exp(each - y) for each in tails)
    is_low = tails[2] < tails[1]
    slopes = (is_low, -start_below), (~is_low, start_above), (is_low, end_below), (~is_low, -end_above)
    return [select(is_used & (y > -INFINITY), slope, 0) for is_used, slope in slopes]


# log P(start < X <= end) from the tails at both, as a difference of the smaller ones.
log_between = Primitive("log_between", partials=_log_between_partials, formula=_log_between, cost=2 * LIBM)
# log(p + (1 - p) exp(other))
log_mixed = Primitive(
    "log_mixed",
    partials=lambda y, p, other: (-expm1(other) * exp(-y), select(other > -INFINITY, (1 - p) * exp(other - y), 0)),
    formula=lambda p, other: select(p > 0, log(p + (1 - p) * exp(other)), other),
    cost=2 * LIBM,
)


class Tails(NamedTuple):
    below: Expr  # log P(X <= x)
    above: Expr  # log P(X > x)

    def mirrored(self) -> "Tails":
        return Tails(self.above, self.below)


def from_one(log_tail: Expr, is_below: Expr) -> Tails:
    """Both tails from one of them, which should not be close to 1."""
    return Tails(complement_if(~is_below, log_tail), complement_if(is_below, log_tail))


def from_smaller(below: Expr, above: Expr) -> Tails:
    """From formulas that are each accurate only while their tail is small."""
    is_below = below < -math.log(2)
    return from_one(select(is_below, below, above), is_below)


def extended(inside: Tails, before: Expr, past: Expr) -> Tails:
    """To a value that may be before the support, or past it."""
    outside = before | past
    match inside:  # where both come from one tail, they go on sharing it
        case (Apply(first, (_, tail)), Apply(second, (is_below, same))) if (
            first is second is complement_if and tail is same
        ):
            return from_one(select(outside, -INFINITY, tail), select(outside, before, is_below))
    return Tails(
        select(outside, select(before, -INFINITY, 0), inside.below),
        select(outside, select(before, 0, -INFINITY), inside.above),
    )


def summed_tails(log_mass: Callable[[Expr], Expr], lower: Expr, x: Expr, upper: Expr) -> Tails:
    """Of a distribution over the whole numbers from `lower` to `upper`, term by term."""
    below = log_sum_exp(x - lower + 1, lambda k: log_mass(lower + k))
    above = log_sum_exp(upper - x, lambda k: log_mass(x + 1 + k))
    return from_smaller(*(select(equal(x, x), each, x) for each in (below, above)))  # a NaN would make both sums empty


def normal_tails(z: Expr) -> Tails:
    return Tails(log_ndtr(z), log_ndtr(-z))


def logistic_tails(z: Expr) -> Tails:
    return Tails(-softplus(-z), -softplus(z))


def hazard_tails(log_hazard: Expr) -> Tails:
    """From the log of the cumulative hazard."""
    hazard = exp(log_hazard)
    return Tails(select(log_hazard < -_NEGLIGIBLE, log_hazard, log1m_exp(-hazard)), -hazard)


def log_outer_width(rise: Callable[[Expr], Expr], slope: Expr, curvature: Expr) -> Expr:
    """For a log-concave density, the log of (the tail that leads away from the mode / the density where it starts).

    `rise(step)` is the change in the log-density, and `slope` and `-curvature` are its derivatives at the start.
    Unlike a library's incomplete gamma or beta function, a sum over nodes cannot underflow and has a gradient in every
    parameter. It is the trapezoid rule in s, where the distance is unit * exp(s - exp(-s)) (Mori and Sugihara 2001).
    """
    unit = held(1 / (1 + absolute(slope) + sqrt(curvature)))
    outward = select(slope > 0, -unit, unit)
    # By concavity the density goes on falling at least as fast as over the first unit.
    flatness = held(-log(minimum(1, maximum(-rise(outward), absolute(slope) * unit))))
    # A flat stretch may end in a cliff, which takes closer nodes.
    spacing = 0.3 / (2 + minimum(flatness, _NEGLIGIBLE))
    count = ceil((math.log(_NEGLIGIBLE) + flatness - _FIRST_NODE) / spacing) + 1

    def term(k: Expr) -> Expr:
        s = _FIRST_NODE + spacing * k
        distance = exp(s - exp(-s))
        return distance * (1 + exp(-s)) * exp(minimum(rise(outward * distance), 0))

    return log(unit * spacing * total(select(count < _MOST_NODES, count, 0), term))


def gamma_tails(shape: Expr, x: Expr) -> Tails:
    """The regularised incomplete gamma functions, from the density of log(x)."""

    def rise(step: Expr) -> Expr:
        return shape * step - x * expm1(minimum(step, 700))

    log_density = shape * _shortfall(x / shape) + 0.5 * log(shape) - LOG_ROOT_TWO_PI - stirling_error(shape)
    return from_one(log_density + log_outer_width(rise, shape - x, x), shape > x)


def beta_tails(a: Expr, b: Expr, x: Expr, complement: Expr) -> Tails:
    """The regularised incomplete beta functions, from the density of logit(x). `complement` is 1 - x, unrounded."""
    mirror = x > 0.5
    a, b, x = select(mirror, b, a), select(mirror, a, b), select(mirror, complement, x)

    def rise(step: Expr) -> Expr:
        return a * step - (a + b) * select(step < _NEGLIGIBLE, log1p(x * expm1(step)), softplus(step + log(x)))

    slope = a - (a + b) * x
    errors = stirling_error(a) + stirling_error(b) - stirling_error(a + b)
    at_mode = 0.5 * (log(a) - log1p(a / b)) - LOG_ROOT_TWO_PI - errors
    log_density = at_mode + a * _shortfall((a + b) * x / a) + (b * log1p(slope / b) - slope)
    log_tail = log_density + log_outer_width(rise, slope, (a + b) * x * (1 - x))
    return from_one(log_tail, select(mirror, slope <= 0, slope > 0))


def _shortfall(ratio: Expr) -> Expr:
    return log(ratio) - (ratio - 1)
