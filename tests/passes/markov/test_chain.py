"""What is a parameter, what the particles draw, and what is refused."""

import numpy as np
import pytest

import ppl
from ppl.passes.markov.chain import chain_of

DATA = "data y: int[T] = [1, 2, 0, 3, 2]\n"
WALK = "x[0] ~ Normal(0, 1)\nfor t in range(1, T) { x[t] ~ Normal(x[t - 1], 1) }\n"


def model(source):
    return ppl.parse(DATA + source).given({"w": np.zeros((5, 40))} if "data w" in source else {})


def chain(source):
    return chain_of(model(source)._equations)


@pytest.mark.parametrize(
    ("source", "parameters"),
    [
        (WALK + "a ~ Normal(0, 1)\ny ~ Poisson(exp(a + x))", {"a"}),
        (WALK + "a ~ HalfNormal(1)\ne[T] ~ Normal(0, 1)\nu = a * e\ny ~ Poisson(exp(u + x))", {"a"}),
        (WALK + "data m: int[T] = [0, 1, 0, 1, 0]\ndim M = 2\ns[M] ~ Normal(0, 1)\ny ~ Poisson(exp(s[m] + x))", {"s"}),
        (WALK + "z ~ Poisson(exp(x))\ny ~ Binomial(z, 0.5)\nlater ~ Normal(x[0], 1)", set()),
        ("a ~ Poisson(3)\nx[0] = a\nfor t in range(1, T) { x[t] ~ Poisson(x[t - 1] + 1) }\ny ~ Poisson(x)", {"a"}),
        (
            "dim K = 3\nP[K] ~ Dirichlet([1, 1, 1])\nz[0] ~ Categorical(P[0])\n"
            "for t in range(1, T) { z[t] ~ Categorical(P[z[t - 1]]) }\ny ~ Poisson(1 + z)",
            {"P@cut"},
        ),
    ],
)
def test_parameters(source, parameters):
    found = chain(source)
    assert set(found.layout.arrays) == parameters
    assert len(found.times.ends_filter) >= 5


@pytest.mark.parametrize(
    ("source", "words", "line"),
    [
        ("a ~ Exponential(1)\ny ~ Poisson(a)", "no chain", None),
        (WALK + "a ~ Exponential(1)\ny ~ Poisson(a)", "no chain", None),
        (WALK + "y ~ Poisson(exp(x - mean(x)))", "the whole of a chain", 4),
        (WALK.replace("Normal(0, 1)", "Flat()") + "y ~ Poisson(exp(x))", "`x` is part of a chain", 2),
        (
            "dim K = 40\ndata w: real[T, K]\nx[0] ~ Normal(zeros(K), 1)\n"
            "for t in range(1, T) { x[t] ~ Normal(x[t - 1] - mean(x[t - 1]), 1) }\nw ~ Normal(x, 1)",
            "40 unknowns or more at once",
            6,
        ),
        ("simulator s() { k ~ Poisson(1)\nreturn k }\ny[T] ~ s()", "straight from a simulator", 4),
    ],
)
def test_refusals(source, words, line):
    obstacle = model(source)._views.obstacle("filter")
    reason, place = obstacle.reason, obstacle.place
    assert words in reason
    assert (place and place.line) == line
