"""Data that are censored to intervals, from the fit to its checks and predictions, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

import ppl

TIMES = 20 * np.random.default_rng(1).weibull(2, 200)
FIRST = np.minimum(TIMES // 6 * 6, 30)
LAST = np.where(TIMES < 30, FIRST + 6, np.inf)
FIRST[:20] = LAST[:20] = TIMES[:20]
TABLE = {"first": np.where(FIRST > 0, FIRST, np.nan), "last": np.where(np.inf > LAST, LAST, np.nan)}
HEAD = "data first: real[N]\ndata last: real[N]\nscale ~ Uniform(5, 50)\n"
DRAW = "t ~ Censored(Weibull(2, scale), at_least=first, at_most=last)"
SCALES = np.linspace(5, 50, 2001)


def likelihoods(scale, first=FIRST, last=LAST):
    law = stats.weibull_min(2, scale=scale)
    return np.where(first == last, law.pdf(first), law.sf(first) - law.sf(last))


@pytest.fixture(scope="module")
def fit():
    return ppl.parse(HEAD + DRAW).given(TABLE).fit(seed=1)


@pytest.mark.parametrize("target", ["native", "numpy"])
@pytest.mark.parametrize(
    "draw", [DRAW, "for n in N { t[n] ~ Censored(Weibull(2, scale), at_least=first[n], at_most=last[n]) }"]
)
def test_exact_values_intervals_and_empty_limits_have_their_density(draw, target):
    model = ppl.parse(HEAD + draw).given(TABLE)
    low, middle, high = (np.log(likelihoods(17 + step)).sum() - np.log(45) for step in (-1e-4, 0, 1e-4))
    assert model.log_joint({"scale": 17}, target=target) == pytest.approx(middle)
    assert model.gradient({"scale": 17}, target=target)["scale"] == pytest.approx((high - low) / 2e-4)


def test_both_limits_of_a_count_are_included():
    text = "data a: int[N]\ndata b: int[N]\nrate ~ Flat()\nk ~ Censored(Poisson(rate), at_least=a, at_most=b)"
    model, law = ppl.parse(text).given(a=[2, 3, None, 5], b=[4, 3, 1, None]), stats.poisson(3)
    expected = np.log([law.pmf([2, 3, 4]).sum(), law.pmf(3), law.cdf(1), law.sf(4)]).sum()
    assert model.log_joint({"rate": 3}) == pytest.approx(expected)


def test_the_posterior_and_leave_one_out_agree_with_quadrature(fit):
    each = likelihoods(SCALES[:, None])
    weights, row = special.softmax(np.log(each).sum(axis=1)), fit.summary()["scale"]
    assert not fit.problems
    assert abs(row["mean"] - weights @ SCALES) < 4 * row["mcse_mean"]
    assert ppl.compare({"a": fit, "b": fit}).rows["a"]["elpd"] == pytest.approx(
        -np.log(weights @ (1 / each)).sum(), abs=0.2
    )


def test_intervals_are_not_compared_in_silence_with_densities_at_their_middles(fit):
    middles = ppl.parse("data t: real[N]\nscale ~ Uniform(5, 50)\nt ~ Weibull(2, scale)")
    other = middles.given(t=fit.model.given_values["t"]).fit("laplace", seed=1)
    assert "a density" in str(ppl.compare({"a": fit, "b": other}).problems)


def test_wider_intervals_do_not_win_a_comparison_in_silence():
    text = "data y: real[N]\nm ~ Normal(0, 5)\nz ~ Censored(Normal(m, 1), at_least=y - {0}, at_most=y + {0})"
    narrow, wide = (ppl.parse(text.format(each)).given(y=[1, 2, 3] * 5).fit(seed=1) for each in (0.5, 1))
    assert "different limits" in str(ppl.compare({"narrow": narrow, "wide": wide}).problems)
    assert not ppl.compare({"one": wide, "other": wide}).problems


@pytest.mark.parametrize("question", ["update", "log_predictive"])
def test_a_forgotten_column_is_not_taken_for_no_limit(fit, question):
    with pytest.raises(ppl.Error, match="no data was given for `last`"):
        getattr(fit, question)({"first": [6, 12]})


def test_new_rows_are_drawn_without_limits_and_scored_with_them(fit):
    drawn = fit.predict(N=202, seed=1)["t"][..., -2:]
    assert stats.kstest((drawn / fit["scale"][..., None]).ravel(), stats.weibull_min(2).cdf).pvalue > 0.01
    first, last = np.array([6, 25]), np.array([9, np.inf])
    expected = np.log(likelihoods(fit["scale"].reshape(-1, 1), first, last).mean(axis=0))
    scores = fit.log_predictive({"first": first, "last": [9, None]}, seed=1)
    assert scores["t"] == pytest.approx(expected, abs=0.01)


def test_rounded_data_are_predicted_from_the_predictors_alone():
    text = """
        data x: real[N]
        data y: real[N]
        b ~ Normal(0, 5)
        z ~ Censored(Normal(b * x, 1), at_least=y - 0.5, at_most=y + 0.5)
    """
    rounded = ppl.parse(text).given(x=[1, 2, 3], y=[2, 4, 6]).fit("map", seed=1)
    drawn = rounded.predict(x=[10], draws=2000, seed=1)["z"].ravel()
    assert stats.kstest(drawn, stats.norm(10 * rounded.mean("b")).cdf).pvalue > 0.01


def test_a_check_passes_the_true_shape_and_finds_a_wrong_one(fit):
    assert not ppl.posterior_check(fit).findings
    assert not ppl.prior_check(fit).findings
    assert ppl.posterior_check(ppl.parse(HEAD + DRAW.replace("(2,", "(1,")).given(TABLE).fit(seed=1)).findings


@pytest.mark.parametrize(
    ("text", "data", "words"),
    [
        (DRAW, {"first": [1, 5], "last": [2, 4]}, r"`t\[1\]` cannot be at least 5 and at most 4"),
        (DRAW, {"first": [-3], "last": [-1]}, "must have values from"),
        (DRAW, {"first": [1, 2]}, "`last`"),
        (DRAW + "\nwidth = last - first", TABLE, "the value is missing"),
        (DRAW.replace("=last", "=first + last"), TABLE, "the value is missing"),
        (DRAW + "\ntotal = sum(t)", TABLE, "nothing can read it"),
        (DRAW.replace("=last", "=scale"), {"first": [1], "last": [2]}, "must be known"),
        ("data t: real[N]\n" + DRAW, {"first": [1], "last": [2], "t": [1]}, "must be a new name"),
        ("t ~ Censored(Weibull(2, scale), left=first, right=last)", {"first": [1], "last": [2]}, "at_least="),
    ],
)
def test_errors(text, data, words):
    with pytest.raises(ppl.Error, match=words):
        ppl.parse(HEAD + text).given(data).log_joint({"scale": 17})
