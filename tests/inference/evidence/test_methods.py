"""`rejection`, `importance` and `smc`, against closed forms and quadrature."""

import math
import threading

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.inference.evidence import rejection, smc, weigher
from ppl.inference.methods import METHODS
from ppl.inference.protocols import Run
from tests.inference.evidence import known as cases
from tests.inference.evidence.known import assert_honest, assert_right, prepared

ALL = pytest.mark.parametrize("method", ["rejection", "importance", "smc"])
NEAR_THE_PRIOR = [
    *(cases.coin, cases.narrow_data, cases.funnel, cases.condition, cases.unbounded_count, cases.summed_out),
    *(cases.one_branch, cases.invalid_arguments, cases.simplex, cases.ordered, cases.vague),
]
FAR_FROM_IT = [cases.regression, cases.unknown_noise, cases.two_modes, cases.spins]


@pytest.fixture
def tempering_alone(monkeypatch):
    monkeypatch.setattr(smc, "_bridged", lambda population, _: population)


@ALL
@pytest.mark.parametrize("case", NEAR_THE_PRIOR)
def test_the_evidence_and_the_moments_are_right(case, method, tempering_alone):
    known, model = prepared(case)
    assert_right(model.fit(method, seed=1), known)


@pytest.mark.parametrize("case", FAR_FROM_IT)
def test_tempering_reaches_a_posterior_far_from_the_prior(case):
    known, model = prepared(case)
    assert_right(model.fit("smc", seed=1), known)


def test_tempering_alone_gives_the_evidence_of_a_correlated_posterior(tempering_alone):
    known, model = prepared(cases.regression)
    assert_right(model.fit("smc", seed=1, draws=2000), known)


@pytest.mark.parametrize(
    ("method", "case", "by"),
    [
        ("rejection", cases.narrow_data, None),
        ("importance", cases.coin, None),
        ("smc", cases.unbounded_count, "tempering"),
        ("smc", cases.narrow_data, "bridge"),
    ],
)
def test_the_error_is_calibrated(method, case, by):
    known, model = prepared(case)
    fits = [model.fit(method, seed=seed, draws=1000, cores=1) for seed in range(40)]
    assert {fit.diagnostics.get("evidence_by") for fit in fits} == {by}
    assert_honest(fits, known)


@ALL
def test_draws_is_exact_and_the_cores_change_nothing(method, monkeypatch):
    monkeypatch.setattr(weigher, "CHUNK_WORK", 2e5)
    model = prepared(cases.unbounded_count)[1]
    one, two = (model.fit(method, seed=3, draws=777, cores=cores) for cores in (1, 2))
    assert one["n"].shape == (1, 777)
    assert np.array_equal(one["p"], two["p"])
    assert one.log_evidence == two.log_evidence
    assert f"± {one.diagnostics['log_evidence_error']:.2f}"[:5] in str(one.summary())


def test_rejection_is_exact_under_a_proved_bound():
    fit = prepared(cases.coin)[1].fit("rejection", seed=2, draws=20_000)
    assert (fit.diagnostics["bound"], fit.diagnostics["log_bound"]) == ("proved", 0)
    assert stats.kstest(fit["p"][0], stats.beta(16, 9).cdf).pvalue > 1e-3


def test_rejection_finds_the_peak_of_a_density():
    known, model = prepared(cases.funnel)
    peak = stats.norm.logpdf(0, 0, known.data["sigma"]).sum()
    assert 0 < model.fit("rejection", seed=1, draws=10).diagnostics["log_bound"] - peak < 0.1


def test_a_draw_above_the_bound_raises_it_for_all(monkeypatch):
    monkeypatch.setattr(rejection, "_peak", lambda *_: -math.inf)
    monkeypatch.setattr(rejection, "FIRST_TRIES", 1)
    known, model = prepared(cases.narrow_data)
    draws = model.fit("rejection", seed=1)["mu"][0]
    assert stats.kstest(draws, stats.norm(*known.moments["mu"]).cdf).pvalue > 1e-3


