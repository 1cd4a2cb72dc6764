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
