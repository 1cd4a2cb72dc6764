"""Synthetic likelihood against closed forms, and what it reports."""

import json
import threading

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.inference.synthetic.fit import fit
from tests.inference.abc.doubles import Double, moments, run, sample, shifted, uniform

SHIFT = "simulator shift(m) { e ~ Normal(m, 1); return e }\n"


def assert_close(draws, problems, mean, sd, slack=0.15):
    rows = draws.reshape(draws.shape[0] * draws.shape[1], -1)
    assert np.all(np.abs(rows.mean(axis=0) - mean) < slack * np.asarray(sd))
    assert np.all(np.abs(rows.std(axis=0) / sd - 1) < slack)
    assert not problems


def test_summaries_are_learned_for_an_exchangeable_sample():
    data = np.random.default_rng(3).normal(2, 1.5, 40)
    grid = np.stack(np.meshgrid(np.linspace(0, 4, 200), np.linspace(0.5, 4, 200)), axis=-1).reshape(-1, 2)
    likelihood = np.exp(stats.norm.logpdf(data, grid[:, :1], grid[:, 1:]).sum(axis=1))
    posterior = fit(sample(data), run())
    assert_close(posterior.draws["theta"], posterior.problems, *moments(grid, likelihood), slack=0.25)
    assert posterior.diagnostics["summaries"] == 2
    json.dumps(posterior.diagnostics, allow_nan=False)


def test_ordinary_terms_count_even_where_they_depend_on_what_was_simulated():
    source = "data y: real = 2; data z: real = -1; m ~ Normal(0, 1); y ~ shift(m); u ~ shift(m); z ~ Normal(u, 1)"
    found = ppl.parse(SHIFT + source).given().fit("synthetic", seed=1)
    assert_close(found["m"], found.problems, 1.5 / 2.5, 2.5**-0.5)


def test_modes_are_weighed_by_the_prior():
    simulator = Double([stats.norm(0.25, 1)], lambda theta, noise: np.abs(theta) + 0.1 * noise, 2)
    posterior = fit(simulator, run())
    assert (posterior.draws["theta"] > 0).mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.05)


def test_rejected_simulations_lower_the_likelihood_and_are_reported():
    def failing(p, noise):
        return np.where(stats.norm.cdf(noise[:, :1]) < p, noise[:, 1:], np.nan)

    posterior = fit(Double([uniform(0.2, 0.8)], failing, 0, noises=2), run(), draws=400)
    assert posterior.draws["theta"].mean() == pytest.approx(0.56, abs=0.02)
    assert any("rejected" in problem for problem in posterior.problems)


def test_the_batch_grows_until_the_estimates_are_steady():
    data = np.random.default_rng(1).normal(0, 1.7, 16)
    simulator = Double([stats.norm()], np.add, data, noises=16, has_summary=True)
    diagnostics = fit(simulator, run(), draws=5, chains=1).diagnostics
    assert diagnostics["summaries"] == 16
    assert diagnostics["batch"] > 64
    assert diagnostics["noise"] <= 1


def test_cores_do_not_change_the_result_and_the_budget_holds():
    simulators = [sample([1.0, 2.5, 0.3, 1.7, 3.1, 2.2]) for _ in range(2)]
    one, three = (fit(each, run(cores=n), simulations=200_000) for each, n in zip(simulators, (1, 3), strict=True))
    assert one.draws["theta"].tobytes() == three.draws["theta"].tobytes()
    assert one.diagnostics == three.diagnostics
    assert one.diagnostics["simulations"] == sum(simulators[0].calls) <= 200_000
    assert any("not converged" in problem for problem in one.problems)


@pytest.mark.parametrize(
    ("simulator", "words"),
    [
        (shifted(12, uniform(-1, 1)), "cannot reach the data"),
        (Double([stats.norm()], lambda theta, noise: theta + np.exp(noise), 1), "far from normal"),
        (Double([stats.norm()], lambda theta, noise: theta + np.sign(noise), 1), "far from normal"),
    ],
)
def test_a_likelihood_that_cannot_be_trusted_is_a_problem(simulator, words):
    assert any(words in problem for problem in fit(simulator, run(), draws=20).problems)


def test_what_has_no_density_is_refused():
    with pytest.raises(ppl.Error, match="has no noise"):
        fit(Double([stats.norm()], lambda theta, noise: theta, 1), run())
    source = "simulator two(m) { for i in range(2) { e[i] ~ Normal(m, 1) }; return e }\n"
    source += "data y: real[2] = [1, 2]; m ~ Normal(0, 1); y ~ two(m) with distance=manhattan"
    with pytest.raises(ppl.Error, match="reduces `y` to a distance"):
        ppl.parse(source).given().fit("synthetic", seed=1)


def test_a_stop_returns_what_there_is():
    stop = threading.Event()
    job = run(stop=stop, progress=lambda stage, done, total: done > 200_000 and stop.set())
    posterior = fit(shifted(), job)
    assert posterior.interrupted
    assert 0 < posterior.draws["theta"].shape[1] < 500
    assert "interrupted" in posterior.problems[0]
