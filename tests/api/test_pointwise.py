"""The log-likelihood of each observation, held to SciPy and to enumeration."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import ppl
from ppl.api import pointwise
from ppl.api.pointwise import log_likelihood


def at(source, data, **values):
    draws = {name: np.asarray(value, dtype=float)[None, None] for name, value in values.items()}
    return {name: each[0, 0] for name, each in log_likelihood(ppl.parse(source).given(data), draws).items()}


def test_a_fit_gives_each_row_at_each_draw_in_any_size_of_block(monkeypatch, tmp_path):
    x, y = np.arange(40.0) % 3, np.cos(np.arange(40.0))
    y[5] = np.nan
    source = "data x: real[N]\ndata y: real[N]\nb ~ Normal(0, 1)\ns ~ HalfNormal(1)\ny ~ Normal(b * x, s)"
    ppl.parse(source).given(x=x, y=y).fit(seed=1, draws=100, chains=2).save(tmp_path / "fit.nc")
    fit = ppl.open_fit(tmp_path / "fit.nc")
    truth = stats.norm.logpdf(y, fit["b"][..., None] * x, fit["s"][..., None])
    np.testing.assert_allclose(fit.log_likelihood()["y"], truth)
    monkeypatch.setattr(pointwise, "BLOCK_VALUES", 300)
    np.testing.assert_allclose(fit.log_likelihood()["y"], truth)


def test_a_vector_counts_as_one_and_a_missing_one_as_none():
    source = "data y: real[N, 2]\nm ~ Normal(zeros(2), 1)\ny[N] ~ MvNormal(m, [[1, 0.5], [0.5, 2]])"
    y = np.array([[0.1, 1], [np.nan, np.nan], [2, -1]])
    truth = stats.multivariate_normal([0.3, 0.2], [[1, 0.5], [0.5, 2]]).logpdf(y)
    np.testing.assert_allclose(at(source, {"y": y}, m=[0.3, 0.2], y=np.nan_to_num(y))["y"], truth)
    y[1, 0] = 1
    with pytest.raises(ppl.Error, match="partly missing"):
        at(source, {"y": y}, m=[0.3, 0.2])


def test_censored_ordered_and_undrawn_values():
    source = """data y: real[N]\ndata c: real[3]\ndata w: real[N]
m ~ Normal(0, 1)
y ~ Censored(Normal(m, 1), upper=1)
c ~ Ordered(Normal(m * ones(3), 1))
for t in range(1, N) { w[t] ~ Normal(m * w[t - 1], 1) }"""
    found = at(source, {"y": [0.2, 1], "c": [-1, 0, 2], "w": [2, 3]}, m=0.5)
    normal = stats.norm(0.5)
    np.testing.assert_allclose(found["y"], [normal.logpdf(0.2), normal.logsf(1)])
    np.testing.assert_allclose(found["c"], normal.logpdf([-1, 0, 2]).sum() + np.log(6))
    np.testing.assert_allclose(found["w"], [np.nan, stats.norm.logpdf(3, 1)])


def test_a_value_outside_the_support_costs_that_observation_alone():
    found = at("data y: real[N]\ntop ~ Gamma(2, 1)\ny ~ Uniform(0, top)", {"y": [1, 3]}, top=2)
    np.testing.assert_allclose(found["y"], [-np.log(2), -np.inf])


@pytest.mark.parametrize("states", [{}, {"z": [0, 0, 0, 0, 0]}])
@pytest.mark.parametrize("scale", [1, 1e-140])
def test_a_row_s_own_states_are_summed_out_however_far_out_it_lies(states, scale):
    source = """data y: real[N]\ndata s: real
