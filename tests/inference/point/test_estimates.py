"""`map`, `mle` and `em`, held to closed forms and to SciPy."""

import itertools
import json

import numpy as np
import pytest
from scipy import optimize, special, stats

import ppl
from ppl.cli import main
from ppl.inference.methods import METHODS
from ppl.inference.protocols import Run

LINE = """data x: real[N]
data y: real[N]
a ~ Normal(0, 1)
b ~ Normal(0, 1)
s ~ HalfNormal(1)
y ~ Normal(a + b * x, s)
"""
MIXTURE = """data y: real[N]
dim K = 2
w ~ Dirichlet(ones(K))
mu[K] ~ Normal(0, 100)
s[K] ~ HalfNormal(50)
z[N] ~ Categorical(w)
y ~ Normal(mu[z], s[z])
"""


def fit(source, method, data=None, **options):
    return ppl.parse(source).given(data or {}).fit(method, **{"seed": 1, **options})


@pytest.fixture(scope="module")
def line():
    rng = np.random.default_rng(0)
    x = rng.uniform(1950, 2020, 60)
    return {"x": x, "y": 3 + 0.1 * x + rng.normal(size=60)}


def test_least_squares_with_its_standard_errors(line, tmp_path):
    found = fit(LINE + "growth = exp(b)", "mle", line)
    truth, shrink = stats.linregress(line["x"], line["y"]), np.sqrt(58 / 60)
    sd = np.std(line["y"] - truth.intercept - truth.slope * line["x"])
    assert found["a"].shape == (1, 1)
    assert [found.mean(name) for name in "abs"] == pytest.approx([truth.intercept, truth.slope, sd], rel=1e-9)
    errors = [truth.intercept_stderr * shrink, truth.stderr * shrink, sd / np.sqrt(120)]
    assert [found.standard_error(name) for name in "abs"] == pytest.approx(errors, rel=1e-5)
    assert found.standard_error("growth") == pytest.approx(np.exp(truth.slope) * errors[1], rel=1e-5)
    assert not found.problems
    found.save(tmp_path / "fit.nc")
    reopened = ppl.open_fit(tmp_path / "fit.nc")
    assert reopened.summary()["b"]["se"] == found.standard_error("b")
    assert str(reopened.summary()) == str(found.summary())


@pytest.mark.parametrize(
    ("law", "truth"),
    [
        ("Gamma(a, b)", lambda a, b: stats.gamma(a, scale=1 / b)),
        ("Weibull(a, b * 1e6)", lambda a, b: stats.weibull_min(a, scale=b * 1e6)),
        ("Beta(a, b)", stats.beta),
        ("StudentT(a, 0, b * 1e-6)", lambda a, b: stats.t(a, 0, b * 1e-6)),
        ("Cauchy(1000 * a, b)", lambda a, b: stats.cauchy(1000 * a, b)),
    ],
)
def test_fitting_a_distribution(law, truth):
    y = truth(2, 3).rvs(200, random_state=0)
    found = fit(f"data y: real[N]\na ~ HalfNormal(1)\nb ~ HalfNormal(1)\ny ~ {law}", "mle", {"y": y})
    settings = {"method": "Nelder-Mead", "options": {"xatol": 1e-9, "fatol": 1e-12}}
    best = optimize.minimize(lambda at: -truth(*at).logpdf(y).sum(), [2, 3], **settings)
    assert [found.mean("a"), found.mean("b")] == pytest.approx(best.x, rel=1e-6)
    assert found.diagnostics["log_density"] == pytest.approx(-best.fun, abs=1e-8)
    assert not found.problems


def test_the_command_line_prints_standard_errors(tmp_path, capsys):
    (tmp_path / "m.pml").write_text("data k: int = 14\np ~ Beta(2, 3)\nk ~ Binomial(20, p)")
    assert main(["fit", str(tmp_path / "m.pml"), "--method", "mle", "--point", "p", "--json"]) == 0
    row = json.loads(capsys.readouterr().out)["summary"]["p"]
    assert (row["mean"], row["se"]) == pytest.approx((0.7, np.sqrt(0.7 * 0.3 / 20)))


def test_modes_of_vectors_and_matrices_are_on_the_natural_scale():
    y = np.random.default_rng(1).normal(size=(12, 2)) @ [[1, 0.6], [0, 2]]
    source = """data y: real[N, D]
    data k: int[K] = [3, 5, 2]
    p ~ Dirichlet([2, 3, 4])
    k ~ Multinomial(10, p)
    q ~ Wishart(5, eye(D))
    for n in N { y[n] ~ MvNormal(zeros(D), precision=q) }"""
    found = fit(source, "map", {"y": y})
    assert found.mean("p") == pytest.approx(np.array([4, 7, 5]) / 16, rel=1e-9)
    assert found.mean("q") == pytest.approx(14 * np.linalg.inv(np.eye(2) + y.T @ y), rel=1e-8)
    assert found.diagnostics["log_density"] == pytest.approx(found.model.log_joint({n: found.mean(n) for n in "pq"}))


def test_mle_keeps_the_prior_of_an_unknown_with_a_random_parent():
    found = fit("data y: real[N] = [1, 3, 8]\nm ~ Normal(0, 0.1)\nt[N] ~ Normal(m, 1)\ny ~ Normal(t, 1)", "mle")
    assert found.mean("t") == pytest.approx([2.5, 3.5, 6])


def test_a_prediction_has_no_say():
    found = fit("data y: real[N]\nm ~ Flat()\ns ~ Flat(0, inf)\ny ~ Normal(m, s)", "map", {"y": [1, np.nan, 3, 5]})
    assert found.mean("s") == pytest.approx(np.std([1, 3, 5]))
    assert "drawn once" in found.diagnostics["note"]


