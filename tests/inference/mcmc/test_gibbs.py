"""Gibbs sampling against enumeration, quadrature and simulation-based calibration."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.inference.mcmc import gibbs
from ppl.library import transforms
from ppl.passes.updates import neighbourhoods
from ppl.results.convergence import convergence
from tests.inference.calibration import miscalibrated
from tests.inference.networks import BRANCH, GRID, POINTER, TREES, ising

NETWORKS = {**TREES, "grid": GRID, "a random position": POINTER, "a draw in one branch": BRANCH}
ABUNDANCE = "data seen: int[V] = [11, 14, 9]\nanimals ~ Poisson(25)\np ~ Beta(4, 4)\nseen ~ Binomial(animals, p)"


def fitted(source, data=None, **options):
    return ppl.parse(source).given(data or {}).fit("gibbs", **{"seed": 1, **options})


def errors(draws, mean):
    """Of each element's mean, in units of its Monte Carlo error."""
    draws = draws.reshape(*draws.shape[:2], -1).astype(float)
    return np.abs(draws.mean(axis=(0, 1)) - mean) / np.fmax(convergence(draws).mcse_mean, 1e-3)


def assert_moments(draws, values, weights):
    weights = weights / weights.sum()
    assert errors(draws, weights @ values).max() < 4
    assert errors(draws.astype(float) ** 2, weights @ values**2).max() < 4


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
def test_it_agrees_with_enumeration(network):
    fit, (columns, weights, _) = network.model().fit("gibbs", seed=1, draws=4000), network.enumerated()
    assert not fit.problems
    for name, states in columns.items():
        assert_moments(fit[name], states, weights)
        assert errors(fit[name].reshape(4, 4000, -1).sum(axis=2) ** 2, weights @ states.sum(axis=1) ** 2) < 4


def test_a_neighbour_that_is_left_out_is_seen(monkeypatch):
    whole = neighbourhoods._total
    monkeypatch.setattr(neighbourhoods, "_total", lambda pieces: whole(pieces[::2]))
    columns, weights, _ = GRID.enumerated()
    assert errors(GRID.model().fit("gibbs", seed=1, draws=4000)["up"], weights @ columns["up"]).max() > 4


def test_a_count_for_each_site_starts_valid_and_is_right():
    generator = np.random.default_rng(1)
    seen = generator.binomial(generator.poisson(20, (60, 1)), 0.8, (60, 3))
    fit = fitted(
        "data seen: int[S, V]\nfor s in S { n[s] ~ Poisson(15)\nseen[s] ~ Binomial(n[s], 0.8) }", {"seen": seen}
    )
    counts = np.arange(100)
    weights = stats.poisson.pmf(counts, 15) * stats.binom.pmf(seen[:, :, None], counts, 0.8).prod(axis=1)
    assert not fit.problems
    assert errors(fit["n"], weights @ counts / weights.sum(axis=1)).max() < 4


@pytest.mark.parametrize(
    ("source", "values", "weight"),
    [
        ("n ~ Poisson(1e7)\nfactor 0 * n", np.arange(9_970_000.0, 10_030_000), lambda n: stats.poisson.pmf(n, 1e7)),
        ("n ~ Poisson(9)\nobserve n % 3 == 0", np.arange(0, 60, 3), lambda n: stats.poisson.pmf(n, 9)),
        ("n ~ Poisson(2)\nobserve n > 300", np.arange(301, 320), lambda n: np.exp(stats.poisson.logpmf(n, 2) + 1200)),
        ("n ~ DiscreteUniform(-2000000, 5)\nfactor n / 10", np.arange(-300, 6), lambda n: np.exp(n / 10)),
        (
            "n ~ Poisson(2)\nobserve n < 3\nfactor [0.5, 0, 1][n]",
            np.arange(3),
            lambda n: np.exp([0.5, 0, 1]) * [1, 2, 2],
        ),
    ],
    ids=["wide", "with gaps", "far from its prior", "finite but vast", "an index once it is allowed"],
)
def test_counts(source, values, weight):
    fit = fitted(source)
    assert not fit.problems
    assert_moments(fit["n"], values, weight(values))


