"""Simulators in Python, against posteriors that are known."""

import sys

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.cli import main
from tests.inference.abc.doubles import errors, window
from tests.pages import ROOT

SHIFT = "extern simulator s(a) -> real\ndata y: real\na ~ Normal(0, 1)\ny ~ s(a)"
ROW = "extern simulator s(a, n) -> real[n]\ndata y: real[N]\na ~ Normal(0, 1)\ny ~ s(a, N)"


def shift(a, rng):
    return rng.normal(a, 1)


def shifted(function):
    return ppl.parse(SHIFT, {"s": function}).given(y=2.0)


@pytest.fixture(params=[False, True], ids=["plain", "batched"])
def marked(request):
    return ppl.batched if request.param else lambda function: function


def test_the_posterior_is_right_and_no_simulation_is_repeated(marked):
    sizes, firsts = [], set()

    def counted(a, rng):
        sizes.append(np.size(a))
        firsts.add(rng.random())
        return shift(a, rng)

    fit = shifted(marked(counted)).fit(seed=1, tolerance=0.5, draws=800)
    assert len(firsts) == len(sizes)
    assert (fit.method, fit.problems) == ("abc", [])
    assert errors(fit.posterior, *window(stats.norm(), 2.0, 0.5), fit.posterior.draws["a"][0]) < 4
    assert sum(sizes) == fit.diagnostics["simulations"]
    assert max(sizes) == (256 if marked is ppl.batched else 1)


def test_hidden_draws_and_likelihoods_belong_to_the_simulations_that_were_kept():
    text = """
        extern simulator s(a) -> real
        simulator same(x) { return x }
        data y: real
        data w: real
        a ~ Normal(0, 1)
        z ~ s(a)
        y ~ same(z)
        w ~ Normal(z, 0.3)
    """
    own = np.random.default_rng(1)  # a careless simulator, which no rerun could repeat
    model = ppl.parse(text, {"s": lambda a, rng: own.normal(a, 1)}).given(y=1.0, w=1.5)
    posterior = model.fit("abc-rejection", seed=1, tolerance=0.5, draws=200).posterior
    z = posterior.draws["z"][0]
    assert np.abs(z - 1).max() <= 0.5
    likelihoods = stats.norm.pdf(1.5, z, 0.3)
    np.testing.assert_allclose(posterior.weights, likelihoods / likelihoods.sum())


def test_simulate_passes_ints_as_ints_and_gives_each_call_its_own_stream():
    seen = set()

    def counts(rate, n, sizes, rng):
        seen.add((type(n), sizes.dtype.kind, isinstance(rate, float), type(rng)))
        return rng.poisson(rate * sizes[:n])

    text = (
        "extern simulator s(rate, n, sizes) -> int[n]\ndim T = 2\nrate ~ Uniform(1, 2)\nx[T] ~ s(rate, 2, [9, 90, 1])"
    )
    model = ppl.parse(text, {"s": counts}).given()
    x = model.simulate(400, seed=1, fixed={"rate": 1})["x"]
    assert seen == {(int, "i", True, np.random.Generator)} and x.shape == (400, 2, 2) and x.dtype.kind == "i"
    np.testing.assert_allclose(x.mean(axis=(0, 1)), [9, 90], rtol=0.05)
    assert abs(np.corrcoef(x[:, 0, 1], x[:, 1, 1])[0, 1]) < 0.2
    assert np.array_equal(model.simulate(5, seed=1, fixed={"rate": 1})["x"], x[:5])


def test_a_batch_has_a_row_for_each_call_and_data_stay_as_they_are():
    def lines(pair, offset, times, n, rng):
        a = pair[:, 1]
        assert type(n) is int and times.shape == (n,) and a.shape == offset.shape == (14,)
        return offset[:, None] + a[:, None] * times

    text = """
        extern simulator s(pair, offset, times, n) -> real[n]
        data offset: real[T]
        a ~ Normal(0, 1)
        for t in T { x[t] ~ s([1.0, a], offset[t], [0.0, 1.0, 2.0], 3) }
    """
    draws = ppl.parse(text, {"s": ppl.batched(lines)}).given(offset=[10, 20]).simulate(7, seed=1)
    np.testing.assert_allclose(draws["x"], np.array([[10], [20]]) + draws["a"][:, None, None] * np.arange(3))


