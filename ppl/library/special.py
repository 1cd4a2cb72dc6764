"""Special functions. Only the Bessel functions need SciPy, which is slow to import."""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from ppl.ir.expressions import ONE, Expr, Primitive, as_expr, equal, select
from ppl.library.functions import LIBM, absolute, exp, log, log1p, nearest, square, tan

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6, 16: -3617 / 510}
_SHIFT = 8  # from here up, Stirling's series with those numbers is exact to rounding
_FAR_NORMAL = 30.0  # erfc underflows a little beyond
_LARGE_BESSEL = 500.0


def _elementwise(function: Callable[[float], float]) -> Callable[[Any], Any]:
    return lambda x: np.fromiter(map(function, np.ravel(x).tolist()), float, np.size(x)).reshape(np.shape(x))


def _from_scipy(name: str) -> Callable[[Any], Any]:
    def function(x: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(x)

    return function


def _polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """The constant term comes first."""
    return reduce(lambda higher, each: higher * x + each, coefficients[-2::-1], as_expr(coefficients[-1]))


def _product(factors: Sequence[Expr]) -> Expr:
    return math.prod(factors, start=ONE)


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):  # a pole, or too large
        return math.inf


def _lgamma_slope(x: Expr) -> Expr:
    reflection = select(x > 0, 0, math.pi / tan(math.pi * (x - nearest(x))))
    return digamma(select(x > 0, x, 1 - x)) - reflection


def _stirling_series(order: int, x: Expr) -> Expr:
    """That derivative of the sum of B(n) / (n (n - 1) x^(n - 1))."""
    weights = [(-1) ** order * b * math.factorial(n + order - 2) / math.factorial(n) for n, b in _BERNOULLI.items()]
    return _polynomial(square(1 / x), weights) * _product([1 / x] * (order + 1))


def _stirling_step(order: int, x: Expr) -> Expr:
    """That derivative of stirling_error(x) - stirling_error(x + _SHIFT)."""
    far, between = x + _SHIFT, [x + step for step in range(1, _SHIFT)]
    if order == 0:
        return (x + 0.5) * log1p(_SHIFT / x) + log(_product([far] * len(between)) / _product(between)) - _SHIFT

    def of_log(at: Expr, n: int) -> Expr:
        return (-1.0) ** (n - 1) * math.factorial(n - 1) * _product([1 / at] * n)

    of_x_log_x = log1p(_SHIFT / x) if order == 1 else of_log(far, order - 1) - of_log(x, order - 1)
    return of_x_log_x - sum((of_log(at, order) for at in between), 0.5 * (of_log(x, order) + of_log(far, order)))


@cache
def _stirling(order: int) -> Primitive:
    def formula(x: Expr) -> Expr:
        small = x < _SHIFT
        return _stirling_series(order, select(small, x + _SHIFT, x)) + select(small, _stirling_step(order, x), 0)

    name = "stirling_error" + "'" * order
    return Primitive(name, partials=lambda _, x: (_stirling(order + 1)(x),), formula=formula, cost=4 * LIBM)


def _mills_series(x: Expr) -> Expr:
    """|x| P(Z > |x|) / density(x), far out in a standard normal."""
    return _polynomial(1 / square(x), [1, -1, 3, -15, 105, -945, 10395, -135135])


def _log_ndtr(x: Expr) -> Expr:
    smaller = 0.5 * erfc(absolute(x) * math.sqrt(0.5))
    far = log(_mills_series(x) / -x) - 0.5 * square(x) - LOG_ROOT_TWO_PI
    return select(x > 0, log1p(-smaller), select(x < -_FAR_NORMAL, far, log(smaller)))


def _erf_slope(x: Expr) -> Expr:
    return 2 / math.sqrt(math.pi) * exp(-square(x))


lgamma: Primitive = Primitive(
    "lgamma", _elementwise(_lgamma), lambda _, x: (_lgamma_slope(x),), c_function="lgamma", cost=3 * LIBM
)
# lgamma(x) less Stirling's (x - 1/2) log(x) - x + log(2 pi) / 2, for positive x. With it, the large terms in a ratio
# of gamma functions cancel on paper and not in floating point (Loader 2000).
stirling_error = _stirling(0)
erf: Primitive = Primitive("erf", _elementwise(math.erf), lambda _, x: (_erf_slope(x),), c_function="erf", cost=LIBM)
erfc: Primitive = Primitive(
    "erfc", _elementwise(math.erfc), lambda _, x: (-_erf_slope(x),), c_function="erfc", cost=LIBM
)
# The log of the standard normal distribution function.
log_ndtr: Primitive = Primitive("log_ndtr", partials=lambda _, x: (inverse_mills(x),), formula=_log_ndtr, cost=3 * LIBM)
# Modified Bessel functions times exp(-x), for x from 0.
i0e: Primitive = Primitive("i0e", _from_scipy("i0e"), lambda y, x: (i1e(x) - y,), c_function="scipy:i0e", cost=4 * LIBM)
i1e: Primitive = Primitive(
    "i1e",
    _from_scipy("i1e"),
    lambda y, x: (i0e(x) - y - select(equal(x, 0), 0.5, y / x),),
    c_function="scipy:i1e",
    cost=4 * LIBM,
)


def digamma(x: Expr) -> Expr:
    """For positive x."""
    return log(x) - 0.5 * (1 / x) + _stirling(1)(x)


def inverse_mills(x: Expr) -> Expr:
    """The standard normal density over its distribution function."""
    return select(x < -_FAR_NORMAL, -x / _mills_series(x), exp(-0.5 * square(x) - LOG_ROOT_TWO_PI - log_ndtr(x)))


def log_rising_ratio(a: Expr, k: Expr) -> Expr:
    """log(Gamma(a + k) / (Gamma(a) a^k)), which goes to 0 as `a` grows."""
    return (a + (k - 0.5)) * log1p(k * (1 / a)) - k + (stirling_error(a + k) - stirling_error(a))


def log_beta(a: Expr, b: Expr) -> Expr:
    errors = stirling_error(a) + stirling_error(b) - stirling_error(a + b)
    return LOG_ROOT_TWO_PI - 0.5 * log(a + b) - (a - 0.5) * log1p(b / a) - (b - 0.5) * log1p(a / b) + errors


def log_choose(n: Expr, k: Expr) -> Expr:
    return select(equal(k, 0) | equal(k, n), 0, -log1p(n) - log_beta(k + 1, n - k + 1))


def log_i0e(x: Expr) -> Expr:
    # The derivative of i0e is a difference that cancels for large x, and that of the asymptotic series is not.
    series = _polynomial(1 / (8 * x), [1, 1, 9 / 2, 75 / 2, 3675 / 8, 59535 / 8])
    return select(x < _LARGE_BESSEL, log(i0e(x)), log(series) - 0.5 * log(x) - LOG_ROOT_TWO_PI)
