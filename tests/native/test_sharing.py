"""A large plate, cut into parts that threads share."""

import os
from threading import Thread

import numpy as np
import pytest
from scipy.special import expit, log_expit

import ppl

ROWS = 20_003
random = np.random.default_rng(1)
X, g, y = random.normal(size=(ROWS, 3)), random.integers(40, size=ROWS), random.integers(2, size=ROWS)
HEAD = "data X: real[N, D]; data g: int[N]; data y: bool[N]; dim G = 40; b[D] ~ Normal(0, 1); a[G] ~ Normal(0, 1)\n"


@pytest.fixture(scope="module")
def model():
    return ppl.parse(HEAD + "y ~ Bernoulli(logit=X @ b + a[g])").given(X=X, g=g, y=y)


def test_the_parts_add_up(model):
    point = random.normal(size=43)
    logits = X @ point[:3] + point[3:][g]
    value, gradient = model.density().value_and_gradient(point[None])
    prior = -(point @ point + 43 * np.log(2 * np.pi)) / 2
    assert value[0] == pytest.approx(log_expit((2 * y - 1) * logits).sum() + prior, rel=1e-12)
    residuals = y - expit(logits)
    assert gradient[0] == pytest.approx(np.append(residuals @ X, np.bincount(g, residuals)) - point)


def test_spare_cores_help_and_change_nothing(model, monkeypatch):
    helpers, start = [], Thread.start
    monkeypatch.setattr(Thread, "start", lambda thread: helpers.append(thread.name) or start(thread))
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    alone = model.fit("nuts", seed=1, chains=1, warmup=30, draws=30, cores=1)
    assert "plate" not in helpers
    helped = model.fit("nuts", seed=1, chains=1, warmup=30, draws=30, cores=2)
    assert "plate" in helpers
    assert (alone["b"] == helped["b"]).all()


def test_the_first_fault_is_the_one_reported():
    source = HEAD + "for n in N { y[n] ~ Bernoulli(logit=X[n] @ b + a[g[n] + (n > 9000) * n * (b[0] > 0)]) }"
    density = ppl.parse(source).given(X=X, g=g, y=y).density()
    assert np.isfinite(density.log_density(-np.ones((1, 43)))).all()
    with pytest.raises(ppl.ModelError, match=f"index {g[9001] + 9001} is outside"):
        density.log_density(np.ones((1, 43)))
