"""`point=`, held to the dense normal likelihood that is left when the rest are integrated out."""

import numpy as np
import pytest
from scipy import sparse, stats

import ppl
from ppl.inference.point.elimination import Elimination
from tests.inference.point.test_awkward import GROUPS, SCHOOLS
from tests.inference.point.test_estimates import fit

RNG = np.random.default_rng(0)
N = 120
X, G, H = RNG.uniform(0, 10, N), RNG.permutation(N) % 60, RNG.permutation(N) % 4
Y, T = np.sin(X) + RNG.normal(0, 0.3, N), np.arange(N)
HEAD = "data y: real[N]\na ~ HalfNormal(1)\ns ~ HalfNormal(1)\n"
# The rest of each program, its other data, and the covariance of the mean of `y`.
MODELS = {
    "crossed": (
        "data g: G[N]\ndata h: H[N]\nm ~ Normal(0, 2)\nu[G] ~ Normal(m, a)\nv[H] ~ Normal(0, 1)\nf = u[g] + v[h]",
        {"g": G, "h": H},
        lambda a: 4 + a**2 * np.equal.outer(G, G) + np.equal.outer(H, H),
    ),
    "walk": (
        "f[0] ~ Normal(0, a)\nfor t in range(1, N) { f[t] ~ Normal(f[t - 1], a) }",
        {},
        lambda a: a**2 * (1 + np.minimum.outer(T, T)),
    ),
    "shocks": (
        "e[N] ~ Normal(0, 1)\nf[0] = a * e[0]\nfor t in range(1, N) { f[t] = f[t - 1] + a * e[t] }",
        {},
        lambda a: a**2 * (1 + np.minimum.outer(T, T)),
    ),
    "process": (
        "data x: real[N]\nf ~ MvNormal(zeros(N), rbf(x, 1, a) + 1e-6 * eye(N))",
        {"x": X},
        lambda a: np.exp(-0.5 * (np.subtract.outer(X, X) / a) ** 2) + 1e-6 * np.eye(N),
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_the_integral_and_its_gradient(kind):
    body, data, covariance = MODELS[kind]
    model = ppl.parse(f"{HEAD}{body}\ny ~ Normal(f, s)").given(data, y=Y)
    objective = model._views.view("mode", "native").objective("mle", ["a", "s"])

    def truth(at):
        a, s = np.exp(at)
        return stats.multivariate_normal.logpdf(Y, cov=covariance(a) + s**2 * np.eye(N))

    at = np.array([-0.3, -0.8])
    [value], [gradient] = objective.value_and_gradient(at[None])
    assert value == pytest.approx(truth(at), rel=1e-9)
    assert gradient == pytest.approx([(truth(at + h) - truth(at - h)) / 2e-5 for h in 1e-5 * np.eye(2)], rel=1e-5)
    prior = covariance(np.exp(at[0]))
    gain = np.linalg.solve(prior + np.exp(2 * at[1]) * np.eye(N), prior).T
    assert objective.derived(at[None])["f"][0] == pytest.approx(gain @ Y, abs=1e-7)
    assert objective.variances(at)["f"] == pytest.approx((prior - gain @ prior).diagonal(), rel=1e-5)


def test_empirical_bayes_has_a_closed_form():
    y = np.array([3.1, -2.2, 0.4, 5.0, -4.3, 1.7, -0.9, 2.6])
    source = "data y: real[N]\ntau ~ Flat(0, inf)\ntheta[N] ~ Normal(0, tau)\ny ~ Normal(theta, 1)"
    found, total = fit(source, "map", {"y": y}, point="tau"), np.mean(y**2)
    assert found.mean("tau") == pytest.approx(np.sqrt(total - 1), rel=1e-9)
    assert found.standard_error("tau") == pytest.approx(total / np.sqrt(16 * (total - 1)), rel=1e-4)
    assert found.mean("theta") == pytest.approx(y * (1 - 1 / total))
    assert found.options == {"point": ["tau"]}


@pytest.mark.parametrize("point", ["tau", "mu,tau"])
def test_a_variance_component_of_zero_is_an_answer(point):
    source = "data y: real[J]\nmu ~ Flat()\ntau ~ HalfNormal(1)\ntheta[J] ~ Normal(mu, tau)\ny ~ Normal(theta, 10)"
    found = fit(source, "mle", {"y": [103, 98, 95, 108]}, point=point)
    assert found.mean("tau") < 1e-12
    assert (found.mean("mu"), found.standard_error("mu")) == pytest.approx((101, 5), rel=1e-3)
    assert "boundary for `tau`" in found.diagnostics["note"]
    assert not found.problems


def test_that_answer_does_not_hang_on_rounding():
    source = GROUPS + "t[J] ~ Normal(mu, tau)\ny ~ Normal(t, s)"
    y, s = np.array([SCHOOLS["y"], SCHOOLS["s"]])
    model = ppl.parse(source).given(y=y, s=s)
    for seed in range(6):
        found = model.fit("mle", point="mu,tau", seed=seed, starts=2)
        assert [found.mean("mu"), found.mean("tau")] == pytest.approx([np.average(y, weights=1 / s**2), 0], abs=1e-4)


def test_a_marginal_likelihood_can_have_no_maximum():
    source = HEAD + "data g: G[N]\nm ~ Normal(0, 1)\nu[G] ~ Normal(0, a)\ny ~ Normal(m + u[g], s)"
    with pytest.raises(ppl.Error, match="without bound as `s` nears"):
        fit(source, "mle", {"y": [1, 1, 3, 3, -2, -2], "g": [0, 0, 1, 1, 2, 2]}, point="a,s", starts=4)


def test_probabilistic_pca_matches_the_eigenvalues():
    rng = np.random.default_rng(1)
    x = np.outer(rng.normal(size=80), [1, 2, -1, 0.5]) + rng.normal(3, 0.5, (80, 4))
    source = """data x: real[N, D]
    w[D] ~ Normal(0, 1)
    mu[D] ~ Normal(0, 5)
    s ~ HalfNormal(1)
    z[N] ~ Normal(0, 1)
    for n in N { x[n] ~ Normal(mu + w * z[n], s) }"""
    found, values = fit(source, "mle", {"x": x}, point="w,mu,s", starts=2), np.linalg.eigvalsh(np.cov(x.T, bias=True))
    assert found.mean("s") ** 2 == pytest.approx(values[:3].mean(), rel=1e-8)
    assert np.square(found.mean("w")).sum() == pytest.approx(values[3] - values[:3].mean(), rel=1e-8)


@pytest.mark.parametrize(
    ("body", "point", "message"),
    [
        ("u ~ Normal(0, a)\ny ~ Normal(u, s)", "a", "`s` is neither normal nor finite"),
        ("u ~ Normal(0, a)\ny ~ StudentT(4, u, s)", "a,s", "`y` depends on normal unknowns, and is not normal"),
        ("u ~ Normal(0, a)\ny ~ Normal(exp(u), s)", "a,s", "not linear"),
        ("u ~ Normal(0, a)\nz ~ Bernoulli(0.5)\ny ~ Normal(u + z, s)", "a,s", "`z` is discrete"),
        ("u ~ Normal(0, a)\ny ~ Normal(u, s)", "a,ss", "did you mean `s`"),
        ("u ~ Flat()\nv ~ Flat()\ny ~ Normal(u + v, a + s)", "a,s", "do not pin down `u` and `v`"),
    ],
)
def test_a_refusal_says_why(body, point, message):
    with pytest.raises(ppl.Error, match=message):
        fit(HEAD + body, "mle", {"y": [1.0, 2.0]}, point=point)


@pytest.mark.parametrize("density", [0.002, 0.01, 0.5])
def test_elimination_agrees_with_dense_algebra(density):
    rng = np.random.default_rng(0)
    root = sparse.csr_array(rng.normal(size=(300, 300)) * (rng.random((300, 300)) < density))
    matrix = sparse.csr_array(root.T @ root + sparse.eye_array(300))
    matrix.sort_indices()
    found, dense = Elimination(sparse.csr_array(matrix != 0, dtype=float)).factorise(matrix.data), matrix.toarray()
    assert found.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])
    assert found.covariance == pytest.approx(np.linalg.inv(dense)[matrix.nonzero()])
    assert found.solve(dense[0]) == pytest.approx(np.eye(300)[0], abs=1e-10)
