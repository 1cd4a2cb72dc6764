"""Data that arrive in batches."""

import numpy as np
import pytest

import ppl
from tests.api.prediction.moments import (
    GROUPS,
    PLOTS,
    SIR,
    WALK,
    fitted,
    posterior_of,
)

MORE = {"site": ["a", "d"], "dose": [8.0, 5], "y": [13.0, 15.1]}
ALL = {name: PLOTS[name] + MORE[name] for name in PLOTS}
COIN = "data flips: int = 20\ndata heads: int = 14\np ~ Beta(2, 3)\nif flips > 0 {\n  heads ~ Binomial(n=flips, p=p)\n}"


def test_an_update_is_the_fit_of_all_the_data_at_once():
    updated, at_once = fitted(GROUPS, PLOTS).update(MORE, seed=1), fitted(GROUPS, ALL)
    assert [*updated.mean("effect"), updated.mean("slope")] == pytest.approx(posterior_of(ALL, centre=4)[0])
    assert updated.dataset.dimensions == at_once.dataset.dimensions
    assert (updated["effect"] == at_once["effect"]).all()


def test_the_method_and_its_options_carry_over_unless_others_are_given():
    fit = fitted(GROUPS, PLOTS, method="nuts", options={"draws": 30, "warmup": 30, "chains": 2})
    assert fit.update(MORE, options={"chains": 1})["slope"].shape == (1, 30)
    assert fit.update(MORE, method="exact").method == "exact"


def test_a_series_goes_on_and_an_empty_cell_can_be_filled():
    assert fitted(WALK, y=[1, 2]).update(y=[4, 3]).log_evidence == pytest.approx(
        fitted(WALK, y=[1, 2, 4, 3]).log_evidence
    )
    keyed = WALK.replace("= [0.3, 1.1, 0.4, 1.9, 2.6, 1.7]", 'by "year"')
    fit = fitted(keyed, {"year": [2001, 2003], "y": [None, 4]}).update({"year": [2002, 2001], "y": [2, 1]})
    assert fit.log_evidence == pytest.approx(fitted(WALK, y=[1, 2, 4]).log_evidence)
    with pytest.raises(ppl.Error, match=r"`y\[2002\]` was fitted with another value"):
        fit.update({"year": [2002], "y": [7]})


def test_counts_without_rows_add_up_batch_by_batch_and_are_saved(tmp_path):
    fitted(COIN).update(flips=10, heads=1).update(heads=14).save(tmp_path / "fit.nc")
    assert ppl.open_fit(tmp_path / "fit.nc").update(flips=5, heads=0).mean("p") == pytest.approx((2 + 29) / (5 + 55))


def test_abc_is_run_again_on_the_longer_series():
    fit = fitted(SIR, options={"draws": 50, "simulations": 1000}).update(in_bed=[22, 17], seed=1)
    at_once = fitted(SIR, in_bed=[3, 6, 11, 18, 24, 25, 22, 17], options={"draws": 50, "simulations": 1000})
    assert np.array_equal(fit["contact"], at_once["contact"])


def test_a_file_that_has_grown_is_not_counted_twice():
    fit = fitted(GROUPS, PLOTS)
    with pytest.raises(ppl.Error, match=r"(?s)would then count twice.*Plot=7"):
        fit.update(ALL)
    assert fit.update(ALL, Plot=7).log_evidence == pytest.approx(fit.update(MORE).log_evidence)


@pytest.mark.parametrize(
    ("text", "data", "more", "words"),
    [
        (GROUPS, PLOTS, {"site": ["a"], "dose": [1]}, "no data was given for `y`"),
        (GROUPS, PLOTS, {"site": ["a"], "y": [1]}, "no data was given for `dose`"),
        (GROUPS, PLOTS, {"site": ["a"], "y": [1], "dose": [None]}, "`dose` has an empty cell"),
        (GROUPS, PLOTS, {}, "no new data"),
        ("dim T = 6\n" + WALK, {}, {"y": [1]}, "the program fixes `T`"),
        (COIN, {}, {"flips": 30}, "`flips` was fitted with another value"),
        ("data y: real = 1\nif true { mu ~ Normal(0, 1); y ~ Normal(mu, 1) }", {}, {"y": 2}, "shares `mu`"),
    ],
)
def test_a_bad_update_is_refused_with_its_cause(text, data, more, words):
    with pytest.raises(ppl.Error, match=words):
        fitted(text, data).update(**more)


def test_new_rows_that_need_another_fit_get_their_scores_on_the_fitted_axes():
    """They lie along the second factor, which a fit with them would put first."""
    text = """data x: real[N, D]
    dim K = 2
    loading[D, K] ~ Normal(0, 2)
    for n in N { score[n, K] ~ Normal(0, 1); x[n] ~ Normal(loading @ score[n], 0.05) }"""
    random = np.random.default_rng(1)
    rows = random.normal(size=(30, 2)) @ [[2, 1, 0, -1], [0, 1, 2, 1]] + 0.05 * random.normal(size=(30, 4))
    fit, scores = ppl.parse(text).given(x=rows).fit(seed=1), random.normal(size=(20, 2)) * [0.3, 1.5]
    prediction = fit.predict(x=scores @ fit.mean("loading").T, seed=1)
    assert "fitted again" in str(prediction.notes)
    assert np.corrcoef(prediction.mean("score").ravel(), scores.ravel())[0, 1] > 0.98