def test_a_mixed_mode_is_the_best_of_every_state():
    counts = np.array([4, 5, 3, 6, 1, 4, 5, 3, 2, 3, 1, 2, 0, 1, 4, 0, 1])
    source = """data y: int[T]
    change ~ DiscreteUniform(1, T - 1)
    early ~ Exponential(0.5)
    late ~ Exponential(0.5)
    for t in T { y[t] ~ Poisson(early if t < change else late) }"""
    found = fit(source, "map", {"y": counts})
    candidates = [
        {"change": c, "early": counts[:c].sum() / (c + 0.5), "late": counts[c:].sum() / (17.5 - c)}
        for c in range(1, 17)
    ]
    best = max(candidates, key=found.model.log_joint)
    assert {name: found.mean(name) for name in best} == pytest.approx(best)
    assert np.isnan(found.standard_error("early"))


def test_a_finite_point_sums_out_the_other_finite_unknowns():
    source = """data y: real = 0
    a ~ Bernoulli(0.6)
    b ~ Categorical([0.34, 0.33, 0.33] if a else [0.9, 0.05, 0.05])
    y ~ Normal(0 * b, 1)"""
    assert fit(source, "map").mean("a") == 0
    marginal = fit(source, "map", point="a")
    assert marginal.mean("a") == 1
    assert marginal.probabilities("b") == pytest.approx({0: 0.34, 1: 0.33, 2: 0.33})


def test_a_mixture_far_from_the_origin_is_a_fixed_point_of_the_em_steps():
    rng = np.random.default_rng(2)
    y = np.concatenate([rng.normal(54, 6, 60), rng.normal(80, 6, 90)])
    found = fit(MIXTURE, "mle", {"y": y})
    w, mu, s = map(found.mean, ("w", "mu", "s"))
    shares = special.softmax(np.log(w) + stats.norm.logpdf(y[:, None], mu, s), axis=1)
    assert sorted(mu) == pytest.approx([54, 80], abs=2)
    assert np.transpose(list(found.probabilities("z").values())) == pytest.approx(shares)
    assert w == pytest.approx(shares.mean(axis=0), rel=1e-9)
    assert mu == pytest.approx(y @ shares / shares.sum(axis=0), rel=1e-9)
    assert s**2 == pytest.approx(((y[:, None] - mu) ** 2 * shares).sum(axis=0) / shares.sum(axis=0), rel=1e-9)
    assert not found.problems
    assert "z[0]: " in str(found.summary())


def test_em_on_a_chain_maximises_the_sum_over_paths():
    y = np.array([0.2, 2.5, 1.9, -0.4, 0.1, 2.2])
    source = """data y: real[T]
    stay ~ Beta(3, 2)
    m ~ Normal(2, 1)
    z[0] ~ Bernoulli(0.5)
    for t in range(1, T) { z[t] ~ Bernoulli(stay if z[t - 1] else 1 - stay) }
    y ~ Normal(m * z, 1)"""
    paths = np.array(list(itertools.product([0, 1], repeat=6)))

    def loss(at):
        moves = np.log(np.where(np.diff(paths), 1 - at[0], at[0])).sum(axis=1)
        total = special.logsumexp(moves + stats.norm.logpdf(y, at[1] * paths).sum(axis=1))
        return -total - stats.beta.logpdf(at[0], 3, 2) - stats.norm.logpdf(at[1], 2)

    truth = optimize.minimize(loss, [0.5, 2], bounds=[(0.01, 0.99), (0, 5)], tol=1e-14).x
    found = fit(source, "em", {"y": y})
    assert [found.mean("stay"), found.mean("m")] == pytest.approx(truth, abs=1e-5)


def test_an_ensemble_keeps_every_mode_and_predicts_with_them_all():
    source = "data x: real[N]\ndata y: real[N]\nw ~ Normal(0, 3)\ny ~ Normal(w^2 + w * x, 0.1)"
    found = fit(source, "map", {"x": [0], "y": [4]}, ensemble=True, starts=12)
    assert found["w"].shape == (1, 12)
    assert np.abs(found["w"]) == pytest.approx(np.sqrt(4 - 0.01 / 18))
    assert set(np.sign(found["w"]).ravel()) == {-1, 1}
    assert (found.predict({"x": [1]}, seed=1)["y"] > 4).mean() == pytest.approx((found["w"] > 0).mean(), abs=0.05)


def test_thousands_of_unknowns_on_any_number_of_cores():
    y = np.random.default_rng(3).poisson(2.0, 3000)
    model = ppl.parse("data y: int[N]\nrate[N] ~ Gamma(1, 1)\ny ~ Poisson(rate)").given(y=y)
    found = model.fit("map", seed=1, cores=1)
    assert found.mean("rate") == pytest.approx(y / 2, abs=1e-4)
    assert (found.mean("rate")[y == 0] == 0).all()
    assert not found.problems
    assert "over 1,000 unknowns" in found.diagnostics["note"]
    assert (found["rate"] == model.fit("map", seed=1, cores=2)["rate"]).all()


@pytest.mark.parametrize("method", ["map", "laplace"])
def test_a_stopped_search_keeps_its_best_point(line, method):
    run = Run(1, 1, progress=lambda *_: run.stop.set())
    posterior = METHODS[method].fit(ppl.parse(LINE).given(line)._views.view("mode", "native"), run)
    assert posterior.interrupted
    assert "stopped" in posterior.problems[0]
    assert np.isfinite(posterior.draws["b"]).all()
