"""Comparisons, held to exact leave-one-out, to ArviZ and to closed-form evidence."""

from functools import cache

import numpy as np
import pytest
from scipy import special, stats

import ppl
from ppl.workflow.comparison.loo import _by_distinct, leave_out, loo, stacking

RNG = np.random.default_rng(1)
X = RNG.normal(size=40)
Y = 0.9 * X + RNG.normal(size=40)
HEAD = "data x: real[N]\ndata y: real[N]\na ~ Normal(0, 2)\n"
LINE, LEVEL = HEAD + "b ~ Normal(0, 2)\ny ~ Normal(a + b * x, 1)", HEAD + "y[N] ~ Normal(a, 1)"
COVARIANCES = {"line": np.eye(40) + 4 + 4 * np.outer(X, X), "level": np.eye(40) + 4}


def fitted(source, method="auto", options=None, **data):
    return ppl.parse(source).given({"x": X, "y": Y} | data).fit(method, seed=1, **options or {})


@cache
def pair():
    return {"level": fitted(LEVEL), "line": fitted(LINE)}


def exact_loo(name):
    precision = np.linalg.inv(COVARIANCES[name])
    return stats.norm.logpdf(precision @ Y / np.diag(precision), 0, np.diag(precision) ** -0.5)


def test_leave_one_out_agrees_with_refitting_in_closed_form(tmp_path):
    for label, fit in pair().items():
        fit.save(tmp_path / f"{label}.nc")
    found = ppl.compare({label: ppl.open_fit(tmp_path / f"{label}.nc") for label in pair()})
    line, level = exact_loo("line"), exact_loo("level")
    np.testing.assert_allclose(found.pointwise["line"]["elpd"], line, atol=0.04)
    assert found["line"]["se"] == pytest.approx(line.std(ddof=1) * 40**0.5, rel=0.02)
    assert found["level"]["difference"] == pytest.approx((level - line).sum(), abs=0.15)
    assert found["level"]["difference_se"] == pytest.approx((level - line).std(ddof=1) * 40**0.5, rel=0.02)
    hat = np.eye(40) - np.linalg.inv(COVARIANCES["line"])
    within = stats.norm.logpdf(Y, hat @ Y, (1 + np.diag(hat)) ** 0.5)
    assert found["line"]["parameters"] == pytest.approx((within - line).sum(), abs=0.1)
    assert (found.by, found.best, found.problems) == ("loo", "line", [])
    assert "`line` predicts best" in str(found)


@pytest.mark.parametrize("step", [2000, 37, 1])
def test_smoothing_agrees_with_arviz_in_any_size_of_block(step):
    from arviz_stats.base import array_stats

    means = np.random.default_rng(2).normal(size=(2000, 1))
    logs = stats.norm.logpdf([0.2, 1, 2.5, 4], means, [3, 2, 1.5, 1.2])
    blocks = ((slice(at, min(at + step, 2000)), logs[at : at + step]) for at in range(0, 2000, step))
    elpd, k, *_ = leave_out(blocks, np.full(2000, -np.log(2000)), 4)
    weights, their_k = array_stats.psislw(logs.T.copy(), r_eff=1, axis=-1)
    np.testing.assert_allclose(k, their_k, atol=1e-6)
    np.testing.assert_allclose(elpd, special.logsumexp(weights + logs.T, axis=1), atol=1e-6)


def test_weighted_draws_count_by_their_weights():
    fit = fitted(LEVEL, "importance", {"draws": 40_000})
    assert fit.posterior.weights is not None
    np.testing.assert_allclose(loo(fit).elpd, exact_loo("level"), atol=0.05)


