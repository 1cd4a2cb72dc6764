"""Noisy steps reach optima that are known in closed form, or that plain NumPy finds."""

import numpy as np
import pytest
from scipy import special, stats

import ppl
from ppl.inference.protocols import Run
from ppl.inference.vi.fit import fit as fit_view

RANDOM = np.random.default_rng(1)
LINE = "data x: real[N]; data y: real[N]; a ~ Flat(); b ~ Flat(); y ~ Normal(a + b * x, 1)"
YEARS = np.linspace(1950, 2010, 600)
READINGS = 1e6 + 0.02 * YEARS + RANDOM.normal(size=len(YEARS))
LOGISTIC = "data X: real[N, D]; data y: bool[N]; b[D] ~ Normal(0, 1); y ~ Bernoulli(logit=X @ b)"
SHRINKAGE = "data y: real[N]; tau ~ Flat(0, inf); theta[N] ~ Normal(0, tau); y ~ Normal(theta, 1)"
GRID = """
data side: int; data pull: real
dim Row = side; dim Column = side
up[Row, Column] ~ Bernoulli(0.6)
for i in Row { for j in Column {
  if i > 0 { factor pull * (up[i, j] == up[i - 1, j]) }
  if j > 0 { factor pull * (up[i, j] == up[i, j - 1]) }
} }
"""


def assert_problem(fit, *words):
    assert any(all(word in problem for word in words) for problem in fit.problems), fit.problems


def test_batches_of_a_long_logistic_regression_match_newtons_method():
    x = RANDOM.normal(size=(50_000, 5))
    x[:, 4] = np.arange(len(x)) < 40  # which most batches miss
    y = x @ [1, -0.5, 0.2, 0, 1] > RANDOM.logistic(size=len(x))
    mode = np.zeros(5)
    for _ in range(8):
        p = special.expit(x @ mode)
        covariance = np.linalg.inv((x.T * (p * (1 - p))) @ x + np.eye(5))
        mode += covariance @ (x.T @ (y - p) - mode)
    fit, sd = ppl.parse(LOGISTIC).given(X=x, y=y).fit("vi", seed=1, batch=200), np.diag(covariance) ** 0.5
    assert not fit.problems
    assert (fit.mean("b") - mode) / sd == pytest.approx(0, abs=0.2)
    assert fit["b"][0].std(axis=0) == pytest.approx(sd, rel=0.15)
    trace = fit.diagnostics["elbo_trace"]
    assert (fit.diagnostics["plate"], fit.diagnostics["batch"]) == ("N", 200)
    assert trace[0] < trace[-1] == pytest.approx(fit.diagnostics["elbo"], abs=2)


@pytest.mark.parametrize("family", ["mean-field", "low-rank"])
def test_batches_find_a_narrow_ridge_far_from_the_origin(family):
    fit = ppl.parse(LINE).given(x=YEARS, y=READINGS).fit("vi", seed=1, batch=50, family=family)
    (slope, _), covariance = np.polyfit(YEARS, READINGS, 1, cov="unscaled")
    assert fit.mean("b") == pytest.approx(slope, abs=0.1 * covariance[0, 0] ** 0.5)
    if family == "mean-field":
        assert fit["b"].std() == pytest.approx((YEARS**2).sum() ** -0.5, rel=0.1)
        assert_problem(fit, "understates")
    else:
        assert fit["b"].std() == pytest.approx(covariance[0, 0] ** 0.5, rel=0.1)
        assert not fit.problems


def test_batches_of_a_mixture_agree_with_all_its_rows():
    y = RANDOM.normal(np.where(RANDOM.random(600) < 0.3, -1.5, 2))
    model = ppl.parse(
        """data y: real[N]; dim K = 2; share ~ Beta(2, 2); mu ~ Ordered(Normal(zeros(K), 3))
        for n in N { z[n] ~ Categorical([share, 1 - share]); y[n] ~ Normal(mu[z[n]], 1) }"""
    ).given(y=y)
    whole, batched = model.fit("vi", seed=1), model.fit("vi", seed=1, batch=64)
    assert not batched.problems
    for name in "share", "mu":
        assert (batched.mean(name) - whole.mean(name)) / whole[name][0].std(axis=0) == pytest.approx(0, abs=0.12)
    assert batched.mean("z")[y > 2].min() > 0.95


def test_relabelled_copies_that_batches_reach_are_one_mode():
    y = np.random.default_rng(1).normal(np.repeat([-4, 0, 4], 50))
    source = "data y: real[N]; dim K = 3; mu[K] ~ Normal(0, 5)\n"
    source += "for n in N { z[n] ~ Categorical(ones(K) / 3); y[n] ~ Normal(mu[z[n]], 1) }"
    fit = ppl.parse(source).given(y=y).fit("vi", seed=1, batch=30)
    assert (fit.problems, fit.diagnostics["aligned"]) == ([], ["K"])
    assert np.sort(fit.mean("mu")) == pytest.approx(y.reshape(3, 50).mean(axis=1), abs=0.15)


