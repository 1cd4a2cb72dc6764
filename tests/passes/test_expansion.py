"""Vectors of data with empty cells."""

import numpy as np
import pytest

import ppl

COUNTS = "data y: int[N, K]\np ~ Dirichlet(ones(K))\nfor i in N { y[i] ~ Multinomial(6, p) }"


@pytest.mark.parametrize("method", ["exact", "nuts"])
def test_a_wholly_empty_row_of_counts_is_a_prediction(method):
    model = ppl.parse(COUNTS).given(y=[[1, 2, 3], [np.nan] * 3, [0, 1, 5]])
    fit, mean = model.fit(method, seed=1), np.array([2, 4, 9]) / 15
    np.testing.assert_allclose(fit.mean("p"), mean, atol=1e-12 if method == "exact" else 0.01)
    rows = fit["y"].reshape(-1, 3, 3)
    assert (rows[:, 0] == [1, 2, 3]).all()
    assert (rows.sum(axis=2) == 6).all()
    np.testing.assert_allclose(rows[:, 1].mean(axis=0), 6 * mean, atol=0.1)
