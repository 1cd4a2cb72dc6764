"""The forward algorithm, where probabilities are safe and where only logs will do."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_expit, logsumexp

import ppl

SWITCH = """
data y: real[T]
a ~ Normal(0, 1)
P = [[a, 0], [-a, 0]]
z[0] ~ Categorical([0.5, 0.5])
for t in range(1, T) { z[t] ~ Categorical(logit=P[z[t - 1]]) }
y ~ Normal(60 * z, 1)
"""
Y = np.array([0.0, 0.5, 60, 59, 61, 0, 30])


def by_enumeration(a):
    moves = log_expit(np.array([[a, -a], [-a, a]]))
    paths = np.array(list(itertools.product([0, 1], repeat=len(Y))))
    each = moves[paths[:, :-1], paths[:, 1:]].sum(axis=1) + stats.norm.logpdf(Y, 60 * paths).sum(axis=1)
    return logsumexp(each) + np.log(0.5) + stats.norm.logpdf(a)


@pytest.mark.parametrize("target", ["native", "numpy"])
def test_a_state_whose_probability_underflows_still_counts(target):
    """At a = 3000 it is cheaper to misread a value by 60 sds than to change state."""
    points = np.array([0.3, 199, 201, -199, 900, 3000])
    values, slopes = ppl.parse(SWITCH).given(y=Y).density(target).value_and_gradient(points[:, None])
    assert values == pytest.approx([by_enumeration(a) for a in points], rel=1e-12)
    assert slopes[:, 0] == pytest.approx([(by_enumeration(a + 1e-3) - by_enumeration(a - 1e-3)) / 2e-3 for a in points])
