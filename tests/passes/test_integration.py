"""Integrating out a process or a factor model's scores leaves SciPy's marginal, and the exact conditional."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.ir.statements import Call, parts

RANDOM = np.random.default_rng(0)
X, Y = np.sort(RANDOM.uniform(0, 5, 10)), RANDOM.normal(size=10)
TABLE, W = RANDOM.normal(size=(24, 3)), RANDOM.normal(size=(3, 2))
WIDE, LONG = RANDOM.normal(size=(24, 9)), RANDOM.normal(size=(9, 2))
HYPER = "s ~ Flat()\nb ~ Flat()\n"
S, B = 0.7, 0.4
KERNEL = 1.5**2 * np.exp(-0.5 * np.square((X[:, None] - X) / S))
PROCESS = "data x: real[N]\n" + HYPER + "f ~ MvNormal(1, rbf(x, 1.5, s))\n"
FACTORS = "data y: real[N, D]\ndata w: real[D, K]\n" + HYPER
AT, GAPPED = np.array([0, 3, 3, 9, 5, 1]), np.where(np.arange(10) % 4, Y, np.nan)
SEEN = ~np.isnan(GAPPED)

# The program, its data, and f ~ N(mean, covariance) with y ~ N(offset + design @ f, noise).
CASES = {
    "plain": (
        PROCESS + "data y: real[N]\ny ~ Normal(f, b)",
        {"x": X, "y": Y},
        (1, KERNEL, 0, np.eye(10), B, Y),
    ),
    "named, scaled and with gaps": (
        PROCESS
        + "data y: real[N]\nmu = b - x * f\nlater ~ Poisson(exp(f[0]))\nfor n in N { y[n] ~ Normal(mu[n], 1 + x[n]) }",
        {"x": X, "y": GAPPED},
        (1, KERNEL, B, -np.diag(X)[SEEN], 1 + X[SEEN], Y[SEEN]),
    ),
    "gathered": (
        PROCESS + "data y: real[M]\ndata at: int[M]\ny ~ Normal(f[at], b)",
        {"x": X, "y": Y[:6], "at": AT},
        (1, KERNEL, 0, np.eye(10)[AT], B, Y[:6]),
    ),
    "scores": (
        FACTORS + "f[N, K] ~ Normal(b, [s, 2])\ny ~ Normal(1 + f @ transpose(w), [b, 1, 2])",
        {"y": TABLE, "w": W},
        (B, np.kron(np.eye(24), np.diag([S**2, 4])), 1, np.kron(np.eye(24), W), np.tile([B, 1, 2], 24), TABLE.ravel()),
    ),
    "vectors of scores": (
        FACTORS + "for n in N { f[n] ~ MvNormal(0, [[1, s], [s, 2]]); y[n] ~ Normal(w @ f[n], b) }",
        {"y": TABLE, "w": W},
        (0, np.kron(np.eye(24), [[1, S], [S, 2]]), 0, np.kron(np.eye(24), W), B, TABLE.ravel()),
    ),
    "few rows for their columns": (
        FACTORS + "f[N, K] ~ Normal(b, [s, 2])\ny ~ Normal(f @ transpose(w), b)",
        {"y": WIDE, "w": LONG},
        (B, np.kron(np.eye(24), np.diag([S**2, 4])), 0, np.kron(np.eye(24), LONG), B, WIDE.ravel()),
    ),
    "one score": (
        FACTORS + "for n in N { f[n] ~ Normal(n / 9, s); y[n] ~ Normal(w[:, 0] * f[n], b) }",
        {"y": TABLE, "w": W},
        (np.arange(24) / 9, S**2 * np.eye(24), 0, np.kron(np.eye(24), W[:, :1]), B, TABLE.ravel()),
    ),
}


def assert_gradient(density, point):
    [value], [gradient] = density.value_and_gradient(point[None])
    above, below = (density.value_and_gradient(point + step * np.eye(len(point)))[0] for step in (1e-6, -1e-6))
    assert gradient == pytest.approx((above - below) / 2e-6, rel=1e-5, abs=1e-6)
    return value


@pytest.mark.parametrize("case", CASES)
def test_the_marginal_and_the_conditional(case):
    source, data, (mean, prior, offset, design, noise, y) = CASES[case]
    model, mean = ppl.parse(source).given(data), np.broadcast_to(mean, len(prior))
    density, point = model.density(), np.array([S, B])
    assert model.treatment()["f"] == "integrated out"
    covariance = design @ prior @ design.T + np.square(noise) * np.eye(len(y))
    expected = stats.multivariate_normal.logpdf(y, offset + design @ mean, covariance)
    assert assert_gradient(density, point) == pytest.approx(expected, rel=1e-9)

    gain = np.linalg.solve(covariance, design @ prior).T
    centre, spread = mean + gain @ (y - offset - design @ mean), prior - gain @ design @ prior
    draws, sd = density.constrain(np.tile(point, (4000, 1)))["f"].reshape(4000, -1), np.sqrt(np.diag(spread))
    assert (draws.mean(axis=0) - centre) / sd == pytest.approx(0, abs=4.5 / 4000**0.5)
    assert (np.cov(draws.T) - spread) / np.outer(sd, sd) == pytest.approx(0, abs=6 / 4000**0.5)


@pytest.mark.parametrize(("size", "target"), [(10, "numpy"), (10, "native"), (90, "native")])
def test_data_that_are_a_process(size, target):
    x, y = np.random.default_rng(size).normal(size=(2, size))
    source = "data x: real[N]\ndata y: real[N]\n" + HYPER + "y ~ MvNormal(b * x, matern32(x, 1, s) + b * eye(N))"
    model = ppl.parse(source).given(x=x, y=y)
    distance = 3**0.5 * np.abs(x[:, None] - x) / S
    expected = stats.multivariate_normal.logpdf(y, B * x, (1 + distance) * np.exp(-distance) + B * np.eye(size))
    assert assert_gradient(model.density(target), np.array([S, B])) == pytest.approx(expected, rel=1e-10)
    assert model.density(target).value_and_gradient(np.array([[S, -B]]))[0] == -np.inf


@pytest.mark.parametrize("rest", ["Normal(f, exp(f))", "Normal(f * f, b)", "Normal(f, b)\nobserve f[0] > 0"])
def test_other_processes_are_left_alone(rest):
    assert "f" in ppl.parse(f"{PROCESS}data y: real[N]\ny ~ {rest}").given(x=X, y=Y).density().positions


@pytest.mark.parametrize(
    ("prior", "gain"),
    [("0, s", "n"), ("0, s + n", "1"), ("f[n - 1] if n > 0 else 0, s", "1")],
    ids=["gain", "scale", "walk"],
)
def test_rows_that_differ_are_left_alone(prior, gain):
    source = FACTORS + f"for n in N {{ f[n] ~ Normal({prior}); y[n] ~ Normal(w[:, 0] * f[n] * {gain}, b) }}"
    assert "f" in ppl.parse(source).given(y=TABLE, w=W).density().positions


def test_noise_does_not_excuse_a_covariance_that_is_none():
    source = "data y: real[N]\ns ~ Flat()\nf ~ MvNormal(0, s * eye(N))\ny ~ Normal(f, 1)"
    assert ppl.parse(source).given(y=Y).density().log_density(np.array([[-0.5]])) == -np.inf


@pytest.mark.parametrize(
    ("covariance", "factorisations"),
    [
        ("k", 1),
        ("k * periodic(x, b, s, 2) + matern52(v, b, [s, 1]) + b^2 * eye(N) + 2 * matern32(x[at], 1, s)", 1),
        ("k - eye(N)", 2),
        ("k + b * eye(N)", 2),
        ("rbf(x, 1, s, x[at])", 2),
        ("k[at, :]", 2),
    ],
)
def test_a_covariance_is_factorised_for_its_check_unless_its_form_makes_it_valid(covariance, factorisations):
    source = "data x: real[N]; data v: real[N, 2]; data at: N[N]; data y: real[N]\n" + HYPER
    source += f"k = rbf(x, 1.5, s)\nf ~ MvNormal(0, {covariance})\ny ~ Normal(f, 2)"
    density = ppl.parse(source).given(x=X, v=TABLE[:10, :2], at=np.arange(10)[::-1], y=Y).density("numpy")
    assert sum(isinstance(each, Call) for each in parts(density.plan.log_density().body)) == factorisations
    assert np.isfinite(density.log_density(np.array([[S, -B]]))) == (factorisations == 1)


def test_a_column_with_next_to_no_noise_costs_no_accuracy():
    source = FACTORS + "f[N, K] ~ Normal(0, s)\ny ~ Normal(f @ transpose(w), [1, b, 1])"
    density = ppl.parse(source).given(y=TABLE, w=W).density("numpy")
    expected = stats.multivariate_normal.logpdf(TABLE, cov=S**2 * W @ W.T + np.diag([1, 0, 1])).sum()
    assert density.log_density(np.array([[S, 1e-100]])) == pytest.approx(expected, rel=1e-12)


def test_a_smooth_kernel_rules_out_no_length():
    source = "data x: real[N]\ndata y: bool[N]\ns ~ Flat()\nf ~ MvNormal(0, rbf(x, 1, s))\ny ~ Bernoulli(logit=f)"
    density = ppl.parse(source).given(x=np.arange(60) // 2, y=np.arange(60) % 3 == 0).density()
    points = np.column_stack([np.geomspace(1, 1e4, 9), np.ones((9, 60))])
    assert all(np.isfinite(each).all() for each in density.value_and_gradient(points))


def test_a_gaussian_approximation_needs_to_fit_only_what_is_left():
    source = (
        "data x: real[N]\ndata y: real[N]\n"
        + "s ~ LogNormal(0, 0.3)\nf ~ MvNormal(0, rbf(x, 1, s))\ny ~ Normal(f, 0.05)"
    )
    fit = ppl.parse(source).given(x=X, y=np.sin(X)).fit("vi", seed=1)
    assert not fit.problems
    lengths = np.geomspace(0.3, 6, 400)
    kernels = np.exp(-0.5 * np.square((X[:, None] - X) / lengths[:, None, None])) + 0.05**2 * np.eye(10)
    weights = [stats.multivariate_normal.pdf(np.sin(X), cov=each) for each in kernels] * stats.norm.pdf(
        np.log(lengths), 0, 0.3
    )
    assert fit.mean("s") == pytest.approx(np.average(lengths, weights=weights), rel=0.02)
