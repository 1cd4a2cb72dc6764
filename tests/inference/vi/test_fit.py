import json
import math

import numpy as np
import pytest

from ppl.errors import Error, InferenceError, OptionError
from ppl.inference.protocols import Run
from ppl.inference.vi import search
from ppl.inference.vi.fit import fit
from ppl.inference.vi.stochastic.starts import Division
from tests.inference.densities import Target, funnel, gaussian, log_gamma, two_modes, walled, with_precision

all_families = pytest.mark.parametrize("family", ["mean-field", "low-rank", "full-rank"])
seeds = pytest.mark.parametrize("seed", [1, 2, 3])
MANY = 40_000


def assert_moments(posterior, mean, sd, slack=0.0):
    scores = (posterior.draws["x"][0] - mean) / sd
    error = 4 / math.sqrt(len(scores)) + slack
    assert scores.mean(axis=0) == pytest.approx(0, abs=error)
    assert scores.std(axis=0) == pytest.approx(1, abs=error)


def assert_problem(posterior, *words):
    assert any(all(word in problem for word in words) for problem in posterior.problems), posterior.problems


@seeds
@pytest.mark.parametrize("correlation", [0.0, 0.9, 0.999999])
def test_full_rank_recovers_a_gaussian_at_any_scale(seed, correlation):
    mean, sd = np.array([3.0, -5e6, 40.0]), np.array([1e-6, 1e6, 1.0])
    posterior = fit(gaussian(mean, sd, correlation), Run(seed, 1), draws=MANY)
    covariance = (correlation + (1 - correlation) * np.eye(3)) * np.outer(sd, sd)
    assert posterior.diagnostics["family"] == "full-rank"
    assert posterior.diagnostics["elbo"] == pytest.approx(np.linalg.slogdet(2 * np.pi * covariance)[1] / 2, abs=1e-3)
    assert posterior.diagnostics["ess"] > 3999
    assert posterior.problems == ()
    assert_moments(posterior, mean, sd)


@seeds
@pytest.mark.parametrize("correlation", [0.7, 0.99999])
def test_mean_field_finds_the_conditional_spread_and_says_so(seed, correlation):
    mean, sd, factor = np.array([100.0, -1.0]), np.array([10.0, 0.01]), (1 - correlation**2) ** -0.5
    posterior = fit(gaussian(mean, sd, correlation), Run(seed, 1), family="mean-field", draws=MANY)
    assert_moments(posterior, mean, sd / factor)
    assert_problem(posterior, "understates", f"{factor:.1f}", "`full-rank`", "target.pml:1:1")


@seeds
@all_families
def test_a_skewed_target_has_its_known_optimum(seed, family):
    shapes = np.array([3.0, 10.0, 200.0])
    posterior = fit(log_gamma(shapes), Run(seed, 1), family=family, draws=MANY)
    assert_moments(posterior, np.log(shapes) - 1 / (2 * shapes), shapes**-0.5, slack=0.02)
    assert posterior.problems == ()


def test_many_unknowns_take_low_rank_and_refuse_full_rank():
    target = log_gamma(np.full(1001, 1000.0))
    posterior = fit(target, Run(1, 1), draws=10)
    assert (posterior.diagnostics["family"], posterior.problems) == ("low-rank", ())
    with pytest.raises(OptionError, match="low-rank"):
        fit(target, Run(1, 1), family="full-rank")


@seeds
@all_families
@pytest.mark.parametrize("size", [2, 10])
def test_a_funnel_is_flagged(seed, family, size):
    posterior = fit(funnel(size), Run(seed, 1), family=family)
    best_sd = (1 / 9 + (size - 1) / 2) ** -0.5
    assert posterior.draws["x"][0, :, 0].std() == pytest.approx(best_sd, rel=0.15)
    assert_problem(posterior, "is poor", "`x[0]`")


@seeds
@all_families
@pytest.mark.parametrize("precision", [[[1, 0], [0, 0]], [[1, 1], [1, 1]]])
def test_an_improper_posterior_is_flagged(seed, family, precision):
    posterior = fit(with_precision([0, 0], precision), Run(seed, 1), family=family)
    assert len(posterior.problems) == 1
    assert_problem(posterior, "improper", "`x[1]`" if precision[1][1] == 0 else "`x[")


@seeds
def test_the_heavier_mode_is_kept_and_a_rival_is_flagged(seed):
    rivalled, alone = fit(two_modes(1.0), Run(seed, 1)), fit(two_modes(-8.0), Run(seed, 1))
    assert_moments(rivalled, 1.0, 0.05)
    assert_problem(rivalled, "different modes", "`x[0]`")
    assert_moments(alone, -1.0, 0.05)
    assert alone.problems == ()


@all_families
def test_draws_of_zero_density_are_replaced_and_reported(family):
    posterior = fit(walled(2, -1.0), Run(1, 1), family=family, draws=MANY)
    assert posterior.draws["x"][0, :, 1].min() > -1
    assert_moments(posterior, np.array([0, 0.28760]), np.array([1, 0.79353]))  # a normal cut off at -1
    assert_problem(posterior, "16%", "density is zero", "`x[1]`", "small")