@pytest.mark.parametrize("options", [{}, {"batch": 20}])
def test_a_point_maximises_the_marginal_likelihood(options):
    y = np.random.default_rng(2).normal(0, 2.5, 60)
    fit = ppl.parse(SHRINKAGE).given(y=y).fit("vi", seed=1, point="tau", **options)
    variance = np.mean(y**2)
    assert not fit.problems
    assert np.unique(fit["tau"]) == pytest.approx([(variance - 1) ** 0.5], abs=0.015)  # with a Jacobian, 0.023 more
    assert fit.mean("theta") == pytest.approx(y * (1 - 1 / variance), abs=0.1)
    assert fit.diagnostics["elbo"] == pytest.approx(stats.norm.logpdf(y, 0, variance**0.5).sum(), abs=0.3)


@pytest.mark.parametrize("spread", [0.8, 1.03])
def test_batches_reach_a_scale_at_or_near_zero(spread):
    y = stats.zscore(np.random.default_rng(1).normal(size=100)) * spread
    fit = ppl.parse(SHRINKAGE).given(y=y).fit("vi", seed=1, point="tau", batch=20)
    assert fit.mean("tau") == pytest.approx(max(spread**2 - 1, 0) ** 0.5, rel=0.1, abs=1e-9)
    assert (fit.problems, fit.diagnostics.get("boundary")) == ([], ["tau"] if spread < 1 else None)


@pytest.mark.parametrize("group", ["LogNormal(0, tau)", "Gamma(1 / tau, 1 / tau)"])
def test_counts_with_less_than_a_poissons_spread_have_a_scale_of_zero_or_a_problem(group):
    source = f"data y: int[N]; tau ~ Flat(0, inf); rate[N] ~ {group}; y ~ Poisson(5 * rate)"
    fit = ppl.parse(source).given(y=[4, 5, 6] * 30).fit("vi", seed=1, point="tau")
    if group.startswith("Gamma"):  # which has no offsets
        assert_problem(fit, "`tau`", "creeping")
    else:
        assert (fit.mean("tau"), fit.problems) == (pytest.approx(0, abs=1e-9), [])
        assert "boundary for `tau`" in fit.diagnostics["note"]
        assert fit.diagnostics["elbo"] == pytest.approx(30 * stats.poisson.logpmf([4, 5, 6], 5).sum(), abs=0.02)


def test_points_alone_are_least_squares():
    fit = ppl.parse(LINE).given(x=YEARS, y=READINGS).fit("vi", seed=1, point=["a", "b"])
    assert [fit.mean("b"), fit.mean("a")] == pytest.approx(np.polyfit(YEARS, READINGS, 1), rel=1e-3)
    assert not fit.problems


def test_a_point_with_no_maximum_is_flagged_but_one_at_a_bound_is_not():
    x = np.linspace(-1, 1, 20)
    separable = ppl.parse("data x: real[N]; data y: bool[N]; b ~ Flat(); y ~ Bernoulli(logit=b * x)").given(
        x=x, y=x > 0
    )
    assert_problem(separable.fit("vi", seed=1, point="b"), "no maximum", "`b`")
    heads = ppl.parse("data y: int = 5; p ~ Beta(1, 1); y ~ Binomial(5, p)").given().fit("vi", seed=1, point="p")
    assert (heads.mean("p"), heads.problems) == (pytest.approx(1, abs=1e-9), [])


def test_an_improper_posterior_is_flagged():
    assert_problem(ppl.parse(LINE).given(x=0 * YEARS, y=YEARS).fit("vi", seed=1, batch=50), "improper", "`b`")


def test_an_improper_unknown_in_one_row_is_flagged():
    model = ppl.parse("data x: real[N]; data y: real[N]; z[N] ~ Flat(); y ~ Normal(x * z, 1)")
    fit = model.given(x=[1, 1, 0, 1], y=[1, 2, 3, 4]).fit("vi", seed=1, batch=2)
    assert_problem(fit, "improper", "`z[2]`")


def test_an_ascent_that_is_cut_short_is_flagged(monkeypatch):
    from ppl.inference.vi.stochastic import ascent

    monkeypatch.setattr(ascent, "MOST_ROUNDS", 1)
    assert_problem(ppl.parse(LINE).given(x=YEARS, y=READINGS).fit("vi", seed=1, batch=50), "did not converge")


def mean_field_of_grid(side, pull):
    up = np.full((side, side), 0.5)
    for _ in range(500):
        spins = np.pad(2 * up - 1, 1)
        around = spins[:-2, 1:-1] + spins[2:, 1:-1] + spins[1:-1, :-2] + spins[1:-1, 2:]
        up += (special.expit(special.logit(0.6) + pull * around) - up) / 2
    return up