mu ~ Normal(zeros(2), s)
z[N] ~ Categorical([0.3, 0.7])
y ~ Normal(mu[z], s)"""
    y, mu = scale * np.array([-1, 0.5, 28, 45, 3000]), scale * np.array([-1, 2])
    truth = special.logsumexp(stats.norm.logpdf(y[:, None], mu, scale), b=[0.3, 0.7], axis=1)
    np.testing.assert_allclose(at(source, {"y": y, "s": scale}, mu=mu, **states)["y"], truth, rtol=1e-9)


def given_the_others(log_prior, log_terms):
    """(configuration,) and (configuration, observation) -> log p(each | the rest)."""
    whole = special.logsumexp(log_prior + log_terms.sum(axis=1))
    rest = [np.delete(log_terms, i, axis=1).sum(axis=1) for i in range(log_terms.shape[1])]
    return whole - special.logsumexp(log_prior + np.array(rest), axis=1)


def test_a_state_that_one_observation_settles_is_open_again_without_it():
    source = """data y: bool[V]\np ~ Beta(1, 1)\nz ~ Bernoulli(0.4)\ny[V] ~ Bernoulli(z * p)"""
    y = np.array([0, 1, 0])
    truth = given_the_others(np.log([0.6, 0.4]), stats.bernoulli.logpmf(y, np.array([[0], [0.3]])))
    np.testing.assert_allclose(at(source, {"y": y}, p=0.3)["y"], truth)


def test_a_hidden_chain_is_summed_out_given_the_other_observations():
    source = """data y: real[T]\ngap ~ Normal(0, 1)\nz[0] ~ Bernoulli(0.5)
for t in range(1, T) { z[t] ~ Bernoulli(0.9 if z[t - 1] else 0.2) }
for t in T { if z[t] { y[t] ~ Normal(gap, 1) } else { y[t] ~ Laplace(0, 1) } }"""
    y, z = np.array([0.1, 2, 1.5, -1]), np.array(list(itertools.product([0, 1], repeat=4)))
    log_prior = stats.bernoulli.logpmf(z[:, 1:], np.where(z[:, :-1], 0.9, 0.2)).sum(axis=1)
    truth = given_the_others(log_prior, np.where(z, stats.norm.logpdf(y, 1.7), stats.laplace.logpdf(y)))
    np.testing.assert_allclose(at(source, {"y": y}, gap=1.7)["y"], truth)


def test_an_exact_fit_of_a_change_point():
    source = "data y: int[T]\nk ~ DiscreteUniform(0, T - 1)\nfor t in T { y[t] ~ Poisson(1 if t < k else 4) }"
    y = np.array([0, 1, 2, 0, 1, 5, 3, 4, 6, 2])
    fit = ppl.parse(source).given(y=y).fit("exact", seed=1)
    rates = np.where(np.arange(10) < np.arange(10)[:, None], 1, 4)
    found = fit.log_likelihood()["y"]
    assert found.shape == (*fit["k"].shape, 10)
    np.testing.assert_allclose(found[0, -1], given_the_others(np.zeros(10), stats.poisson.logpmf(y, rates)))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("data y: real\nm ~ Normal(0, 1)\nfactor -(y - m)^2", "no observed data"),
        ("data y: real\nm ~ Normal(0, 1)\ns ~ HalfNormal(1)\ny ~ Normal(m, s)", "no draws of `s`"),
        ("data y: real\nsimulator f(m) { x ~ Normal(m, 1); return x }\nm ~ Normal(0, 1)\ny ~ f(m)", "a simulator"),
    ],
)
def test_what_has_no_likelihood_is_refused(source, cause):
    with pytest.raises(ppl.Error, match=cause):
        at(source, {"y": 1}, m=0)


def test_arviz_gets_the_terms_of_what_was_observed():
    arviz = pytest.importorskip("arviz_stats")
    y = np.array([0.3, np.nan, -0.5, 1.2, 0.1, 0.8])
    fit = ppl.parse("data y: real[N]\nmu ~ StudentT(500, 0, 1)\ny ~ Normal(mu, 1)").given(y=y).fit(seed=1)
    seen = y[~np.isnan(y)]
    truth = stats.norm((seen.sum() - seen) / 5, np.sqrt(1 + 1 / 5)).logpdf(seen).sum()
    assert arviz.loo(fit.to_arviz()).elpd == pytest.approx(truth, abs=0.08)
    assert "log_likelihood" not in fit.to_arviz(log_likelihood=False)
    assert fit.summary().to_frame().set_index("name")["mean"]["mu"] == fit.summary()["mu"]["mean"]
