"""`ppl.evidence`: a method's own figure, or bridge sampling from Markov chains."""

import numpy as np
import pytest
from scipy import stats

import ppl
from tests.inference.evidence import known as cases
from tests.inference.evidence.known import assert_honest, assert_right, prepared
from tests.pages import ROOT


@pytest.mark.parametrize(
    ("case", "method"),
    [
        *((case, "nuts") for case in (cases.funnel, cases.groups, cases.regression, cases.summed_out, cases.ordered)),
        *((case, "gibbs") for case in (cases.unbounded_count, cases.spins, cases.one_branch, cases.summed_out)),
        (cases.vague, "mh"),
    ],
)
def test_the_bridge_is_right(case, method):
    known, model = prepared(case)
    assert_right(model.fit(method, seed=1), known)


@pytest.mark.parametrize(("method", "options"), [("nuts", {}), ("mh", {"thin": 1})])
def test_its_error_allows_for_autocorrelation(method, options):
    known, model = prepared(cases.simplex)
    assert_honest([model.fit(method, seed=seed, draws=500, cores=1, **options) for seed in range(40)], known)


def test_a_reopened_fit_gives_the_same(tmp_path):
    known, model = prepared(cases.simplex)
    fit = model.fit("nuts", seed=1)
    fit.save(tmp_path / "fit.nc")
    assert_right(again := ppl.open_fit(tmp_path / "fit.nc"), known)
    assert ppl.evidence(again) == ppl.evidence(fit) != ppl.evidence(fit, seed=2)


def test_a_vector_may_be_partly_missing():
    source = "data y: real[2]\nm ~ Normal(0, 1)\ny ~ MvNormal([m, m], [[1, 0.5], [0.5, 1]])"
    found = ppl.evidence(ppl.parse(source).given(y=[1, np.nan]).fit("nuts", seed=1))
    assert found.log_evidence == pytest.approx(stats.norm.logpdf(1, 0, 2**0.5), abs=1e-3)


def test_a_method_s_own_figure_is_returned():
    known, model = prepared(cases.coin)
    exact, weighted = ppl.evidence(model.fit("exact")), model.fit("importance", seed=1, draws=100)
    assert (exact.log_evidence, exact.error, exact.method) == (pytest.approx(known.log_evidence), 0, "exact")
    found = ppl.evidence(weighted)
    assert (found.log_evidence, found.error) == (weighted.log_evidence, weighted.diagnostics["log_evidence_error"])
    assert found.problems == tuple(weighted.problems) != ()


def test_a_mode_that_no_chain_visited_is_a_problem():
    found = ppl.evidence(prepared(cases.two_modes)[1].fit("nuts", seed=1))
    assert "mode" in found.problems[0]


def test_a_poor_overlap_is_a_problem():
    source = "dim D = 300\nx[D] ~ Exponential(1)"
    found = ppl.evidence(ppl.parse(source).given().fit("nuts", seed=1, draws=20, chains=2))
    assert "too far from any Gaussian" in found.problems[-1]


@pytest.mark.parametrize(
    ("prior", "options", "words"),
    [
        ("Flat()", {}, r":2:.*`m` is `Flat`"),
        ("Flat()", {"method": "nuts"}, r":2:.*`m` is `Flat`"),
        ("Ordered(Normal([0, 3], 1))", {}, r":2:.*`Ordered` of unequal"),
        ("Normal(0, 1)", {"method": "vi"}, "`vi` gives no evidence"),
        ("Normal(0, 1)", {"method": "nuts", "draws": 5}, "needs 20 draws"),
    ],
)
def test_refusals(prior, options, words):
    fit = ppl.parse(f"data y: real[2] = [1, 2]\nm ~ {prior}\ny ~ Normal(m, 1)").given().fit(seed=1, **options)
    with pytest.raises(ppl.Error, match=words):
        ppl.evidence(fit)


def test_an_older_file_is_refused_with_the_cure():
    with pytest.raises(ppl.Error) as raised:
        ppl.evidence(ppl.open_fit(ROOT / "tests/api/format-1.nc"))
    assert raised.value.code == "no-evidence"
