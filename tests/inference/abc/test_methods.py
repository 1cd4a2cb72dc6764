"""What rejection and sequential ABC both promise."""

import json
import threading
import time
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from ppl.errors import Error, InferenceError, ModelError, OptionError
from ppl.inference.abc import course, rejection, sequential
from tests.inference.abc.doubles import PLACE, Double, errors, moments, run, sample, shifted, uniform, window

pytestmark = pytest.mark.parametrize("fit", [rejection.fit, sequential.fit], ids=["rejection", "sequential"])


def counting(rate, noise):
    """Whether a Poisson count is positive. It is rejected where the rate is negative."""
    return np.where(rate > 0, stats.norm.cdf(noise) > np.exp(-np.abs(rate)), np.nan)


def test_a_given_tolerance_gives_the_posterior_of_that_window(fit):
    posterior = fit(shifted(), run(), tolerance=0.5, draws=4000)
    assert errors(posterior, *window(stats.norm(), 2.0, 0.5)) < 4
    assert posterior.diagnostics["tolerance"] == posterior.diagnostics["tolerances"][-1] == 0.5
    assert not posterior.problems


@pytest.mark.parametrize("draws", [1, 7, 333])
@pytest.mark.parametrize("tolerance", [None, 0.2])
def test_draws_are_exact(fit, draws, tolerance):
    posterior = fit(shifted(), run(), draws=draws, tolerance=tolerance, simulations=50_000)
    assert posterior.draws["theta"].shape == (1, draws, 1)
    assert posterior.weights.sum() == pytest.approx(1)
    assert any("effective size" in problem for problem in posterior.problems) == (draws < 100)
    json.dumps(posterior.diagnostics, allow_nan=False)


def test_the_draws_are_those_of_the_accepted_simulations(fit):
    features = fit(shifted(), run(), tolerance=0.1).draws["y.features"]
    assert 0.099 < np.abs(features - 2).max() <= 0.1


@pytest.mark.parametrize(("tolerance", "values"), [(0, {3}), (1, {2, 3, 4}), (1.5, {2, 3, 4})])
def test_the_tolerance_itself_is_accepted(fit, tolerance, values):
    simulator = Double([uniform(0, 40)], lambda theta, noise: np.floor(theta), 3)
    posterior = fit(simulator, run(), tolerance=tolerance)
    assert set(posterior.draws["y.features"].ravel()) == values
    assert errors(posterior, 3.5, len(values) / 12**0.5) < 4
    assert not posterior.problems


def test_discrete_unknowns(fit):
    prior, values = stats.poisson(4), np.arange(40)
    chances = prior.pmf(values) * (stats.norm.cdf(6.3 - values) - stats.norm.cdf(5.7 - values))
    assert errors(fit(shifted(6, prior), run(), tolerance=0.3), *moments(values, chances)) < 4


def test_a_model_with_no_parameters_still_conditions_its_simulator(fit):
    posterior = fit(Double([], lambda theta, noise: noise, 0.5), run(), tolerance=0.1)
    assert np.abs(posterior.draws["y.features"] - 0.5).max() <= 0.1


@pytest.mark.parametrize("options", [{"tolerance": 4.0}, {}])
def test_cores_do_not_change_the_result(fit, options):
    simulator = sample([1.0, 2.5, 0.3, 1.7, 3.1, 2.2])
    one, three = (fit(simulator, run(cores=cores), simulations=60_000, **options) for cores in (1, 3))
    assert one.draws["theta"].tobytes() == three.draws["theta"].tobytes()
    assert one.weights.tobytes() == three.weights.tobytes()
    assert one.diagnostics == three.diagnostics
    assert fit(simulator, run(seed=2), simulations=60_000, **options).draws["theta"][0, 0, 0] not in one.draws["theta"]


@pytest.mark.parametrize("budget", [1, 2, 30, 700, 20_000])
@pytest.mark.parametrize("tolerance", [None, 1e-6])
def test_the_budget_holds_and_is_counted(fit, budget, tolerance):
    simulator = sample([1.0, 2.5, 0.3, 1.7])
    posterior = fit(simulator, run(), simulations=budget, tolerance=tolerance)
    assert posterior.diagnostics["simulations"] == sum(simulator.calls) <= budget
    assert posterior.problems


