"""`ppl.calibrate` passes what is right, fails what is wrong, and says how."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.cli import main
from ppl.inference.evidence import importance
from ppl.workflow import calibration
from ppl.workflow.calibration.ranks import Uniformity, ranks_among
from ppl.workflow.calibration.rounds import _nearly_independent, with_data

LINE = "data x: real[N] = [4, 5, 6, 5]\ndata y: real[N]\na ~ Normal(0, 5)\nb ~ Normal(0, 5)\ny ~ Normal(a + b * x, 1)"
MEAN = "data y: real[3] = [1, 2, 3]\nm ~ Normal(0, 1)\ny ~ Normal(m, 0.5)"
QUICK = {"seed": 1, "cores": 1}


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda z: z, None),
        (lambda z: z - 0.6, "biased high"),
        (lambda z: z + 9, "biased low"),
        (lambda z: 3 * z, "too narrow"),
        (lambda z: z / 1.6, "too wide"),
        (lambda z: 2 * z + 1.5, "biased low and too narrow"),
        (np.sign, "the wrong shape"),
    ],
)
def test_each_fault_is_named(change, fault):
    scores = np.random.default_rng(1).normal(size=(200, 30))
    scores[:, 7] = change(scores[:, 7])
    tests = Uniformity.of(stats.norm.cdf(scores))
    assert tests.fault(0.01) == fault
    assert tests.worst == 7 or not fault


def test_false_alarms_are_as_rare_as_claimed_among_many_tied_counts():
    random = np.random.default_rng(1)
    counts = random.poisson(0.7, (20, 400, 30, 10)).astype(float)
    counts[counts == 2] = np.nan
    p_values = np.array([Uniformity.of(each).p_value for each in ranks_among(counts[1:], counts[0], random)])
    assert 0.02 < (p_values < 0.1).mean() < 0.13


def test_a_right_sampler_passes_and_mean_field_fails():
    model = ppl.parse(LINE).given()
    right = ppl.calibrate(model, "nuts", rounds=40, **QUICK)
    assert right.passed
    assert list(right.rows) == ["a", "b", "log-likelihood"]
    wrong = ppl.calibrate(model, "vi", family="mean-field", rounds=25, **QUICK)
    assert wrong.verdict == "Not calibrated: `a` is too narrow, `b` is too narrow."
    assert len(wrong.troubles) == 25


def test_weights_count_and_a_method_that_ignores_the_data_is_seen(monkeypatch):
    model, fit = ppl.parse(MEAN).given(), importance.fit
    assert ppl.calibrate(model, "importance", rounds=30, **QUICK).passed

    def unweighted(*arguments):
        return replace(fit(*arguments), weights=None)

    monkeypatch.setattr(importance, "fit", unweighted)
    rows = ppl.calibrate(model, "importance", rounds=30, **QUICK).rows
    assert (rows["m"]["fault"], rows["log-likelihood"]["fault"]) == (None, "biased low")


def test_a_slow_chain_is_thinned():
    fit = ppl.parse(MEAN).given().fit("mh", seed=1, thin=1, draws=150, chains=2)
    assert len(_nearly_independent(fit)) <= max(19, fit.diagnostics["ess"] / 2) < 100


def test_abc_is_judged_at_its_tolerance():
    source = "data y: int = 4\nsimulator s(r) { n ~ Poisson(r); return n }\nrate ~ Gamma(4, 0.2)\ny ~ s(rate)"
    result = ppl.calibrate(ppl.parse(source).given(), "abc-rejection", simulations=3000, draws=100, rounds=20, **QUICK)
    assert result.passed
    assert list(result.rows) == ["rate"]
    refit = with_data(ppl.parse(source).given(), {"y": np.array(30.0)})
    assert refit.simulator().observed.tolist() == [30]


def test_new_data_keep_the_gaps_and_what_was_derived():
    source = "data y: real[3]\ndata z = 2 * y\nm ~ Normal(0, 1)\nz ~ Normal(m, 1)"
    model = with_data(ppl.parse(source).given(y=[1, 2, 3]), {"z": np.array([0.5, 1, 1.5])})
    assert model.fit().mean("m") == pytest.approx(3 / 4)
    model = with_data(ppl.parse(MEAN).given(y=[1, np.nan, 3]), {"y": np.array([4.0, 100, 5])})
    assert model.fit().mean("m") == pytest.approx(9 * 4 / (1 + 2 * 4))


def test_failed_fits_are_counted(monkeypatch):
    fit = ppl.Model.fit

    def fragile(model, *arguments, **options):
        if model.given_values["y"][0] > limit:
            raise ppl.InferenceError("zero-probability", "too large")
        return fit(model, *arguments, **options)

    monkeypatch.setattr(ppl.Model, "fit", fragile)
    model, limit = ppl.parse(MEAN).given(), 0.5
    result = ppl.calibrate(model, rounds=20, **QUICK)
    failures = (model.simulate(20, seed=1)["y"][:, 0] > limit).sum()
    assert (len(result.errors), len(result.ranks["m"]), result.passed) == (failures, 20 - failures, False)
    assert f"{failures} of the 20 fits failed, the first with: too large" in result.findings[0]
    limit = -99
    with pytest.raises(ppl.InferenceError, match="all failed: too large"):
        ppl.calibrate(model, **QUICK)


def test_workers_change_nothing(monkeypatch):
    model = ppl.parse(MEAN).given()
    alone = ppl.calibrate(model, "mh", rounds=10, **QUICK)
    monkeypatch.setattr(calibration, "SECONDS_EACH_WORKER", 1e-9)
    shared = ppl.calibrate(model, "mh", rounds=10, seed=1, cores=2)
    assert all(np.array_equal(alone.ranks[name], shared.ranks[name]) for name in ("m", "log-likelihood"))


def test_an_interruption_keeps_the_rounds_so_far():
    def progress(stage, done, total):
        if done == 12:
            raise KeyboardInterrupt

    with pytest.raises(ppl.Interrupted) as raised:
        ppl.calibrate(ppl.parse(MEAN).given(), progress=progress, **QUICK)
    assert raised.value.calibration.ranks["m"].shape == (12, 1)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (MEAN, {"method": "map"}, "no draws"),
        (MEAN, {"method": "nust"}, "did you mean `nuts`"),
        (MEAN, {"drawz": 5}, "no option `drawz`"),
        (MEAN, {"rounds": 3}, "at least 10"),
        (MEAN, {"names": "y"}, "no unknown or derived value `y`"),
        (MEAN.replace("Normal(0, 1)", "Flat()"), {}, "`Flat` is improper"),
        (MEAN + "\nfactor m", {}, "`factor`"),
        (MEAN.replace("Normal(m, 0.5)", "Censored(Normal(m, 1), right=[true, false, false])"), {}, ":3:.*flag"),
        ("m ~ Normal(0, 1)", {}, "observes no data"),
    ],
)
def test_refusals(source, options, words):
    with pytest.raises(ppl.Error, match=words):
        ppl.calibrate(ppl.parse(source).given(), **options)


def test_the_command_takes_a_saved_fit_with_its_options(tmp_path, capsys):
    fit, plot = str(tmp_path / "fit.nc"), tmp_path / "ranks.svg"
    ppl.parse(LINE).given(y=[1, 2, 3, 4]).fit("vi", family="mean-field", seed=1).save(fit)
    common = ["calibrate", fit, "--rounds", "12", "--seed", "1", "--cores", "1"]
    assert main([*common, "--json", "--out", str(plot)]) == 3
    result = json.loads(capsys.readouterr().out)
    assert (result["method"], result["passed"], result["rows"]["b"]["fault"]) == ("vi", False, "too narrow")
    assert "b: too narrow" in "".join(ElementTree.parse(plot).getroot().itertext())
    assert main([*common, "--method", "exact", "--only", "a"]) == 0
    assert "Calibrated: no fault was found" in capsys.readouterr().out
    assert main([*common, "--out", str(tmp_path / "ranks.pdf")]) == 2


def test_aligned_components_are_not_held_to_a_truth_in_another_order():
    text = "data y: real[N]\ndim K = 2\nmu[K] ~ Normal(0, 30)\nz[N] ~ Categorical([0.5, 0.5])\ny ~ Normal(mu[z], 1)"
    model = ppl.parse(text).given(y=np.repeat([-9.0, 9.0], 8))
    found = ppl.calibrate(model, rounds=20, seed=1, cores=1, draws=200)
    assert (found.passed, found.aligned) == (True, ["mu", "z"])
    assert "log-likelihood" in found.rows
    [problem] = ppl.entropy(model.fit(seed=1), "mu").problems
    assert "one of several equivalent answers" in problem
