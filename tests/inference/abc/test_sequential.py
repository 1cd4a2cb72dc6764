"""Sequential ABC against closed forms and plain rejection."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ppl.inference.abc import distance, rejection, sequential, summaries, tempering
from tests.inference.abc.doubles import Double, errors, moments, run, sample, shifted, two_moons, uniform, window


def assert_close(posterior, mean, sd, slack=0.15):
    found_mean, found_sd = moments(posterior.draws["theta"][0], posterior.weights)
    assert np.all(np.abs(found_mean - mean) < slack * np.asarray(sd))
    assert np.all(np.abs(found_sd / sd - 1) < slack)
    assert not posterior.problems


@pytest.mark.parametrize("prior", [stats.norm(), stats.expon(scale=0.5), stats.beta(0.5, 0.5, scale=4)])
def test_the_weights_are_right_and_skipping_them_is_seen(prior):
    posterior, truth = sequential.fit(shifted(2.0, prior), run(), tolerance=0.1, draws=6000), window(prior, 2.0, 0.1)
    assert errors(posterior, *truth) < 4
    assert errors(replace(posterior, weights=np.full(6000, 1 / 6000)), *truth) > 6


def test_data_that_say_nothing_give_back_a_bounded_prior():
    simulator = Double([uniform(0, 1)] * 3, lambda theta, noise: noise, 0.2)
    assert errors(sequential.fit(simulator, run(), tolerance=0.1, draws=10_000), 0.5, 12**-0.5) < 4


def test_it_agrees_with_rejection_on_two_modes_for_fewer_simulations():
    plain = rejection.fit(two_moons(), run(seed=2), tolerance=0.04, draws=4000)
    posterior = sequential.fit(two_moons(), run(), tolerance=0.04, draws=1500)

    def folded(fit):
        a, b = fit.draws["theta"][0].T
        return np.column_stack([a, b, abs(a + b), b - a])

    assert errors(posterior, *moments(folded(plain), plain.weights), values=folded(posterior)) < 4.5
    assert posterior.diagnostics["simulations"] / 1500 < plain.diagnostics["simulations"] / 4000 / 10


def test_it_goes_on_until_a_thin_crescent_is_thin():
    posterior = sequential.fit(two_moons(), run())
    a, b = posterior.draws["theta"][0].T
    radius = np.hypot(abs(a + b) / 2**0.5 - 0.8, 0.1 - (b - a) / 2**0.5)
    assert moments(radius, posterior.weights) == pytest.approx((0.1, 0.01), abs=0.0015)
    assert posterior.diagnostics["ess"] > 1000
    assert not posterior.problems


def test_it_follows_a_thin_ridge():
    simulator = Double([stats.norm()] * 2, lambda theta, noise: theta[:, :1] + theta[:, 1:] + 1e-3 * noise, 0)
    posterior = sequential.fit(simulator, run(), tolerance=1e-3)
    assert errors(posterior, 0, 0.5**0.5) < 4
    assert posterior.diagnostics["simulations"] < 100_000


def test_it_crosses_a_vague_prior_and_stops_by_itself():
    posterior = sequential.fit(shifted(20, stats.norm(0, 1e6)), run(), simulations=10**8)
    assert_close(posterior, 20, 1)
    assert posterior.diagnostics["simulations"] < 2_000_000


def test_features_are_rescaled_unless_the_program_names_a_distance():
    def lopsided(theta, noise):
        return np.column_stack([theta + 0.1 * noise[:, :1], 1e6 * noise[:, 1]])

    simulator = Double([uniform(-5, 5)], lopsided, [1, 0], noises=2)
    assert_close(sequential.fit(simulator, run()), 1, 0.1)
    posterior = sequential.fit(replace(simulator, has_distance=True), run(), simulations=100_000)
    distances = np.linalg.norm(posterior.draws["y.features"][0] - [1, 0], axis=1)
    assert distances.max() == pytest.approx(posterior.diagnostics["tolerance"])
    assert posterior.diagnostics["tolerance"] > 100


def test_summaries_are_learned_for_an_exchangeable_sample():
    data = np.random.default_rng(3).normal(2, 1.5, 40)
    grid = np.stack(np.meshgrid(np.linspace(0, 4, 200), np.linspace(0.5, 4, 200)), axis=-1).reshape(-1, 2)
    likelihood = np.exp(stats.norm.logpdf(data, grid[:, :1], grid[:, 1:]).sum(axis=1))
    assert_close(sequential.fit(sample(data), run()), *moments(grid, likelihood), slack=0.3)


def test_summaries_are_learned_for_a_series():
    def autoregression(theta, noise):
        for time in range(1, noise.shape[1]):
            noise[:, time] += theta[:, 0] * noise[:, time - 1]
        return noise

    data = autoregression(np.array([[0.4]]), np.random.default_rng(1).normal(size=(1, 40)))[0]
    grid = np.linspace(-0.9, 0.9, 361)
    likelihood = stats.norm.pdf(data[1:], grid[:, None] * data[:-1]).prod(axis=1)
    posterior = sequential.fit(Double([uniform(-0.9, 0.9)], autoregression, data, noises=40), run())
    assert_close(posterior, *moments(grid, likelihood), slack=0.3)


def test_adjustment_removes_the_width_that_the_tolerance_adds():
    posterior = sequential.fit(Double([stats.norm(0, 3)] * 8, np.add, np.ones(8), noises=8), run())
    assert posterior.diagnostics["adjusted"]
    assert errors(posterior, 0.9, 0.9**0.5) < 4.5
    assert not posterior.problems


def test_smoothing_tames_one_far_weight_and_keeps_the_rest():
    """Points from Normal(0, 1) are weighed to Normal(0.5, 1), but for a fluke at 8, which keeps a fair weight."""
    points = np.append(stats.norm.ppf((np.arange(3000) + 0.5) / 3000), 8)
    weights = tempering.normalised(np.append(points[:-1] / 2, np.log(100)))
    assert moments(points, weights)[1] > 1.5
    assert moments(points, tempering.smoothed(weights)) == pytest.approx((0.5, 1), abs=0.12)


def test_adjustment_stays_inside_the_prior():
    simulator = Double([uniform(0, 1)] * 4, lambda theta, noise: theta + 0.1 * noise, np.zeros(4), noises=4)
    theta = sequential.fit(simulator, run(), simulations=30_000).draws["theta"]
    assert theta.min() >= 0


def test_with_no_tolerance_discrete_data_are_matched_exactly():
    simulator = Double([uniform(0, 1)], lambda p, noise: (stats.norm.cdf(noise) < p).sum(axis=1), 3, noises=10)
    posterior = sequential.fit(simulator, run())
    assert posterior.diagnostics["tolerance"] == 0
    assert errors(posterior, stats.beta(4, 8).mean(), stats.beta(4, 8).std()) < 4
    assert not posterior.problems


def test_a_simulation_unlike_those_learned_from_cannot_match_by_chance():
    generator, data = np.random.default_rng(1), np.zeros(4)
    simulator = Double([stats.norm()], np.add, data, noises=4, has_summary=True)
    points = generator.normal(size=(5000, 1))
    learned = summaries.learn(simulator, points, points + generator.normal(size=(5000, 4)), one_each=True)
    wild = 100 * generator.normal(size=(20_000, 4))
    wild = wild[np.abs(wild).min(axis=1) > 20]
    assert np.abs(learned(wild) - learned(data[None])).min() < 0.05
    assert np.abs(learned.gap_from(data)(wild)).min() > 0.3


def test_what_learned_summaries_miss_near_the_data_is_recovered_and_reported(monkeypatch):
    """The first value alone stands in for summaries that were learned badly. The posterior is Normal(0, 1 / 5)."""
    monkeypatch.setattr(distance, "chosen", lambda simulator, points, features: lambda rows: rows[:, :1] - 1)
    posterior = sequential.fit(Double([stats.norm()], np.add, [1, -1, 1, -1], noises=4), run(), simulations=100_000)
    assert np.allclose(moments(posterior.draws["theta"][0], posterior.weights), [[0], [0.2**0.5]], atol=0.06)
    assert "summaries lose information" in posterior.problems[0]
