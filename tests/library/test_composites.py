"""Distributions built from others, through whole programs, on both targets."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import ppl
from tests.library import exact
from tests.library.exact import mp

pytestmark = pytest.mark.filterwarnings("ignore:Output seems independent of input")
TARGETS = pytest.mark.parametrize("target", ["numpy", "native"])


def above(x, mu, sigma=1):
    return mp.ncdf(-x, -mu, sigma)


def between(lower, upper, mu):
    return above(lower, mu) - above(upper, mu) if lower > mu else mp.ncdf(upper, mu) - mp.ncdf(lower, mu)


def counts(first, last, rate):
    return mp.fsum(exact.poisson(k, rate) for k in range(int(first), int(last) + 1))


@dataclass(frozen=True)
class Row:
    text: str  # in the parameters `a` and `b`
    density: Callable  # (x, a, b), in mpmath
    tails: Callable | None  # (x, a, b) -> P(X <= x), P(X > x)
    points: list  # (x, a, b)
    drawn: tuple = ()  # (a, b) at which to test the sampler, with the values at which to count its draws
    smooth_in_x: bool = False

    def __str__(self):
        return self.text


# fmt: off
ROWS = [
    Row("Truncated(Normal(a, 1), lower=b)", lambda x, a, b: mp.npdf(x, a, 1) / above(b, a),
        lambda x, a, b: (between(b, x, a) / above(b, a), above(x, a) / above(b, a)),
        [(1, 0.5, 0), (40.01, 0, 40), (1000.5, 0, 1000), (-30, 0, -35)], ((0, 40), [40.005, 40.02, 40.05, 40.1]), True),
    Row("Truncated(Normal(a, 1), b, b + 1)", lambda x, a, b: mp.npdf(x, a, 1) / between(b, b + 1, a),
        lambda x, a, b: (between(b, x, a) / between(b, b + 1, a), between(x, b + 1, a) / between(b, b + 1, a)),
        [(0.25, 0.1, 0), (50.5, 0, 50), (-49.5, 0, -50)], ((0.2, -1), [-0.8, -0.5, -0.2]), True),
    Row("Truncated(Gamma(a, 1), upper=b)", lambda x, a, b: exact.gamma(x, a, 1) / exact.gamma_tails(b, a)[0],
        lambda x, a, b: (p := exact.gamma_tails(x, a)[0] / exact.gamma_tails(b, a)[0], 1 - p),
        [(1, 3, 2), (0.009, 200, 0.01)], ((30, 0.01), [0.009, 0.0095, 0.0099]), True),
    Row("Truncated(Poisson(a), 3, 9)", lambda x, a, b: exact.poisson(x, a) / counts(3, 9, a),
        lambda x, a, b: (counts(3, x, a) / counts(3, 9, a), counts(x + 1, 9, a) / counts(3, 9, a)),
        [(3, 4, 0), (4, 1e-20, 0), (8, 900, 0)], ((2, 0), [3, 4, 5, 7])),
    Row("Censored(Normal(a, 1), -1, 2)",
        lambda x, a, b: mp.ncdf(-1, a) if x == -1 else above(2, a) if x == 2 else mp.npdf(x, a, 1),
        lambda x, a, b: (1, 0) if x == 2 else (mp.ncdf(x, a), above(x, a)),
        [(-1, 0.5, 0), (0, 0.5, 0), (2, 0.5, 0), (2, -60, 0), (-1, 60, 0)], ((0.5, 0), [-1, 0, 1, 1.999])),
    Row("Censored(Poisson(a), upper=4)",
        lambda x, a, b: exact.poisson_tails(3, a)[1] if x == 4 else exact.poisson(x, a),
        lambda x, a, b: (1, 0) if x == 4 else exact.poisson_tails(x, a),
        [(2, 3, 0), (4, 3, 0), (4, 1e-30, 0)], ((3, 0), [0, 1, 2, 3])),
    Row("Censored(Exponential(a), right=b > 1, left=b < -1)",
        lambda x, a, b: mp.exp(-a * x) if b > 1 else -mp.expm1(-a * x) if b < -1 else a * mp.exp(-a * x), None,
        [(2, 3, 0), (2000, 3, 2), (1e-30, 3, -2)], (), True),
    Row("ZeroInflated(b, Poisson(a))", lambda x, a, b: b * (x == 0) + (1 - b) * exact.poisson(x, a),
        lambda x, a, b: (b + (1 - b) * exact.poisson_tails(x, a)[0], (1 - b) * exact.poisson_tails(x, a)[1]),
        [(0, 3, 0.2), (2, 3, 0.2), (0, 900, 1e-200), (0, 3, 0), (400, 1, 0.5)], ((3, 0.2), [0, 1, 3, 5])),
    Row("ZeroInflated(b, Normal(a, 1))", lambda x, a, b: b if x == 0 else (1 - b) * mp.npdf(x, a, 1),
        lambda x, a, b: (b * (x >= 0) + (1 - b) * mp.ncdf(x, a), b * (x < 0) + (1 - b) * above(x, a)),
        [(0, 1, 0.2), (-50, 1, 0.2), (50, 1, 0.2)], ((0.5, 0.2), [-1e-9, 0, 1])),
    Row("Mixture([b, 1 - b], Normal([a, 3], [1, 2]))",
        lambda x, a, b: b * mp.npdf(x, a, 1) + (1 - b) * mp.npdf(x, 3, 2),
        lambda x, a, b: (b * mp.ncdf(x, a) + (1 - b) * mp.ncdf(x, 3, 2), b * above(x, a) + (1 - b) * above(x, 3, 2)),
        [(1, 0, 0.3), (-200, 0, 0.3), (200, 90, 0.3), (1, 0, 0)], ((-1, 0.3), [-1, 1, 3, 5]), True),
    Row("Mixture([b, 1 - b], [Truncated(Normal(a, 1), upper=1), Exponential(2)])",
        lambda x, a, b: b * (x <= 1) * mp.npdf(x, a, 1) / mp.ncdf(1, a) + (1 - b) * (x >= 0) * 2 * mp.exp(-2 * x),
        lambda x, a, b: (p := b * mp.ncdf(min(x, 1), a) / mp.ncdf(1, a) - (1 - b) * mp.expm1(-2 * max(x, 0)), 1 - p),
        [(-1, 0, 0.3), (0.5, 0, 0.3), (3, 0, 0.3)], ((1, 0.4), [-0.5, 0.3, 1, 2]), True),
]
# fmt: on


@TARGETS
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_values_and_gradients_against_mpmath(row, target):
    is_slow_to_compile = target == "native" and ("Truncated" in row.text or "Poisson" in row.text)
    names = ["log_density", "log_cdf", "log_survival"][: 3 if row.tails and not is_slow_to_compile else 1]
    term = " else ".join(f"{name}({row}, x) if which == {n}" for n, name in enumerate(names))
    model = ppl.parse(f"x ~ Flat(); a ~ Flat(); b ~ Flat(); which ~ Flat(); factor {term} else 0").given()
    for point in row.points:
        for which in range(len(names)):

            def truth(*at, which=which):
                return mp.log(row.tails(*at)[which - 1] if which else row.density(*at))

            values, at = dict(zip("xab", point, strict=True), which=which), list(map(mp.mpf, point))
            assert model.log_joint(values, target=target) == pytest.approx(float(truth(*at)), 1e-9, 1e-12), values
            if mp.isinf(truth(*at)):
                continue
            slopes = model.gradient(values, target=target)
            for n, name in list(enumerate("xab"))[not row.smooth_in_x :]:
                step = (abs(at[n]) or 1) * mp.mpf(10) ** -25
                slope = (truth(*at[:n], at[n] + step, *at[n + 1 :]) - truth(*at)) / step
                assert slopes[name] == pytest.approx(float(slope), 1e-7, 1e-8 / float(abs(at[n]) or 1)), (values, name)


@TARGETS
@pytest.mark.parametrize("row", [row for row in ROWS if row.drawn], ids=str)
def test_sampler(row, target):
    (a, b), cuts = row.drawn
    found = ppl.parse(f"a = {a}; b = {b}; x ~ {row}").given().simulate(2000, seed=1, target=target)["x"]
    below = [float(row.tails(*map(mp.mpf, (cut, a, b)))[0]) for cut in cuts]
    seen = np.bincount(np.searchsorted(cuts, found), minlength=len(cuts) + 1)
    assert stats.chisquare(seen, len(found) * np.diff([0, *below, 1])).pvalue > 1e-4


@TARGETS
def test_a_truncated_walk_is_simulated_in_order(target):
    source = "dim N = 3\nx[0] = 0.0\nfor t in range(1, 5) { x[t] ~ Truncated(Normal(0, 1), lower=x[t - 1] + 10) }"
    x = ppl.parse(source).given().simulate(50, seed=1, target=target)["x"]
    assert (np.diff(x) > 10).all() and (np.diff(x) < 11.5).all()


def test_an_observed_truncation_is_normalised_for_each_element():
    source = "data y: real[N]\ndata low: real[N]\nmu ~ Flat()\ny ~ Truncated(Normal(mu, 2), lower=low)"
    y, low = np.array([1.0, 4, 9]), np.array([-np.inf, 3, 8.5])
    found = ppl.parse(source).given(y=y, low=low).log_joint({"mu": 0.5})
    assert found == pytest.approx(stats.truncnorm((low - 0.5) / 2, np.inf, 0.5, 2).logpdf(y).sum())


def test_an_unknown_that_is_censored_keeps_its_point_mass():
    source = "x ~ Censored(Normal(0, 1), lower=0)\ndata y: real = 0.5\ny ~ Normal(x, 1)"
    x = ppl.parse(source).given().fit("nuts", seed=1)["x"]
    at_zero, elsewhere = 0.5 * stats.norm.pdf(0.5), stats.norm.pdf(0.5, 0, 2**0.5) * stats.norm.sf(0, 0.25, 0.5**0.5)
    assert (x == 0).mean() == pytest.approx(at_zero / (at_zero + elsewhere), abs=0.04)


def test_an_unknown_that_is_zero_inflated_keeps_its_point_mass():
    source = "x ~ ZeroInflated(0.4, Normal(0, 1))\ndata y: real = 2\ny ~ Normal(x, 1)"
    x = ppl.parse(source).given().fit(seed=1)["x"]
    at_zero, elsewhere = 0.4 * stats.norm.pdf(2), 0.6 * stats.norm.pdf(2, 0, 2**0.5)
    assert (x == 0).mean() == pytest.approx(at_zero / (at_zero + elsewhere), abs=0.04)


def test_an_empty_cell_of_censored_data_is_inferred():
    source = "data y: real[N]\nmu ~ Normal(0, 0.01)\ny ~ Censored(Normal(mu, 1), upper=0)"
    y = ppl.parse(source).given(y=[-1, np.nan, 0]).fit("nuts", seed=1)["y"]
    assert (y[..., 1] == 0).mean() == pytest.approx(0.5, abs=0.04) and (y[..., 0] == -1).all()


def test_a_mixture_of_angles_is_kept_on_one_turn():
    x = ppl.parse("x ~ Mixture([0.5, 0.5], VonMises([0, 2], 0.5))").given().density("numpy")
    ends = x.constrain(np.array([[-40.0], [40.0]]))["x"]
    assert ends == pytest.approx([-np.pi, np.pi])


def test_abc_refuses_data_censored_by_a_flag():
    source = "data t: real = 2\ndata up: bool = true\nr ~ Gamma(2, 1)\nt ~ Censored(Exponential(r), right=up)"
    with pytest.raises(ppl.Error, match="censored by a flag"):
        ppl.parse(source).given().fit("abc")


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        ("x ~ Truncated(VonMises(0, 1), lower=0)", "wrong-distribution", "distribution function"),
        ("x ~ Truncated(Dirichlet([1, 1]), lower=0)", "wrong-distribution", "single values"),
        ("x ~ Truncated(ZeroInflated(0.5, Normal(0, 1)), lower=0)", "wrong-distribution", "partly each"),
        ("x ~ Truncated(3, lower=0)", "not-a-distribution", "not a distribution"),
        ("x ~ Truncated(Normal(0, -1), lower=0)", "outside-domain", "`sigma` of `Normal`"),
        ("x ~ Truncated(Gamma(1, 1), upper=-1)", "outside-domain", "must lie from"),
        ("x ~ Truncated(Poisson(1), 2.2, 2.8)", "outside-domain", "must lie from"),
        ("data y: real = -1\ny ~ Truncated(Normal(0, 1), lower=0)", "outside-support", "at least 0"),
        ("data y: real = 5\ny ~ Censored(Normal(0, 1), upper=4)", "outside-support", "at most 4"),
        ("x ~ Censored(Normal(0, 1), upper=4, right=true)", "wrong-arguments", "not both"),
        ("x ~ Censored(Poisson(1), upper=2.5)", "outside-domain", "whole"),
        ("x ~ Mixture([0.5, 0.5], Normal(0, 1))", "wrong-shape", "several"),
        ("x ~ Mixture([0.5, 0.5], Normal([0, 1, 2], 1))", "size-mismatch", "size"),
        ("x ~ Mixture([0.5, 0.6], Normal([0, 1], 1))", "outside-domain", "sum to 1"),
        ("x ~ Mixture([0.5, 0.5], Normal(0, [1, -1]))", "outside-domain", "but is -1"),
        ("x ~ Mixture([0.5, 0.5], [Normal(0, 1), Poisson(1)])", "wrong-distribution", "all continuous"),
        ("x ~ Mixture([0.5, 0.5], [Normal(0, 1), Flat()])", "wrong-distribution", "proper"),
        ("x ~ Ordered(Poisson([1, 2]))", "wrong-distribution", "continuous"),
        ("x = log_cdf(VonMises(0, 1), 0)", "wrong-distribution", "distribution function"),
    ],
)
def test_misuse(source, code, words):
    with pytest.raises(ppl.Error, match=words) as caught:
        ppl.parse(source).given()
    assert caught.value.code == code
