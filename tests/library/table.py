"""One row for each parameterisation of each scalar distribution, with its truth from SciPy and from mpmath.

`traced` gives a row's distribution on symbols and `columns` their values, so that any target can run the rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special, stats

from ppl.ir.expressions import equal, fresh, select
from ppl.ir.rewriting import table
from ppl.library import categorical, discrete, positive, real
from tests.library import exact
from tests.library.exact import mp

X = fresh("x")
QUANTILES = 0.001, 0.3, 0.6, 0.999


@dataclass(frozen=True, eq=False)
class Row:
    family: type
    scipy: Callable | None  # (*arguments) -> a frozen distribution
    density: Callable  # (x, *arguments), in mpmath
    tails: Callable | None  # (x, *arguments) -> P(X <= x), P(X > x); only the smaller need be accurate
    usual: list  # arguments that SciPy handles well; a vector is a tuple, of one length in a row
    extreme: list  # (x, *arguments)

    def __str__(self):
        return self.family.__name__


def flat(values):
    return [float(each) for value in values for each in np.ravel(value)]


def shaped_like(pattern, entries):
    entries = iter(entries)
    return [tuple(next(entries) for _ in each) if isinstance(each, tuple) else next(entries) for each in pattern]


@cache
def traced(row):
    """The distribution, and a symbol for each number among its arguments with whether it has a gradient."""
    pairs = zip(row.family.parameters, row.usual[0], strict=True)
    symbols = {fresh(each.name): not each.domain.whole for each, value in pairs for _ in np.ravel(value)}

    def vector(entries):
        return table(len(entries), lambda k: sum(select(equal(k, at), each, 0) for at, each in enumerate(entries)))

    arguments = [vector(each) if isinstance(each, tuple) else each for each in shaped_like(row.usual[0], symbols)]
    return row.family(*arguments), {X: row.family.kind == "real"} | symbols


def columns(row, points):
    return dict(zip(traced(row)[1], np.array([flat(point) for point in points]).T.copy(), strict=True))


def usual_points(row, quantiles=QUANTILES):
    return [(x, *each) for each in row.usual for x in np.unique(row.scipy(*each).ppf(quantiles))] if row.scipy else []


@cache
def truth(row, point):
    """A matrix: the log-density, log-CDF and log-survival across, and down the value and then its derivative in each
    symbol. NaN stands for what does not exist."""

    def logs(entries):
        x, *arguments = shaped_like(point, entries)
        below, above = row.tails(x, *arguments) if row.tails else (mp.nan, mp.nan)
        tails = (mp.log(below), mp.log1p(-below)) if below < 0.5 else (mp.log1p(-above), mp.log(above))
        return np.array([mp.log(row.density(x, *arguments)), *tails])

    at = [mp.mpf(each) for each in flat(point)]
    result = [logs(at)]
    for which, smooth in enumerate(traced(row)[1].values()):
        step = (abs(at[which]) or 1) * mp.mpf(10) ** -28
        moved = [*at[:which], at[which] + step, *at[which + 1 :]]
        result.append((logs(moved) - result[0]) / step if smooth else [mp.nan] * 3)
    return np.array(result, dtype=float)


def tolerance(row, point):
    """For `truth`. A derivative may be out by what would move the value by 1e-9 of itself as its symbol doubles."""
    expected = np.abs(truth(row, point))
    size = np.array([max(abs(expected[0, 0]), 1), *np.minimum(expected[0, 1:], 1)])
    lengths = np.array([abs(each) or 1 for each in flat(point)])
    return 1e-300 + np.vstack([1e-11 * (expected[0] + size), 1e-8 * expected[1:] + 1e-9 * size / lengths[:, None]])


class FoldedStudent(stats.rv_continuous):
    def _pdf(self, x, nu):
        return 2 * stats.t.pdf(x, nu)

    def _cdf(self, x, nu):
        return 2 * stats.t.cdf(x, nu) - 1

    def _ppf(self, q, nu):
        return stats.t.ppf((1 + q) / 2, nu)


def with_masses(p):
    return stats.rv_discrete(values=(range(len(p)), p))


def ordered_logistic(eta, cutpoints):
    return with_masses(np.diff([0, *special.expit(np.array(cutpoints) - eta), 1]))


# fmt: off
ROWS = [
    Row(real.Normal, stats.norm, mp.npdf, lambda x, mu, s: (mp.ncdf(x, mu, s), mp.ncdf(-x, -mu, s)),
        [(1.5, 2)], [(-15, 1.35, 0.01), (29.9, 0, 1), (-30.1, 0, 1), (1e9, 1, 3), (3e-100, 1e-100, 1e-100)]),
    Row(real.StudentT, stats.t, exact.student, exact.student_tails,
        [(4, 1.5, 2), (0.5, 0, 1), (200, -1, 0.1)],
        [(2, 6e16, 0, 1), (-50, 1e12, 0, 1), (1e150, 3, 0, 1), (1e60, 3, 0, 1),
         (-7, 1e-3, 0, 1), (1, 3, 1, 2), (1e-7, 3, 0, 1)]),
    Row(real.Cauchy, stats.cauchy, lambda x, mu, s: exact.student(x, 1, mu, s),
        lambda x, mu, s: (mp.atan2(s, mu - x) / mp.pi, mp.atan2(s, x - mu) / mp.pi),
        [(1.5, 2)], [(1e100, 0, 1), (-1e30, 2, 1e-5), (0, 0, 1), (1, 0, 1)]),
    Row(real.Laplace, stats.laplace, lambda x, mu, b: mp.exp(-abs(x - mu) / b) / (2 * b), exact.laplace_tails,
        [(1.5, 2)], [(1e4, 0, 1), (-1e4, 1, 0.1)]),
    Row(real.Logistic, stats.logistic, lambda x, mu, s: mp.sech((x - mu) / (2 * s)) ** 2 / (4 * s),
        lambda x, mu, s: (mp.sigmoid((x - mu) / s), mp.sigmoid((mu - x) / s)),
        [(1.5, 2)], [(1e4, 0, 1), (-1e4, 1, 0.1), (1, 1, 2)]),
    Row(real.Gumbel, stats.gumbel_r, lambda x, mu, b: mp.exp((mu - x) / b - mp.exp((mu - x) / b)) / b,
        lambda x, mu, b: exact.hazard_tails(mp.exp((mu - x) / b))[::-1],
        [(1.5, 2)], [(1e4, 0, 1), (-20, 1, 1), (39, 0, 1)]),
    Row(real.SkewNormal, lambda mu, s, alpha: stats.skewnorm(alpha, mu, s),
        lambda x, mu, s, alpha: 2 * mp.npdf(x, mu, s) * mp.ncdf(alpha * (x - mu) / s), exact.skew_normal_tails,
        [(1.5, 2, 3), (0, 1, -0.5)], [(-40, 0, 1, 5), (40, 0, 1, 5), (0.01, 0, 1, 1000), (1, 0, 1, 0)]),
    Row(real.Uniform, lambda a, b: stats.uniform(a, b - a), lambda x, a, b: 1 / (b - a),
        lambda x, a, b: ((x - a) / (b - a), (b - x) / (b - a)),
        [(-1, 3)], [(1e-15, 0, 1), (3 - 1e-12, -1, 3)]),
    Row(real.Beta, stats.beta, lambda x, a, b: x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b), exact.beta_tails,
        [(2, 5), (0.5, 0.7), (1, 1), (300, 40)],
        [(1e-200, 3, 4), (1 - 1e-12, 3, 40), (1e-12, 2, 1e12), (0.3, 1e-3, 2e-3), (1e-5, 1e-3, 20), (0.2, 1e5, 1e5)]),
    Row(real.VonMises, lambda mu, kappa: stats.vonmises(kappa, mu),
        lambda x, mu, kappa: mp.exp(kappa * mp.cos(x - mu)) / (2 * mp.pi * mp.besseli(0, kappa)), None,
        [(0.5, 2), (3, 0.3), (-1, 600)], [(6, 0, 2), (1, 0, 0), (1e-6, 0, 1e12), (0.1, 0, 499)]),
    Row(real.Flat, None, lambda x, a, b: 1, None,
        [(-1, 3)], [(2, -1, 3), (1e300, 0, 1e308)]),

    Row(positive.HalfNormal, lambda s: stats.halfnorm(0, s), lambda x, s: 2 * mp.npdf(x, 0, s),
        lambda x, s: (mp.erf(x / s / mp.sqrt(2)), mp.erfc(x / s / mp.sqrt(2))),
        [(2,)], [(1e-200, 2), (500, 2)]),
    Row(positive.HalfCauchy, lambda s: stats.halfcauchy(0, s), lambda x, s: 2 * exact.student(x, 1, 0, s),
        lambda x, s: (2 * mp.atan(x / s) / mp.pi, 2 * mp.atan(s / x) / mp.pi),
        [(2,)], [(1e-100, 2), (1e100, 2)]),
    Row(positive.HalfStudentT, lambda nu, s: FoldedStudent(a=0)(nu, 0, s),
        lambda x, nu, s: 2 * exact.student(x, nu, 0, s),
        lambda x, nu, s: exact.half_student_tails(x / s, nu),
        [(4, 2), (0.7, 1)], [(1e-100, 3, 2), (1e150, 3, 2), (3, 1e15, 1)]),
    Row(positive.LogNormal, lambda mu, s: stats.lognorm(s, 0, math.exp(mu)),
        lambda x, mu, s: mp.npdf(mp.log(x), mu, s) / x,
        lambda x, mu, s: (mp.ncdf(mp.log(x), mu, s), mp.ncdf(-mp.log(x), -mu, s)),
        [(0.5, 1.2)], [(1e-200, 0, 1), (1e200, 0, 1)]),
    Row(positive.Exponential, lambda rate: stats.expon(0, 1 / rate), lambda x, rate: rate * mp.exp(-rate * x),
        lambda x, rate: exact.hazard_tails(rate * x),
        [(2.5,)], [(1e-200, 2), (1e6, 2)]),
    Row(positive.Gamma, lambda a, rate: stats.gamma(a, 0, 1 / rate), exact.gamma,
        lambda x, a, rate: exact.gamma_tails(x * rate, a),
        [(3, 2.5), (0.3, 1), (1, 4), (900, 3)],
        [(1e-200, 3, 2), (1e5, 3.5, 2), (2, 1e-3, 1e-3), (1e-9, 1e-3, 1), (1e-6, 1e-7, 1), (10, 1e4, 1), (4, 4, 1)]),
    Row(positive.GammaByScale, lambda a, s: stats.gamma(a, 0, s), lambda x, a, s: exact.gamma(x, a, 1 / s),
        lambda x, a, s: exact.gamma_tails(x / s, a),
        [(3, 2.5)], [(1e-200, 3, 2), (1e5, 0.5, 2)]),
    Row(positive.InverseGamma, lambda a, s: stats.invgamma(a, 0, s), lambda x, a, s: exact.gamma(1 / x, a, s) / x**2,
        lambda x, a, s: exact.gamma_tails(s / x, a)[::-1],
        [(3, 2.5), (0.4, 1)], [(1e-6, 3.5, 2), (1e100, 3, 2)]),
    Row(positive.Weibull, lambda k, s: stats.weibull_min(k, 0, s),
        lambda x, k, s: k / x * (x / s) ** k * mp.exp(-((x / s) ** k)),
        lambda x, k, s: exact.hazard_tails((x / s) ** k),
        [(1.7, 2.5), (0.5, 1)], [(1e-200, 3, 2), (1e4, 3, 2)]),
    Row(positive.Pareto, lambda m, a: stats.pareto(a, 0, m), lambda x, m, a: a / x * (m / x) ** a,
        lambda x, m, a: exact.hazard_tails(a * mp.log(x / m)),
        [(1.5, 2.5)], [(3 + 1e-12, 3, 2), (1e200, 3, 5)]),

    Row(discrete.Bernoulli, stats.bernoulli, lambda x, p: p if x else 1 - p, lambda x, p: (1, 0) if x else (1 - p, p),
        [(0.3,)], [(0, 1e-200), (1, 1e-200), (0, 1 - 1e-15)]),
    Row(discrete.BernoulliByLogit, lambda a: stats.bernoulli(special.expit(a)), lambda x, a: mp.sigmoid(a if x else -a),
        lambda x, a: (1, 0) if x else (mp.sigmoid(-a), mp.sigmoid(a)),
        [(-0.8,)], [(0, 820.362), (1, 820.362), (1, -820.362), (0, -50), (1, 0), (0, 0)]),
    Row(discrete.Binomial, stats.binom, lambda x, n, p: exact.binomial(x, n, p, 1 - p),
        lambda x, n, p: exact.binomial_tails(x, n, p, 1 - p),
        [(12, 0.3), (2000, 0.9)], [(3, 1e12, 1e-12), (0, 5000, 0.5), (4999, 5000, 0.5), (2, 5, 1e-200)]),
    Row(discrete.BinomialByLogit, lambda n, a: stats.binom(n, special.expit(a)),
        lambda x, n, a: exact.binomial(x, n, mp.sigmoid(a), mp.sigmoid(-a)),
        lambda x, n, a: exact.binomial_tails(x, n, mp.sigmoid(a), mp.sigmoid(-a)),
        [(12, -0.8)], [(3, 10, 600), (3, 10, -600), (10, 10, 900), (3, 10, 0)]),
    Row(categorical.Categorical, with_masses, lambda x, p: p[int(x)], exact.categorical_tails,
        [((0.2, 0.45, 0.35),)], [(0, (1e-200, 0.4, 0.6)), (1, (0.4, 0.6, 1e-200))]),
    Row(categorical.CategoricalByLogit, lambda a: with_masses(special.softmax(a)),
        lambda x, a: exact.softmax(a)[int(x)],
        lambda x, a: exact.categorical_tails(x, exact.softmax(a)),
        [((0.3, 1.1, -0.4),)], [(0, (-900, 900, 1)), (1, (900, 901, -900))]),
    Row(discrete.Poisson, stats.poisson, exact.poisson, exact.poisson_tails,
        [(3.5,), (800,)], [(0, 1e5), (500, 0.1), (0, 1e-200), (3, 1e-200)]),
    Row(discrete.PoissonByLogRate, lambda a: stats.poisson(math.exp(a)), lambda x, a: exact.poisson(x, mp.exp(a)),
        lambda x, a: exact.poisson_tails(x, mp.exp(a)),
        [(1.2,)], [(2, -600), (2, 30)]),
    Row(discrete.NegativeBinomial, lambda m, d: stats.nbinom(d, d / (d + m)),
        lambda x, m, d: mp.binomial(x + d - 1, x) * (m / (m + d)) ** x * (d / (m + d)) ** d,
        lambda x, m, d: exact.beta_tails(d / (m + d), d, x + 1, m / (m + d)),
        [(6, 2.5), (40, 0.3)], [(39, math.exp(4), 6e16), (5, 3, 1e-4), (0, 1e-100, 3), (1e5, 2, 3), (2, 1e12, 3)]),
    Row(discrete.BetaBinomial, stats.betabinom, exact.beta_binomial, exact.beta_binomial_tails,
        [(12, 2, 3.5), (9, 0.4, 0.6)],
        [(3, 10, 2e15, 5e15), (3, 10, 1e-9, 1e-8), (1, 20, 1e9, 2), (18, 20, 2, 1e9)]),
    Row(discrete.Geometric, lambda p: stats.geom(p, -1), lambda x, p: p * (1 - p) ** x,
        lambda x, p: exact.hazard_tails(-(x + 1) * mp.log1p(-p)),
        [(0.3,)], [(5, 1e-100), (1e6, 0.5)]),
    Row(discrete.Hypergeometric, stats.hypergeom, exact.hypergeometric, exact.hypergeometric_tails,
        [(40, 15, 12), (20, 15, 12)], [(1, 1e12, 5e11, 30), (28, 1e12, 1e3, 30)]),
    Row(discrete.DiscreteUniform, lambda a, b: stats.randint(a, b + 1), lambda x, a, b: 1 / (b - a + 1),
        lambda x, a, b: ((x - a + 1) / (b - a + 1), (b - x) / (b - a + 1)),
        [(-2, 5)], [(0, 0, 1e15), (1e15 - 1, 0, 1e15), (3, 3, 3)]),
    Row(categorical.OrderedLogistic, ordered_logistic, lambda x, eta, c: exact.ordered_logistic(eta, c)[int(x)],
        lambda x, eta, c: exact.categorical_tails(x, exact.ordered_logistic(eta, c)),
        [(0.4, (-1, 0.5, 2))], [(1, 900, (-1, 0.5, 2)), (2, -900, (-1, 0.5, 2)), (1, 0, (1, 1 + 1e-12, 2))]),
]

# Where a derivative has one side or the density is 0: the family, (x, *arguments), the log-density, and the derivative
# in the symbol at each of some positions.
EDGES = [
    (real.Beta, (0, 1, 8), math.log(8), {0: -7, 2: 1 / 8}),
    (real.Beta, (1, 8, 1), math.log(8), {0: 7, 1: 1 / 8}),
    (real.Beta, (0, 2, 8), -math.inf, {}),
    (real.Flat, (5, -math.inf, math.inf), 0, {0: 0}),
    (positive.HalfNormal, (0, 1), 0.5 * math.log(2 / math.pi), {0: 0, 1: -1}),
    (positive.LogNormal, (0, 0, 1), -math.inf, {}),
    (positive.Gamma, (0, 1, 2), math.log(2), {0: -2, 2: 0.5}),
    (positive.Gamma, (0, 3, 2), -math.inf, {}),
    (positive.InverseGamma, (0, 3, 2), -math.inf, {}),
    (positive.Weibull, (0, 1, 2), -math.log(2), {2: -0.5}),
    (positive.Weibull, (0, 3, 2), -math.inf, {}),
    (positive.Pareto, (2, 2, 3), math.log(1.5), {1: 1.5}),
    (discrete.Bernoulli, (1, 1), 0, {1: 1}),
    (discrete.Bernoulli, (0, 0), 0, {1: -1}),
    (discrete.Bernoulli, (1, 0), -math.inf, {}),
    (discrete.Binomial, (1, 1, 1), 0, {2: 1}),
    (discrete.Binomial, (0, 5, 0), 0, {2: -5}),
    (discrete.Binomial, (0, 0, 0.3), 0, {2: 0}),
    (discrete.Binomial, (4, 5, 1), -math.inf, {}),
    (categorical.Categorical, (1, (0, 1, 0)), 0, {1: 0, 2: 1}),
    (categorical.CategoricalByLogit, (1, (-math.inf, 0, 0)), -math.log(2), {1: 0, 2: 0.5}),
    (discrete.Poisson, (0, 0), 0, {1: -1}),
    (discrete.Poisson, (1, 0), -math.inf, {}),
    (discrete.NegativeBinomial, (0, 0, 3), 0, {1: -1, 2: 0}),
    (discrete.NegativeBinomial, (2, 0, 3), -math.inf, {}),
    (discrete.BetaBinomial, (0, 0, 2, 3), 0, {2: 0}),
    (discrete.Geometric, (0, 1), 0, {1: 1}),
    (discrete.Hypergeometric, (0, 0, 0, 0), 0, {}),
    (categorical.OrderedLogistic, (1, 0, (1, 1, 2)), -math.inf, {}),
]
# fmt: on
ROW_OF = {row.family: row for row in ROWS}