def test_an_observation_that_settles_its_own_unknown_is_a_problem():
    free = fitted(HEAD + "u[N] ~ Normal(a, 5)\ny ~ Normal(u, 1)")
    found = ppl.compare({"free": free, "line": pair()["line"]})
    [problem] = found.problems
    assert problem.startswith("`free`: Leave-one-out is unreliable")
    assert "`y[" in problem
    assert found["free"]["pareto_k"] > 0.7
    assert "see the problems" in found.verdict


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("top ~ Uniform(0, 9)\ny[N] ~ Uniform(-9, top)", "range of `y`"),
        ("for n in N { y[n] ~ Normal(a, 1); factor -log_cdf(Normal(a, 1), 9) }", "`factor`"),
    ],
)
def test_what_pareto_k_cannot_see_is_a_problem_too(ending, cause):
    assert any(cause in problem for problem in loo(fitted(HEAD + ending)).problems)


def test_stacking_finds_the_mixture_that_made_the_data():
    y = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)
    y = np.concatenate([y, y, y, y + 3])
    weights = stacking(stats.norm.logpdf(y, [[0], [3], [30]]))
    np.testing.assert_allclose(weights, [0.75, 0.25, 0], atol=1e-3)


def test_alike_models_are_not_told_apart():
    found = ppl.compare({"a": pair()["line"], "b": fitted(LINE.replace("b ~ Normal(0, 2)", "b ~ Normal(0, 9)"))})
    assert "do not show" in found.verdict


def test_evidence_agrees_with_the_closed_form_and_keeps_the_fits_problems():
    truth = {name: stats.multivariate_normal(cov=each).logpdf(Y) for name, each in COVARIANCES.items()}
    found = ppl.compare({"level": pair()["level"], "line": fitted(LINE, "nuts")}, by="evidence")
    assert found["level"]["log_evidence"] == pytest.approx(truth["level"])
    assert abs(found["line"]["log_evidence"] - truth["line"]) < 4 * found["line"]["se"] < 0.2
    assert np.log(found.weights["level"]) == pytest.approx(truth["level"] - truth["line"], abs=0.1)
    assert "decisively" in found.verdict
    short = fitted(LINE, "nuts", {"draws": 30})
    assert short.problems
    assert f"`short`: {short.problems[0]}" in ppl.compare({"short": short, "level": pair()["level"]}).problems


@pytest.mark.parametrize(
    ("source", "data", "cause"),
    [
        (LEVEL, {"y": np.where(np.arange(40) == 7, 0, Y)}, "value 7 is"),
        (LEVEL, {"y": Y[::-1]}, "different orders"),
        (LEVEL, {"y": np.where(np.arange(40) == 7, np.nan, Y)}, "40 values of `y`, and the other 39"),
        (HEAD + "data z = exp(y)\nz[N] ~ Normal(a, 1)", {}, "`z` seems to be `y` on another scale"),
        (HEAD + "for n in range(1, N) { y[n] ~ Normal(a * y[n - 1], 1) }", {}, "the other 39"),
        (LEVEL + "\nx[N] ~ Normal(a, 1)", {}, "only the first observes `x`"),
    ],
)
@pytest.mark.parametrize("by", ["loo", "evidence"])
def test_other_data_are_refused(source, data, cause, by):
    with pytest.raises(ppl.DataError, match=cause):
        ppl.compare({"a": pair()["level"], "b": fitted(source, **data)}, by=by)


def test_arrays_are_matched_by_their_values_and_not_their_names_or_order():
    both = fitted(LEVEL + "\nx[N] ~ Normal(a, 1)")
    source = "data w: real[N]\ndata v: real[N]\na ~ Normal(0, 2)\nw[N] ~ Normal(a, 1)\nv[N] ~ Normal(a, 1)"
    found = ppl.compare({"a": both, "b": fitted(source, w=Y, v=X)})
    assert max(row["difference_se"] for row in found.rows.values()) < 0.1


