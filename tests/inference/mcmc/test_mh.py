"""Adaptive Metropolis on targets with known moments."""

import numpy as np
from scipy.special import digamma, polygamma

from ppl.inference.mcmc import mh
from ppl.inference.protocols import Run
from tests.inference.densities import count_and_reading, gaussian, log_gamma
from tests.inference.mcmc.moments import worst_error

RUN = Run(seed=1, cores=2)


def test_correlated_and_badly_scaled():
    mean, sd = [1, 1e6, -3, 5], [1e-6, 1e6, 1, 1e3]
    fit = mh.fit(gaussian(mean, sd, 0.999), RUN)
    assert fit.problems == ()
    assert worst_error(fit.draws["x"], mean, sd) < 4


def test_skewed_target():
    shapes = np.array([0.5, 1, 10])
    fit = mh.fit(log_gamma(shapes), RUN, draws=10_000)
    assert worst_error(fit.draws["x"], digamma(shapes), polygamma(1, shapes) ** 0.5) < 4


def test_discrete_unknown():
    fit = mh.fit(count_and_reading(2.0), RUN, draws=10_000)
    assert fit.problems == ()
    assert fit.diagnostics["gradients"] == 0
    assert worst_error(fit.draws["x"], 2.0, np.sqrt([2.0, 3.0])) < 4


def test_an_integer_in_no_doubt_is_no_problem():
    fit = mh.fit(count_and_reading(1e-12), RUN)
    assert fit.problems == ()
    assert not fit.draws["x"][..., 0].any()


def test_thinning_is_counted():
    fit = mh.fit(gaussian([0], [1]), RUN, chains=2, draws=100, warmup=0, thin=7)
    assert fit.diagnostics["evaluations"] == 2 * (1 + 100 * 7)
