"""Ways to shorten the code, which must change nothing else."""

import numpy as np
import pytest

import ppl
from ppl.native import emitter
from ppl.native.derivative import with_gradient
from ppl.native.module import module_of

TEXT = """data y: int[N] = [0, 3, 1, 7, 2, 0, 12, 4, 5, 1, 9]
mean ~ Gamma(2, 1)
shape ~ Gamma(mean, 1)
for i in N { y[i] ~ NegativeBinomial(mean * exp(sin(i * shape)), shape + i) }
factor log_cdf(Normal(mean, shape), 1) + log_density(Beta(mean, shape), 0.3)"""


def test_calls_give_what_numpy_does(monkeypatch):
    monkeypatch.setattr(emitter, "MOST_INLINED", 4 * emitter.LIBM)
    model, points = ppl.parse(TEXT).given(), np.random.default_rng(1).normal(size=(5, 2))
    text = module_of(model.density().plan.log_density()).text
    assert '@"stirling_error of double"' in text
    assert '@"stirling_error of <8 x double>"' in text
    native, by_numpy = (model.density(target).value_and_gradient(points) for target in ("native", "numpy"))
    for found, wanted in zip(native, by_numpy, strict=True):
        assert np.isfinite(wanted).all()
        assert found == pytest.approx(wanted, rel=1e-10)


@pytest.mark.parametrize("rows", [3, 21])
def test_a_derivative_reuses_what_the_branches_of_its_value_computed(rows):
    text = """data x: real[N]
    a ~ Normal(0, 1)
    b ~ Normal(0, 1)
    for i in N { factor (tan(a * x[i]) * b if x[i] < b else atan(a + x[i]) * b) if x[i] > a else x[i] * a }"""
    model, points = ppl.parse(text).given(x=np.linspace(-1, 1, rows)), np.random.default_rng(1).normal(0, 0.5, (30, 2))
    code = module_of(with_gradient(model.density().plan.log_density())).text
    assert code.count("call  double @tan(") == (2 if rows > 8 else 1)  # whole vectors, and then the rest
    native, by_numpy = (model.density(target).value_and_gradient(points) for target in ("native", "numpy"))
    for found, wanted in zip(native, by_numpy, strict=True):
        assert found == pytest.approx(wanted, rel=1e-10)