def test_a_tolerance_that_is_not_reached_is_a_problem(fit):
    posterior = fit(shifted(), run(), tolerance=0, simulations=500_000)
    assert posterior.diagnostics["tolerance"] > 0
    assert posterior.diagnostics["simulations"] < 250_000
    (problem,) = posterior.problems
    assert problem.startswith("Tolerance 0 was not reached")


@pytest.mark.parametrize("has_distance", [False, True])
def test_data_out_of_reach_are_a_problem(fit, has_distance):
    posterior = fit(shifted(12, uniform(-1, 1), has_distance=has_distance), run(), simulations=100_000)
    assert any("cannot reach the data" in problem for problem in posterior.problems)


def test_an_answer_that_still_moves_is_a_problem(fit):
    """The posterior is one point, which a regression would reach if the simulator were linear."""
    simulator = Double([stats.norm()] * 4, lambda theta, noise: (theta - 1) ** 3, np.zeros(4), has_distance=True)
    posterior = fit(simulator, run(), draws=1000, simulations=10_000)
    assert any("still moving" in problem for problem in posterior.problems)


def test_rejected_simulations_are_left_out_and_reported(fit):
    fault = ModelError("domain", "the rate is negative", PLACE)
    posterior = fit(Double([uniform(-1, 1)], counting, 0, fault=fault), run(), tolerance=0)
    assert errors(posterior, stats.truncexpon(1).mean(), stats.truncexpon(1).std()) < 4
    (problem,) = posterior.problems
    assert "double.pml:1:5: the rate is negative" in problem


@pytest.mark.parametrize("fault", [None, ModelError("domain", "the rate is negative", PLACE)])
def test_a_simulator_that_always_fails_is_an_error_at_once(fit, fault):
    simulator = Double([uniform(-2, -1)], counting, 0, fault=fault)
    with pytest.raises(Error) as raised:
        fit(simulator, run())
    assert raised.value.code == ("domain" if fault else "all-simulations-rejected")
    assert sum(simulator.calls) < 10_000


def test_huge_and_infinite_features_do_no_harm(fit):
    def wild(theta, noise):
        return np.where(noise[:, :1] > 2, np.where(noise[:, :1] > 3, np.inf, 1e300), theta + noise[:, 1:])

    posterior = fit(Double([stats.norm()], wild, [1, 1, 1], noises=4), run(), simulations=300_000)
    assert np.allclose(moments(posterior.draws["theta"][0], posterior.weights), [[0.75], [0.5]], atol=0.08)


def test_impossible_requests_are_refused_before_any_simulation(fit):
    simulator = shifted()
    with pytest.raises(OptionError, match="too-few-simulations"):
        fit(simulator, run(), draws=100, simulations=10)
    with pytest.raises(Error, match="memory-limit"):
        fit(simulator, run(), draws=10**12)
    assert not simulator.calls


def test_memory_does_not_grow_with_the_budget(fit):
    tracemalloc.start()
    posterior = fit(shifted(), run(), tolerance=0, simulations=15_000_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * posterior.diagnostics["simulations"]  # the distances alone would take that


def test_a_stop_returns_what_there_is(fit):
    stop = threading.Event()
    job = run(stop=stop, progress=lambda stage, done, total: done > 20_000 and stop.set())
    posterior = fit(shifted(), job, tolerance=1e-5)
    assert posterior.interrupted
    assert posterior.diagnostics["simulations"] < 40_000
    assert "interrupted" in posterior.problems[0]
    assert np.abs(posterior.draws["y.features"] - 2).max() == posterior.diagnostics["tolerance"]


def test_a_slow_simulator_is_stopped_between_short_calls(fit):
    stop = threading.Event()

    def slow(theta, noise):
        time.sleep(0.03 * len(theta))
        if len(simulator.calls) > 3:
            stop.set()
        return theta

    simulator = Double([stats.norm()], slow, 0)
    with pytest.raises(InferenceError, match="interrupted"):
        fit(simulator, run(cores=2, stop=stop))
    assert sum(simulator.calls) < 10


def test_the_state_is_kept_even_with_no_time_for_an_answer(fit, monkeypatch):
    monkeypatch.setattr(course, "GRACE_SECONDS", -1)
    stop = threading.Event()
    posterior = fit(shifted(), run(stop=stop, progress=lambda stage, done, total: done and stop.set()), tolerance=1e-5)
    assert posterior.shape == (1, 1)
    assert len(posterior.state["mark"]["search"]["distances"]) > 100
