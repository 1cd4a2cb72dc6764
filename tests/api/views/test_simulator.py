"""The view that ABC has of a model."""

import numpy as np
import pytest

import ppl
from ppl.inference.protocols import FAR

WALK = """
simulator walk(drift, steps) {
  x[0] = 0.0
  for t in range(steps) { x[t + 1] ~ Normal(x[t] + drift, 1) }
  return 2 * x[1:]
}
drift ~ Normal(0, 1)
"""
MODELS = {
    "one series": ("data y: real[T]\n" + WALK + "y ~ walk(drift, T)", [1.0, 2.5, np.nan, 4.0, 6.5]),
    "one for each town": (
        "data y: real[Town, T]\n" + WALK + "y[Town] ~ walk(drift, T)",
        [[1.0, 2.5, 3.0], [0.5, np.nan, 4.0]],
    ),
}


@pytest.mark.parametrize("target", ["native", "numpy"])
@pytest.mark.parametrize("name", MODELS)
def test_stopping_early_touches_only_simulations_that_end_too_far(name, target):
    source, y = MODELS[name]
    simulator, numbers = ppl.parse(source).given(y=y).simulator(target), np.arange(60)
    points = simulator.from_prior(1, numbers)
    whole, cut = (simulator.simulate(points, 1, numbers, give_up) for give_up in (np.inf, 6.0))
    is_far = np.linalg.norm(whole - simulator.observed, axis=1) > 6
    assert 5 < is_far.sum() < 55
    assert (cut[is_far] == FAR).all()
    assert (cut[~is_far] == whole[~is_far]).all()


def test_stopping_early_skips_the_rest_of_the_simulation():
    source = """
    data y: int[T] = [100, 100, 100]
    simulator failing(a, steps) {
      x[0] = 0
      for t in range(steps) { x[t + 1] ~ Poisson(a + x[t] - 1000 * t) }
      return x[1:]
    }
    a ~ Uniform(1, 2)
    y ~ failing(a, T)
    """
    simulator = ppl.parse(source).given().simulator()
    assert (simulator.simulate(np.array([[1.5]]), 1, np.arange(1), give_up=10) == FAR).all()
    assert simulator.why_rejected() is None
    assert np.isnan(simulator.simulate(np.array([[1.5]]), 1, np.arange(1))).all()


@pytest.mark.parametrize("method", ["abc", "abc-rejection"])
def test_a_simulator_beside_a_likelihood_and_a_factor(method):
    source = """
    data y: real = 1.0
    data z: real[N]
    simulator noisy(mu) { e ~ Normal(mu, 1); return e }
    mu ~ Normal(0, 1)
    y ~ noisy(mu)
    z ~ Normal(mu, 2)
    factor -(mu - 2)^2 / 8
    """
    fit = ppl.parse(source).given(z=[3.0, np.nan, 1.0]).fit(method, seed=1, tolerance=0.05, draws=4000)
    precision = 1 + 1 + 2 / 4 + 1 / 4
    assert fit.mean("mu") == pytest.approx((1 + 4 / 4 + 2 / 4) / precision, abs=0.04)
    assert fit["mu"].std() == pytest.approx(precision**-0.5, abs=0.04)
    assert fit["z"][..., 1].std() == pytest.approx((4 + 1 / precision) ** 0.5, rel=0.06)


def test_two_observed_simulators_both_count():
    source = """
    data a: real = 1.0
    data b: real = 2.0
    simulator noisy(mu) { e ~ Normal(mu, 1); return e }
    mu ~ Normal(0, 1)
    a ~ noisy(mu)
    b ~ noisy(mu)
    """
    fit = ppl.parse(source).given().fit(seed=1, tolerance=0.15)
    assert fit.mean("mu") == pytest.approx(1, abs=0.06)
    assert fit["mu"].std() == pytest.approx(3**-0.5, abs=0.05)
