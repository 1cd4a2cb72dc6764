"""A solution that dies away keeps its digits, so that it has a logarithm."""

import numpy as np
import pytest

import ppl

GUT = """fn gut(t, x, ka, ke) { return [-ka * x[0], ka * x[0] - ke * x[1]] }
ka ~ LogNormal(0, 1)
ke ~ LogNormal(-1, 1)
level = log(ode(gut, [300, 0], 0, [1, 12, 48], ka, ke)[:, 1])
"""


def test_no_dose_is_rejected_and_its_tail_has_the_right_logarithm():
    drawn = ppl.parse(GUT).given().simulate(2000, seed=1)
    ka, ke, times = drawn["ka"].reshape(-1, 1), drawn["ke"].reshape(-1, 1), np.array([1, 12, 48])
    truth = np.log(300 * ka * -np.expm1(-abs(ka - ke) * times) / abs(ka - ke)) - np.minimum(ka, ke) * times
    assert truth.min() < -100
    assert drawn["level"].reshape(-1, 3) == pytest.approx(truth, abs=2e-3)


@pytest.mark.parametrize(
    ("slope", "end"),
    [("-k if x > 0 else 0", 0), ("-k * sqrt(max(x, 0))", 0), ("k * (1 - exp(x))", 0), ("-k", -199)],
)
def test_a_decay_that_cannot_be_followed_is_let_go(slope, end):
    program = f"fn f(t, x, k) {{ return {slope} }}\nk ~ Uniform(1, 1.000000001)\nx = ode(f, 1.0, 0, [1, 200], k)"
    assert ppl.parse(program).given().simulate(500, seed=1)["x"][..., 1] == pytest.approx(end, abs=1e-5)
