"""Distributions over vectors and matrices, through whole programs, on both targets."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats

import ppl
from ppl.library.laws import distribution

TARGETS = pytest.mark.parametrize("target", ["numpy", "native"])
MU, COV = np.array([1.0, -2, 0.5]), np.array([[2, 0.8, -0.3], [0.8, 1, 0.2], [-0.3, 0.2, 0.5]])
DATA = {"mu": MU, "S": COV, "L": np.linalg.cholesky(COV)}
HEAD = "data mu: real[K]\ndata S: real[K, K]\ndata L: real[K, K]\n"
POINT, CORRELATION = np.array([-0.4, 0.3, 1.7]), np.array([[1, 0.5, -0.2], [0.5, 1, 0.3], [-0.2, 0.3, 1]])


def lkj(x, eta):
    """For three rows: the two correlations with the first variable, and the partial correlation of the others."""
    volume = special.beta(0.5, eta + 0.5) ** 2 * special.beta(0.5, eta)
    return (eta - 1) * np.linalg.slogdet(x)[1] - math.log(volume)


@dataclass(frozen=True)
class Row:
    text: str  # in the parameter `a`, which is usually 2
    log_density: Callable  # (x, a)
    x: np.ndarray
    statistic: Callable  # of draws, (count, *shape)
    law: object  # of that statistic
    coordinates: Callable | None = np.ravel  # the elements of a value that its density is over

    def __str__(self):
        return self.text


def along(weights):
    return lambda x: x @ weights


W = np.array([1, -2, 3.0])
SPREAD = math.sqrt(W @ COV @ W)
# fmt: off
ROWS = [
    Row("MvNormal(a * mu, a * S)", lambda x, a: stats.multivariate_normal(a * MU, a * COV).logpdf(x), POINT,
        along(W), stats.norm(2 * MU @ W, 2**0.5 * SPREAD)),
    Row("MvNormal(a, chol=a * L)", lambda x, a: stats.multivariate_normal([a] * 3, a * a * COV).logpdf(x), POINT,
        along(W), stats.norm(2 * W.sum(), 2 * SPREAD)),
    Row("MvNormal(mu, precision=a * S)", lambda x, a: stats.multivariate_normal(MU, np.linalg.inv(a * COV)).logpdf(x),
        POINT, along(W), stats.norm(MU @ W, math.sqrt(W @ np.linalg.solve(2 * COV, W)))),
    Row("MvStudentT(a, mu, a * S)", lambda x, a: stats.multivariate_t(MU, a * COV, a).logpdf(x), 1e6 * POINT,
        along(W), stats.t(2, MU @ W, 2**0.5 * SPREAD), None),
    Row("MvStudentT(a, mu, chol=L)", lambda x, a: stats.multivariate_t(MU, COV, a).logpdf(x), POINT,
        along(W), stats.t(2, MU @ W, SPREAD), None),
    Row("Dirichlet([a, 0.3, 4, 1])", lambda x, a: stats.dirichlet([a, 0.3, 4, 1]).logpdf(x),
        np.array([0.2, 1e-200, 0.7, 0.1]), lambda x: x[:, 1] + x[:, 3], stats.beta(1.3, 6), lambda x: x[:-1]),
    Row("Multinomial(900, [a / 10, 0, 0.5, 0.5 - a / 10])",
        lambda x, a: stats.multinomial(900, [a / 10, 0, 0.5, 0.5 - a / 10]).logpmf(x), np.array([3, 0, 890, 7]),
        lambda x: x[:, 3] - np.random.default_rng(0).uniform(-0.5, 0.5, len(x)), stats.norm(270, 189**0.5), None),
    Row("LKJ(3, a)", lkj, CORRELATION,
        lambda x: x[:, 2, 1] ** 2, stats.beta(0.5, 2.5), lambda x: x[np.tril_indices(3, -1)]),
    Row("Wishart(a + 1.5, a * S)", lambda x, a: stats.wishart(a + 1.5, a * COV).logpdf(x), 3 * CORRELATION,
        lambda x: W @ x @ W, stats.chi2(3.5, 0, 2 * SPREAD**2), lambda x: x[np.tril_indices(3)]),
    Row("Ordered(Normal([a, a, a], 1))", lambda x, a: stats.norm(a).logpdf(x).sum() + math.log(6), POINT,
        lambda x: stats.norm(2).cdf(x[:, 1]), stats.beta(2, 2)),
    Row("Ordered(Exponential([a, 1]))", lambda x, a: math.log(a) - a * x[0] - x[1], np.array([0.5, 3]),
        lambda x: x[:, 0], stats.expon(0, 1 / 3)),
    Row("Mixture([a / 5, 1 - a / 5], MvNormal([mu, -mu], [S, a * S]))",
        lambda x, a: math.log(a / 5 * stats.multivariate_normal(MU, COV).pdf(x)
                              + (1 - a / 5) * stats.multivariate_normal(-MU, a * COV).pdf(x)), POINT,
        lambda x: 0.4 * stats.norm.cdf(x @ W, MU @ W, SPREAD) + 0.6 * stats.norm.cdf(x @ W, -MU @ W, 2**0.5 * SPREAD),
        stats.uniform(), None),
]
# fmt: on
EVERY_ROW = pytest.mark.parametrize("row", ROWS, ids=str)


def model_of(source, **data):
    return ppl.parse(HEAD + source).given(DATA, **data)


def declared(row):
    return f"data x: {'int' if row.x.dtype == int else 'real'}[{', '.join(map(str, row.x.shape))}]\n"


@TARGETS
@EVERY_ROW
def test_observed_density_and_its_gradient(row, target):
    model = model_of(f"{declared(row)}a ~ Flat()\nx ~ {row}", x=row.x)
    slope = (row.log_density(row.x, 2 + 1e-5) - row.log_density(row.x, 2 - 1e-5)) / 2e-5
    assert model.log_joint({"a": 2}, target=target) == pytest.approx(row.log_density(row.x, 2), 1e-10)
    assert model.gradient({"a": 2}, target=target)["a"] == pytest.approx(slope, 1e-6)


@EVERY_ROW
def test_log_joint_and_log_density_agree(row):
    expected = pytest.approx(row.log_density(row.x, 2), 1e-10)
    assert model_of(f"a = 2\nx ~ {row}").log_joint({"x": row.x}, target="numpy") == expected
    both = model_of(f"{declared(row)}a ~ Flat()\nfactor sum(log_density({row}, [x, x])) / 2", x=row.x)
    assert both.log_joint({"a": 2}, target="numpy") == expected


@TARGETS
@EVERY_ROW
def test_sampler(row, target):
    x = model_of(f"a = 2\ndim N = 2\nx[N] ~ {row}").simulate(2000, seed=1, target=target)["x"]
    assert x.shape == (2000, 2, *row.x.shape)
    assert stats.kstest(row.statistic(x.reshape(-1, *row.x.shape)), row.law.cdf).pvalue > 1e-4


@TARGETS
@pytest.mark.parametrize("row", [row for row in ROWS if row.coordinates], ids=str)
def test_the_unconstrained_density_has_the_jacobian(row, target):
    view = model_of(f"a = 2\nx ~ {row}").density(target)
    point, steps = np.random.default_rng(1).normal(size=view.size), 1e-5 * np.eye(view.size)
    points = np.vstack([point, point + steps, point - steps])
    values, densities = view.constrain(points)["x"], view.log_density(points)
    forward, backward = np.split(np.array([row.coordinates(each) for each in values[1:]]), 2)
    log_jacobian = np.linalg.slogdet((forward - backward) / 2e-5)[1]
    assert densities[0] == pytest.approx(row.log_density(values[0], 2) + log_jacobian, 1e-7)
    slopes = np.subtract(*np.split(densities[1:], 2)) / 2e-5
    assert view.value_and_gradient(point[None])[1][0] == pytest.approx(slopes, 1e-6, 1e-8)


def test_the_gradient_in_a_vector():
    slopes = model_of("x ~ MvNormal(mu, S)").gradient({"x": POINT})
    assert slopes["x"] == pytest.approx(np.linalg.solve(COV, MU - POINT))


def test_small_concentrations_give_shares_that_have_a_density():
    model = ppl.parse("x ~ Dirichlet(ones(5) / 1000)").given()
    for x in model.simulate(20, seed=1)["x"]:
        assert np.isfinite(model.log_joint({"x": x}, target="numpy"))


def test_empty_cells_of_a_normal_vector_are_conditioned_on_the_rest():
    y = [[0, np.nan, 1], [np.nan] * 3, [1, 1, 1]]
    found = model_of("data y: real[N, K]\ny ~ MvNormal(mu, S)", y=y).fit("nuts", seed=1)["y"]
    weights = np.linalg.solve(COV[::2, ::2], COV[1, ::2])
    assert found[..., 0, 1].mean() == pytest.approx(MU[1] + weights @ ([0, 1] - MU[::2]), abs=0.05)
    assert found[..., 0, 1].var() == pytest.approx(COV[1, 1] - weights @ COV[1, ::2], rel=0.12)
    assert np.cov(found[..., 1, :].reshape(-1, 3).T) == pytest.approx(COV, abs=0.2)
    assert (found[..., 2, :] == 1).all()


def test_data_that_are_not_positive_definite_are_named():
    source = "data x: real[2, 2] = [[1, 2], [2, 1]]\neta ~ Gamma(2, 1)\nx ~ LKJ(2, eta)"
    with pytest.raises(ppl.Error, match="`x` must be positive definite"):
        ppl.parse(source).given().fit(seed=1)


def test_a_fit_shows_the_users_arrays_alone():
    source = "data n: int[3] = [5, 0, 2]\np ~ Dirichlet(ones(3))\nn ~ Multinomial(7, p)"
    fit = ppl.parse(source).given().fit("nuts", seed=1)
    assert list(fit.posterior.draws) == ["p"]
    assert fit["p"].mean(axis=(0, 1)) == pytest.approx([0.6, 0.1, 0.3], abs=0.015)


@pytest.mark.parametrize("prior", ["Dirichlet([1, 1])", "Ordered(Uniform([0, 0], 1))"])
def test_as_a_prior_for_abc(prior):
    source = f"simulator s(p) {{ k ~ Binomial(10, p); return k }}\ndata y: int = 3\np ~ {prior}\ny ~ s(p[0])"
    p = ppl.parse(source).given().fit("abc", seed=1)["p"]
    assert p[..., 0].mean() == pytest.approx(4 / 12 if "Dirichlet" in prior else 4 / 13, abs=0.02)


def test_brackets_name_leading_axes():
    source = """
        dim K = 3
        rows[K] ~ Dirichlet(ones(K))
        for k in K { looped[k] ~ Dirichlet(ones(K)); columns[:, k] ~ Dirichlet(ones(K)) }
        R[K] ~ LKJ(K, 1)
    """
    model = ppl.parse(source).given()
    drawn = model.simulate(seed=1, target="numpy")
    assert {name: each.dimensions for name, each in model.variables.items()} == {
        **dict.fromkeys(["rows", "looped", "columns"], ("K", "K")),
        "R": ("K", "K", "K"),
    }
    assert np.allclose([drawn["rows"].sum(2), drawn["looped"].sum(2), drawn["columns"].sum(1)], 1)


@pytest.mark.parametrize("draw", ["y ~ MvNormal(mu, V[z])", "for n in N { y[n] ~ MvNormal(mu, V[z[n]]) }"])
def test_a_choice_among_matrices_is_summed_out(draw):
    head = "data y: real[N, K]\na ~ Gamma(2, 1)\ndim C = 2\nfor c in C { V[c] = (a + c) * S }\n"
    y, point = np.array([POINT, MU, -POINT]), np.array([[0.3]])
    chosen = model_of(f"{head}z[N] ~ Categorical([0.3, 0.7])\n{draw}", y=y)
    mixed = model_of(f"{head}y ~ Mixture([0.3, 0.7], MvNormal(mu, V))", y=y)
    assert chosen.density().log_density(point) == pytest.approx(mixed.density().log_density(point))


def test_a_gap_in_ordered_data_lies_between_its_neighbours():
    fit = ppl.parse("data y: real[N]\ny ~ Ordered(Exponential(ones(N)))").given(y=[1, np.nan, 3, np.nan]).fit(seed=1)
    assert not fit.problems
    assert fit["y"].mean(axis=(0, 1)) == pytest.approx([1, 1 + stats.truncexpon(2).mean(), 3, 4], abs=0.07)


def test_a_missing_row_of_counts_leaves_the_gradient():
    source = "data y: int[N, K]\np ~ Dirichlet(ones(K))\ny ~ Multinomial(5, p)"
    fit = ppl.parse(source).given(y=[[1, 4], [np.nan] * 2]).fit("nuts", seed=1)
    assert fit["y"].mean(axis=(0, 1)) == pytest.approx(np.array([[1, 4], [10 / 7, 25 / 7]]), abs=0.1)


def test_each_matrix_is_factored_once():
    model = model_of("dim N = 5\na ~ Gamma(1, 1)\nfor n in N { x[n] ~ MvNormal(mu, a * S) }")
    assert all(len(shape) < 2 for name, shape in model.density()._density(False).source.shapes.items() if "Mv" in name)


@pytest.mark.parametrize(
    ("law", "normalised"),
    [
        ("Ordered(Normal([1, 1], 2))", True),
        ("Ordered(Normal([1, 2], 2))", False),
        ("Ordered(Flat(zeros(2)))", False),
        ("Ordered([Normal(0, 1), Cauchy(0, 1)])", False),
        ("Truncated(Normal(0, 1), lower=0)", True),
    ],
)
def test_which_densities_are_normalised(law, normalised):
    equation = ppl.parse(f"x ~ {law}").given()._equations.equations[-1]
    assert distribution(equation.action.value).normalised is normalised


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        ("x ~ Dirichlet(1)", "wrong-shape", "must be a vector"),
        ("x ~ Dirichlet([1, 0])", "outside-domain", "must be positive"),
        ("x ~ MvNormal(mu, mu)", "wrong-shape", "must be a matrix"),
        ("x ~ MvNormal([0, 0], S)", "size-mismatch", "size"),
        ("x ~ MvNormal(mu, -S)", "bad-matrix", "positive definite"),
        ("x ~ MvNormal(mu, L)", "bad-matrix", "symmetric"),
        ("x ~ MvNormal(mu, chol=S)", "outside-domain", "lower triangular"),
        ("x ~ MvNormal(mu, cov=S, chol=L)", "wrong-arguments", "not both"),
        ("x ~ Wishart(2, S)", "outside-domain", "`nu` must be above"),
        ("x ~ LKJ(0, 1)", "outside-domain", "1 or more"),
        ("data x: real = 1\nx ~ Dirichlet([1, 1])", "wrong-shape", "cannot hold"),
        ("data x: real[2, 2] = [[1, 0], [0.5, 0.6]]\nx ~ Dirichlet([1, 1])", "outside-support", r"`x\[1\]` must be"),
        ("data x: int[2] = [1, 1]\nx ~ Multinomial(3, [0.5, 0.5])", "outside-support", "sum to `n`"),
        ("data x: real[2] = [1, 0]\nx ~ Ordered(Normal([0, 0], 1))", "outside-support", "at least 1"),
        ("data x: real[2, 2] = [[2, 0], [0, 1]]\nx ~ LKJ(2, 1)", "outside-support", "diagonal"),
        ("data gaps: real[3]\ngaps ~ Dirichlet(ones(3))", "missing-value", "partly missing"),
    ],
)
def test_misuse(source, code, words):
    with pytest.raises(ppl.Error, match=words) as caught:
        ppl.parse(HEAD + source).given({**DATA, "gaps": [0.2, np.nan, np.nan]})
    assert caught.value.code == code
