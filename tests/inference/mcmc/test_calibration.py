"""Both samplers are calibrated on bounded unknowns, and the test can tell when they are not."""

import pytest

from ppl.library import transforms
from tests.inference.calibration import miscalibrated

BOUNDS = """
dim R = 40
data y: real[R]
data k: int[R]
data z: real[R]
for r in R {
  rate[r] ~ Gamma(2, 1)
  y[r] ~ Exponential(rate[r])
  share[r] ~ Beta(2, 6)
  k[r] ~ Binomial(3, share[r])
  width[r] ~ LogNormal(0, 1)
  inside[r] ~ Uniform(0, width[r])
  z[r] ~ Normal(inside[r], 2)
}
"""
NAMES = ["rate", "share", "width", "inside"]
both = pytest.mark.parametrize(("method", "options"), [("nuts", {"max_depth": 5}), ("mh", {"thin": 150})])


def failures(method, options, rounds):
    return miscalibrated(BOUNDS, "ykz", NAMES, method, rounds=rounds, chains=2, draws=200, warmup=200, **options)


@both
def test_ranks_are_uniform(method, options):
    assert failures(method, options, rounds=3) == []


@both
def test_a_dropped_jacobian_is_seen(method, options, monkeypatch):
    monkeypatch.setattr(transforms, "log_jacobian", lambda free, support: 0.0)
    assert failures(method, options, rounds=3) == NAMES
