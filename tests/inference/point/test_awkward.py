"""Boundaries, corners, ridges, and objectives that have no maximum."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.errors import InferenceError
from tests.inference.point.test_estimates import LINE, MIXTURE, fit

LOGISTIC = "data x: real[N]\ndata y: bool[N]\na ~ Normal(0, 1)\nb ~ Normal(0, 1)\ny ~ Bernoulli(logit=a + b * x)"
SCHOOLS = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "s": [15, 10, 16, 11, 9, 11, 10, 18]}
GROUPS = "data y: real[J]\ndata s: real[J]\nmu ~ Normal(0, 5)\ntau ~ HalfCauchy(5)\n"
SAMPLE = "data y: real[N] = [1, 2, 4.5, 7, 30]\n"


@pytest.mark.parametrize(
    ("source", "data", "name", "value"),
    [
        ("data k: int = 0\np ~ Beta(2, 2)\nk ~ Binomial(10, p)", {}, "p", 0),
        ("data k: int = 10\np ~ Beta(2, 2)\nk ~ Binomial(10, p)", {}, "p", 1),
        (SAMPLE + "m ~ Uniform(20, 40)\ny ~ Normal(m, 1)", {}, "m", 20),
        (SAMPLE + "a ~ Flat()\nb ~ Flat(0, inf)\ny ~ Uniform(a, b)", {}, "b", 30),
        (GROUPS + "z[J] ~ Normal(0 * mu, 1)\ny ~ Normal(mu + tau * z, s)", {"y": [1, 2, 3], "s": [9] * 3}, "tau", 0),
    ],
)
def test_a_maximum_on_a_boundary_is_an_answer(source, data, name, value):
    found = fit(source, "map" if data else "mle", data)
    assert found.mean(name) == pytest.approx(value, abs=1e-10)
    assert np.isnan(found.standard_error(name))
    assert "boundary" in found.diagnostics["note"]
    assert not found.problems


def test_empty_categories_have_shares_of_zero():
    found = fit("data y: int[K] = [3, 0, 5, 0, 0]\np ~ Dirichlet(ones(K))\ny ~ Multinomial(8, p)", "mle")
    assert found.mean("p") == pytest.approx([3 / 8, 0, 5 / 8, 0, 0], abs=1e-10)
    error = np.sqrt(15 / 512)
    assert found.standard_error("p") == pytest.approx([error, np.nan, error, np.nan, np.nan], nan_ok=True, rel=1e-5)
    assert not found.problems


def test_a_lasso_is_soft_thresholding():
    y = np.array([3, -0.4, 0.9, -2.5, 0.1])
    found = fit("data y: real[N]\nb[N] ~ Laplace(0, 1)\ny ~ Normal(b, 1)", "map", {"y": y})
    assert found.mean("b") == pytest.approx(np.sign(y) * np.maximum(np.abs(y) - 1, 0), abs=1e-6)
    assert "gradient jumps" in found.diagnostics["note"]
    assert not found.problems


@pytest.mark.parametrize("seed", [1, 3])
def test_a_limit_that_ties_two_unknowns_is_a_problem(seed):
    source = "data y: real[N] = [1, 2]\nm[N] ~ Normal(0, 5)\ny ~ Normal(m, 1)\nobserve m[0] > m[1]"
    assert "hard limit" in fit(source, "map", starts=2, seed=seed).problems[0]


@pytest.mark.parametrize(
    ("source", "method", "data", "message"),
    [
        (LOGISTIC, "mle", {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}, ":4:.*`b` runs off to infinity"),
        (LOGISTIC, "mle", {"x": [0, 0, 0, 1, 1], "y": [0, 1, 0, 0, 0]}, ":4:.*`b` runs off to minus infinity"),
        (LINE, "mle", {"x": [1, 2, 3], "y": [1.1, 2.3, 3.5]}, ":5:.*without bound as `s` nears"),
        (MIXTURE, "mle", {"y": [0.1, -0.3, 0.5, 0.9, -1.2, 0.2, 25]}, r":5:.*without bound as `s\[.\]`"),
        (GROUPS + "t[J] ~ Normal(mu, tau)\ny ~ Normal(t, s)", "map", SCHOOLS, ":4:.*without bound as `tau`"),
        ("data k: int = 9\np ~ Beta(0.5, 0.5)\nk ~ Binomial(9, p)", "map", {}, ":2:.*without bound as `p`"),
        ("x ~ Flat()\nfactor x", "map", {}, ":1:.*`x` runs off to infinity"),
        (
            "data y: real[N, D]\nm[D] ~ Flat()\nc ~ Wishart(3, eye(D))\nfor n in N { y[n] ~ MvNormal(m, c) }",
            "mle",
            {"y": np.outer([1, 2, 4, 7], [1, 2.3])},
            ":3:.*without bound as `c`",
        ),
    ],
)
def test_no_maximum_is_never_an_estimate(source, method, data, message):
    with pytest.raises(InferenceError, match=message) as raised:
        fit(source, method, data, seed=2)
    assert raised.value.code == "no-maximum"


def test_a_spike_is_passed_over_for_a_proper_maximum():
    y = np.random.default_rng(5).normal(size=8)
    y *= 2.1 / np.sqrt(np.mean(y**2))
    found = fit(
        "data y: real[J]\ntau ~ Flat(0, inf)\nt[J] ~ Normal(0, tau)\ny ~ Normal(t, 1)", "map", {"y": y}, starts=16
    )
    # At a stationary point, tau is the root mean square of the shrunken data.
    assert found.mean("tau") == pytest.approx(np.roots([1, -np.sqrt(np.mean(y**2)), 1]).max())
    assert "passed over" in found.diagnostics["note"]
    assert not found.problems


@pytest.mark.parametrize("formula", ["a + b", "a * b"])
def test_unknowns_that_cannot_be_told_apart(formula):
    found = fit(SAMPLE + f"a ~ Flat()\nb ~ Flat()\nc = {formula}\ny ~ Normal(c, 2)", "mle")
    assert "cannot tell apart `a` (<program>:2:1) and `b`" in found.problems[0]
    assert np.isnan(found.standard_error("a"))
    assert (found.mean("c"), found.standard_error("c")) == pytest.approx((8.9, 2 / np.sqrt(5)), rel=1e-5)


def test_a_ridge_that_reaches_an_edge():
    source = "data y: real[N] = [1, 2, 4]\na ~ HalfNormal(1)\nb ~ HalfNormal(1)\ny ~ Normal(0, sqrt(a^2 + b^2))"
    model = ppl.parse(source).given()
    assert all("cannot tell apart" in model.fit("mle", seed=seed).problems[0] for seed in range(5))


def test_a_ridge_among_thousands_of_unknowns():
    y = np.random.default_rng(0).normal(size=1200)
    found = fit("data y: real[N]\nm ~ Flat()\nu[N] ~ Flat()\ny ~ Normal(m + u, 1)", "mle", {"y": y})
    assert "cannot tell apart" in found.problems[0]


def test_strong_correlation_is_no_ridge():
    t = np.arange(1950.0, 2020)
    y = np.random.default_rng(0).normal(size=70)
    source = "data t: real[N]\ndata y: real[N]\ndim K = 3\nb[K] ~ Flat()\ny ~ Normal(b[0] * t^2 + b[1] * t + b[2], 1)"
    found, (truth, covariance) = fit(source, "mle", {"t": t, "y": y}), np.polyfit(t, y, 2, cov="unscaled")
    assert found.mean("b") == pytest.approx(truth, rel=1e-7)
    assert found.standard_error("b") == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-3)
    assert not found.problems


@pytest.mark.parametrize("chance", ["p ~ Beta(2, 2)", "p = 0.5"])
def test_a_count_with_no_bound_is_refused_with_a_cure_that_works(chance):
    source = f"data k: int = 3\nn ~ Poisson(9)\n{chance}\nk ~ Binomial(n, p)"
    with pytest.raises(ppl.Error, match="`n` is a count with no fixed bound") as refusal:
        fit(source, "map")
    assert "Truncated(Poisson(rate), 0, 1000)" in refusal.value.hint
    n = np.arange(3, 100)
    p = 4 / (n + 2) if "~" in chance else 0.5
    heights = stats.poisson.pmf(n, 9) * stats.binom.pmf(3, n, p) * p * (1 - p)
    assert fit(source.replace("Poisson(9)", "Truncated(Poisson(9), 0, 1000)"), "map").mean("n") == n[heights.argmax()]
