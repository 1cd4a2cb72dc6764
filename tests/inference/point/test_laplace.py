"""`laplace`, held to posteriors whose mode and curvature are known."""

import numpy as np
import pytest
from scipy import special, stats

import ppl
from tests.inference.point.test_estimates import fit


@pytest.mark.parametrize("size", [5, 1200])
def test_a_gaussian_posterior_is_exact(size):
    y = np.random.default_rng(0).normal(size=size)
    found = fit("data y: real[N]\nm ~ Normal(0, 1)\nu[N] ~ Normal(0, 2)\ny ~ Normal(u + m, 1)", "laplace", {"y": y})
    precision, count = 1 + size / 5, found["m"].size
    evidence = stats.norm.logpdf(y, 0, 5**0.5).sum() + ((y.sum() / 5) ** 2 / precision - np.log(precision)) / 2
    assert found.log_evidence == pytest.approx(evidence, abs=1e-7 if size == 5 else 0.1)
    assert found.mean("m") == pytest.approx(y.sum() / 5 / precision, abs=1e-7 if size == 5 else 1e-3)
    assert found["m"].std() == pytest.approx(precision**-0.5, rel=4 / np.sqrt(2 * count))
    assert not found.problems


def test_it_is_taken_on_the_unconstrained_scale_and_knows_its_error():
    found = fit("data k: int = 14\np ~ Beta(2, 3)\nk ~ Binomial(20, p)", "laplace", draws=500)
    peak = stats.beta.logpdf(0.64, 2, 3) + stats.binom.logpmf(14, 20, 0.64) + np.log(0.64 * 0.36)
    assert found["p"].shape == (1, 500)
    assert found.log_evidence == pytest.approx(peak + np.log(2 * np.pi / (25 * 0.64 * 0.36)) / 2, abs=1e-7)
    assert special.logit(found["p"]).mean() == pytest.approx(special.logit(0.64), abs=4 * 0.42 / np.sqrt(500))
    gap = abs(found.log_evidence - stats.betabinom.logpmf(14, 20, 2, 3))
    assert gap / 3 < found.diagnostics["log_evidence_error"] < 3 * gap
    assert not found.problems


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("data y: real = 4\nw ~ Normal(0, 3)\ny ~ Normal(w^2, 0.1)", "different modes"),
        ("data y: real = 1\nt ~ HalfCauchy(5)\nz ~ Normal(0, 1)\ny ~ Normal(t * z, 0.1)", "approximation is"),
    ],
)
def test_a_poor_gaussian_is_a_problem(source, problem):
    assert any(problem in each for each in fit(source, "laplace").problems)


def test_an_improper_prior_has_no_evidence():
    assert fit("data y: real = 4\nm ~ Flat()\ny ~ Normal(m, 1)", "laplace").log_evidence is None


@pytest.mark.parametrize(
    ("priors", "message"),
    [("a ~ Flat()\nb ~ Flat()", "flat along `a`"), ("a ~ Laplace(0, 0.1)\nb ~ Normal(0, 1)", "no smooth peak in `a`")],
)
def test_it_needs_curvature(priors, message):
    with pytest.raises(ppl.Error, match=message):
        fit(f"data y: real = 1\n{priors}\ny ~ Normal(a + b, 1)", "laplace")


def test_the_mean_of_a_single_value_is_an_array_as_a_saved_fit_has_it():
    fit = ppl.parse("mu ~ Normal(3, 1)").given().fit("laplace", seed=1, draws=8)
    assert isinstance(mean := fit.posterior.means["mu"], np.ndarray)
    assert mean == pytest.approx(3)
