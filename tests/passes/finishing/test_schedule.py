"""Recursions that feed back the data that they draw."""

import numpy as np
import pytest
from scipy import stats

import ppl

MOVING_AVERAGE = {
    "one series": """
        data y: real[T]
        expected[0] = 0.0
        error[0] = y[0] - expected[0]
        for t in range(1, T) { expected[t] = 0.8 * error[t - 1]; error[t] = y[t] - expected[t] }
        y ~ Normal(expected, 1)""",
    "a vector at each time": """
        data y: real[T, S]
        expected[0] = 0.0 * ones(S)
        error[0] = y[0] - expected[0]
        for t in range(1, T) { expected[t] = 0.8 * error[t - 1]; error[t] = y[t] - expected[t] }
        y ~ Normal(expected, 1)""",
}


@pytest.mark.parametrize("target", ["native", "numpy"])
@pytest.mark.parametrize(("name", "shape"), [("one series", (4,)), ("a vector at each time", (4, 3))])
def test_a_first_element_that_reads_the_data_joins_the_scan(name, shape, target):
    y = np.random.default_rng(0).normal(size=shape)
    model = ppl.parse(MOVING_AVERAGE[name]).given(y=y)
    covariance = np.diag([1, 1.64, 1.64, 1.64]) + 0.8 * (np.eye(4, k=1) + np.eye(4, k=-1))
    assert model.log_joint({}, target=target) == pytest.approx(
        np.sum(stats.multivariate_normal.logpdf(y.T, cov=covariance))
    )
    simulated = model.simulate(20_000, seed=1, target=target)["y"].reshape(20_000, 4, -1)[:, :, 0]
    assert np.cov(simulated.T) == pytest.approx(covariance, abs=0.06)


@pytest.mark.parametrize("prior", ["mu ~ Normal(mean(y), 1); y ~ Normal(mu, 1)", "y ~ Normal(mean(y), 1)"])
def test_data_that_depend_on_themselves_are_refused_with_the_cure(prior):
    with pytest.raises(ppl.ModelError, match="data centre = mean"):
        ppl.parse("data y: real[N] = [1, 2, 3]\n" + prior).given()
