"""What to measure next: the scores against closed forms, and the choices against random ones."""

import numpy as np
import pytest
from scipy import stats

import ppl
from tests.api.prediction.moments import (
    GROUPS,
    PLOTS,
    WALK,
    conditional,
    fitted,
    predictive_of,
)

PROCESS = "data x: real[N]\ndata y: real[N]\nf ~ MvNormal(zeros(N), rbf(x, 1, 1) + 1e-6 * eye(N))\ny ~ Normal(f, 0.05)"
LINEAR = "data X: real[N, D]\ndata y: real[N]\nbeta[D] ~ Normal(0, 1)\ny ~ Normal(X @ beta, 1)"


def test_information_is_that_of_a_linear_model():
    candidates = {"site": ["b", "a", "d"], "dose": [3, 3, 12]}
    exact = 0.5 * np.log1p(np.diag(predictive_of(*candidates.values())[1]) / 0.25)
    found = fitted(GROUPS, PLOTS).suggest(candidates, seed=1)
    assert found.scores == pytest.approx(exact, abs=0.1)
    assert found.order.tolist() == [1, 2, 0]
    assert found.to_frame().site.tolist() == ["a", "d", "b"]


def test_information_of_a_coin_and_of_a_row_with_noise_of_its_own():
    fit = fitted("data y: bool[N] = [true]\ndata x: real[N] = [1]\np ~ Beta(1, 1)\ny ~ Bernoulli(p)")
    assert fit.suggest(x=[2], seed=1).scores == pytest.approx(stats.bernoulli(2 / 3).entropy() - 0.5, abs=0.03)
    text = "data x: real[N] = [1]\ndata y: real[N] = [1]\nb ~ Normal(0, 1)\nz ~ Normal(b * x, 0.6)\ny ~ Normal(z, 0.8)"
    assert fitted(text).suggest(x=[0, 3], seed=1).scores == pytest.approx(0.5 * np.log1p([0, 4.5]), abs=0.08)


@pytest.mark.parametrize(("goal", "sign"), [("maximise", 1), ("minimise", -1)])
def test_improvement_is_that_of_a_normal(goal, sign):
    x = np.array([0, 2, 0.7, 5])
    covariance = np.exp(-0.5 * np.subtract.outer(x, x) ** 2) + 0.0025 * np.eye(4)
    mean, sd = conditional(0 * x, covariance, [0.5, -0.2, np.nan, np.nan])
    z = (sign * mean - max(sign * 0.5, sign * -0.2)) / sd
    found = fitted(PROCESS, x=[0, 2], y=[0.5, -0.2]).suggest(x=[0.7, 5], seed=1, **{goal: "y"})
    assert (np.abs(found.scores - sd * (z * stats.norm.cdf(z) + stats.norm.pdf(z))) < 4 * found.errors).all()


def test_active_learning_beats_random_choice():
    """Most of the pool says the same thing. What is left unknown is the log of the posterior's volume."""
    random = np.random.default_rng(1)
    pool = random.normal(size=(40, 3)) * np.where(np.arange(40)[:, None] < 34, [2, 0.2, 0.2], 2)
    y = pool @ [1, -1, 0.5] + random.normal(size=40)

    def unknown(rows):
        return -np.linalg.slogdet(np.eye(3) + pool[rows].T @ pool[rows])[1]

    fit, chosen = fitted(LINEAR, X=pool[:1], y=y[:1], options={"draws": 500}), [0]
    for seed in range(3):
        chosen.append(best := fit.suggest(X=pool, seed=seed).best)
        fit = fit.update(X=pool[[best]], y=y[[best]], seed=seed)
    at_random = [unknown([0, *random.choice(40, 3)]) for _ in range(500)]
    assert unknown(chosen) < np.quantile(at_random, 0.02)


def test_bayesian_optimisation_beats_random_choice():
    grid, random = np.linspace(0, 8, 81), np.random.default_rng(1)
    truth = 1.5 * np.exp(-0.5 * (grid - 5.3) ** 2) + 0.5 * np.exp(-0.5 * (grid - 1.5) ** 2)
    fit, chosen = fitted(PROCESS, x=grid[[0, 80]], y=truth[[0, 80]], options={"draws": 1000}), [0, 80]
    for seed in range(8):
        chosen.append(best := fit.suggest(x=grid, maximise="f", seed=seed).best)
        fit = fit.update(x=grid[[best]], y=truth[[best]] + random.normal(0, 0.05), seed=seed)
    at_random = truth.max() - truth[random.integers(81, size=(500, 8))].max(axis=1)
    assert truth.max() - truth[chosen].max() < at_random.mean() / 5


def test_what_cannot_be_ranked_is_refused():
    groups = fitted(GROUPS, PLOTS)
    for fit, asked, words in [
        (groups, {}, "must be new rows"),
        (groups, {"site": ["b"], "dose": [1], "maximise": "slope"}, "an array over `Plot` alone"),
        (groups, {"site": ["b"], "dose": [1], "maximise": "y", "minimise": "y"}, "not both"),
        (fitted(GROUPS, PLOTS, method="map"), {"site": ["b"], "dose": [1]}, "point estimate"),
        (fitted(WALK), {"y": [None, None]}, "depends on those before it"),
    ]:
        with pytest.raises(ppl.Error, match=words):
            fit.suggest(**asked)
