"""Which models `exact` takes, and above all which it does not."""

import subprocess
import sys

import numpy as np
import pytest

import ppl
from ppl.api.views import solutions
from ppl.passes.closed_forms import coefficients

DATA = "data x: real[N] = [0.5, 1.5, 2]; data y: real[N] = [0.2, 0.9, 0.4]; data k: int[N] = [1, 0, 1]\n"
NORMALS, BETAS, GAMMAS = (f"a ~ {law}; b ~ {law}\n" for law in ("Normal(0, 1)", "Beta(2, 3)", "Gamma(2, 3)"))
SHARES = "a ~ Dirichlet([1, 2, 3])\n"
IMPOSTORS = [
    *(
        f"{NORMALS}y ~ Normal({mean}, 1)"
        for mean in [
            "a * b",
            "a * a",
            "a ** 2",
            "x / a",
            "abs(a)",
            "exp(a)",
            "max(a, 0)",
            "floor(a)",
            "a if b > 0 else 0",
            "x[0] if a > 0 else x[1]",
            "(a > 0) * x",
            "max([a, b])",
            "prod([a, b])",
            "x[floor(2 * sigmoid(a))]",
            "sum([a * x[n] * b for n in N])",
        ]
    ),
    NORMALS + "y ~ Normal(a, exp(b))",
    NORMALS + "s = 1 + abs(b); y ~ Normal(a, s)",
    NORMALS + "m = a * b; c ~ Normal(m, 1); y ~ Normal(c, 1)",
    NORMALS + "m[0] = a; for n in range(1, N) { m[n] = b * m[n - 1] }; y ~ Normal(m, 1)",
    NORMALS + "y ~ Normal(a, 1); observe a > 0",
    NORMALS + "y ~ Normal(a, 1); factor -abs(a)",
    NORMALS + "c ~ Normal(a, 1); y ~ Normal(a, 1); observe c > 0",
    NORMALS + "if a > 0 { y ~ Normal(b, 1) } else { y ~ Normal(-b, 1) }",
    NORMALS + "y ~ Normal(a, 1); c ~ Ordered(Normal([a, 0], 1))",
    NORMALS + "y ~ StudentT(3, a, 1)",
    NORMALS + "y ~ LogNormal(a, 1)",
    NORMALS + "y ~ Truncated(Normal(a, 1), lower=0)",
    NORMALS + "y ~ Normal(a, 1); k ~ Poisson(log_rate=a)",
    "a ~ Flat(lower=0); y ~ Normal(a, 1)",
    "a ~ HalfNormal(1); y ~ Normal(a, 1)",
    "a ~ Beta(2, 3); y ~ Normal(a, 1)",
    "a ~ Beta(2, 3); b ~ Normal(a, 1); y ~ Normal(b, 1); k ~ Bernoulli(a)",
    "a ~ Normal(9, 1); b ~ Gamma(a, 1); k ~ Poisson(b)",
    "a ~ Normal(9, 1); b ~ Gamma(2, 1); k ~ Poisson(a * b)",
    *(
        f"{BETAS}k ~ Bernoulli({p})"
        for p in ["a / 2", "a * b", "a * a", "0.5 - a", "(a + b) / 2", "logit=a", "sqrt(a)"]
    ),
    BETAS + "k ~ Bernoulli(a if b > 0.5 else 1 - a)",
    BETAS + "k ~ Bernoulli(a if a > 0.5 else 0.5)",
    BETAS + "k ~ Poisson(a)",
    BETAS + "y ~ Beta(a, 1)",
    BETAS + "k ~ Binomial(1 + floor(3 * a), a)",
    BETAS + "k ~ Bernoulli(a); observe a > 0.5",
    BETAS + "k ~ Bernoulli(a); c = a * a; factor c",
    "a ~ Uniform(0, 0.5); k ~ Bernoulli(a)",
    "a ~ Truncated(Beta(2, 3), upper=0.5); k ~ Bernoulli(a)",
    "a[N] ~ Beta(2, 3); k ~ Bernoulli(mean(a))",
    "a[0] ~ Beta(2, 3); a[1] ~ Gamma(2, 3); a[2] = 0.5; k ~ Bernoulli(a)",
    *(f"{GAMMAS}k ~ Poisson({rate})" for rate in ["a + 1", "a + b", "a * b", "a + x", "x / a", "log_rate=a", "a * a"]),
    GAMMAS + "y ~ Gamma(a, 1)",
    GAMMAS + "y ~ Gamma(a, a)",
    GAMMAS + "y ~ Gamma(2, scale=a)",
    GAMMAS + "c ~ Gamma(2, a); k ~ Poisson(c)",
    GAMMAS + "k ~ Bernoulli(a)",
    GAMMAS + "k ~ ZeroInflated(0.1, Poisson(a))",
    GAMMAS + "m[0] = a; for n in range(1, N) { m[n] = m[n - 1] + 1 }; k ~ Poisson(m)",
    "a[N] ~ Gamma(2, 3); k ~ Poisson(sum(a))",
    "a[0] ~ Gamma(2, 3); for n in range(1, N) { a[n] ~ Gamma(2, a[n - 1]) }; k ~ Poisson(a)",
    SHARES + "k ~ Bernoulli(a[0])",
    SHARES + "k ~ Categorical(logit=a)",
    SHARES + "k ~ Categorical(a[:2])",
    SHARES + "k ~ Categorical(a / 2 + 1 / 6)",
    SHARES + "k ~ Categorical([a[0] + a[1], a[2], 0])",
    SHARES + "k ~ Categorical([a[0], a[0], a[2]])",
    "a[N] ~ Dirichlet([1, 2, 3]); k ~ Categorical(a[:, 0])",
    "a[N] ~ Dirichlet([1, 2, 3]); k ~ Categorical([a[n, n] for n in range(3)])",
    NORMALS + "y ~ MvNormal(a, exp(b) * eye(N))",
    NORMALS + "y ~ MvNormal(a * b * x, eye(N))",
    NORMALS + "y ~ MvStudentT(3, a * x, eye(N))",
    "simulator s(a, x) { e ~ Normal(a * x, 1); return e }\na ~ Normal(0, 1); y ~ s(a, x)",
]


