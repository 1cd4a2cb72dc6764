"""Interventions."""

import numpy as np
import pytest

import ppl
from tests.api.prediction.moments import (
    GROUPS,
    PLOTS,
    QUICK_ABC,
    SHORT,
    SIR,
    WALK,
    assert_moments,
    fitted,
    predictive_of,
)

SWITCH = """data y: real[T] = [1, 2, 3, 4, 5]
rate ~ Normal(0, 10)
cut = 0
step = [rate * (1 - cut * (t >= 3)) for t in T]
for t in range(1, T) { y[t] ~ Normal(y[t - 1] + step[t], 0.1) }
"""


@pytest.fixture(scope="module")
def groups():
    return fitted(GROUPS, PLOTS)


@pytest.mark.parametrize("half", ["slope / 2", lambda draws: draws["slope"] / 2])
def test_a_function_of_the_fitted_draws(groups, half):
    changed = groups.predict(change={"slope": half}, seed=1)
    assert (changed["slope"] == groups["slope"] / 2).all()
    expected = groups["effect"][..., [0, 1, 0, 1, 0]] + changed["slope"][..., None] * np.arange(-2, 3)
    assert_moments((changed["y"] - expected)[..., [0, 1, 3, 4]], 0, 0.5)


def test_new_rows_under_a_change(groups):
    mean, covariance = predictive_of(["d", "a"], [3, 3])
    changed = groups.predict(site=["d", "a"], dose=[9, 1], change={"slope": 0}, seed=1)
    assert_moments(changed["y"], mean, np.sqrt(np.diag(covariance) + 0.25))


def test_a_changed_input_keeps_the_fitted_centre(groups):
    mean, covariance = predictive_of(PLOTS["site"], np.add(PLOTS["dose"], 2))
    assert_moments(groups.predict(change={"dose": "dose + 2"}, seed=1)["y"], mean, np.sqrt(np.diag(covariance) + 0.25))
    mean, covariance = predictive_of("ddddd", PLOTS["dose"])
    assert_moments(groups.predict(change={"site": "d"}, seed=1)["y"], mean, np.sqrt(np.diag(covariance) + 0.25))


@pytest.mark.parametrize("change", [{'effect["d"]': 0}, {"effect": {"d": 0}}, {"effect": [None, 0]}])
def test_what_a_partial_change_does_not_reach_stays_as_it_was(groups, change):
    changed = groups.predict(change=change, seed=1)
    assert (changed["y"][..., ::2] == PLOTS["y"][::2]).all()
    assert_moments(changed["y"][..., 3] - groups["slope"], 0, 0.5)
    assert "3 values of `y` do not depend on the change" in changed.notes[0]


def test_a_single_input_given_anew_is_a_change():
    fit = fitted("data flips: int = 20\ndata heads: int = 14\np ~ Beta(2, 3)\nheads ~ Binomial(flips, p)")
    assert_moments(fit.predict(flips=40, seed=1)["heads"], 25.6, (40 * 0.64 * 0.36 * 65 / 26) ** 0.5)
    with pytest.raises(ppl.Error, match="use `update`"):
        fit.predict(heads=3)


def test_doing_is_not_seeing():
    text = """data wet: bool = true
    cloudy ~ Bernoulli(0.5)
    sprinkler ~ Bernoulli(0.1 if cloudy else 0.5)
    rain ~ Bernoulli(0.8 if cloudy else 0.2)
    wet ~ Bernoulli(0.9 if rain or sprinkler else 0.1)
    slippery ~ Bernoulli(0.7 if wet else 0)"""
    fit = fitted(text)
    changed = fit.predict(change={"sprinkler": False}, seed=1)
    chance = 0.1 + 0.8 * fit.mean("rain")
    assert list(changed) == ["wet", "sprinkler", "slippery"]
    assert [changed.mean("wet"), changed.mean("slippery")] == pytest.approx([chance, 0.7 * chance], abs=0.03)


@pytest.mark.parametrize(
    "asked",
    [
        {"change": {"cut": 0.5}},
        {"change": {"step[3:]": "step[3:] / 2"}},
        {"change": {"step": lambda draws: draws["step"] * np.where(np.arange(5) >= 3, 0.5, 1)}},
        {"change": {"step": "step / 2"}, "since": 3},
        {"change": {"rate": "rate / 2"}, "since": {"T": 3}},
    ],
)
def test_each_way_to_halve_a_rate_from_a_given_day(asked):
    fit = fitted(SWITCH)
    y = fit.predict(**asked, seed=1)["y"]
    assert (y[..., :3] == [1, 2, 3]).all()
    assert_moments(np.diff(y)[..., 2:] - fit["rate"][..., None] / 2, 0, 0.1)


def test_a_change_in_a_forecast_starts_where_the_data_end_unless_it_says_otherwise():
    fit = fitted(WALK)
    for since, start in (None, 6), (2, 2), (7, 7):
        level = fit.predict(T=9, change={"drift": 5}, since=since, seed=1)["level"]
        assert (level[..., : min(start, 6)] == fit["level"][..., :start]).all()
        assert_moments(np.diff(level)[..., start - 1 :], 5, 0.7)
    assert_moments(np.diff(level)[..., 5] - fit["drift"], 0, 0.7)


