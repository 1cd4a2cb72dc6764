"""Our binomial sampler, on each side of every switch between its methods."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.native.binomial import TABLE_SIZE

CASES = [
    *[(1, 0.3), (5, 0.5), (19, 0.5), (20, 0.5), (21, 0.51), (40, 0.76), (100, 0.099), (100, 0.1), (763, 0.31)],
    *[(763, 0.999), (10_000, 1e-5), (10_000, 0.001), (TABLE_SIZE - 1, 0.5), (TABLE_SIZE, 0.5), (10**9, 1e-8)],
]
PROGRAM = ppl.parse("data n: int[N]; data p: real[N]; k ~ Binomial(n, p)")


@pytest.fixture(scope="module")
def draws():
    n, p = zip(*CASES, strict=True)
    return PROGRAM.given(n=n, p=p).simulate(400_000, seed=1)["k"]


@pytest.mark.parametrize("case", range(len(CASES)))
def test_the_counts_follow_the_law(draws, case):
    law = stats.binom(*CASES[case])
    lowest, highest = law.ppf([1e-4, 1 - 1e-4]).astype(int)
    seen = np.bincount(np.clip(draws[:, case], lowest, highest) - lowest, minlength=highest - lowest + 1)
    expected = np.diff([0, *law.cdf(np.arange(lowest, highest)), 1]) * len(draws)
    assert stats.chisquare(seen, expected).pvalue > 1e-4


def test_certain_outcomes():
    k = PROGRAM.given(n=[0, 0, 7, 7, 5000], p=[0.4, 1, 0, 1, 1]).simulate(100, seed=1)["k"]
    assert (k == [0, 0, 0, 7, 5000]).all()
