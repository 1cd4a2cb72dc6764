"""The directions that a window of fewer draws than unknowns is found to have."""

import numpy as np
import pytest

from ppl.inference.kernels.chains import Draws, Metric
from ppl.inference.mcmc.metric import with_directions


def metric_of(points, gradients):
    window = Draws(points.reshape(4, 60, -1), np.zeros((4, 60)), np.zeros(0), gradients.reshape(4, 60, -1))
    return with_directions(window, Metric(np.ones(points.shape[1])), step_work=1e9)


def test_a_round_posterior_that_is_not_gaussian_has_none():
    points = np.random.default_rng(0).laplace(size=(240, 300)) / 2**0.5
    assert metric_of(points, -(2**0.5) * np.sign(points)).form == "diagonal"


def test_its_one_wide_direction_is_still_found():
    white, axis = np.random.default_rng(0).laplace(size=(240, 300)) / 2**0.5, np.full(300, 300**-0.5)
    slopes = -(2**0.5) * np.sign(white)
    metric = metric_of(white + 29 * np.outer(white @ axis, axis), slopes - 29 / 30 * np.outer(slopes @ axis, axis))
    assert abs(metric.directions[0] @ axis) == pytest.approx(1, abs=0.05)
    assert np.linalg.norm(metric.stretch(axis[None])) > 5