def test_a_running_sum_switches_at_the_right_step():
    text = """data y: real[T] = [1, 2, 3]
    rate ~ Normal(0, 10)
    twice = 2 * rate
    x = cumsum(twice * ones(T))
    y ~ Normal(x, 1e-4)"""
    forecast = fitted(text).predict(T=5, change={"rate": 5}, seed=1)
    assert forecast.mean("x") == pytest.approx([1, 2, 3, 13, 23], abs=1e-3)


def test_an_epidemic_stops_spreading_on_the_day_of_the_change():
    fit = fitted(SIR, options=QUICK_ABC)
    changed = fit.predict(Day=7, change={"contact": 0}, since={"Day": 3}, seed=1)
    assert (changed["in_bed"][..., :3] == [3, 6, 11]).all()
    assert (changed["in_bed.cases"][..., :3] == fit["in_bed.cases"][..., :3]).all()
    assert not changed["in_bed.cases"][..., 3:].any()
    ill = fit["in_bed.I"][..., 3]
    assert_moments((changed["in_bed"][..., 3] - 0.7 * ill) / np.sqrt(0.21 * ill), 0, 1)
    assert_moments(fit.predict(change={"contact": 0}, seed=1)["in_bed"][..., 0], 1.4, 0.42**0.5)


def test_a_differential_equation_starts_again_from_the_state_that_it_had_reached():
    text = """data time: real[T] = [1, 2, 3]
    data y: real[T] = [0.9, 0.82, 0.74]
    fn slope(t, x, k) { return -k * x }
    k ~ HalfNormal(1)
    x = ode(slope, 1.0, 0, time, k)
    y ~ Normal(x, 0.01)"""
    fit = fitted(text, options={**SHORT, "draws": 50})
    later = fit.predict(time=[4, 6], change={"k": "3 * k"}, seed=1)["x"]
    assert later == pytest.approx(np.exp(-fit["k"][..., None] * [3 + 3, 3 + 9]), rel=1e-4)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"change": {"slop": 0}}, "did you mean `slope`"),
        ({"change": {"Plot": 9}}, "a size goes with the data"),
        ({"change": ["slope"]}, "must map names"),
        ({"change": {"effect": [1, 2, 3]}}, r"shape \[3\], where \[2\]"),
        ({"change": {"slope": "slop / 2"}}, r"(?s)<change>:1:9.*did you mean `slope`"),
        ({"change": {"slope": "1; observe false"}}, "not one expression"),
        ({"change": {"slope": "__import__('os')"}}, "unknown function"),
        ({"change": {"slope": "log(-1 - slope^2)"}}, "not a number"),
        ({"change": {"slope": lambda draws: draws["slop"]}}, "did you mean `slope`"),
        ({"change": {"effect[7]": 0}}, "7"),
        ({"change": {"site": "z"}}, "`Site` has no `z`"),
        ({"change": {"effect": 1, "effect[0]": 2}}, "changed twice"),
        ({"change": {"slope": 0}, "since": {"Plot": 5}}, "positions run from 0 to 4"),
        ({"change": {"slope": 0}, "since": {"Site": "d"}}, "alphabetical"),
        ({"since": 2}, "there is no `change`"),
    ],
)
def test_a_bad_change_is_refused_with_its_cause(groups, asked, words):
    with pytest.raises(ppl.Error, match=words):
        groups.predict(**asked)


def test_a_change_that_reaches_nothing_is_refused():
    with pytest.raises(ppl.Error, match="change what it is computed from"):
        fitted(WALK).predict(change={"total": 0})


def test_the_path_of_a_differential_equation_keeps_its_past_where_its_axis_has_no_name():
    text = """data y: real[T] = [0.1, 0.08, 0.08]
    fn slope(t, x, k) { return -k * x }
    k ~ HalfNormal(1)
    x = ode(slope, [1, 2], 0, [t for t in range(T + 1)], k)
    lost = x[0, 0] - x[T, 0]
    y ~ Normal(-diff(x[:, 0]), 0.01)"""
    fit = fitted(text, options=SHORT)
    changed = fit.predict(change={"k": "k / 2"}, since=2, seed=1)
    path = np.exp(-fit["k"][..., None] * [0, 1, 2, 2.5])
    assert changed["x"][..., 1] == pytest.approx(2 * path, rel=1e-4)
    assert changed["lost"] == pytest.approx(1 - path[..., -1], rel=1e-4)


def test_a_covariate_that_is_drawn_for_its_empty_cells_keeps_its_values_under_a_change():
    text = """data age: real[N]
    data treated: bool[N] = [true, false, false]
    data y: real[N] = [31, 50, 70]
    age ~ Normal(50, 20)
    effect ~ Normal(0, 1)
    y ~ Normal(age + effect * treated, 1)"""
    fit = fitted(text, age=[30, 50, None])
    changed = fit.predict(change={"treated": True}, seed=1)
    assert_moments(changed["y"] - fit["age"] - fit["effect"][..., None], 0, 1)
