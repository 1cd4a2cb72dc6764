"""The value and the partial derivatives of every primitive, against mpmath."""

import math
import subprocess
import sys

import numpy as np
import pytest

from ppl.evaluate.machine import at_points
from ppl.ir import expressions
from ppl.ir.expressions import Apply, Primitive, as_expr, fresh
from ppl.ir.rewriting import rewrite, subexpressions
from ppl.library import functions as f
from ppl.library import special, tails
from ppl.library.discrete import BernoulliByLogit
from tests.library.exact import mp
from tests.library.slopes import slope_at_points

ANY = [-3.7, -0.4, 0.3, 2.2]
WIDE = [-700, -35, *ANY, 35, 700]
POSITIVE = [1e-9, 0.03, 0.9, 2.5, 7.99, 8, 31, 1e4, 1e15]
PAIRS = [(0.7, 2.5), (-3, 0.2), (4, 1.5)]


def stirling_error(x):
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


def log_between(start_below, start_above, end_below, end_above):
    whole, cut = (end_below, start_below) if end_below < start_above else (start_above, end_above)
    return mp.log(mp.exp(whole) - mp.exp(cut))


SMOOTH = {
    expressions.add: (lambda a, b: a + b, PAIRS),
    expressions.subtract: (lambda a, b: a - b, PAIRS),
    expressions.multiply: (lambda a, b: a * b, PAIRS),
    expressions.divide: (lambda a, b: a / b, PAIRS),
    expressions.negate: (lambda a: -a, ANY),
    f.exp: (mp.exp, WIDE),
    f.log: (mp.log, POSITIVE),
    f.log1p: (mp.log1p, [-0.999, *POSITIVE]),
    f.expm1: (mp.expm1, [1e-12, -35, *ANY]),
    f.sqrt: (mp.sqrt, POSITIVE),
    f.absolute: (abs, ANY),
    f.sin: (mp.sin, ANY),
    f.cos: (mp.cos, ANY),
    f.tan: (mp.tan, ANY),
    f.atan: (mp.atan, WIDE),
    f.tanh: (mp.tanh, [-25, *ANY, 25]),
    f.fmod: (lambda a, b: mp.sign(a) * (abs(a) % abs(b)), [(0.7, 2.5), (-3, 0.7), (4, -1.5)]),
    f.minimum: (min, PAIRS),
    f.maximum: (max, PAIRS),
    f.power: (mp.power, [(0.7, 2.5), (3, -1.2), (2, 0)]),
    f.sigmoid: (mp.sigmoid, [-700, 0, *ANY, 35]),
    f.softplus: (lambda x: mp.log1p(mp.exp(x)), [0, *WIDE]),
    f.xlogy: (lambda w, x: w * mp.log(x), [*PAIRS, (0, 2)]),
    f.xlog1py: (lambda w, x: w * mp.log1p(x), [*PAIRS, (0, 2)]),
    special.lgamma: (lambda x: mp.re(mp.loggamma(x)), [-1000.3, -2.5, -1e-5, *POSITIVE]),
    special.stirling_error: (stirling_error, POSITIVE[:-1]),
    special.erf: (mp.erf, [1e-12, *ANY]),
    special.erfc: (mp.erfc, [*ANY, 20]),
    special.log_ndtr: (log_ndtr, [-1e8, -30.01, -29.99, 0, *WIDE[:-1]]),
    tails.complement_if: (lambda flag, t: mp.log(-mp.expm1(t)) if flag > 0.5 else t, [(0, -2), (1, -2), (1, -1e-9)]),
    tails.log_mixed: (lambda p, other: mp.log(p + (1 - p) * mp.exp(other)), [(0.3, -2), (0.3, -800), (0, -2)]),
    tails.log_between: (log_between, [(-900, 0, -899, 0), (0, -899, 0, -900), (-2, -0.1, -0.3, -1.2)]),
    special.i0e: (lambda x: mp.besseli(0, x) / mp.exp(x), [0, 0.3, 9, 400]),
    special.i1e: (lambda x: mp.besseli(1, x) / mp.exp(x), [0, 0.3, 9, 400]),
}
COMPOSED = {
    special.digamma: (mp.digamma, POSITIVE),
    special.inverse_mills: (lambda x: mp.npdf(x) / mp.ncdf(x), [-1e3, -31, *ANY, 20]),
    special.log_beta: (lambda a, b: mp.log(mp.beta(a, b)), [(2, 3), (1e-4, 5), (1e15, 1e14)]),
    special.log_rising_ratio: (lambda a, k: mp.log(mp.rf(a, k) / a**k), [(2, 3), (1e-8, 5), (50, 0.5)]),
    special.log_i0e: (lambda x: mp.log(mp.besseli(0, x)) - x, [0.3, 499, 501, 1e12]),
    f.log1m_exp: (lambda x: mp.log1p(-mp.exp(x)), [-1e-20, -0.6, -0.8, -100]),
    f.logit: (lambda p: mp.log(p / (1 - p)), [1e-20, 0.3, 1 - 1e-12]),
}


