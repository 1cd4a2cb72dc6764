"""A recentred form is the same posterior, and `nuts` takes one when, and only when, it is needed."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.api.views import centring
from ppl.native.target import NativeFunction
from ppl.passes.integration import processes
from tests.inference.mcmc.moments import worst_error

HEAD = "data y: real[N] = [0.3, 1.9, 0.7]\nmu ~ Normal(0, 1)\ntau ~ HalfNormal(1)\n"
GROUPS = {
    **{
        law: f"x[N] ~ {law}"
        for law in (
            *("Normal(mu, tau)", "StudentT(2 + tau, mu, tau)", "Cauchy(mu, tau)", "Laplace(mu, tau)"),
            *("Logistic(mu, 2)", "Gumbel(mu, tau)", "LogNormal(mu, tau)", "HalfCauchy(tau)", "HalfStudentT(3, tau)"),
        )
    },
    "walk": "x[0] ~ Normal(0, 1)\nfor t in range(1, N) { x[t] ~ Normal(mu * x[t - 1], tau) }",
    "mixed laws": "x[0] ~ Gamma(2, 1)\nx[1] = 2\nx[2] ~ Normal(x[0], tau)",
    "levels": "m[N] ~ Normal(mu, 1)\nx ~ Normal(m, tau)",
    "offsets": "a[N] ~ Normal(0, 1)\nb[N] ~ Normal(0, 1)\nx = mu + tau * a - b * mu",
    "vector": "x ~ MvNormal(mu * ones(N), tau * eye(N) + 0.5)",
    "factor": "z[N] ~ Normal(0, 1)\nx = mu + cholesky(tau * eye(N) + 0.5) @ z",
    "summed": "m[N] ~ Normal(mu, tau)\nc[N] ~ Bernoulli(0.3)\nx = m + c",
}
HIERARCHY = """
data y: real[J]
data sigma: real[J]
mu ~ Normal(0, 5)
tau ~ HalfNormal(5)
"""
CENTRED = HIERARCHY + "theta[J] ~ Normal(mu, tau)\ny ~ Normal(theta, sigma)"
OFFSETS = HIERARCHY + "z[J] ~ Normal(0, 1)\ntheta = mu + tau * z\ny ~ Normal(theta, sigma)"
VECTOR = HIERARCHY + "theta ~ MvNormal(mu * ones(J), tau * tau * eye(J))\ny ~ Normal(theta, sigma)"
WEAK, STRONG, MIXED = np.full(12, 10.0), np.full(12, 0.05), np.repeat([0.05, 10.0], [3, 40])


@pytest.mark.parametrize("group", GROUPS)
def test_a_form_is_a_change_of_variables(group, monkeypatch):
    """Its density is the written one times a Jacobian, found here by differences."""
    monkeypatch.setattr(centring, "FUNNEL", -1)
    written = ppl.parse(f"{HEAD}{GROUPS[group]}\ny ~ Normal(x, 0.5)").given().density("numpy")
    points = np.random.default_rng(1).normal(0, 0.5, (50, written.size))
    form = written.recentred(points)
    offsets = form.from_written(points)
    assert not np.allclose(offsets, points)
    assert form.to_written(offsets) == pytest.approx(points)
    steps = 1e-5 * np.eye(written.size)
    jacobian = (form.to_written(offsets[0] + steps) - form.to_written(offsets[0] - steps)) / 2e-5
    expected = written.log_density(points[:1]) + np.linalg.slogdet(jacobian)[1]
    assert form.density.log_density(offsets[:1]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "group",
    [
        "c[N] ~ Bernoulli(0.3)\nx ~ Normal(mu + c, tau)",
        "if mu > 0 { x ~ Normal(mu, tau) } else { x ~ Normal(0, tau) }",
        "z[N] ~ Normal(0, 1)\nx = exp(mu + tau * z)",
    ],
)
def test_what_has_no_other_form(group, monkeypatch):
    monkeypatch.setattr(centring, "FUNNEL", -1)
    written = ppl.parse(f"{HEAD}{group}\ny ~ Normal(x, 0.5)").given().density("numpy")
    assert written.recentred(np.random.default_rng(1).normal(0, 0.5, (50, written.size))) is None


def moments_by_quadrature(y, sigma):
    """The means and standard deviations of mu, tau and the first theta."""
    mu, tau = np.meshgrid(np.linspace(-20, 20, 801), np.arange(0.01, 25, 0.02))
    log_weights = stats.norm.logpdf(mu, 0, 5) + stats.norm.logpdf(tau, 0, 5)
    for value, noise in zip(y, sigma, strict=True):
        log_weights -= 0.5 * ((value - mu) ** 2 / (tau**2 + noise**2) + np.log(tau**2 + noise**2))
    weights = np.exp(log_weights - log_weights.max())
    variance = 1 / (1 / tau**2 + 1 / sigma[0] ** 2)
    theta = variance * (mu / tau**2 + y[0] / sigma[0] ** 2)
    means = np.array([np.average(each, weights=weights) for each in (mu, tau, theta)])
    squares = np.array([np.average(each, weights=weights) for each in (mu**2, tau**2, theta**2 + variance)])
    return means, np.sqrt(squares - means**2)


def readings(sigma):
    return np.random.default_rng(0).normal(2, np.hypot(1, sigma))


@pytest.mark.parametrize(
    ("source", "sigma", "changed"),
    [(CENTRED, WEAK, ["theta"]), (CENTRED, MIXED, ["theta"]), (OFFSETS, STRONG, ["z"]), (VECTOR, STRONG, ["theta"])],
    ids=["weak", "mixed", "offsets", "vector"],
)
def test_a_hierarchy_comes_out_right_however_it_is_written(source, sigma, changed, monkeypatch):
    monkeypatch.setattr(processes, "SHORTEST", 100)  # or the vector would be integrated out
    fit = ppl.parse(source).given(y=readings(sigma), sigma=sigma).fit("nuts", seed=1, draws=1000)
    assert (fit.problems, fit.diagnostics["recentred"], fit.diagnostics["thin"]) == ([], changed, 1)
    draws = np.dstack([fit["mu"], fit["tau"], fit["theta"][..., 0]])
    assert worst_error(draws, *moments_by_quadrature(readings(sigma), sigma)) < 4


@pytest.mark.parametrize(("source", "sigma"), [(CENTRED, STRONG), (OFFSETS, WEAK)], ids=["strong", "weak"])
def test_a_form_that_is_fine_is_not_compiled_again(source, sigma, monkeypatch):
    model = ppl.parse(source).given(y=readings(sigma), sigma=sigma)
    model.fit("nuts", seed=0)
    monkeypatch.delattr(NativeFunction, "__init__")
    assert all(model.fit("nuts", seed=seed).diagnostics["recentred"] == [] for seed in range(1, 6))


@pytest.mark.parametrize("options", [{}, {"warmup": 300}])
def test_neals_funnel(options):
    model = ppl.parse("dim N = 9\nv ~ Normal(0, 3)\nx[N] ~ Normal(0, exp(v / 2))").given()
    fit = model.fit("nuts", seed=1, **options)
    assert fit.problems == []
    assert worst_error(np.dstack([fit["v"] / 3, fit["x"] / np.exp(fit["v"] / 2)[..., None]]), 0, 1) < 4
    assert model.fit("nuts", seed=1, draws=500, centring="written", **options).problems


def test_a_walk_with_small_steps():
    """Given its step, the data are jointly normal."""
    source = """
    data y: real[T]
    step ~ HalfNormal(1)
    h[0] ~ Normal(0, 1)
    for t in range(1, T) { h[t] ~ Normal(h[t - 1], step) }
    y ~ Normal(h, 1)
    """
    y, times, steps = np.random.default_rng(0).normal(size=60), np.arange(60), np.arange(0.001, 1, 0.002)
    shared = np.minimum.outer(times, times)
    weights = [stats.multivariate_normal.pdf(y, cov=1 + s**2 * shared + np.eye(60)) * stats.norm.pdf(s) for s in steps]
    mean = np.average(steps, weights=weights)
    fit = ppl.parse(source).given(y=y).fit("nuts", seed=1)
    assert (fit.problems, fit.diagnostics["recentred"]) == ([], ["h"])
    assert worst_error(fit["step"][..., None], mean, np.average((steps - mean) ** 2, weights=weights) ** 0.5) < 4