def test_a_count_and_its_conjugate_neighbour():
    fit, counts, shares = fitted(ABUNDANCE), np.arange(100), np.linspace(0, 1, 401)
    likelihood = stats.binom.pmf(np.reshape([11, 14, 9], (3, 1, 1)), counts[:, None], shares).prod(axis=0)
    joint = stats.poisson.pmf(counts, 25)[:, None] * stats.beta.pdf(shares, 4, 4) * likelihood
    assert (fit.problems, fit.diagnostics["conjugate"], fit.diagnostics["gradients"]) == ([], ["p"], 0)
    assert_moments(fit["animals"], counts, joint.sum(axis=1))
    assert_moments(fit["p"], shares, joint.sum(axis=0))


def test_a_normal_that_is_in_one_branch_of_a_mean_is_conjugate():
    fit = fitted("data y: real = 3\nm ~ Normal(1, 2)\nz ~ Bernoulli(0.3)\ny ~ Normal(1 + (2 * m if z else 0), 1.5)")
    grid = np.linspace(-12, 14, 2001)
    likelihood = 0.3 * stats.norm.pdf(3, 1 + 2 * grid, 1.5) + 0.7 * stats.norm.pdf(3, 1, 1.5)
    assert fit.diagnostics["conjugate"] == ["m"]
    assert_moments(fit["m"], grid, stats.norm.pdf(grid, 1, 2) * likelihood)


def test_with_no_discrete_unknowns_and_none_conjugate_it_is_nuts():
    fit, grid = fitted("data y: real = 2\nmu ~ Laplace(0, 1)\ny ~ Normal(mu, 1)"), np.linspace(-10, 10, 2001)
    assert (fit.problems, fit.diagnostics["conjugate"]) == ([], [])
    assert_moments(fit["mu"], grid, stats.laplace.pdf(grid) * stats.norm.pdf(2, grid))


def test_a_normal_that_starts_a_walk_is_not_drawn_as_if_alone():
    fit = fitted("mu ~ Normal(0, 3)\ndim T = 3\nx[0] = mu\nfor t in range(1, T) { x[t] ~ Normal(x[t - 1], 1) }")
    assert errors((fit["x"][..., 1] - fit["mu"]) ** 2, 1) < 4


REPLICATES = """
dim R = 150
dim N = 3
data y: real[R, N]
data k: int[R]
for r in R {
  share[r] ~ Dirichlet([1, 2, 1.5])
  centre[r] ~ Normal(1, 2)
  spread[r] ~ LogNormal(-0.5, 0.7)
  for n in N {
    z[r, n] ~ Categorical(share[r])
    y[r, n] ~ Normal(2 * centre[r] + z[r, n], spread[r])
  }
  rate[r] ~ Gamma(3, 0.5)
  count[r] ~ Poisson(2 * rate[r])
  p[r] ~ Beta(2, 3)
  k[r] ~ Binomial(count[r], p[r])
}
"""


def failures():
    names = ["share", "centre", "spread", "z", "rate", "count", "p"]
    return miscalibrated(REPLICATES, "yk", names, "gibbs", chains=2, draws=200, warmup=100, thin=3, max_depth=4)


def test_ranks_are_uniform():
    view = ppl.parse(REPLICATES).given(y=np.ones((150, 3)), k=np.ones(150))._views.view("conditionals", "native")
    assert view.conjugates == ["share", "centre", "rate", "p"]
    assert failures() == []


def test_a_dropped_jacobian_is_seen(monkeypatch):
    monkeypatch.setattr(transforms, "log_jacobian", lambda free, support: 0.0)
    assert "spread" in failures()