def test_refusals_name_the_fit_and_the_cure():
    whole = fitted(HEAD + "y ~ MvNormal(a * ones(N), eye(N))")
    with pytest.raises(ppl.DataError, match="different pieces"):
        ppl.compare({"a": pair()["level"], "b": whole})
    with pytest.raises(ppl.OptionError, match="`b` is a point estimate"):
        ppl.compare({"a": pair()["level"], "b": fitted(LINE, "map")})
    for fits, options in ([*pair().values()], {}), (pair(), {"by": "waic"}), (pair(), {"tolerance": 1}):
        with pytest.raises(ppl.OptionError):
            ppl.compare(fits, **options)


def test_a_density_against_a_probability_is_a_problem():
    head, y = "data y: int[N]\na ~ Gamma(2, 1)\n", [0, 1, 0, 2, 1, 0, 0, 3]
    fits = {law: fitted(f"{head}y[N] ~ {law}", y=y) for law in ("Poisson(a)", "Normal(a, 1)")}
    assert any("gives `y` a density" in each for each in ppl.compare(fits).problems)


def test_labels_stay_text():
    found = ppl.compare({"<script>": pair()["line"], "\x1b[2J": pair()["level"]})
    assert "<script>" not in found._repr_html_()
    assert "\x1b" not in str(found)


COUNTS = np.array([0, 1, 0, 3, 1, 2, 0, 0, 5, 1, 0, 2, 1, 0, 0, 4, 1, 0, 2, 1])
SIMULATORS = {
    "poisson": ("rate ~ Exponential(1)", "Poisson"),
    "geometric": ("rate ~ Uniform(0, 1)", "Geometric"),
}


@cache
def simulated(count):
    """The sum suffices for each model's rate, and says almost nothing of which model it is."""
    template = (
        "data y: int[N]\nfn total(y) {{ return sum(y) }}\nsimulator f(rate, n) {{ for i in range(n) {{ "
        "x[i] ~ {1}(rate) }}; return x }}\n{0}\ny ~ f(rate, N) with summary=total"
    )
    options = {"simulations": 20_000, "draws": 500, "tolerance": 2}
    return {name: fitted(template.format(*each), "abc", options, y=COUNTS[:count]) for name, each in SIMULATORS.items()}


def log_evidences(y):
    poisson = special.gammaln(y.sum() + 1) - (y.sum() + 1) * np.log(len(y) + 1) - special.gammaln(y + 1).sum()
    return {"poisson": poisson, "geometric": special.betaln(len(y) + 1, y.sum() + 1)}


def test_simulators_are_compared_on_more_than_their_insufficient_summaries():
    found, truth = ppl.compare(simulated(20), simulations=60_000), log_evidences(COUNTS)
    gap = found["poisson"]["log_evidence"] - found["geometric"]["log_evidence"]
    assert gap == pytest.approx(truth["poisson"] - truth["geometric"], abs=0.3)
    assert (found.by, found.problems) == ("evidence", [])
    on_sums = ppl.compare(simulated(20), simulations=20_000, tolerance=0)
    assert abs(on_sums["poisson"]["log_evidence"] - on_sums["geometric"]["log_evidence"] - gap) > 0.7
    assert "may not tell the models apart" in on_sums.problems[-1]
    with pytest.raises(ppl.Error, match=r'(?s)`poisson`: `y` comes from a simulator.*by="evidence"'):
        ppl.compare(simulated(20), by="loo")


@pytest.mark.parametrize(("seed", "problem"), [(1, "unlike the simulations"), (2, "summaries lose information")])
def test_a_bayes_factor_that_learned_summaries_spoil_is_a_problem(seed, problem):
    """By quadrature the logs are -6.9 and 0.4. The summaries give about 3.5 and 1.1."""
    template = (
        "data y: real[N]\nsimulator f(a, b, n) {{ for i in range(n) {{ x[i] ~ {}(a, b) }}; return x }}\n"
        "a ~ Uniform(-3, 3); b ~ Uniform(0.2, 3); y ~ f(a, b, N)"
    )
    y = 0.7 * np.random.default_rng(seed).standard_t(5, 100)
    fits = {name: fitted(template.format(name), "abc", {"simulations": 8000}, y=y) for name in ("Normal", "Laplace")}
    assert problem in ppl.compare(fits, seed=1, simulations=100_000).problems[-1]


