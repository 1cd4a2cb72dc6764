"""Arrays with empty cells, and other unknowns that are drawn afterwards."""

import numpy as np
import pytest
from scipy import optimize, stats

from tests.inference.point.test_estimates import fit


@pytest.mark.parametrize("method", ["map", "mle", "em"])
def test_a_predictor_with_an_empty_cell(method):
    text = """data x: real[N] = [1, 2, 4, 7]
    data y: real[N] = [2.2, 3.9, 8.1, 5]
    m ~ Flat()
    b ~ Flat()
    x[N] ~ Normal(m, 1)
    y ~ Normal(b * x, 1)"""

    def loss(unknowns):
        m, b, gap = unknowns
        x = np.array([1, 2, 4, gap])
        return -stats.norm.logpdf([*x, 2.2, 3.9, 8.1, 5], [m, m, m, m, *(b * x)]).sum()

    found, best = fit(text, method, {"x": [1, 2, 4, None]}), optimize.minimize(loss, [2, 2, 2])
    assert [found.mean("m"), found.mean("b"), found.mean("x")[3]] == pytest.approx(best.x, abs=1e-4)
    assert found.diagnostics["log_density"] == pytest.approx(-best.fun)


def test_a_label_with_an_empty_cell():
    text = """data ill: bool[N]
    data y: real[N] = [2, 2, 0, 3]
    p ~ Beta(2, 2)
    ill[N] ~ Bernoulli(p)
    y ~ Normal(2 * ill, 1)"""
    assert fit(text, "map", {"ill": [True, True, False, None]}).mean("p") == pytest.approx(4 / 6)


@pytest.mark.parametrize(("method", "scale"), [("map", "s ~ HalfNormal(1)"), ("laplace", "s = 1")])
def test_what_is_drawn_afterwards_has_its_exact_mean(method, scale):
    text = f"data y: real[N]\nm ~ Flat()\n{scale}\ny[N] ~ Normal(m, s)\nnext ~ Normal(2 * m, s)"
    found = fit(text, method, {"y": [1, None, 3, 5]})
    assert [found.mean("next"), *found.mean("y")] == pytest.approx([6, 1, 3, 3, 5])
    assert found.summary()["y[1]"]["mean"] == pytest.approx(3)
