"""Limits that are written with `observe`, against quadrature and SciPy."""

import numpy as np
import pytest
from scipy import stats

import ppl

TIMES = 20 * np.random.default_rng(1).weibull(1.5, 150)
LEFT = np.minimum(TIMES // 6 * 6, 30)
RIGHT = np.where(TIMES < 30, LEFT + 6, np.inf)
HEAD = """
data left: real[N]
data right: real[N]
scale ~ Uniform(5, 50)
t[N] ~ Weibull(1.5, scale)
"""


def censored(condition):
    return ppl.parse(HEAD + condition).given(left=LEFT, right=RIGHT)


def test_times_censored_to_intervals_have_the_right_posterior_and_evidence():
    fit = censored("observe t > left and t <= right").fit(seed=1)
    scales = np.linspace(5, 50, 2001)
    law = stats.weibull_min(1.5, scale=scales[:, None])
    likelihood = (law.sf(LEFT) - law.sf(RIGHT)).prod(axis=1)
    row = fit.summary()["scale"]
    assert not fit.problems
    assert abs(row["mean"] - np.average(scales, weights=likelihood)) < 4 * row["mcse_mean"]
    assert ((fit["t"] > LEFT) & (fit["t"] <= RIGHT)).all()
    assert ppl.evidence(fit).log_evidence == pytest.approx(np.log(likelihood.mean()), abs=0.02)


@pytest.mark.parametrize(
    "condition",
    [
        "observe left < t; observe not t > right",
        "observe t > left and (t < right or right == inf)",
        "for i in N { if right[i] < inf { observe t[i] < right[i] and t[i] > left[i] } else { observe t[i] > 30 } }",
    ],
)
def test_however_the_limits_are_written_the_times_are_not_sampled(condition):
    density = censored(condition).density("numpy")
    law = stats.weibull_min(1.5, scale=27.5)
    expected = np.log(law.sf(LEFT) - law.sf(RIGHT)).sum() + np.log(1 / 4)
    assert density.log_density(np.zeros((1, 1))) == pytest.approx([expected])


def test_a_bounded_draw_that_the_data_read_is_sampled_inside_its_limits():
    fit = ppl.parse("data y: real = 1; x ~ Normal(0, 1); observe x > 6; y ~ Normal(x, 1)").given().fit(seed=1)
    row, sd = fit.summary()["x"], 0.5**0.5
    assert not fit.problems
    assert abs(row["mean"] - stats.truncnorm(5.5 / sd, np.inf, 0.5, sd).mean()) < 4 * row["mcse_mean"]


@pytest.mark.parametrize("condition", ["x > 1 or x < -1", "x > 0 and x > y", "not (x > -1 and x < 1)"])
def test_other_conditions_are_kept(condition):
    density = (
        ppl.parse(f"x ~ Normal(0, 1); y ~ Normal(0, 1); factor 0 * y; observe {condition}").given().density("numpy")
    )
    inside, outside = density.log_density(np.array([[2.0, 1.0], [0.5, 1.0]]))
    assert (inside, outside) == (pytest.approx(stats.norm.logpdf([2, 1]).sum()), -np.inf)


def test_the_prior_and_the_likelihood_still_make_the_whole():
    density = ppl.parse("data y: real = 3; p ~ Beta(2, 2); y ~ Normal(p, 1); observe p > 0.9").given().density("numpy")
    [whole], [prior] = (each.log_density(np.zeros((1, 1))) for each in (density, density.with_terms(data=False)))
    assert prior == pytest.approx(stats.beta(2, 2).logpdf(0.95) - stats.beta(2, 2).logsf(0.9) + np.log(0.1 / 4))
    assert whole - prior == pytest.approx(stats.norm(0.95).logpdf(3) + stats.beta(2, 2).logsf(0.9))


def test_a_limit_on_a_parameter_is_no_part_of_the_likelihood_but_one_on_a_censored_value_is():
    y = np.array([1.2, 0.4, 2.2, 1.7])
    source = "data y: real[N]; m ~ Normal(-1, 2); observe m > 0; y ~ Normal(m, 1); t ~ Normal(m, 1); observe t > 2"
    fit = ppl.parse(source).given(y=y).fit("mle", seed=1)
    m = fit.mean("m")
    assert fit.diagnostics["log_density"] == pytest.approx(stats.norm(m).logpdf(y).sum() + stats.norm(m).logsf(2))


@pytest.mark.parametrize(
    ("censoring", "condition", "lower", "upper"),
    [
        ("lower=0", "x > 0", 0, np.inf),
        ("lower=0", "x >= 0 and x < 1", -np.inf, 1),
        ("lower=0, upper=1", "x >= 1", 1, np.inf),
        ("upper=1", "x > 0.5 and x <= 1", 0.5, np.inf),
        ("right=true", "x > 0.5 and x <= 1", 0.5, 1),
    ],
)
def test_limits_on_a_censored_unknown_go_to_the_value_behind_it(censoring, condition, lower, upper):
    """The density of `mu` and a free coordinate has no wall, and integrates to the probability of the condition."""
    text = f"mu ~ Flat()\nx ~ Censored(Normal(mu, 1), {censoring})\nobserve {condition}\nfactor 0 * x"
    free = np.linspace(-20, 20, 801)
    logs = ppl.parse(text).given().density("numpy").log_density(np.column_stack([np.full_like(free, 0.3), free]))
    assert np.isfinite(logs).all()
    assert np.exp(logs).sum() * 0.05 == pytest.approx(stats.norm.cdf(upper, 0.3) - stats.norm.cdf(lower, 0.3), 1e-6)
