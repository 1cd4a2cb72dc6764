"""On real programs, what `nuts` cannot repair is reported with its variable and line."""

import numpy as np
import pytest

import ppl
from ppl.inference.mcmc import driver
from ppl.inference.protocols import Run
from ppl.inference.start import find_starts

MIXTURE = """data y: real[N] = [-3.1, -2.7, -3.5, -2.9, 2.8, 3.3, 3.0, 2.6]
mu ~ Normal(zeros(2), 5)
for n in N {
  z[n] ~ Categorical([0.5, 0.5])
  y[n] ~ Normal(mu[z[n]], 0.5)
}"""
SCHOOLS = """
data y: real[J] = [28, 8, -3, 7, -1, 1, 18, 12]  # Rubin 1981
data sigma: real[J] = [15, 10, 16, 11, 9, 11, 10, 18]
mu ~ Normal(0, 5)
tau ~ HalfCauchy(5)
theta[J] ~ Normal(mu, tau)
y ~ Normal(theta, sigma)
"""


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(driver, "BUDGET", 1e9)


def reports(fit, *words):
    return any(all(word in problem for word in words) for problem in fit.problems)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("dim N = 20\nv ~ Normal(0, 3)\nx[N] ~ Flat()\nfactor -sum(x * x * exp(-v) + v) / 2", ["funnel", "`v`", ":2:"]),
        ("data y: real = 1.2\nmu ~ Flat()\ns ~ Flat(lower=0)\ny ~ Normal(mu, s)", ["improper", "`mu`", ":2:"]),
        ("data y: real = 1\na ~ Flat()\nb ~ Flat()\ny ~ Normal(a + b, 1)", ["cannot tell `a`", ":2:", "`b`", ":3:"]),
    ],
    ids=["funnel", "improper", "unidentified"],
)
def test_a_fault_is_named(source, words):
    assert reports(ppl.parse(source).given().fit("nuts", seed=1, draws=500), *words)


@pytest.mark.parametrize("chains", [1, 4])
@pytest.mark.parametrize(
    ("source", "name"), [("data y: real = 9\nx ~ Normal(0, 5)\ny ~ Normal(x^2, 1)", "`x`"), (MIXTURE, "`mu[")], ids="xm"
)
def test_a_second_mode_is_never_dropped_in_silence(source, name, chains):
    model = ppl.parse(source).given()
    for seed in range(10):
        assert reports(model.fit("nuts", seed=seed, chains=chains), "different modes", name, ":2:")


def test_no_start_is_lost_in_rounding():
    density = ppl.parse(SCHOOLS).given().density()
    assert min(find_starts(density, Run(seed, 1), 8, scatter=False).points[:, 1].min() for seed in range(100)) > -15


def test_a_chain_that_starts_down_a_neck_is_moved(monkeypatch):
    def starts(density, run, count, align):
        found = find_starts(density, run, count)
        found.points[0, 1], found.points[0, 2:] = -25, found.points[0, 0]
        return found

    monkeypatch.setattr(driver, "find_starts", starts)
    fit = ppl.parse(SCHOOLS).given().fit("nuts", seed=1, draws=50, warmup=50, centring="written", max_depth=5)
    assert np.log(fit["tau"]).min() > -15
