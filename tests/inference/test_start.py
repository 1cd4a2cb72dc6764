"""The search for starts."""

import numpy as np
import pytest

import ppl
from ppl.errors import ModelError
from ppl.inference.protocols import Run
from ppl.inference.start import find_starts
from tests.inference.densities import funnel, gaussian, two_modes, walled


@pytest.mark.parametrize("seed", range(5))
def test_a_far_and_badly_scaled_mode_is_reached(seed):
    mean, sd = np.array([1e3, -1e6, 3]), np.array([1e-6, 1e5, 1])
    starts = find_starts(gaussian(mean, sd), Run(seed, 1), 4)
    assert np.abs((starts.points - mean) / sd).max() < 6
    assert np.abs(np.log(starts.scale / sd)).max() < 1
    assert (starts.points.std(axis=0) > 0.1 * sd).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_funnel_is_not_followed_down(seed):
    """Its mode is at x[0] = -441."""
    assert find_starts(funnel(99), Run(seed, 1), 4).points[:, 0].min() > -20


@pytest.mark.parametrize(("log_ratio", "signs"), [(0, {-1, 1}), (40, {1}), (-40, {-1})])
def test_every_mode_that_matters_gets_a_start(log_ratio, signs):
    assert set(np.sign(find_starts(two_modes(log_ratio), Run(1, 1), 2).points[:, 0])) == signs


def test_the_prior_finds_a_far_support():
    target = walled(1, wall=1e6, prior=lambda generator, count: generator.normal(1e6, 1, (count, 1)))
    assert (find_starts(target, Run(1, 1), 4).points > 1e6).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_mode_far_from_the_origin_is_not_lost_in_silence(seed):
    """Over half of the mass is at 100, and every climb from near the origin ends at -10."""
    source = "x ~ Normal(50, 60); factor log_density(Mixture([0.5, 0.5], Normal([-10, 100], 1)), x)"
    fit = ppl.parse(source).given().fit(seed=seed)
    assert any("modes" in problem for problem in fit.problems)


def test_no_valid_start():
    with pytest.raises(ModelError, match="zero-density"):
        find_starts(walled(1, wall=np.inf), Run(1, 1), 4)
