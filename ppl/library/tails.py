"""The two tails of a distribution, as logs that stay accurate however small either is."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ppl.ir.expressions import Expr, Primitive, select
from ppl.library.functions import (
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


class Tails(NamedTuple):
    below: Expr  # log P(X <= x)
    above: Expr  # log P(X > x)

    def mirrored(self) -> "Tails":
        return Tails(self.above, self.below)


def from_one(log_tail: Expr, is_below: Expr) -> Tails:
    """Both tails from one of them, which should not be close to 1."""
    other = log1m_exp(log_tail)
    return Tails(select(is_below, log_tail, other), select(is_below, other, log_tail))


def from_smaller(below: Expr, above: Expr) -> Tails:
    """From formulas that are each accurate only while their tail is small."""
    is_below = below < -math.log(2)
    return from_one(select(is_below, below, above), is_below)


def summed_tails(log_mass: Callable[[Expr], Expr], lower: Expr, x: Expr, upper: Expr) -> Tails:
    """Of a distribution over the whole numbers from `lower` to `upper`, term by term."""
    below = log_sum_exp(x - lower + 1, lambda k: log_mass(lower + k))
    return from_smaller(below, log_sum_exp(upper - x, lambda k: log_mass(x + 1 + k)))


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