def test_failures_are_counted_and_the_first_is_shown():
    failed = []

    def deep(a):
        failed.append(a)
        raise ValueError("too large")

    model = shifted(lambda a, rng: deep(a) if a > 1 else shift(a, rng))
    fit = model.fit("abc-rejection", seed=1, simulations=2000)
    [report] = fit.diagnostics["rejected"]
    assert report.startswith(f"{len(failed)} at <program>:4:5: `s` raised ValueError: too large (test_external.py:")
    assert " in <lambda> > test_external.py:" in report and report.endswith(f"in deep), when given a={failed[0]}")
    assert any("too large" in each for each in fit.problems) and fit["a"].max() <= 1


def test_a_rare_nan_is_a_warning(marked):
    model = shifted(marked(lambda a, rng: np.where(a > 2.3, np.nan, shift(a, rng))))
    with pytest.warns(UserWarning, match=r"simulations were rejected: `s` returned NaN when given a=[23]\."):
        assert model.fit("abc-rejection", seed=1, simulations=2000)["a"].max() <= 2.3


@pytest.mark.parametrize("act", [lambda model: model.fit(seed=1), lambda model: model.simulate(seed=1)])
@pytest.mark.parametrize(
    ("function", "code", "words", "most_calls"),
    [
        (lambda a, n: 1 / 0, "simulator-failed", "raised ZeroDivisionError", 64),
        (lambda a, n: np.nan, "simulator-failed", "returned NaN", 64),
        (lambda a, n: np.zeros(4), "extern-failed", r"returned the shape \[4\]", 1),
        (lambda a, n: None, "extern-failed", "returned a NoneType", 1),
    ],
)
def test_a_broken_function_is_an_error_at_once(marked, act, function, code, words, most_calls):
    calls = []
    model = ppl.parse(ROW, {"s": marked(lambda a, n, rng: calls.append(a) or function(a, n))}).given(y=[1, 2, 3])
    with pytest.raises(ppl.ModelError, match=words) as caught:
        act(model)
    assert (caught.value.code, caught.value.place.line) == (code, 4) and len(calls) <= most_calls


def test_ctrl_c_inside_the_function_ends_a_simulation():
    def interrupted(a, rng):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        shifted(interrupted).simulate(10)


def test_a_saved_fit_needs_no_function(tmp_path):
    text = "extern simulator s(a) -> real\ndata y: real\na ~ Normal(0, 1)\nz ~ s(a)\ny ~ Normal(z, 1)\ntwice = 2 * z"
    model = ppl.parse(text, {"s": shift}).given(y=1.0)
    assert "no density" in model.methods()["nuts"]
    fit = model.fit(seed=1, simulations=1500)
    fit.save(tmp_path / "fit.nc")
    saved = ppl.open_fit(tmp_path / "fit.nc")
    assert str(saved.summary()) == str(fit.summary())
    assert np.array_equal(saved.model.derive("twice", saved.posterior.draws), 2 * fit.posterior.draws["z"])


@pytest.mark.parametrize(
    ("text", "functions", "code"),
    [
        ("extern simulator s(a) -> real\nx ~ s(1)", {}, "unbound-extern"),
        ("extern simulator s(a) -> real\nx = s(1)", {"s": shift}, "misplaced"),
        ("extern simulator s(a) -> real\nx ~ s(1)", {"s": ppl.batched(shift)}, "wrong-arguments"),
        ("extern fn s(a) -> real\nx = s(1)", {"s": ppl.batched(shift)}, "unbound-extern"),
    ],
)
def test_refusals(text, functions, code):
    with pytest.raises(ppl.ModelError) as caught:
        ppl.parse(text, functions).given()
    assert caught.value.code == code


def test_the_example_finds_the_values_that_made_its_data(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    model, data, functions = (
        str(ROOT / "examples/external" / name) for name in ("model.pml", "data.csv", "simulators.py")
    )
    out = tmp_path / "fit.nc"
    assert main(["fit", model, "--data", data, "--functions", functions, "--seed", "1", "--out", str(out)]) == 0
    fit = ppl.open_fit(out)
    assert fit.diagnostics["simulations"] <= 30_000
    for name, truth, prior_sd in ("growth", 0.8, 0.58), ("noise", 0.15, 0.17):
        assert abs(fit.mean(name) - truth) < 3 * fit[name].std() < 1.5 * prior_sd
