"""Held-out rows."""

import numpy as np
import pytest
from scipy import stats

import ppl
from tests.api.prediction.moments import (
    GROUPS,
    PLOTS,
    SHORT,
    SIR,
    WALK,
    conditional,
    fitted,
    predictive_of,
    walk_covariance,
)


def test_scores_and_tails_match_the_closed_form_for_old_and_new_groups():
    new = {"site": ["d", "a", "b", "b"], "dose": [4, 3, 2, 2], "y": [14.5, 6, None, 14]}
    mean, covariance = predictive_of(new["site"], new["dose"])
    exact = stats.norm(mean, np.sqrt(np.diag(covariance) + 0.25))
    scores, y = fitted(GROUPS, PLOTS).log_predictive(new, seed=1), np.array(new["y"], dtype=float)
    assert scores["y"][:3] == pytest.approx(exact.logpdf(y)[:3], abs=0.08, nan_ok=True)
    assert scores.by_element()["y[1]"]["tail"] == pytest.approx(2 * exact.cdf(y)[1], rel=0.1)
    assert scores.outliers == ["y[3]"]
    assert scores.total == np.asarray(scores).sum()
    assert scores.to_frame().outlier.tolist() == [False, False, True]
    assert not scores.problems


def test_many_sound_rows_raise_no_alarm():
    random = np.random.default_rng(1)
    fit = fitted("data y: int[N]\nrate ~ Gamma(1, 1)\ny ~ Poisson(rate)", y=random.poisson(4, 300))
    held_out = random.poisson(4, 500)
    scores = fit.log_predictive(y=held_out)
    assert not scores.outliers
    assert scores["y"] == pytest.approx(stats.nbinom(1 + fit["y"][0, 0].sum(), 301 / 302).logpmf(held_out), abs=0.02)


def test_a_mixture_sums_over_each_new_rows_cluster():
    text = "data y: real[N] = [-2, 2]\nshare ~ Beta(1, 1)\nhigh[N] ~ Bernoulli(share)\ny ~ Normal(2 if high else -2, 1)"
    fit, y = fitted(text, options=SHORT), np.array([-2, 0.5])
    share = fit["share"].mean()
    expected = np.log(share * stats.norm(2).pdf(y) + (1 - share) * stats.norm(-2).pdf(y))
    assert fit.log_predictive(y=y, seed=1)["y"] == pytest.approx(expected, abs=0.08)


def test_the_next_steps_of_a_state_space_model():
    mean, sd = conditional(np.zeros(8), walk_covariance(8), [0.3, 1.1, 0.4, 1.9, 2.6, 1.7, np.nan, np.nan])
    scores = fitted(WALK).log_predictive(y=[3, 1], seed=1)
    assert scores["y"] == pytest.approx(stats.norm(mean, sd).logpdf([3, 1]), abs=0.08)


def test_cells_that_were_left_empty_are_scored_unless_later_data_read_them():
    mean, sd = conditional(np.zeros(3), walk_covariance(3), [0.5, np.nan, 2.5])
    scores = fitted(WALK, y=[0.5, None, 2.5]).log_predictive(y=[0.5, 1, 2.5], T=3, seed=1)
    assert np.asarray(scores) == pytest.approx(stats.norm(mean, sd).logpdf(1), abs=0.05)
    text = "data y: real[T]\ndrift ~ Normal(0, 1)\nfor t in range(1, T) { y[t] ~ Normal(y[t - 1] + drift, 1) }"
    fit = fitted(text, y=[0.5, None, 2.5])
    with pytest.raises(ppl.Error, match="fitted at a guess"):
        fit.log_predictive(y=[0.5, 1, 2.5], T=3)
    assert "fitted again" in fit.predict(y=[0.5, 1, 2.5, None], T=4).notes[0]
    with pytest.raises(ppl.Error, match="count twice"):
        fit.update(y=[0.5, 1, 2.5])
    assert fit.update(y=[0.5, 1, 2.5], T=3).mean("drift") == pytest.approx(2 / 3)


def test_a_vector_has_one_score():
    fit = fitted("data y: int[N, 3] = [[2, 1, 1]]\np ~ Dirichlet(ones(3))\ny[N] ~ Multinomial(4, p)")
    expected = stats.dirichlet_multinomial([3, 2, 2], 4).logpmf([[4, 0, 0], [1, 1, 2]])
    scores = fit.log_predictive(y=[[4, 0, 0], [1, 1, 2]])
    assert np.asarray(scores) == pytest.approx(expected, abs=0.1)
    assert "not searched for outliers" in scores.notes[0]


def test_data_without_rows_are_scored_as_another_batch():
    fit = fitted("data flips: int = 20\ndata heads: int = 14\np ~ Beta(2, 3)\nheads ~ Binomial(flips, p)")
    assert fit.log_predictive(flips=10, heads=5)["heads"] == pytest.approx(
        stats.betabinom(10, 16, 9).logpmf(5), abs=0.03
    )


def test_a_simulator_has_no_score_and_rows_need_an_outcome():
    with pytest.raises(ppl.Error, match="comes from a simulator, so it has no density"):
        fitted(SIR, options={"draws": 50, "simulations": 500}).log_predictive(in_bed=[20])
    with pytest.raises(ppl.Error, match="no outcome to score"):
        fitted(GROUPS, PLOTS).log_predictive(site=["b"], dose=[1])
