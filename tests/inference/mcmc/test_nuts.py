"""NUTS on targets with known moments."""

import numpy as np
import pytest
from scipy.special import digamma, polygamma
from scipy.stats import norm

from ppl.errors import Error, OptionError
from ppl.inference.mcmc import nuts
from ppl.inference.protocols import Run
from tests.inference.densities import funnel, gaussian, log_gamma, two_modes, walled
from tests.inference.mcmc.moments import worst_error

RUN = Run(seed=1, cores=2)


@pytest.mark.parametrize(
    ("mean", "sd", "correlation"),
    [
        ([3.0], [2.0], 0),
        ([1, 1e6, -3, 5], [1e-6, 1e6, 1, 1e3], 0),
        ([1, 1e6, -3, 5], [1e-6, 1e6, 1, 1e3], 0.999),
        ([1e4] * 30, np.logspace(-2, 2, 30), 0.95),
        ([0] * 150, [1] * 150, 0.5),
    ],
)
def test_gaussians(mean, sd, correlation):
    fit = nuts.fit(gaussian(mean, sd, correlation), RUN)
    assert fit.problems == ()
    assert worst_error(fit.draws["x"], mean, sd) < 4.5
    assert fit.diagnostics["gradients"] < 80 * fit.diagnostics["ess"]


@pytest.mark.parametrize("target_accept", [0.4, 0.8])
def test_skewed_target(target_accept):
    """At the lower rate, most trajectories hold a step that was cut into shorter ones."""
    shapes = np.array([0.5, 1, 10])
    fit = nuts.fit(log_gamma(shapes), RUN, draws=40_000, target_accept=target_accept)
    assert worst_error(fit.draws["x"], digamma(shapes), polygamma(1, shapes) ** 0.5) < 4


def test_the_neck_of_a_funnel_is_reached():
    fit = nuts.fit(funnel(2), RUN, draws=20_000)
    assert worst_error(fit.draws["x"][..., :1], 0, 3) < 4


def test_a_jump_in_the_density_is_crossed():
    below = nuts.fit(walled(2, wall=1.0, drop=4.0), RUN, draws=2000).draws["x"][..., 1:] < 1
    share = norm.cdf(1) / (norm.cdf(1) + np.exp(4) * norm.sf(1))
    assert worst_error(below, share, (share * (1 - share)) ** 0.5) < 4


def test_a_poor_mode_is_avoided():
    fit = nuts.fit(two_modes(40), RUN)
    assert fit.problems == ()
    assert fit.draws["x"].min() > 0


def test_metrics():
    correlated, independent = gaussian([0] * 3, [1] * 3, 0.99), log_gamma([5] * 6)
    forced = nuts.fit(correlated, RUN, metric="diagonal", draws=500).diagnostics
    chosen = nuts.fit(correlated, RUN, draws=500).diagnostics
    assert forced["metric"] == "diagonal" != chosen["metric"]
    assert chosen["ess"] / chosen["gradients"] > 5 * forced["ess"] / forced["gradients"]
    assert nuts.fit(independent, RUN).diagnostics["metric"] == "diagonal"
    assert nuts.fit(independent, RUN, metric="dense").diagnostics["metric"] == "dense"


def test_statistics():
    target = gaussian([0, 0], [1, 5])
    fit = nuts.fit(target, RUN, target_accept=0.95)
    statistics = fit.statistics
    np.testing.assert_allclose(statistics["lp"][0], target.log_density(fit.draws["x"][0]))
    assert (statistics["energy"] + statistics["lp"]).mean() == pytest.approx(1, abs=0.1)
    assert statistics["acceptance_rate"].mean() == pytest.approx(0.95, abs=0.03)
    assert statistics["n_steps"].sum() < fit.diagnostics["gradients"] < 1.5 * statistics["n_steps"].sum()


@pytest.mark.parametrize("options", [{"target_accept": 1.0}, {"max_depth": 21}])
def test_bad_options(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        nuts.fit(gaussian([0], [1]), RUN, **options)


def test_limits():
    with pytest.raises(OptionError, match="1,000"):
        nuts.fit(log_gamma([1] * 1001), RUN, metric="dense")
    with pytest.raises(Error, match="memory-limit"):
        nuts.fit(gaussian([0], [1]), RUN, draws=10**13)
