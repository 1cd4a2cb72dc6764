"""Maps from the whole real line onto a support, whose ends may depend on other unknowns."""

from ppl.ir.expressions import ZERO, Expr, select
from ppl.library.distribution import Interval
from ppl.library.functions import exp, is_finite, log, sigmoid, softplus


def _by_ends(support: Interval, neither: Expr, lower: Expr, upper: Expr, both: Expr) -> Expr:
    has_lower, has_upper = is_finite(support.lower), is_finite(support.upper)
    return select(has_lower, select(has_upper, both, lower), select(has_upper, upper, neither))


def constrain(free: Expr, support: Interval) -> Expr:
    a, b = support.lower, support.upper
    return _by_ends(support, free, a + exp(free), b - exp(free), a + (b - a) * sigmoid(free))


def log_jacobian(free: Expr, support: Interval) -> Expr:
    width = support.upper - support.lower
    return _by_ends(support, ZERO, free, free, log(width) - softplus(free) - softplus(-free))


def unconstrain(x: Expr, support: Interval) -> Expr:
    above, below = log(x - support.lower), log(support.upper - x)
    return _by_ends(support, x, above, below, above - below)