@pytest.mark.parametrize("chains", [1, 4])
@pytest.mark.parametrize(
    "source",
    [
        "a ~ DiscreteUniform(1, 6)\nb ~ DiscreteUniform(1, 6)\nobserve a + b == 7",
        "a ~ Bernoulli(0.001)\nb ~ Bernoulli(0.001)\nobserve a == b\nfactor 14 * a",
        "a ~ DiscreteUniform(1, 40)\nb ~ DiscreteUniform(1, 40)\nobserve (a + b) % 2 == 0",
        ising(5, coupling=4),
        "data y: real = 1\nspike ~ Bernoulli(0.5)\nb ~ Normal(0, 1e-9 if spike else 1)\ny ~ Normal(b, 1)",
    ],
    ids=[
        "a sum",
        "a copy that the prior makes rare",
        "parity",
        "a frozen grid",
        "a spike that stands far above its slab",
    ],
)
def test_trapped_chains_are_a_problem(source, chains):
    model = ppl.parse(source).given()
    for seed in range(4):
        [problem] = model.fit("gibbs", seed=seed, chains=chains, draws=200).problems
        assert "trapped" in problem


def test_a_count_that_runs_away_is_a_problem():
    [problem] = fitted("n ~ Geometric(0.5)\nfactor n").problems
    assert "improper" in problem


def test_a_value_that_the_data_force_is_no_problem():
    fit = fitted("a ~ DiscreteUniform(1, 6)\nb ~ DiscreteUniform(1, 6)\nobserve a + b == 12")
    assert not fit.problems
    assert (fit["a"] == 6).all()


def test_the_seed_alone_decides_the_draws():
    model = ppl.parse(ising(12) + "h ~ Logistic(0, 1)\nfactor -(h - up[3, 3]) ** 2").given()
    one, two, other = (model.fit("gibbs", seed=s, cores=c, draws=300) for s, c in [(1, 1), (1, 2), (2, 2)])
    assert all(np.array_equal(one[name], two[name]) for name in ("up", "h"))
    assert not np.array_equal(one["up"], other["up"])
    assert not np.array_equal(*one["up"][:2])


@pytest.mark.filterwarnings("ignore:Output seems independent")
def test_the_numpy_target_samples_the_same_law(monkeypatch):
    monkeypatch.setattr(gibbs, "MOST_SCOUTS", 1)
    fit = fitted("x ~ Bernoulli(0.3)\nfactor 2 * x", target="numpy", chains=1, draws=300, warmup=0)
    assert_moments(fit["x"], np.arange(2), np.array([0.7, 0.3 * np.exp(2)]))
    counts = ppl.parse("n ~ Poisson(6)\nfactor 0 * n").given()._views.view("conditionals", "numpy")
    assert_moments(counts.swept(np.zeros((2000, 1)), 1, 15)[None], np.arange(40), stats.poisson.pmf(np.arange(40), 6))


def test_the_work_of_a_sweep_is_linear_and_its_code_is_not_longer():
    from ppl.ir.statements import parts
    from ppl.passes.plan import sampling_everything
    from ppl.passes.updates.scheme import scheme

    small, large = (scheme(sampling_everything(ppl.parse(ising(n)).given()._equations)).sweep for n in (30, 300))
    assert large.work / small.work == pytest.approx(100, rel=0.05)
    assert len(list(parts(large.routine.body))) == len(list(parts(small.routine.body)))


def test_auto_takes_it_where_nothing_can_be_summed_out():
    assert ppl.parse(ising(40)).given().choice()[0] == ppl.parse(ABUNDANCE).given().choice()[0] == "gibbs"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("dim X = 5000\nx[X] ~ Bernoulli(0.5)\nobserve sum(x) > 2400", "ties about 5,000 elements of `x`"),
        (
            "dim X = 9\nn[X] ~ Poisson(1)\ns[0] = 0\nfor t in range(1, 9) { s[t] = s[t - 1] + n[t] }\nfactor -s[8]",
            "`s`",
        ),
        ("on ~ Bernoulli(0.5)\nif on { n ~ Poisson(20); factor -n }", "only in some branches"),
    ],
)
def test_what_is_not_local_falls_to_another_method(source, words):
    model = ppl.parse(source).given()
    assert words in model.methods()["gibbs"]
    assert model.choice()[0] in ("particle", "mh")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("n ~ Poisson(2)\nobserve n < 0", "no valid start"),
        ("n ~ Poisson(2)\nfactor [0.5, 0, 1][n]", "is outside"),
    ],
)
def test_faults_are_errors(source, words):
    with pytest.raises(ppl.Error, match=words):
        fitted(source)
