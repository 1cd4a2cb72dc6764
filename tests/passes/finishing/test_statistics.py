"""Long plates become sufficient statistics, and keep their values."""

import mpmath
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import ppl

ROWS = 3000
random = np.random.default_rng(1)
g, h, x, X = (
    random.integers(7, size=ROWS),
    random.integers(2, size=ROWS),
    random.normal(size=ROWS),
    random.normal(size=(ROWS, 6)),
)
y, k, w = random.normal(size=ROWS), random.poisson(3, size=ROWS), random.uniform(1, 2, size=ROWS)
DATA = {"g": g, "h": h, "x": x, "X": X, "y": y, "k": k, "w": w}
HEAD = """
data g: int[N]; data h: int[N]; data x: real[N]; data X: real[N, D]; data w: real[N]
dim G = 7
a[G] ~ Flat(); b[D] ~ Flat()
"""
CASES = {
    "regression": (
        "data y: real[N]; y ~ Normal(a[0] + X @ b, exp(a[1]))",
        lambda a, b: stats.norm.logpdf(y, a[0] + X @ b, np.exp(a[1])),
    ),
    "groups, with a scale for each half and weights": (
        "data y: real[N]; mu = a[g] + b[0] * x / w; y ~ Normal(mu, exp(b[h]))",
        lambda a, b: stats.norm.logpdf(y, a[g] + b[0] * x / w, np.exp(b[h])),
    ),
    "known scales": (
        "data y: real[N]; y ~ Normal(a[g] * x - 2, w)",
        lambda a, b: stats.norm.logpdf(y, a[g] * x - 2, w),
    ),
    "a condition on the data": (
        "data y: real[N]; for n in N { if x[n] > 0 { y[n] ~ Normal(a[g[n]], 2) } }",
        lambda a, b: stats.norm.logpdf(y, a[g], 2)[x > 0],
    ),
    "an autoregression": (
        "data y: real[N]; for n in range(D, N) { y[n] ~ Normal(sum([b[d] * y[n - 1 - d] for d in D]), 1) }",
        lambda a, b: stats.norm.logpdf(y[6:], np.convolve(y, b, "valid")[:-1], 1),
    ),
    "counts": (
        "data k: int[N]; k ~ Poisson(log_rate=a[g] + b[h])",
        lambda a, b: stats.poisson.logpmf(k, np.exp(a[g] + b[h])),
    ),
    "equal rows": (
        "data k: int[N]; k ~ NegativeBinomial(exp(a[h]), 2)",
        lambda a, b: stats.nbinom.logpmf(k, 2, 2 / (2 + np.exp(a[h]))),
    ),
    "yes or no": (
        "data hit = h == 1; hit ~ Bernoulli(logit=a[g])",
        lambda a, b: stats.bernoulli.logpmf(h, expit(a[g])),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_cost_leaves_the_rows_and_the_density_stays(name):
    source, terms = CASES[name]
    model = ppl.parse(HEAD + source).given(DATA)
    point = np.random.default_rng(2).normal(size=13) / 2
    value, gradient = model.density().value_and_gradient(point[None])

    def truth(at):
        return terms(at[:7], at[7:]).sum()

    assert model.density().cost < 10 * ROWS
    assert value[0] == pytest.approx(truth(point), rel=1e-12)
    differences = [(truth(point + step) - truth(point - step)) / 2e-5 for step in 1e-5 * np.eye(13)]
    assert gradient[0] == pytest.approx(differences, rel=1e-6, abs=1e-5)


def test_data_far_from_zero_do_not_cancel():
    far = 1e9 + y
    model = ppl.parse("data y: real[N]; mu ~ Flat(); y ~ Normal(mu, 1)").given(y=far)
    with mpmath.workdps(40):
        truth = -sum((mpmath.mpf(each) - 10**9) ** 2 for each in far) / 2 - ROWS * mpmath.log(2 * mpmath.pi) / 2
    assert model.log_joint({"mu": 1e9}) == pytest.approx(float(truth), abs=1e-3)


def test_a_scale_outside_its_domain_is_still_caught():
    model = ppl.parse("data y: real[N]; data h: int[N]; dim H = 2; s[H] ~ Flat(); y ~ Normal(0, s[h])").given(DATA)
    assert model.log_joint({"s": [1, -1]}) == -np.inf
