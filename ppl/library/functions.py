"""Elementary functions, with their derivatives and the rewrites that keep them accurate."""

import math
from collections.abc import Callable

import numpy as np

from ppl.ir.expressions import (
    INFINITY,
    ZERO,
    Apply,
    Const,
    Expr,
    Operand,
    Primitive,
    Reduce,
    add,
    as_expr,
    equal,
    fresh,
    negate,
    operand_of,
    select,
    subtract,
)

LIBM = 15  # the cost of a transcendental function, in additions


def _simplify_log(x: Expr) -> Expr | None:
    match x:
        case Apply(primitive, (a,)) if primitive is exp:
            return a
        case Apply(primitive, (a,)) if primitive is sigmoid:
            return -softplus(-a)
        case Apply(primitive, (Const(1.0), a) | (a, Const(1.0))) if primitive is add:
            return log1p(a)
        case Apply(primitive, (Const(1.0), a)) if primitive is subtract:
            return log1p(-a)
    return None


def _simplify_log1p(x: Expr) -> Expr | None:
    match x:
        case Apply(primitive, (a,)) if primitive is exp:
            return softplus(a)
        case Apply(primitive, (Apply(inner, (a,)),)) if primitive is negate and inner is sigmoid:
            return -softplus(a)
    return None


def _simplify_absolute(x: Expr) -> Expr | None:
    inner = operand_of(negate, x)
    return None if inner is None else absolute(inner)


