"""Simulation-based calibration of sequential ABC.

Replicates cannot share a fit, since ABC would have to match them all at once, so each has its own.
"""

import numpy as np
import pytest
from scipy import stats

from ppl.inference.abc import sequential
from tests.inference.abc.doubles import Double, run
from tests.inference.calibration import LEVEL, p_value

REPLICATES = 250


def model(y, z):
    """One unknown is simulated with so much noise that its prior matters. The other has an ordinary likelihood."""
    simulator = Double([stats.norm()] * 2, lambda theta, noise: theta[:, :1] + 2 * noise, y)
    simulator.has_likelihood = True
    simulator.log_likelihood = lambda points, seed, numbers: log_likelihood(points, z)
    return simulator


def log_likelihood(points, z):
    return -(((z - points[:, 1]) / 0.2) ** 2) / 2


@pytest.fixture(scope="module")
def fits():
    generator, found = np.random.default_rng(2), []
    for seed, truth in enumerate(generator.normal(size=(REPLICATES, 2))):
        y, z = generator.normal(truth, [2, 0.2])
        posterior = sequential.fit(model(y, z), run(seed), simulations=8000)
        found.append((truth, z, posterior.draws["theta"][0], posterior.weights))
    return found


def calibration(fits, reweigh):
    ranks = []
    for truth, z, draws, weights in fits:
        below = np.average(draws < truth, axis=0, weights=reweigh(weights, draws, z))
        ranks.append((len(draws) * below + 0.5) / (len(draws) + 1))
    return p_value(np.array(ranks))


def test_the_truth_has_a_uniform_rank(fits):
    assert calibration(fits, lambda weights, draws, z: weights) > LEVEL


@pytest.mark.parametrize(
    "reweigh",
    [
        pytest.param(lambda weights, draws, z: np.ones(len(weights)), id="all"),
        pytest.param(
            lambda weights, draws, z: stats.norm.pdf(draws).prod(axis=1) * np.exp(log_likelihood(draws, z)),
            id="proposal",
        ),
    ],
)
def test_skipping_a_weight_is_seen(fits, reweigh):
    """Ranks cannot show a missing likelihood, or here a missing prior: closed forms test those."""
    assert calibration(fits, reweigh) < LEVEL
