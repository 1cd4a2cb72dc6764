"""The benchmark's exact draws, against the prior weighed by each task's likelihood."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.sbibm import TASKS, accuracy


def two_moons_likelihood(theta, x):
    across = x[0] - 0.25 + np.abs(theta.sum(axis=1)) / 2**0.5
    radius = np.hypot(across, x[1] - (theta[:, 1] - theta[:, 0]) / 2**0.5)
    return (across > 0) * stats.norm.pdf(radius, 0.1, 0.01) / radius


def slcp_likelihood(theta, x):
    sds, rho = theta[:, 2:4] ** 2, np.tanh(theta[:, 4:])
    first, second = ((x[:, axis] - theta[:, axis, None]) / sds[:, axis, None] for axis in (0, 1))
    densities = stats.norm.pdf(first) * stats.norm.pdf(second, rho * first, np.sqrt(1 - rho**2))
    return densities.prod(axis=1) / sds.prod(axis=1) ** len(x)


@pytest.mark.parametrize(
    ("name", "likelihood", "x", "size"),
    [
        ("two-moons", two_moons_likelihood, [-0.6, 0.2], 2),
        ("two-moons", two_moons_likelihood, [0.3, 0.1], 2),  # the fold cuts the crescent
        ("slcp", slcp_likelihood, [[2.4, -1], [-1.5, -3.5], [4, 1.5], [0.5, 2]], 5),
    ],
)
def test_the_reference_is_the_posterior(name, likelihood, x, size):
    task, x, generator = TASKS[name], np.array(x), np.random.default_rng(1)
    prior = generator.uniform(-task.bound, task.bound, (600_000, size))
    weights = likelihood(prior, x)
    weights /= weights.sum()

    def statistics(theta):
        return np.hstack([theta, np.abs(theta), theta * np.roll(theta, 1, axis=1)])

    exact = statistics(task.reference(x, 50_000, generator))
    gaps = statistics(prior) - exact.mean(axis=0)
    errors = np.sqrt(weights**2 @ gaps**2 + exact.var(axis=0) / len(exact))
    assert np.abs(weights @ gaps / errors).max() < 4


def test_the_classifier_finds_the_best_accuracy_and_heeds_weights():
    reference, draws = np.random.default_rng(1).normal([[[0]], [[1]]], 1, (2, 4000, 1))
    assert accuracy(reference, draws, np.ones(4000), folds=1) == pytest.approx(stats.norm.cdf(0.5), abs=0.03)
    assert accuracy(reference, draws, np.exp(-draws[:, 0]), folds=1) == pytest.approx(0.5, abs=0.05)
