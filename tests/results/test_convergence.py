"""R-hat and effective sample sizes, against ArviZ's."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

from ppl.results.convergence import convergence


def autoregression(memory, chains=4, length=500, seed=0):
    values = np.random.default_rng(seed).normal(size=(chains, length, 3))
    for step in range(1, length):
        values[:, step] += memory * values[:, step - 1]
    return values


CASES = {
    "independent": autoregression(0),
    "sticky": autoregression(0.97),
    "antithetic": autoregression(-0.6),
    "odd length": autoregression(0.5, length=301),
    "ties": np.round(autoregression(0.7)),
    "heavy tails": autoregression(0.3) / autoregression(0.3, seed=1),
    "apart": autoregression(0.2) + np.arange(4)[:, None, None],
    "unequal spread": autoregression(0.2) * np.arange(1, 5)[:, None, None],
    "far from zero": 1e6 + 1e-3 * autoregression(0.5),
    "short": autoregression(0.1, length=12),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_arviz(name):
    draws, axes = CASES[name], {"chain_axis": 0, "draw_axis": 1}
    found = convergence(draws)
    np.testing.assert_allclose(found.rhat, array_stats.rhat(draws, **axes), rtol=1e-4)
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(draws, **axes), rtol=1e-3)
    np.testing.assert_allclose(
        found.ess_tail, array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes), rtol=1e-3
    )
    np.testing.assert_allclose(found.mcse_mean, array_stats.mcse(draws, **axes), rtol=1e-3)


def test_columns_that_cannot_be_judged_are_nan():
    draws = autoregression(0)
    draws[:, :, 0], draws[1, 7, 2] = 3.0, np.inf
    assert np.isnan(convergence(draws).rhat).tolist() == [True, False, True]
    assert np.isnan(convergence(draws[:, :3]).ess_bulk).all()


def test_chains_stuck_at_different_values_do_not_pass():
    found = convergence(np.arange(4.0)[:, None, None] + np.zeros((4, 100, 1)))
    assert found.rhat[0] > 10
    assert found.ess_bulk[0] < 10


def test_one_chain_is_judged_by_its_halves():
    drifting = autoregression(0, chains=1) + np.linspace(0, 3, 500)[:, None]
    assert (convergence(drifting).rhat > 1.2).all()