def test_abc_is_exact_where_the_data_can_be_matched_and_takes_a_model_with_a_density():
    fits = {"poisson": simulated(2)["poisson"]}
    fits["geometric"] = fitted("data y: int[N]\np ~ Uniform(0, 1)\ny[N] ~ Geometric(p)", y=COUNTS[:2])
    found = ppl.compare(fits, simulations=20_000)
    for name, truth in log_evidences(COUNTS[:2]).items():
        assert abs(found[name]["log_evidence"] - truth) < 4 * found[name]["se"] < 0.3


def test_python_simulators_are_compared_once_they_are_bound(tmp_path):
    source = "extern simulator f(p) -> int\ndata y: int\np ~ Uniform(0, {})\ny ~ f(p)"
    functions, fits = {"f": lambda p, rng: rng.binomial(1, p)}, {}
    for top in 1, 0.5:
        fits[top] = ppl.parse(source.format(top), functions).given(y=1).fit("abc-rejection", seed=1, simulations=1000)
    found = ppl.compare(fits, simulations=3000)
    assert found["0.5"]["difference"] == pytest.approx(-np.log(2), abs=4 * found["0.5"]["difference_se"])
    fits[1].save(tmp_path / "fit.nc")
    with pytest.raises(ppl.Error, match="`b`: no Python function is bound to `f`"):
        ppl.compare({"a": fits[0.5], "b": ppl.open_fit(tmp_path / "fit.nc")})


def test_the_averaged_prediction_is_the_mixture_of_the_models():
    source = "data x: real[N]\ndata v: real[N]\nb ~ Normal(0, 0.01)\nv ~ Normal(b * x, 1)"
    fits = {"level": pair()["level"], "tilt": fitted(source, v=Y)}
    found = ppl.compare(fits, by="evidence")
    weights = np.array([found.weights[label] for label in fits])
    assert weights.min() > 0.05
    means = np.array([fits["level"].mean("a"), 500 * fits["tilt"].mean("b")])
    learnable = weights @ (
        [fits["level"]["a"].var(), 500**2 * fits["tilt"]["b"].var()] + (means - weights @ means) ** 2
    )
    prediction = found.predict({"x": [500]}, seed=1)
    assert prediction.mean("v") == pytest.approx(weights @ means, abs=0.3)
    assert prediction.variance("v").learnable == pytest.approx(learnable, rel=0.1)
    assert prediction.variance("v").chance == pytest.approx(1, rel=0.15)
    np.testing.assert_array_equal(found.predict({"x": [500]}, seed=1)["v"], prediction["v"])


def test_a_point_estimate_is_never_scored_on_its_own_data_in_silence():
    level = pair()["level"]
    [problem] = ppl.compare({"level": level, "line": fitted(LINE, "vi", {"point": "b"})}).problems
    assert "`line`: Leave-one-out cannot take an observation out of the point estimate of `b`" in problem
    ensemble = fitted(LINE, "map", {"ensemble": True, "starts": 40})
    with pytest.raises(ppl.OptionError, match="`line` is a point estimate"):
        ppl.compare({"level": level, "line": ensemble})
    with pytest.raises(ppl.OptionError, match="is a point estimate"):
        ppl.sensitivity(ensemble)


@pytest.mark.parametrize("late_change", [0, 0.5])
def test_like_observations_are_merged_only_if_they_stay_alike(late_change):
    logs = np.random.default_rng(1).normal(size=(600, 2))[:, [0, 1, 1, 0, 0, 1]]
    logs[-1, 2] += late_change
    log_weights = np.full(600, -np.log(600))

    def blocks():
        return ((rows, logs[rows]) for rows in (slice(0, 300), slice(300, 600)))

    assert np.allclose(_by_distinct(blocks, log_weights), leave_out(blocks(), log_weights, 6), rtol=1e-12)