def test_rejection_refuses_a_likelihood_with_no_maximum():
    model = ppl.parse("data y: real = 0.3\nmu ~ Normal(0, 1)\ns ~ LogNormal(0, 1)\ny ~ Normal(mu, s)").given()
    with pytest.raises(ppl.InferenceError, match="no maximum"):
        model.fit("rejection", seed=1)


def test_importance_says_when_few_draws_count():
    [problem] = prepared(cases.regression)[1].fit("importance", seed=1, draws=4000).problems
    assert "effective size" in problem
    assert "`b[" in problem


def test_importance_sees_a_heavy_tail():
    """The weights are Pareto with k = 0.8, under a cloud of equal ones that keeps the effective size high."""
    model = ppl.parse("u ~ Uniform(0, 1)\nfactor log(15 + u ^ -0.8)").given()
    assert any("heavy tail" in "".join(model.fit("importance", seed=s, draws=8000).problems) for s in range(5))


def test_tempering_says_when_its_islands_disagree():
    [problem] = prepared(cases.two_modes)[1].fit("smc", seed=1, draws=200).problems
    assert "disagree" in problem


def test_tempering_reports_a_mode_that_only_an_optimiser_finds():
    source = """dim D = 4\nx[D] ~ Normal(0, 1)
    factor sum(log_density(Normal(1, 0.001), x)) if x[0] > 0 else sum(log_density(Normal(-1, 0.3), x))"""
    fit = ppl.parse(source).given().fit("smc", seed=1, draws=1000)
    assert "no particle found it" in fit.problems[0]


@ALL
def test_a_posterior_where_the_prior_is_rounded_is_a_problem(method):
    model = ppl.parse("data k: int = 0\nrate ~ Gamma(0.001, 0.001)\nk ~ Poisson(rate)").given()
    assert "floating-point" in model.fit(method, seed=1, draws=1000).problems[0]


@ALL
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("data y: real = 1\nm ~ Flat()\ny ~ Normal(m, 1)", r":2:.*`m` is `Flat`"),
        ("data y: real = 1\nm ~ Ordered(Normal([0, 3], 1))\ny ~ Normal(m[0], 1)", r":2:.*`Ordered` of unequal"),
        ("data y: real[2] = [1, 2]\nm ~ Normal(0, 1)\ny ~ Normal(m, 1)\nobserve m == 1", r":4:.*condition fails"),
    ],
)
def test_what_has_no_evidence_is_refused(method, source, words, monkeypatch):
    for module in (rejection, smc):
        monkeypatch.setattr(module, "BUDGET", 1e8)
    with pytest.raises(ppl.Error, match=words):
        ppl.parse(source).given().fit(method, seed=1, draws=500)


def test_part_of_a_vector_has_no_prior():
    source = "data y: real[2]\nm ~ Normal(0, 1)\ny ~ MvNormal([m, m], [[1, 0.5], [0.5, 1]])"
    assert "part of a value" in ppl.parse(source).given(y=[1, np.nan]).methods()["smc"]


@ALL
def test_a_stop_keeps_the_work_so_far(method):
    stop, reports = threading.Event(), []

    def progress(*report):
        reports.append(report)
        if len(reports) == 2:
            stop.set()

    view = prepared(cases.narrow_data)[1]._views.view("prior", "native")
    posterior = METHODS[method].fit(view, Run(1, 1, progress, stop))
    assert posterior.interrupted
    assert "interrupted" in posterior.problems[0]
    assert len(reports) == 2
    assert np.isfinite(posterior.draws["mu"]).all()


def test_evenly_spaced_draws_come_from_many_islands():
    weights = prepared(cases.two_modes)[1].fit("smc", seed=1, draws=2000).posterior.weights
    assert len(set(weights)) == smc.ISLANDS  # so a weight names its island
    assert len(set(weights[:: smc.ISLANDS])) > 0.75 * smc.ISLANDS
