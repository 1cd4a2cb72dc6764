"""Belief propagation against enumeration, the forward algorithm and the Bethe fixed point."""

import numpy as np
import pytest
from scipy import optimize, stats

import ppl
from ppl.inference.bp.graph import Batch, has_loops
from tests.inference.networks import BRANCH, GRID, POINTER, TREES, ising

FORESTS = {**TREES, "a draw in one branch": BRANCH}


@pytest.mark.parametrize("network", FORESTS.values(), ids=FORESTS)
def test_it_is_exact_on_a_tree(network):
    fit, (columns, weights, log_total) = network.model().fit("bp", seed=1), network.enumerated()
    assert fit.diagnostics["exact"]
    assert not fit.problems
    assert fit.log_evidence == pytest.approx(log_total, abs=1e-10)
    for name, states in columns.items():
        assert np.ravel(fit.mean(name)) == pytest.approx(weights @ states, abs=1e-10)
        for value, found in fit.probabilities(name).items():
            assert np.ravel(found) == pytest.approx(weights @ (states == value), abs=1e-10)


def test_with_loops_it_is_close_and_says_that_it_is_approximate():
    fit, (columns, weights, _) = GRID.model().fit("bp", seed=1), GRID.enumerated()
    assert 1e-5 < np.abs(fit.mean("up").ravel() - weights @ columns["up"]).max() < 0.02
    assert (fit.problems, fit.log_evidence, fit.diagnostics["exact"]) == ([], None, False)
    assert "approximate" in str(fit.summary())


def test_on_a_ring_it_finds_the_bethe_fixed_point():
    source = "dim X = 5\nx[X] ~ Bernoulli(logit=0.4)\nfor n in range(5) { factor 1.4 * (x[n] == x[(n + 1) % 5]) }"
    message = optimize.brentq(lambda u: np.arctanh(np.tanh(0.7) * np.tanh(0.2 + u)) - u, 0, 5)
    expected = (1 + np.tanh(0.2 + 2 * message)) / 2
    assert ppl.parse(source).given().fit("bp").mean("x") == pytest.approx(expected, abs=1e-6)


def test_a_long_chain_takes_few_rounds():
    y = np.random.default_rng(0).normal(size=20_000)
    source = """
    data y: real[T]
    z[0] ~ Bernoulli(0.5)
    for t in range(1, T) { z[t] ~ Bernoulli(0.8 if z[t - 1] else 0.3) }
    y ~ Normal(z, 1)
    """
    fit, ahead, log_evidence = ppl.parse(source).given({"y": y}).fit("bp"), np.array([0.5, 0.5]), 0
    for likelihoods in stats.norm.pdf(y[:, None], [0, 1]):
        joint = ahead * likelihoods
        ahead, log_evidence = joint / joint.sum() @ [[0.7, 0.3], [0.2, 0.8]], log_evidence + np.log(joint.sum())
    assert fit.log_evidence == pytest.approx(log_evidence, abs=1e-6)
    assert fit.mean("z")[-1] == pytest.approx(joint[1] / joint.sum(), abs=1e-10)
    assert fit.diagnostics["iterations"] < 100


def test_draws_keep_the_dependence():
    source = "a ~ DiscreteUniform(1, 6)\nb ~ DiscreteUniform(1, 6)\nobserve a + b == 7\ntotal = a + b"
    fit = ppl.parse(source).given().fit("bp", seed=1)
    assert (fit["total"] == 7).all()
    assert (fit["a"] + fit["b"] == 7).all()


def test_without_joint_draws_there_are_none(tmp_path):
    fit = ppl.parse(ising(30) + "total = sum(up)").given().fit("bp", seed=1, draws=100)
    for name in "up", "total":
        with pytest.raises(ppl.Error, match="gibbs") as caught:
            fit[name]
        assert caught.value.code == "no-draws"
    assert fit.summary()["up[0,0]"]["mean"] == fit.summary("up")["up[0,0]"]["mean"] == fit.mean("up")[0, 0]
    fit.save(tmp_path / "fit.nc")
    assert ppl.open_fit(tmp_path / "fit.nc").mean("up") == pytest.approx(fit.mean("up"))


def test_messages_that_do_not_settle_are_a_problem():
    frustrated = (
        "dim X = 5\nx[X] ~ Bernoulli(0.6)\nfor i in range(5) { for j in range(i) { factor 4 * (x[i] != x[j]) } }"
    )
    [problem] = ppl.parse(frustrated).given().fit("bp", damping=0).problems
    assert "had not settled" in problem
    fit = next(iter(TREES.values())).model().fit("bp", iterations=1)
    assert fit.problems
    assert fit.log_evidence is None


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("data y: real = 1\nmu ~ Normal(0, 1)\ny ~ Normal(mu, 1)", "`mu` is not finite"),
        (POINTER.source, "random position"),
        ("dim X = 100\nx[X] ~ Bernoulli(0.5)\nobserve sum(x) > 3", "too much of it"),
        ("dim X = 3\nx[X] ~ DiscreteUniform(1, 1000)\nobserve sum(x) > 3", "cells"),
        ("a ~ Bernoulli(0.5)\nb ~ Bernoulli(0.5)\nobserve a + b == 2\nobserve not b", "no possible value"),
    ],
)
def test_what_it_cannot_do_is_refused(source, words):
    with pytest.raises(ppl.Error, match=words):
        ppl.parse(source).given().fit("bp")


def test_loops_are_found_in_random_graphs():
    from scipy.sparse import coo_array, csgraph

    generator = np.random.default_rng(0)
    for _ in range(200):
        edges = generator.integers(12, size=(2, generator.integers(1, 12)))
        trees = csgraph.connected_components(coo_array((np.ones(edges.shape[1]), edges), shape=(12, 12)))[0]
        assert has_loops([Batch(edges, np.empty(0))], 12) == (edges.shape[1] > 12 - trees)


def test_messages_that_confirm_themselves_are_a_problem():
    """All five sites agree in either mode, so the truth is near sigmoid(5 * 0.2) and `bp` says nearly 1."""
    source = "dim N = 5; up[N] ~ Bernoulli(logit=0.2)\n"
    model = ppl.parse(source + "for i in N { for j in range(i) { factor 2 * (up[i] == up[j]) } }").given()
    assert model.fit("exact").mean("up") == pytest.approx(0.731, abs=0.001)
    assert "depend on their start" in model.fit("bp").problems[0]
