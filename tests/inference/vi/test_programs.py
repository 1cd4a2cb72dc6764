import numpy as np
import pytest

import ppl

LINE = """
data x: real[N]
data y: real[N]
intercept ~ Flat()
slope ~ Flat()
y ~ {}(intercept + slope * x, 1)
"""
YEARS = np.arange(1950.0, 2010.0)
READINGS = 0.02 * YEARS + np.random.default_rng(1).normal(size=len(YEARS))


def test_a_conjugate_coin():
    fit = ppl.parse("data heads: int = 3\np ~ Beta(1, 1)\nheads ~ Binomial(10, p)").given().fit("vi", seed=1)
    assert not fit.problems
    assert fit["p"].mean() == pytest.approx(4 / 12, abs=0.01)
    assert fit["p"].std() == pytest.approx((4 * 8 / (12**2 * 13)) ** 0.5, abs=0.01)


def test_a_line_far_from_the_origin_matches_least_squares():
    fit = ppl.parse(LINE.format("Normal")).given({"x": YEARS, "y": READINGS}).fit("vi", seed=1)
    (slope, _), covariance = np.polyfit(YEARS, READINGS, 1, cov="unscaled")
    assert not fit.problems
    assert fit["slope"].mean() == pytest.approx(slope, abs=0.07 * covariance[0, 0] ** 0.5)
    assert fit["slope"].std() == pytest.approx(covariance[0, 0] ** 0.5, rel=0.05)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_kinked_ridge_is_called_correlation_and_not_several_modes(seed):
    model = ppl.parse(LINE.format("Laplace")).given({"x": YEARS, "y": READINGS})
    problems = " ".join(model.fit("vi", seed=seed, family="mean-field").problems)
    assert "understates" in problems
    assert "modes" not in problems


@pytest.mark.parametrize("spread", [0.5, 1.05])
def test_a_scale_at_or_near_zero_is_reached(spread):
    text = "data y: real[N]\ntau ~ Flat(0, inf)\ntheta[N] ~ Normal(0, tau)\ny ~ Normal(theta, 1)"
    y, variance = spread * np.array([1.0, -1, 1, -1, 1]), max(spread**2 - 1, 0)
    fit = ppl.parse(text).given(y=y).fit("vi", seed=1, point=["tau"])
    assert (fit.mean("tau"), fit.problems) == (pytest.approx(variance**0.5, abs=2e-3), [])
    assert fit["theta"][0].std(axis=0) == pytest.approx((variance / (1 + variance)) ** 0.5, rel=0.06, abs=2e-3)


def test_one_rare_ratio_does_not_condemn_a_regression():
    random = np.random.default_rng(1)
    x = random.normal(size=25)
    text = "data x: real[N]\ndata y: real[N]\na ~ Normal(0, 5)\nb ~ Normal(0, 5)\ns ~ HalfNormal(2)\n"
    text += "y ~ Normal(a + b * x, s)"
    fit = ppl.parse(text).given(x=x, y=1 + 2 * x + random.normal(size=25)).fit("vi", seed=1)
    assert fit.diagnostics["pareto_k"] > 0.7
    assert fit.diagnostics["ess"] < 1000
    assert not fit.problems