@pytest.mark.parametrize("source", IMPOSTORS)
def test_a_model_that_only_looks_linear_or_conjugate_is_turned_down(source):
    model = ppl.parse(DATA + source).given()
    assert model.methods()["exact"]
    assert model.choice()[0] != "exact"


@pytest.mark.parametrize(
    "source",
    [
        NORMALS,
        NORMALS + "dim E = 0; c[E] ~ Normal(a, 1); y ~ Normal(a + b + sum(c), 1)",
        NORMALS + "s[0] = 1; for n in range(1, N) { s[n] = s[n - 1] + y[n - 1] }; y ~ Normal(a - b, s)",
        NORMALS + "c[0] = 1; c[1] = a; c[2] ~ Normal(b, 2); y ~ Normal(c, sd(x))",
        NORMALS + "fn line(a, b, x) { return a - b * x }\ny ~ Normal(line(a, b, x), 1)",
        NORMALS + "for n in N { if x[n] > 1 { y[n] ~ Normal(a if k[n] > 0 else 2 * b + 1, 1) } }",
        NORMALS + "y ~ Normal(cumsum(a * x) + mean(b * x), 1)",
        "a ~ Flat(); y ~ Normal(a, 1); x ~ Flat()",
        "c[N] ~ Normal(0, 1); y[1:] ~ Normal(diff(c), 1); y[0] ~ Normal(sum(concat(c, [1])), 1)",
        "c[N] ~ Normal(0, 1); y ~ Normal(transpose(outer(c, x)) @ x, 1)",
    ],
)
def test_the_mean_of_a_linear_model_is_where_its_log_joint_is_level(source):
    model = ppl.parse(source if source == NORMALS else DATA + source).given()
    fit = model.fit("exact", draws=2)
    slopes = model.gradient({name: fit.mean(name) for name in fit.posterior.draws}, target="numpy")
    assert max(np.abs(each).max() for each in slopes.values()) < 1e-12


def test_asking_for_it_anyway_names_the_line_and_the_reason():
    with pytest.raises(ppl.OptionError, match=r"(?s):3:.*the mean of `y` is not linear.*use `nuts`"):
        ppl.parse(DATA + NORMALS + "y ~ Normal(a * b, 1)").given().fit("exact")


def test_turning_a_model_down_imports_no_scipy():
    script = "import ppl, sys; [ppl.parse(each).given().choice() for each in sys.argv[1:]]; print(*sys.modules)"
    sources = [DATA + NORMALS + "y ~ Normal(a * b, 1)", DATA + GAMMAS + "k ~ Poisson(a + b * x)"]
    done = subprocess.run([sys.executable, "-c", script, *sources], capture_output=True, text=True, check=True)
    assert "scipy" not in done.stdout.split()


def test_an_option_that_only_a_sampler_has_asks_for_one():
    model = ppl.parse(DATA + "a ~ Normal(0, 1); y ~ Normal(a, 1)").given()
    assert (model.fit(draws=50).method, model.fit(chains=1, draws=50).method) == ("exact", "nuts")


def test_too_large_a_factorisation_is_left_to_nuts(monkeypatch):
    source = "data a: Team[N]; data b: Team[N]; data y: real[N]\ns[Team] ~ Normal(0, 1)\ny ~ Normal(s[a] - s[b], 1)"
    a, b = np.random.default_rng(0).integers(10_000, size=(2, 50_000))
    model = ppl.parse(source).given(a=a, b=b, y=np.zeros(50_000))
    assert model.choice()[0] == "nuts"
    assert "operations" in model.methods()["exact"]
    monkeypatch.setattr(solutions, "MOST_FLOATS", 2)
    assert ppl.parse(DATA + NORMALS + "y ~ Normal(a + b, 1)").given().choice()[0] == "nuts"


def test_so_are_too_many_coefficients(monkeypatch):
    monkeypatch.setattr(coefficients, "MOST_COEFFICIENTS", 1000)
    source = "data y: real[T]; z[T] ~ Normal(0, 1); for t in T { y[t] ~ Normal(sum(z[:t]), 1) }"
    assert [ppl.parse(source).given(y=np.zeros(size)).choice()[0] for size in (30, 300)] == ["exact", "nuts"]
