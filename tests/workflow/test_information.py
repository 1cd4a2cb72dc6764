"""Entropy, mutual information and divergence, held to enumeration and to closed forms."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import special, stats

import ppl
from ppl.workflow.information.densities import Estimate

LAWN = """data wet: bool
rain ~ Bernoulli(0.2)
sprinkler ~ Bernoulli(0.01 if rain else 0.4)
sources = rain + sprinkler
wet ~ Bernoulli(0.99 if rain and sprinkler else 0.8 if rain else 0.9 if sprinkler else 0)
slippery ~ Bernoulli(0.7 if wet else 0.1)"""
PRIOR = np.array([[0.8 * 0.6, 0.8 * 0.4], [0.2 * 0.99, 0.2 * 0.01]])
WET = np.array([[0, 0.9], [0.8, 0.99]])
GIVEN_WET, GIVEN_DRY = (each / each.sum() for each in (PRIOR * WET, PRIOR * (1 - WET)))
CHAIN = """data y: real[T]
z[0] ~ Bernoulli(0.5)
for t in range(1, T) { z[t] ~ Bernoulli(0.9 if z[t - 1] else 0.1) }
y ~ Normal(z, 1)"""


def entropy_of(table):
    return special.entr(table).sum()


@pytest.mark.parametrize("method", ["exact", "bp"])
def test_finite_unknowns_are_exact(method, tmp_path):
    ppl.parse(LAWN).given(wet=True).fit(method, seed=1).save(tmp_path / "fit.nc")
    wet, dry = ppl.open_fit(tmp_path / "fit.nc"), ppl.parse(LAWN).given(wet=False).fit(seed=1)
    rain, sprinkler, both = GIVEN_WET.sum(axis=1), GIVEN_WET.sum(axis=0), ["rain", "sprinkler"]
    for found, truth in [
        (ppl.entropy(wet, "rain"), entropy_of(rain)),
        (ppl.entropy(wet, both), entropy_of(GIVEN_WET)),
        (ppl.entropy(wet, "sources"), entropy_of([GIVEN_WET[1, 1], 1 - GIVEN_WET[1, 1]])),
        (ppl.mutual_information(wet, *both), entropy_of(rain) + entropy_of(sprinkler) - entropy_of(GIVEN_WET)),
        (ppl.kl_divergence(wet, "prior", both), special.rel_entr(GIVEN_WET, PRIOR).sum()),
        (ppl.kl_divergence(wet, names="rain"), stats.entropy(rain, [0.8, 0.2])),
        (ppl.kl_divergence(wet, dry, both), special.rel_entr(GIVEN_WET, GIVEN_DRY).sum()),
        (ppl.kl_divergence(dry, wet, both), np.inf),
        (
            ppl.kl_divergence(wet, names="slippery"),
            stats.entropy([0.7, 0.3], np.array([0.1, 0.9]) + 0.6 * (PRIOR * WET).sum() * np.array([1, -1])),
        ),
    ]:
        assert (found, found.error) == (pytest.approx(truth, abs=1e-10), 0)


def test_a_chain_is_exact_in_its_elements_and_as_a_whole_of_any_length():
    y, z = np.array([0.2, 1.4, -0.3, 0.9, 0.6]), np.array(list(itertools.product([0, 1], repeat=5)))
    logs = np.log(np.where(z[:, 1:] == z[:, :-1], 0.9, 0.1)).sum(axis=1) + stats.norm.logpdf(y, z).sum(axis=1)
    ends = special.softmax(logs).reshape(2, 8, 2).sum(axis=1)
    fit = ppl.parse(CHAIN).given(y=y).fit(seed=1)
    assert ppl.entropy(fit, "z") == pytest.approx(entropy_of(special.softmax(logs)))
    truth = special.rel_entr(ends, np.outer(ends.sum(axis=1), ends.sum(axis=0))).sum()
    assert ppl.mutual_information(fit, "z[0]", "z[4]") == pytest.approx(truth)
    uninformed = ppl.parse(CHAIN).given(y=np.full(400, 0.5)).fit(seed=1)
    assert ppl.entropy(uninformed, "z") == pytest.approx(np.log(2) + 399 * entropy_of([0.9, 0.1]))
    assert ppl.kl_divergence(uninformed, names="z") == pytest.approx(0, abs=1e-9)


NORMAL = """data y: real
a ~ Normal(0, 1)
b ~ Normal(0, 1)
y ~ Normal(a + b, 0.5)
size = exp(2 * a)
twice = 2 * a
above = a > 0.8888888888888888
floored = max(a, 1)"""
COVARIANCE = np.linalg.inv(np.eye(2) + 4)
MEAN = COVARIANCE @ [8, 8]


@cache
def normal(method, y=2.0):
    return ppl.parse(NORMAL).given(y=y).fit(method, seed=1)


def normal_divergence(mean, covariance, other_mean, other):
    gap, inverse = np.atleast_1d(mean - other_mean), np.linalg.inv(other)
    return (
        np.trace(inverse @ covariance) + gap @ inverse @ gap - len(gap) - np.log(np.linalg.det(inverse @ covariance))
    ) / 2


@pytest.mark.parametrize("method", ["exact", "mh", "abc"])
def test_continuous_unknowns_agree_with_closed_forms(method):
    fit, variance = normal(method), COVARIANCE[0, 0]
    single, first = np.log(2 * np.pi * np.e * variance) / 2, (MEAN[0], COVARIANCE[:1, :1], 0, np.eye(1))
    for found, truth in [
        (ppl.entropy(fit, ["a", "b"]), stats.multivariate_normal(cov=COVARIANCE).entropy()),
        (ppl.entropy(fit, "size"), single + np.log(2) + 2 * MEAN[0]),
        (ppl.mutual_information(fit, "size", "b"), -np.log(1 - 0.8**2) / 2),
        (ppl.entropy(fit, "above"), np.log(2)),
        (ppl.kl_divergence(fit), normal_divergence(MEAN, COVARIANCE, 0, np.eye(2))),
        (ppl.kl_divergence(fit, "prior", "size"), normal_divergence(*first)),
        (ppl.kl_divergence(fit, normal("exact", 1.5)), normal_divergence(MEAN, COVARIANCE, 0.75 * MEAN, COVARIANCE)),
    ]:
        assert abs(found - truth) < 4 * found.error < 0.4, found
        assert not found.problems


def test_shares_have_the_density_of_all_but_the_last():
    fit = ppl.parse("data n: int[K]\np ~ Dirichlet(ones(K))\nn ~ Multinomial(14, p)").given(n=[1, 4, 9]).fit(seed=1)
    truth = stats.dirichlet([2, 5, 10]).entropy()
    for found, value in (ppl.entropy(fit, "p"), truth), (ppl.kl_divergence(fit), -truth - np.log(2)):
        assert abs(found - value) < 4 * found.error < 0.15


def test_a_discrete_unknown_with_a_continuous_one():
    source = "data y: real\nz ~ Bernoulli(0.3)\nx ~ Normal(2 * z, 1)\ny ~ Normal(x, 1000)"
    found = ppl.mutual_information(ppl.parse(source).given(y=0).fit(seed=1, draws=1500), "z", "x")
    grid = np.arange(-8, 10, 0.01)
    truth = 0.01 * entropy_of(0.7 * stats.norm.pdf(grid) + 0.3 * stats.norm.pdf(grid, 2)) - stats.norm.entropy()
    assert abs(found - truth) < 4 * found.error < 0.06


@pytest.mark.parametrize(
    "law", [stats.uniform(3, 2), stats.cauchy(), stats.expon(), stats.halfnorm(), stats.beta(0.7, 3), stats.dweibull(3)]
)
def test_the_estimate_copes_with_edges_tails_and_modes(law):
    points = law.rvs(size=(4000, 1), random_state=1)
    logs = Estimate(points, np.array([False]))(points).mean(axis=0)
    assert logs.mean() == pytest.approx(law.logpdf(points).mean(), abs=0.02)


def test_what_cannot_be_estimated_says_so():
    fit = normal("exact")
    assert ppl.mutual_information(fit, "a", ["a", "b"]) == np.inf
    assert ppl.mutual_information(fit, "a", "size").problems
    assert "extrapolated" in ppl.kl_divergence(fit, normal("exact", 20.0), "a").problems[0]
    for names, cause in [(["a", "twice"], "determine"), ("floored", "no density"), ("c", "no `c`"), ("a[1]", "no `a")]:
        with pytest.raises(ppl.Error, match=cause):
            ppl.entropy(fit, names)
    with pytest.raises(ppl.Error, match="point estimate"):
        ppl.entropy(normal("map"), "a")
    with pytest.raises(ppl.Error, match="point estimate of it"):
        ppl.kl_divergence(ppl.parse(NORMAL).given(y=2).fit("vi", seed=1, point=["a"]), "prior", ["a", "b"])
    assert f"{ppl.entropy(fit, 'a'):.0f}" == "1"
    assert "± 0.0" in str(ppl.entropy(fit, "a"))