@pytest.mark.parametrize(("side", "pull", "is_flagged"), [(20, 0.1, False), (4, 0.9, True)])
def test_a_markov_network_reaches_the_mean_field_equations(side, pull, is_flagged):
    fit = ppl.parse(GRID).given(side=side, pull=pull).fit("vi", seed=1)
    assert fit.mean("up") == pytest.approx(mean_field_of_grid(side, pull), abs=0.035)
    assert ["Gibbs sweeps" in problem for problem in fit.problems] == [True] * is_flagged


def test_counts_without_a_bound_get_their_exact_distribution():
    """Those not seen are Poisson, and wider than a table starts."""
    source = "data seen: int[N]; all[N] ~ Poisson(400); seen ~ Binomial(all, 0.25)"
    fit = ppl.parse(source).given(seen=[70, 100, 150]).fit("vi", seed=1)
    assert fit.mean("all") == pytest.approx([370, 400, 450], abs=1.2)
    assert fit["all"][0].std(axis=0) == pytest.approx(300**0.5, rel=0.05)
    assert fit.diagnostics["elbo"] == pytest.approx(stats.poisson.logpmf([70, 100, 150], 100).sum(), abs=0.15)
    assert not fit.problems


def test_a_mixed_model_reaches_the_fixed_point_of_coordinate_ascent():
    y = np.array([2.2, 4.9, 3.1, 7.0, 1.2, 4.1])
    source = "data y: real[N]; mu ~ Normal(0, 1); k[N] ~ Poisson(3); y ~ Normal(mu + k, 2)"
    fit, counts, mean = ppl.parse(source).given(y=y).fit("vi", seed=1), np.arange(40.0)[:, None], 0.0
    for _ in range(200):
        expected = (counts * special.softmax(stats.poisson.logpmf(counts, 3) - (y - mean - counts) ** 2 / 8, 0)).sum(0)
        mean = (y - expected).sum() / (4 + len(y))
    assert fit.mean("k") == pytest.approx(expected, abs=0.1)
    assert (fit.mean("mu"), fit["mu"].std()) == pytest.approx((mean, (1 + len(y) / 4) ** -0.5), abs=0.05)


def test_no_draw_breaks_a_hard_constraint():
    source = "dim N = 6; on[N] ~ Bernoulli(0.6); for i in range(1, N) { observe not (on[i] and on[i - 1]) }"
    on = ppl.parse(source).given().fit("vi", seed=1)["on"][0]
    assert not (on[:, 1:] & on[:, :-1]).any()
    assert on.any(axis=0).sum() >= 2


def test_an_entry_that_its_own_term_reads_twice_sees_its_candidate():
    source = "data i: int[E]; data j: int[E]; dim N = 2; z[N] ~ Bernoulli(0.5); for e in E { factor z[i[e]] * z[j[e]] }"
    view = ppl.parse(source).given(i=[0, 0], j=[0, 1])._views.view("variational", "native")
    [blankets] = view.blankets()
    off, on = blankets.heights(np.array([[0.0, 1.0]] * 2), np.array([[0.0, 0.0], [1.0, 1.0]]))
    assert on - off == pytest.approx([2, 0])


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (SHRINKAGE, {"point": "tua"}, "did you mean `tau`"),
        (SHRINKAGE, {"point": "theta", "batch": 2}, "a value for each row"),
        ("data y: real[N]; a ~ Normal(0, 1); b ~ Flat(a, inf); y ~ Normal(b, 1)", {"point": "b"}, "whose bounds"),
        (SHRINKAGE, {"batch": 0}, "above zero"),
        ("data y: real[N]; k ~ Poisson(3); y ~ Normal(k, 1)", {"point": "k"}, "`k`, which is discrete"),
        ("data y: real[N]; m ~ Normal(0, 1); y ~ Normal(m, 1)", {"family": "amortized"}, "have none"),
    ],
)
def test_options_that_do_not_suit_the_model_are_refused(source, options, words):
    with pytest.raises(ppl.Error, match=words):
        ppl.parse(source).given(y=[1.0, 2.0, 3.0, 4.0]).fit("vi", **options)


def test_a_stopped_run_keeps_its_work_and_one_seed_gives_one_result():
    model = ppl.parse(SHRINKAGE).given(y=np.arange(-20.0, 20))

    def stopped(cores):
        run = Run(1, cores, lambda stage, done, total: run.stop.set() if done > 150 else None)
        return fit_view(model._views.view("variational", "native"), run, batch=10)

    one, three = stopped(1), stopped(3)
    assert one.interrupted
    assert one.draws["theta"][0].mean(axis=0) == pytest.approx(np.arange(-20, 20), abs=5)  # from near 0
    assert np.array_equal(one.draws["theta"], three.draws["theta"])
