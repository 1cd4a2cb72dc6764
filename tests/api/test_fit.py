"""A fit's draws, means and probabilities."""

import numpy as np
import pytest

import ppl
from ppl.api import holdings
from ppl.results.posterior import Outcomes
from tests.results.doubles import StandIn, fit_of, scalar_fit, school_fit


def wide_fit(size, **settings):
    formulas = {"wide": lambda draws: np.floor(draws["x"][..., None] + np.arange(size) % 2)}
    model = StandIn({"x": ("unknown", "real", ()), "wide": ("derived", "int", (size,))}, formulas=formulas)
    return fit_of(model, {"x": np.linspace(0, 3, 300, endpoint=False)[None]}, **settings)


def test_making_a_fit_computes_nothing():
    assert school_fit().model.derived == []


def test_each_kind_comes_in_its_own_type():
    fit = school_fit()
    assert [fit[name].dtype.kind for name in ("mu", "count", "positive", "sigma")] == ["f", "i", "b", "i"]
    assert fit["sigma"].shape == fit["y"].shape == (4, 100, 3)
    np.testing.assert_array_equal(fit["positive"], fit["theta"] > 0)
    assert list(fit) == ["mu", "theta", "count", "positive", "y", "y.S"]


@pytest.mark.parametrize("odd", [np.nan, np.inf, 1e19, 0.5])
def test_an_int_that_no_int_can_hold_stays_a_float(odd):
    np.testing.assert_array_equal(scalar_fit([[1, odd]], "int")["x"], [[1, odd]])


def test_changing_the_draws_does_not_change_the_fit():
    fit = scalar_fit([[1, 3]])
    fit["x"][:] = 0
    assert fit.mean("x") == 2


@pytest.mark.parametrize("seed", [0, 1, 2**63 - 1])
def test_resampling_gives_each_draw_its_share_to_within_one(seed):
    weights = np.random.default_rng(0).dirichlet(np.ones(50)) * (np.arange(50) % 7 > 0)
    weights /= weights.sum()
    counts = np.bincount(scalar_fit([np.arange(50)], "int", weights=weights, seed=seed)["x"][0], minlength=50)
    assert (abs(counts - 50 * weights) < 1).all()
    assert not counts[::7].any()


def test_resampling_is_unbiased_over_seeds():
    means = [scalar_fit([[0, 1]], weights=np.array([0.8, 0.2]), seed=seed)["x"].mean() for seed in range(1000)]
    assert np.mean(means) == pytest.approx(0.2, abs=0.025)


def test_all_names_share_one_resampling():
    fit = school_fit(weighted=True)
    assert len(np.unique(fit["mu"])) < 400
    np.testing.assert_array_equal(fit["positive"], fit["theta"] > 0)
    np.testing.assert_array_equal(fit["mu"], school_fit(weighted=True)["mu"])


def test_the_mean_uses_the_weights_and_ignores_draws_that_have_none():
    fit = scalar_fit([[1, 2, np.nan]], weights=np.array([0.9, 0.1, 0]))
    assert fit.mean("x") == pytest.approx(1.1)
    assert isinstance(fit.mean("x"), float)


def test_probabilities():
    fit = scalar_fit([[2, 5, 2]], "int", weights=np.array([0.5, 0.3, 0.2]))
    assert fit.probabilities("x") == pytest.approx({2: 0.7, 5: 0.3})
    fit = school_fit()
    np.testing.assert_allclose(fit.probabilities("positive")[True], (fit["theta"] > 0).mean(axis=(0, 1)))
    with pytest.raises(ppl.OptionError, match="`mu` is a real number"):
        fit.probabilities("mu")


def test_exact_values_are_preferred_to_the_draws_and_are_saved(tmp_path):
    tables = {"count": Outcomes(2, np.array([0.25, 0, 0.75])), "positive": Outcomes(0, np.array([[1.0] * 3, [0] * 3]))}
    fit = school_fit(means={"mu": np.array(7.0), "y": np.array([0.5, 9, 2.5])}, probabilities=tables)
    fit.save(tmp_path / "fit.nc")
    for each in (fit, ppl.open_fit(tmp_path / "fit.nc")):
        assert (each.mean("mu"), each.mean("count"), each.probabilities("count")) == (7, 3.5, {2: 0.25, 4: 0.75})
        assert [key is False for key in each.probabilities("positive")] == [True]
        assert [each.summary()[row]["mean"] for row in ("mu", "count", "y[Deerfield]")] == [7, 3.5, 9]


def test_draws_keep_their_numbers_however_they_are_sliced(monkeypatch):
    monkeypatch.setattr(holdings, "MODEST_VALUES", 700)
    formulas = {"wide": lambda draws: draws["number"][..., None] + np.zeros(100)}
    model = StandIn({"wide": ("unknown", "real", (100,))}, formulas=formulas)
    for fit in (fit_of(model, {"x": np.zeros((3, 20))}), fit_of(model, {}, length=60)):
        np.testing.assert_array_equal(fit["wide"][..., 0].ravel(), np.arange(60))
        np.testing.assert_allclose(fit.mean("wide"), 29.5)


def test_a_large_array_is_averaged_a_few_draws_at_a_time(monkeypatch):
    monkeypatch.setattr(holdings, "MODEST_VALUES", 700)
    fit = wide_fit(100, weights=np.repeat([0, 0.25, 0.75], 100) / 100)
    np.testing.assert_allclose(fit.mean("wide"), [1.75, 2.75] * 50)
    np.testing.assert_allclose(fit.probabilities("wide")[2], [0.75, 0.25] * 50)
    assert max(size for _, size in fit.model.derived) <= 700


def test_a_million_rows_are_not_computed_to_print_or_to_save(tmp_path):
    fit = wide_fit(10**6)
    assert "by name: wide" in str(fit.summary())
    fit.save(tmp_path / "fit.nc")
    assert [name for name, _ in fit.model.derived] == ["x"]


def test_draws_beyond_the_memory_limit_are_refused():
    with pytest.raises(ppl.Error, match="memory-limit"):
        wide_fit(10**12)["wide"]


@pytest.mark.parametrize(
    ("name", "hint"), [("thetta", "did you mean `theta`"), ("theta[0]", "whole of `theta`"), (3, "it has mu, theta")]
)
def test_an_unknown_name_gets_the_nearest(name, hint):
    with pytest.raises(ppl.OptionError, match=hint) as caught:
        school_fit()[name]
    assert isinstance(caught.value, KeyError)


def test_an_interrupted_fit_has_a_problem_and_its_repr_says_so():
    assert school_fit().problems == []
    assert (
        repr(scalar_fit([[1, 2]], interrupted=True)) == "<Fit of x by nuts: 2 draws, seed 1, 1 problem: see .problems>"
    )
