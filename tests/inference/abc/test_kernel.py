"""The proposal's draws and its density are of one distribution."""

import numpy as np
import pytest

from ppl.inference.abc.kernel import mixture_round


def mixture_of(points):
    return mixture_round(points, np.full(len(points), 1 / len(points)), np.full(len(points), -20.0))


@pytest.mark.parametrize("on_simplex", [False, True])
def test_importance_sampling_measures_a_box(on_simplex):
    generator = np.random.default_rng(1)
    points = generator.dirichlet([4, 4, 4], 400)
    mixture = mixture_of(points if on_simplex else points[:, :2])
    drawn = mixture.draw(20_000, generator)
    densities = np.exp(mixture.log_density(drawn, np.full(len(drawn), -np.inf))) / (1 - mixture.prior_share)
    ratios = np.all(np.abs(drawn[:, :2] - 0.3) < 0.1, axis=1) / densities
    assert abs(ratios.mean() - 0.2**2) < 4 * ratios.std() / len(ratios) ** 0.5
    assert not on_simplex or np.allclose(drawn.sum(axis=1), 1, rtol=0, atol=1e-12)


def test_distant_modes_get_their_own_shapes():
    generator = np.random.default_rng(1)
    points = generator.normal(size=(400, 2)) + 1000 * generator.choice([-1, 1], (400, 1))
    drawn = mixture_of(points).draw(5000, generator)
    assert np.mean(np.all(np.abs(np.abs(drawn) - 1000) < 8, axis=1)) > 0.7  # one normal over both: under 1%


def test_too_few_particles_give_no_proposal():
    assert mixture_of(np.random.default_rng(1).normal(size=(5, 2))) is None
    assert mixture_of(np.ones((256, 2))) is None
