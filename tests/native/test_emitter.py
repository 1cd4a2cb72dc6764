"""A costly primitive with many copies is called, which must change nothing but the length of the code."""

import numpy as np
import pytest

import ppl
from ppl.native import emitter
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
