"""Loops whose lengths differ from lane to lane, and runs that fail beside runs that do not."""

import numpy as np
import pytest

import ppl
from ppl.evaluate import lanes
from ppl.evaluate.machine import at_points
from ppl.ir.expressions import Read, Reduce, fresh

start, stop, k = map(fresh, ("start", "stop", "k"))


@pytest.mark.parametrize("few", [0, lanes.FEW_LANES], ids=["a pass at a time", "all at once"])
@pytest.mark.parametrize("operation", ["sum", "peak", "argmax"])
def test_ragged_reductions(monkeypatch, few, operation):
    monkeypatch.setattr(lanes, "FEW_LANES", few)
    values, ends = np.array([1, 5, -np.inf, 5, 2, np.nan, 9, np.nan]), np.triu_indices(9, 1)
    expected = [
        {"sum": values[a:b].sum(), "peak": values[a:b].max(), "argmax": a + values[a:b].argmax()}[operation]
        for a, b in zip(*ends, strict=True)
    ]
    reduction = Reduce(operation, k, start, stop, Read("values", (k,)))
    found = at_points(reduction, {start: 1.0 * ends[0], stop: 1.0 * ends[1]}, {"values": values})
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("target", ["numpy", "native"])
def test_a_failed_run_leaves_its_neighbours_alone(target):
    text = "data y: real[N]\ns ~ Flat()\nfor n in N { y[n] ~ Normal(0, s + n) }"
    view, y, s = ppl.parse(text).given(y=np.arange(9.0)).density(target), np.arange(9), np.array([[1.0], [-4], [2]])
    values, slopes = view.value_and_gradient(s)
    sigma = s[::2] + y
    np.testing.assert_allclose(values[::2], (-0.5 * (y / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))).sum(1))
    np.testing.assert_allclose(slopes[::2, 0], (y**2 / sigma**3 - 1 / sigma).sum(1))
    assert values[1] == -np.inf
    [(error, count)] = view.faults.errors()
    assert (count, error.message) == (1, "`sigma` of `Normal` must be positive, but is -4")