def test_every_primitive_with_a_derivative_is_listed():
    named = [each for module in (expressions, f, special, tails) for each in vars(module).values()]
    assert {each for each in named if isinstance(each, Primitive) and each.partials} == set(SMOOTH)


@pytest.mark.parametrize("function", SMOOTH | COMPOSED, ids=lambda each: getattr(each, "name", None))
def test_value_and_partials(function):
    reference, points = (SMOOTH | COMPOSED)[function]
    points = np.array(points, dtype=float).reshape(len(points), -1)
    at = {fresh("x"): column.copy() for column in points.T}
    exact = [[mp.mpf(each) for each in point] for point in points]
    expected = [float(reference(*point)) for point in exact]
    np.testing.assert_allclose(at_points(function(*at), at), expected, 1e-11)
    np.testing.assert_allclose([function(*map(as_expr, point)).value for point in points], expected, 1e-11)
    for symbol, orders in zip(at, np.eye(len(at), dtype=int).tolist(), strict=True):
        expected = [float(mp.diff(reference, point, orders)) for point in exact]
        np.testing.assert_allclose(slope_at_points(function(*at), at, symbol), expected, 1e-9)


def test_lgamma_at_its_poles_and_beyond_floats():
    x = fresh("x")
    found = at_points(special.lgamma(x), {x: np.array([0, -3, 1e308, math.inf, math.nan])})
    np.testing.assert_array_equal(found, [math.inf] * 4 + [math.nan])


def test_bernoulli_by_logit_and_its_gradient_share_one_exp_one_log1p_and_one_division():
    (value,) = BernoulliByLogit(fresh("logit")).log_density(fresh("x")).children
    (partial,) = value.primitive.partials(value, *value.arguments)

    def expand(node):
        return node.primitive.formula(*node.arguments) if isinstance(node, Apply) and node.primitive.formula else node

    nodes = subexpressions(rewrite(value, expand), rewrite(partial, expand))
    costly = [node.primitive.name for node in nodes if isinstance(node, Apply) and node.primitive.cost > 1]
    assert sorted(costly) == ["/", "exp", "log1p"]


def test_only_von_mises_needs_scipy():
    script = """
import sys
from ppl.evaluate.machine import at_points
from ppl.ir.expressions import as_expr
from ppl.library.catalogue import FAMILIES
for name, (family, *_) in FAMILIES.items():
    if name not in ("VonMises", "Flat", "LKJ") and not any(p.domain.rank or p.domain.is_law for p in family.parameters):
        distribution = family(*(as_expr(1) for _ in family.parameters))
        at_points(distribution.log_density(as_expr(0.5)) + distribution.log_cdf(as_expr(0.5)), {})
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
