import math

import numpy as np
import pytest
from arviz_stats.base import array_stats

from ppl.inference.importance import effective_size, pareto_k


@pytest.mark.parametrize("count", [100, 1000, 4000])
@pytest.mark.parametrize("spread", [0.01, 1.0, 5.0])
def test_pareto_k_agrees_with_arviz(count, spread):
    log_ratios = np.random.default_rng(count).normal(-1000, spread, count)
    _, expected = array_stats.psislw(-log_ratios)  # it takes log-likelihoods, whose negatives are the log-ratios
    assert pareto_k(log_ratios) == pytest.approx(float(expected), abs=1e-8)


@pytest.mark.parametrize("shape", [0.2, 0.7, 1.5])
def test_pareto_k_finds_the_shape_of_pareto_ratios(shape):
    log_ratios = np.random.default_rng(1).exponential(shape, 1_000_000)
    assert pareto_k(log_ratios) == pytest.approx(shape, abs=4 * (1 + shape) / math.sqrt(3000))


def test_pareto_k_where_there_is_no_tail_to_fit():
    assert pareto_k(np.zeros(1000)) == -math.inf
    assert pareto_k(np.arange(10.0)) == math.inf
    assert pareto_k(np.full(1000, -math.inf)) == math.inf
    assert pareto_k(1000 * np.arange(1000.0)) == math.inf


def test_effective_size():
    assert effective_size(np.full(50, 1e4)) == pytest.approx(50)
    assert effective_size(np.array([0, math.log(3), -math.inf])) == pytest.approx(16 / 10)
    assert effective_size(np.full(3, -math.inf)) == 0