def _simplify_power(x: Expr, exponent: Expr) -> Expr | None:
    match exponent:
        case Const(1.0):
            return x
        case Const(2.0 | 3.0 | 4.0 as n):
            return power(x, n // 2) * power(x, n - n // 2)
        case Const(0.5):
            return sqrt(x)
    return None


def _simplify_xlogy(weight: Expr, x: Expr) -> Expr | None:
    if isinstance(weight, Const):
        return weight * log(x) if weight.value else ZERO
    never_zero = isinstance(x, Apply) and x.primitive in (exp, sigmoid)
    return weight * log(x) if never_zero else None


def _simplify_xlog1py(weight: Expr, x: Expr) -> Expr | None:
    if isinstance(weight, Const):
        return weight * log1p(x) if weight.value else ZERO
    return None if _simplify_log1p(x) is None else weight * log1p(x)


def _sigmoid(x: Expr) -> Expr:
    small = exp(-absolute(x))
    return select(x >= 0, 1, small) / (1 + small)


def _softplus(x: Expr) -> Expr:
    small = exp(-absolute(x))
    # Built by hand, or the rewrite of log1p(exp(x)) would lead back here.
    return maximum(x, 0) + (log1p(small) if isinstance(small, Const) else Apply(log1p, (small,)))


def _tanh_slope(x: Expr) -> Expr:
    small = exp(-2 * absolute(x))  # 1 - tanh(x)^2 cancels to nothing
    return 4 * small / square(1 + small)


def _off_zero(x: Expr, slope: Expr) -> Expr:
    """At exactly 0, as with a dose of 0, an infinite slope would meet a factor of 0 and make a NaN."""
    return select(equal(x, 0), 0, slope)


def _extreme_partials(result: Expr, a: Expr, b: Expr) -> tuple[Expr, Expr]:
    return equal(result, a), ~equal(result, a)


exp: Primitive = Primitive("exp", np.exp, lambda y, x: (y,), c_function="exp", cost=LIBM)
log: Primitive = Primitive(
    "log", np.log, lambda y, x: (_off_zero(x, 1 / x),), c_function="log", simplify=_simplify_log, cost=LIBM
)
log1p: Primitive = Primitive(
    "log1p", np.log1p, lambda y, x: (1 / (1 + x),), c_function="log1p", simplify=_simplify_log1p, cost=LIBM
)
expm1: Primitive = Primitive("expm1", np.expm1, lambda y, x: (exp(x),), c_function="expm1", cost=LIBM)
sqrt: Primitive = Primitive("sqrt", np.sqrt, lambda y, x: (_off_zero(x, 0.5 / y),), cost=6)
absolute: Primitive = Primitive("abs", np.abs, lambda y, x: ((x > 0) - (x < 0),), simplify=_simplify_absolute)
sin: Primitive = Primitive("sin", np.sin, lambda y, x: (cos(x),), c_function="sin", cost=LIBM)
cos: Primitive = Primitive("cos", np.cos, lambda y, x: (-sin(x),), c_function="cos", cost=LIBM)
tan: Primitive = Primitive("tan", np.tan, lambda y, x: (1 + y * y,), c_function="tan", cost=LIBM)
atan: Primitive = Primitive("atan", np.arctan, lambda y, x: (1 / (1 + x * x),), c_function="atan", cost=LIBM)
tanh: Primitive = Primitive("tanh", np.tanh, lambda y, x: (_tanh_slope(x),), c_function="tanh", cost=LIBM)
floor: Primitive = Primitive("floor", np.floor)
ceil: Primitive = Primitive("ceil", np.ceil)
nearest: Primitive = Primitive("round", np.rint)
fmod: Primitive = Primitive("fmod", np.fmod, lambda y, a, b: (1, nearest((y - a) / b)), c_function="fmod", cost=LIBM)
minimum: Primitive = Primitive("min", np.minimum, _extreme_partials)
maximum: Primitive = Primitive("max", np.maximum, _extreme_partials)
power: Primitive = Primitive(
    "power",
    np.power,
    lambda y, x, n: (select(equal(n, 0) | (equal(x, 0) & (n < 1)), 0, n * power(x, n - 1)), xlogy(y, x)),
    c_function="pow",
    simplify=_simplify_power,
    cost=2 * LIBM,
)
sigmoid: Primitive = Primitive("sigmoid", partials=lambda y, x: (y * sigmoid(-x),), formula=_sigmoid, cost=LIBM)
softplus: Primitive = Primitive("softplus", partials=lambda y, x: (sigmoid(x),), formula=_softplus, cost=2 * LIBM)
xlogy: Primitive = Primitive(
    "xlogy",
    partials=lambda _, w, x: (log(x), w / select(equal(w, 0), 1, x)),
    formula=lambda w, x: w * log(select(equal(w, 0), 1, x)),
    simplify=_simplify_xlogy,
    cost=LIBM,
)
xlog1py: Primitive = Primitive(
    "xlog1py",
    partials=lambda _, w, x: (log1p(x), w / select(equal(w, 0), 1, 1 + x)),
    formula=lambda w, x: w * log1p(select(equal(w, 0), 0, x)),
    simplify=_simplify_xlog1py,
    cost=LIBM,
)


def floored_division(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """Python's `divmod`. It starts from the remainder, which is exact, since `a / b` may round up to a whole number."""
    rest = fmod(a, b)
    overshot = ~equal(rest, 0) & ~equal(rest < 0, b < 0)
    return nearest((a - rest) / b) - overshot, select(overshot, rest + b, rest)


def logit(p: Expr) -> Expr:
    inner = operand_of(sigmoid, p)
    return log(p) - log1p(-p) if inner is None else inner


def log1m_exp(x: Expr) -> Expr:
    """log(1 - exp(x)), for x up to 0 (Mächler 2012)."""
    return select(x > -math.log(2), log(-expm1(x)), log1p(-exp(x)))


def square(x: Expr) -> Expr:
    return x * x


def is_finite(x: Expr) -> Expr:
    return absolute(x) < INFINITY


def is_whole(x: Expr) -> Expr:
    return equal(floor(x), x)


def total(size: Operand, term: Callable[[Expr], Operand]) -> Expr:
    symbol = fresh("k")
    return Reduce("sum", symbol, ZERO, as_expr(size), as_expr(term(symbol)))


def every(size: Operand, holds: Callable[[Expr], Expr]) -> Expr:
    return equal(total(size, lambda k: ~holds(k)), 0)


def argmax(size: Operand, term: Callable[[Expr], Expr]) -> Expr:
    symbol = fresh("k")
    return Reduce("argmax", symbol, ZERO, as_expr(size), term(symbol))


def peak(size: Operand, term: Callable[[Expr], Expr]) -> Expr:
    """The largest term, with no derivative: it is for a scale that cancels."""
    symbol = fresh("k")
    return Reduce("peak", symbol, ZERO, as_expr(size), term(symbol))


def log_sum_exp(size: Operand, term: Callable[[Expr], Expr]) -> Expr:
    top = peak(size, term)
    return select(is_finite(top), top + log(total(size, lambda k: exp(term(k) - top))), top)
