"""Summing out, held to enumeration of the model's own log-joint, which knows nothing of it."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import ppl

Y = "data y: real[T] = [0.3, 1.9, -0.4, 2.2]\n"

# A program with one continuous unknown, `a`, and the values of each finite one.
PROGRAMS = {
    "mixture": (Y + "z[T] ~ Bernoulli(sigmoid(a))\ny ~ Normal(2 * z, 1)", {"z": 2}),
    "five states": (Y + "z[T] ~ Categorical(logit=a * [0, 1, 2, 1, 0])\ny ~ Normal(z / 2, 1)", {"z": 5}),
    "branches": (
        Y + "for t in T {\n z[t] ~ Bernoulli(0.3)\n if z[t] { y[t] ~ Normal(a, 1) } else { y[t] ~ Cauchy(0, 2) }\n}",
        {"z": 2},
    ),
    "a state with a fault": (Y + "z[T] ~ DiscreteUniform(0, 2)\ny ~ Normal(a, z)", {"z": 3}),
    "chain": (
        Y + "z[0] ~ Bernoulli(0.4)\nfor t in range(1, T) { z[t] ~ Bernoulli(logit=a * z[t - 1] - 0.2) }\n"
        "y ~ Normal(2 * z, 1)",
        {"z": 2},
    ),
    "chain of four states, with moves that cannot happen": (
        Y + "P = [[0.5, 0.5, 0, 0], [0, 0.3, 0.7, 0], [0, 0, 0.1, 0.9], [0, 0, 0, 1]]\nz[0] ~ Categorical(P[0])\n"
        "for t in range(T - 1) { z[t + 1] ~ Categorical(P[z[t]]) }\ny ~ Normal(a * z, 1)",
        {"z": 4},
    ),
    "chain in one statement": (
        Y + "for t in T { z[t] ~ Bernoulli(0.5 if t == 0 else 0.2 + 0.7 * z[t - 1]) }\ny ~ Normal(a * z, 1)",
        {"z": 2},
    ),
    "second-order chain": (
        Y + "z[0:2] ~ Bernoulli(0.5)\nfor t in range(2, T) { z[t] ~ Bernoulli(logit=z[t - 1] - 2 * z[t - 2]) }\n"
        "y ~ Normal(a * z, 1)",
        {"z": 2},
    ),
    "chain under a switch, with a mixture on it": (
        Y + "c ~ Bernoulli(0.3)\nz[0] ~ Bernoulli(0.5)\n"
        "for t in range(1, T) { z[t] ~ Bernoulli(logit=(2 * c - 1) * z[t - 1]) }\n"
        "w[T] ~ Bernoulli(0.2 + 0.5 * z)\ny ~ Normal(a * w + z, 1)",
        {"c": 2, "z": 2, "w": 2},
    ),
    "chains side by side": (
        "data y: real[G, T] = [[0.1, 2.0, 1.5], [1.0, -1.0, 0.2]]\n"
        "for g in G {\n z[g, 0] ~ Bernoulli(0.5)\n"
        " for t in range(1, T) { z[g, t] ~ Bernoulli(0.1 + 0.6 * z[g, t - 1]) }\n}\n"
        "y ~ Normal(a * z, 1)",
        {"z": 2},
    ),
    "classes of groups": (
        Y + 'data g: G[T] = ["b", "a", "b", "c"]\nc[G] ~ Bernoulli(0.4)\nz[T] ~ Bernoulli(0.2 + 0.6 * c[g])\n'
        "y ~ Normal(a * z + c[g], 1)",
        {"c": 2, "z": 2},
    ),
    "change point": (
        "data k: int[T] = [4, 5, 3, 6, 0, 2, 1, 0, 2, 1, 1]\nz ~ DiscreteUniform(0, T)\n"
        "for t in T { k[t] ~ Poisson(exp(a) if t < z else 1.0) }",
        {"z": 12},
    ),
    "change point, the other way round, with a rate of zero": (
        "data k: int[T] = [0, 0, 0, 0, 0, 2, 1, 0, 2, 1, 1]\nz ~ DiscreteUniform(0, 9)\n"
        "rate = [exp(a) if z <= t - 0.5 else 0 for t in T]\nk ~ Poisson(rate)",
        {"z": 10},
    ),
    "two change points": (
        "data k: int[T] = [4, 5, 3, 0, 0, 2, 7, 9, 8]\nz ~ DiscreteUniform(0, 8)\nw ~ DiscreteUniform(z, 8)\n"
        "for t in T { k[t] ~ Poisson(4 if t < z else exp(a) if t < w else 8) }",
        {"z": 9, "w": 9},
    ),
    "a sum of all the states": (Y + "z[T] ~ Bernoulli(0.4)\ny ~ Normal(a * sum(z), 1)", {"z": 2}),
    "selection of predictors": (
        Y + "data X: real[T, D] = [[1, 0, 2], [0, 1, 1], [2, 1, 0], [1, 1, 1]]\n"
        "z[D] ~ Bernoulli(0.5)\ny ~ Normal(a * (X @ z), 1)",
        {"z": 2},
    ),
    "a state as the index of states": (
        Y + "dim K = 3\nz[K] ~ Bernoulli(0.4)\nc ~ DiscreteUniform(0, 2)\ny ~ Normal(a * z[c] + z[0], 1)",
        {"z": 2, "c": 3},
    ),
    "a loop of neighbours": (
        "dim N = 5\nz[N] ~ Bernoulli(0.5)\nfor n in N { factor a * (z[n] == z[(n + 1) % N]) + 0.3 * z[n] }",
        {"z": 2},
    ),
    "a count of a count": (
        "data k: int = 2\nz ~ Binomial(5, 0.6)\nw ~ Binomial(z, sigmoid(a))\nk ~ Binomial(w, 0.7)\nobserve z != 4",
        {"z": 6, "w": 6},
    ),
}


def enumerated(model, counts, **continuous):
    """Every joint value of the finite unknowns, and its log-joint."""
    shapes = {name: model.variables[name].shape for name in counts}
    each = [itertools.product(range(counts[name]), repeat=int(np.prod(shape))) for name, shape in shapes.items()]
    points = [
        {name: np.reshape(values, shapes[name]) for name, values in zip(counts, joint, strict=True)}
        for joint in itertools.product(*each)
    ]
    return points, np.array([model.log_joint(point | continuous) for point in points])


@pytest.mark.parametrize("name", PROGRAMS)
def test_density_and_gradient_are_those_of_the_sum(name):
    source, counts = PROGRAMS[name]
    model = ppl.parse("a ~ Normal(0, 1)\n" + source).given()
    assert model.choice()[0] == "nuts"
    points, log_joints = enumerated(model, counts, a=0.7)
    weights = np.exp(log_joints - logsumexp(log_joints))
    slope = sum(w * model.gradient(point | {"a": 0.7})["a"] for point, w in zip(points, weights, strict=True) if w)
    for target in "native", "numpy":
        value, gradient = model.density(target).value_and_gradient(np.array([[0.7]]))
        assert value[0] == pytest.approx(logsumexp(log_joints), abs=1e-10)
        assert gradient[0, 0] == pytest.approx(slope, abs=1e-9)


@pytest.mark.parametrize("name", PROGRAMS)
def test_exact_marginals_draws_and_mode(name):
    source, counts = PROGRAMS[name]
    model = ppl.parse("a = 0.7\n" + source).given()
    points, log_joints = enumerated(model, counts)
    weights = np.exp(log_joints - logsumexp(log_joints))
    fit = model.fit(seed=1)
    assert fit.method == "exact"
    assert fit.log_evidence == pytest.approx(logsumexp(log_joints), abs=1e-10)
    for unknown in counts:
        assert fit.mean(unknown) == pytest.approx(np.tensordot(weights, [p[unknown] for p in points], 1), abs=1e-10)

    # The draws of different names belong together, so their joint law is right.
    drawn = np.hstack([fit[unknown][0].reshape(len(fit[unknown][0]), -1) for unknown in counts]).astype(int)
    numbers = {tuple(np.concatenate([p[unknown].ravel() for unknown in counts])): n for n, p in enumerate(points)}
    seen, expected = np.bincount([numbers[tuple(row)] for row in drawn], minlength=len(points)), weights * len(drawn)
    assert not seen[weights == 0].any()
    common = expected >= 5
    pooled = [np.append(each[common], each[~common].sum() + 1) for each in (seen, expected)]
    assert stats.chisquare(*pooled).pvalue > 1e-4

    best = model.fit("map")
    assert model.log_joint({unknown: best[unknown][0, 0] for unknown in counts}) == pytest.approx(log_joints.max())


def test_labels_that_are_partly_known():
    model = ppl.parse(Y + "data z: bool[T]\nz ~ Bernoulli(0.3)\ny ~ Normal(2 * z, 1)").given(z=[1, np.nan, 0, np.nan])
    joint = np.array([[0.7], [0.3]]) * stats.norm.pdf([0.3, 1.9, -0.4, 2.2], [[0], [2]])
    fit = model.fit(seed=1)
    shares = joint[1] / joint.sum(axis=0)
    assert fit.mean("z") == pytest.approx([1, shares[1], 0, shares[3]])
    assert fit.log_evidence == pytest.approx(np.log(joint[1, 0] * joint[0, 2] * joint[:, [1, 3]].sum(axis=0).prod()))
    assert (fit["z"][..., 0] == 1).all()
    assert fit["z"][..., 1].mean() == pytest.approx(shares[1], abs=0.03)


def test_a_state_that_is_drawn_in_one_branch_adds_nothing_to_the_evidence():
    source = """
    data y: real = 1.5
    c ~ Bernoulli(0.4)
    if c { k ~ DiscreteUniform(1, 3); m = k } else { m = 0 }
    y ~ Normal(m, 1)
    """
    joint = np.array([0.6, 0.4 / 3, 0.4 / 3, 0.4 / 3]) * stats.norm.pdf(1.5, np.arange(4))
    fit = ppl.parse(source).given().fit(seed=1)
    assert fit.log_evidence == pytest.approx(np.log(joint.sum()))
    assert fit.mean("m") == pytest.approx(joint @ np.arange(4) / joint.sum())


def test_states_are_recovered_beside_the_sampled_unknowns():
    model = ppl.parse("a ~ Normal(0, 1)\n" + PROGRAMS["chain"][0]).given()
    grid = np.linspace(-5, 5, 41)
    tables = [enumerated(model, {"z": 2}, a=a) for a in grid]
    weights = np.exp([log_joints for _, log_joints in tables])
    states = np.array([point["z"] for point in tables[0][0]])
    fit = model.fit(seed=1)
    assert fit.mean("z") == pytest.approx(weights.sum(axis=0) @ states / weights.sum(), abs=0.03)
    product = grid @ weights @ (states[:, 1] * states[:, 2]) / weights.sum()
    assert (fit["a"] * fit["z"][..., 1] * fit["z"][..., 2]).mean() == pytest.approx(product, abs=0.04)


def test_a_missing_count_that_nothing_reads_is_drawn_afterwards():
    model = ppl.parse("data k: int[N]\nrate ~ LogNormal(1, 0.001)\nk ~ Poisson(rate)\ntwice = 2 * k[1]")
    fit = model.given(k=[3, np.nan, 2]).fit(seed=1)
    assert fit.method == "nuts"
    assert (fit["k"][..., 0] == 3).all()
    assert fit["k"][..., 1].var() == pytest.approx(np.e, rel=0.1)
    assert (fit["twice"] == 2 * fit["k"][..., 1]).all()


def test_a_contradiction_names_the_line_that_completes_it():
    model = ppl.parse("a ~ DiscreteUniform(1, 6)\nobserve a > 3\nobserve a < 3\nobserve a != 5").given()
    with pytest.raises(ppl.ModelError, match=r":3:.*probability zero"):
        model.fit()


def test_a_state_outside_its_support_is_never_used_as_an_index():
    source = (
        Y + "m = [0, 2]\nz[0] ~ Bernoulli(0.5)\n"
        "for t in range(1, T) { z[t] ~ Categorical([[0.7, 0.3], [0.4, 0.6]][z[t - 1]]) }"
    )
    model = ppl.parse(source + "\nfor t in T { y[t] ~ Normal(m[z[t]], 1) }").given()
    assert model.log_joint({"z": [0, 2, 1, 0]}) == -np.inf


def test_a_derived_bool_has_exact_probabilities():
    fit = ppl.parse("a ~ Bernoulli(0.3); b ~ Bernoulli(0.6); either = a or b").given().fit(seed=1)
    assert fit.probabilities("either")[True] == pytest.approx(0.72, abs=1e-12)


def test_a_condition_on_a_whole_array_is_summed_out_element_by_element():
    fit = ppl.parse("dim N = 500; k[N] ~ DiscreteUniform(1, 6); observe k > 4").given().fit(seed=1)
    assert fit.log_evidence == pytest.approx(-500 * np.log(3))