def test_a_jump_that_no_gradient_shows_is_flagged():
    assert_problem(fit(walled(2, 0.0, drop=3.0), Run(1, 1)), "is off", "`x[1]`")


@pytest.fixture
def no_second_try(monkeypatch):
    def refuse(*_, **__):
        raise InferenceError("no-room", "no room")

    monkeypatch.setattr(Division, "of", refuse)


def test_an_optimiser_that_is_cut_short_is_flagged(monkeypatch, no_second_try):
    monkeypatch.setattr(search, "ROUNDS", 1)
    monkeypatch.setattr(search, "STEPS", 1)
    assert_problem(fit(funnel(10), Run(1, 1)), "did not converge", "`x[")


def test_fresh_draws_take_over_from_frozen_ones_that_are_overfitted(monkeypatch):
    monkeypatch.setattr(search, "CHEAP_WORK", 0)
    monkeypatch.setattr(search, "MOST_WORK", 0)
    target = log_gamma(np.full(20, 0.3))
    target.origin = np.zeros(20)
    posterior = fit(target, Run(1, 1), draws=MANY)
    assert not any("fresh ones moved" in problem for problem in posterior.problems)
    assert_moments(posterior, math.log(0.3) - 1 / 0.6, 0.3**-0.5, slack=0.12)


def test_low_rank_holds_a_common_factor_of_many_unknowns():
    sd = np.geomspace(1e-2, 1e2, 80)
    posterior = fit(gaussian(np.arange(80.0), sd, 0.9), Run(1, 1), family="low-rank")
    assert_moments(posterior, np.arange(80.0), sd, slack=0.05)
    assert np.corrcoef(posterior.draws["x"][0, :, :2].T)[0, 1] == pytest.approx(0.9, abs=0.02)
    assert posterior.problems == ()


def test_too_few_base_draws_are_flagged(monkeypatch, no_second_try):
    monkeypatch.setattr(search, "CHEAP_WORK", 0)
    monkeypatch.setattr(search, "MOST_WORK", 0)
    assert_problem(fit(log_gamma(np.full(20, 0.3)), Run(1, 1)), "fresh ones moved")


@all_families
def test_one_seed_gives_one_result_on_any_number_of_cores(family):
    target = funnel(3, 1.0)
    target.cost = 1e5  # so that the points are shared among threads
    one, three, other = (fit(target, run, family=family) for run in (Run(1, 1), Run(1, 3), Run(2, 1)))
    assert np.array_equal(one.draws["x"], three.draws["x"])
    assert one.diagnostics == three.diagnostics
    assert not np.array_equal(one.draws["x"], other.draws["x"])


@pytest.mark.parametrize(("draws", "count"), [(None, 4000), (1, 1), (4001, 4001)])
def test_draws_are_exact_and_do_not_change_the_verdict(draws, count):
    posterior = fit(log_gamma([5.0, 5.0]), Run(1, 1), draws=draws)
    assert posterior.draws["x"].shape == (1, count, 2)
    assert json.loads(json.dumps(posterior.diagnostics)) == fit(log_gamma([5.0, 5.0]), Run(1, 1)).diagnostics
    assert posterior.log_evidence is None


def test_too_many_draws_are_refused():
    with pytest.raises(Error, match="memory-limit"):
        fit(log_gamma([5.0]), Run(1, 1), draws=10**13)


def stopped_at(stage):
    run = Run(1, 1, lambda now, done, total: run.stop.set() if now == stage else None)
    return run


@pytest.mark.parametrize("stage", ["optimising", "drawing"])
def test_a_stopped_run_returns_the_approximation_so_far(stage):
    posterior = fit(log_gamma([3.0, 5.0]), stopped_at(stage))
    assert posterior.interrupted
    assert_problem(posterior, "stopped early")
    assert_moments(posterior, np.log([3, 5]), np.array([3, 5]) ** -0.5, slack=0.5)


def test_a_run_stopped_before_any_approximation_raises():
    with pytest.raises(InferenceError, match="interrupted"):
        fit(log_gamma([3.0]), stopped_at("finding a start"))


def _separable(x, gradient, constants):
    value, gradient[0], gradient[1] = 0.0, 0.0, 0.0
    for predictor in constants:
        sign = math.copysign(1.0, predictor)
        margin = sign * (x[0] + x[1] * predictor)
        value += min(margin, 0.0) - math.log1p(math.exp(-abs(margin)))
        gradient[0] += sign / (1 + math.exp(margin))
        gradient[1] += sign * predictor / (1 + math.exp(margin))
    return value


@all_families
def test_separable_classes_under_flat_priors_are_flagged_without_a_long_search(family):
    posterior = fit(Target(_separable, 2, [-2.0, -1.0, 1.0, 3.0]), Run(1, 1), family=family)
    assert_problem(posterior, "improper")
    assert posterior.diagnostics["iterations"] < 100


@seeds
@all_families
def test_a_mildly_skewed_target_is_not_condemned_by_pareto_k_alone(seed, family):
    posterior = fit(log_gamma([1.0]), Run(seed, 1), family=family)
    assert posterior.diagnostics["pareto_k"] > 0.7
    assert posterior.problems == ()
