"""Predictions from point estimates, and from models with nothing to estimate, keep what is still uncertain."""

import numpy as np
import pytest
from scipy import stats

import ppl
from tests.api.prediction.moments import assert_moments, conditional, fitted

X, Y = np.array([0, 0.7, 2, 3.1, 4, 1.2, 2, 9]), [0.3, 1, 0.2, -1, -0.5]
HEAD = "data x: real[N]\ndata y: real[N]\n"


def process(length):
    covariance = np.exp(-(np.subtract.outer(X, X) ** 2) / (2 * length**2)) + 0.09 * np.eye(8)
    return conditional(np.zeros(8), covariance, [*Y, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("method", ["em", "mle"])
def test_a_forecast_sums_over_the_last_state(method):
    text = """data y: real[T] = [0.1, -0.3, 2.8, 3.2, 1.0]
    move = [[0.9, 0.1], [0.1, 0.9]]
    high ~ Uniform(0, 6)
    z[0] ~ Categorical([0.5, 0.5])
    for t in range(1, T) { z[t] ~ Categorical(move[z[t - 1]]) }
    y ~ Normal(high * z, 1)"""
    fit = fitted(text, method=method)
    high, chances = fit.mean("high"), np.array([0.5, 0.5])
    for y in 0.1, -0.3, 2.8, 3.2, 1.0:
        chances = chances * stats.norm([0, high]).pdf(y) @ [[0.9, 0.1], [0.1, 0.9]]
    p = chances[1] / chances.sum()
    assert 0.3 < p < 0.8
    assert_moments(fit.predict(T=6, seed=1)["y"][..., 5], high * p, (1 + high**2 * p * (1 - p)) ** 0.5)
    score = np.log([1 - p, p] @ stats.norm([0, high]).pdf(0))
    assert fit.log_predictive(y=[0], seed=1).total == pytest.approx(score, abs=0.15)


def test_what_was_integrated_out_keeps_its_spread_in_a_saved_fit(tmp_path):
    text = f"{HEAD}length ~ LogNormal(0, 0.5)\nf ~ MvNormal(zeros(N), rbf(x, 1, length))\ny ~ Normal(f, 0.3)"
    fitted(text, x=X[:5], y=Y, method="mle", options={"point": ["length"]}).save(tmp_path / "fit.nc")
    fit = ppl.open_fit(tmp_path / "fit.nc")
    prediction = fit.predict(x=X[5:], seed=1)
    assert_moments(prediction["y"], *process(fit.mean("length")))
    assert prediction.variance("y").chance == pytest.approx(0.09, rel=0.2)
    assert fit.suggest(x=X[5:], seed=1).best == 2


def test_a_long_chain_that_was_integrated_out_keeps_its_correlations():
    text = """data y: real[T]
    step ~ LogNormal(0, 1)
    level[0] ~ Normal(0, step)
    for t in range(1, T) { level[t] ~ Normal(level[t - 1], step) }
    y ~ Normal(level, 2)"""
    y, t = np.random.default_rng(0).normal(size=150).cumsum(), np.arange(1, 151)
    fit = fitted(text, y=y, method="map", options={"point": ["step"]})
    covariance = np.linalg.inv(np.linalg.inv(fit.mean("step") ** 2 * np.minimum.outer(t, t)) + np.eye(150) / 4)
    sums = np.kron(np.eye(15), np.ones(10))
    spread = np.sqrt(np.diag(sums @ covariance @ sums.T) + 40)
    assert_moments(fit.predict(seed=1)["y"] @ sums.T, sums @ covariance @ y / 4, spread)


def test_a_process_with_no_unknowns_predicts():
    fit = fitted(f"{HEAD}y ~ MvNormal(zeros(N), rbf(x, 1, 1.2) + 0.09 * eye(N))", x=X[:5], y=Y)
    assert_moments(fit.predict(x=X[5:], seed=1)["y"], *process(1.2))


def test_a_null_hypothesis_has_an_evidence():
    fair = fitted("data k: int = 14\nk ~ Binomial(20, 0.5)")
    bent = fitted("data k: int = 14\np ~ Beta(1, 1)\nk ~ Binomial(20, p)")
    odds = 21 * stats.binom.pmf(14, 20, 0.5)
    assert ppl.compare({"fair": fair, "bent": bent}, by="evidence").weights["fair"] == pytest.approx(odds / (1 + odds))
    assert "no unknowns" in str(fair.summary())


def test_new_rows_get_their_scores_on_the_fitted_axes():
    noise = 0.03  # too sharp for draws from the prior to be weighed
    text = f"""data x: real[N, D]
    dim K = 2
    loading[D, K] ~ Normal(0, 2)
    for n in N {{ score[n, K] ~ Normal(0, 1); x[n] ~ Normal(loading @ score[n], {noise}) }}"""
    random = np.random.default_rng(1)
    rows = random.normal(size=(32, 2)) @ [[2, 1, 0, -1], [0, 1, 2, 1]] + noise * random.normal(size=(32, 4))
    fit = fitted(text, x=rows[2:], method="mle", options={"point": ["loading"]})
    loading = fit.mean("loading")
    covariance = np.linalg.inv(np.eye(2) + loading.T @ loading / noise**2)
    [scores] = fit.predict(x=rows[:2], seed=1).values()
    assert_moments(scores, rows[:2] @ loading @ covariance / noise**2, np.diag(covariance) ** 0.5)
