"""Tables of what depends on a count and on data."""

import numpy as np
from scipy import special, stats

import ppl
from ppl.evaluate.known import Known
from ppl.ir.expressions import Read, fresh
from ppl.ir.statements import loop_to
from ppl.library.special import lgamma
from ppl.passes.updates.lookups import MOST_VALUES, with_lookups


def test_the_value_is_the_same_inside_the_table_and_beyond_it():
    known, loop, count = Known({"y": np.array([3.5, 7.5])}), loop_to(2, "i"), fresh("count")
    found = with_lookups(lgamma(count + Read("y", (loop.symbol,))), count, (loop,), 2, known)
    assert len(found.arrays) == 2
    counts, passes = np.repeat([-1.0, 0, 5, MOST_VALUES - 1, MOST_VALUES, 1e6], 2), np.tile([0.0, 1], 6)
    expected = special.gammaln(counts + 3.5 + 4 * passes)
    np.testing.assert_allclose(known.at(found, {count: counts, loop.symbol: passes}), expected)


def test_an_n_mixture_agrees_with_a_sum_over_its_counts():
    source = """
    data y: int[Site, Visit]
    data rate: real[Site]
    p ~ Beta(2, 2)
    n[Site] ~ Poisson(rate)
    for i in Site { for j in Visit { y[i, j] ~ Binomial(n[i], p) } }
    """
    y, rate = np.array([[2, 4], [0, 1], [120, 131]]), np.array([8.0, 3, MOST_VALUES])
    p, n = np.linspace(0.3, 0.7, 201)[:, None, None], np.arange(500)
    joint = stats.poisson.pmf(n, rate[:, None]) * stats.binom.pmf(y.T[:, None, :, None], n, p).prod(axis=0)
    weights = stats.beta.pdf(p.ravel(), 2, 2) * joint.sum(axis=2).prod(axis=1)
    expected = np.average((joint * n).sum(axis=2) / joint.sum(axis=2), axis=0, weights=weights)
    fit = ppl.parse(source).given(y=y, rate=rate).fit(seed=1)
    np.testing.assert_allclose(fit.mean("n"), expected, atol=0.12, rtol=0.004)
