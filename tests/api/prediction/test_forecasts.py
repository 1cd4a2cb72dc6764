"""Longer axes, with each kind of recurrence carried on."""

import numpy as np
import pytest

import ppl
from tests.api.prediction.moments import (
    QUICK_ABC,
    SHORT,
    SIR,
    WALK,
    assert_moments,
    conditional,
    fitted,
    walk_covariance,
)

WALKED = [0.3, 1.1, 0.4, 1.9, 2.6, 1.7]
DECAY = """data time: real[T] = [1, 2, 3]
data left: int[T] = [29, 22, 15]
fn hazards(x, rate) { return [rate * x[0]] }
simulator survivors(rate, times) {
  path ~ gillespie(hazards, [[-1]], [40], 0, times, rate)
  return path[:, 0]
}
rate ~ Uniform(0, 1)
left ~ survivors(rate, time)
"""
EXTERNAL = """extern simulator walk(drift, steps) -> real[steps]
data y: real[T] = [1.1, 1.9, 3.2]
drift ~ Uniform(0, 2)
y ~ walk(drift, T) with distance=euclidean
"""


def walk(drift, steps, rng):
    return np.cumsum(rng.normal(drift, 0.3, steps))


def test_a_kalman_forecast_keeps_the_past_and_a_total_takes_in_the_future():
    fit = fitted(WALK)
    forecast = fit.predict(T=9, seed=1)
    assert (forecast["y"][..., :6] == WALKED).all()
    assert (forecast["level"][..., :6] == fit["level"]).all()
    assert_moments(forecast["y"][..., 6:], *conditional(np.zeros(9), walk_covariance(9), WALKED + [np.nan] * 3))
    assert forecast["total"] == pytest.approx(forecast["y"].sum(axis=-1))
    assert forecast.variance("y").chance[6:] == pytest.approx(0.64 + 0.49 * np.arange(1, 4), rel=0.08)
    assert "y[5]" not in str(forecast)


@pytest.mark.parametrize("asked", [{"y": [None, 4.5, None]}, {"y": [*WALKED, None, 4.5, None], "T": 9}])
def test_a_later_observation_informs_the_steps_round_it(asked):
    draws = fitted(WALK).predict(asked, seed=1)["y"][..., [-3, -1]]
    expected = conditional(np.zeros(9), walk_covariance(9), [*WALKED, np.nan, 4.5, np.nan])
    assert_moments(draws, *expected, effective=1500)


def test_an_autoregression_goes_on_from_its_data_and_its_missing_last_value():
    text = "data y: real[T]\nrho ~ Normal(0.5, 1e-6)\nfor t in range(1, T) { y[t] ~ Normal(rho * y[t - 1], 1) }"
    fit = fitted(text, y=[3, 8, None], options=SHORT)
    assert_moments(fit.predict(T=5, seed=1)["y"][..., 2:], [4, 2, 1], np.sqrt([1, 1.25, 1.3125]), effective=500)
    assert_moments(fit.predict(seed=1)["y"], [3, 1.5, 0.75], np.sqrt([0, 1, 1.25]))


def test_summed_out_states_are_carried_on():
    text = """data y: real[T] = [0.1, 1.2, 0.9]
    noise ~ Uniform(0.5999, 0.6001)
    on[0] ~ Bernoulli(0.5)
    for t in range(1, T) { on[t] ~ Bernoulli(0.9 if on[t - 1] else 0.2) }
    y ~ Normal(on, noise)"""
    belief, move = np.array([0.5, 0.5]), np.array([[0.8, 0.2], [0.1, 0.9]])
    for y in 0.1, 1.2, 0.9:
        belief = (belief * np.exp(-0.5 * ((y - np.arange(2)) / 0.6) ** 2)) @ move
    chances = np.array([belief[1], (belief @ move)[1]]) / belief.sum()
    fit = fitted(text, options={**SHORT, "draws": 2000})
    forecast = fit.predict(T=5, seed=1)
    assert (forecast["on"][..., :3] == fit["on"]).all()
    assert_moments(forecast["on"][..., 3:], chances, np.sqrt(chances - chances**2), effective=2500)


def test_a_particle_path_is_carried_on():
    forecast = fitted(WALK, method="particle", options=SHORT).predict(T=8, seed=1)
    expected = conditional(np.zeros(8), walk_covariance(8), WALKED + [np.nan] * 2)
    assert_moments(forecast["y"][..., 6:], *expected, effective=150)


def test_an_abc_forecast_takes_one_more_step_of_each_accepted_simulation():
    fit = fitted(SIR, options=QUICK_ABC)
    forecast, susceptible, ill = fit.predict(Day=8, seed=1), fit["in_bed.S"][..., -1], fit["in_bed.I"][..., -1]
    assert (forecast["in_bed.I"][..., :7] == fit["in_bed.I"]).all()
    p = 1 - np.exp(-fit["contact"] * ill / 100)
    z = (forecast["in_bed"][..., 6] - susceptible * p - 0.7 * ill) / np.sqrt(susceptible * p * (1 - p) + 0.21 * ill)
    assert_moments(z, 0, 1)
    assert_moments(fit.predict(seed=1)["in_bed.recoveries"][..., 0], 0.6, 0.42**0.5)


def test_a_var_is_rebuilt_from_the_draws_that_were_kept():
    text = """data y: real[T] = [1.1, 1.9, 3.2]
    simulator walk(drift, steps) {
      var at = 0.0
      for t in range(steps) { step ~ Normal(drift, 0.3); at = at + step; path[t] = at }
      return path
    }
    drift ~ Uniform(0, 2)
    y ~ walk(drift, T) with distance=euclidean"""
    fit = fitted(text, options=QUICK_ABC)
    assert_moments(fit.predict(T=4, seed=1)["y"][..., 3] - fit["y.path"][..., 2] - fit["drift"], 0, 0.3)


def test_a_forecast_from_simulations_that_end_far_from_the_data_takes_the_nearest_or_says_so():
    text = """data y: real[T] = [0, 2, 0, 2, 4, 2]
    fn roughness(y) { return mean(abs(diff(y))) }
    simulator walk(scale, steps) {
      at[0] = 0.0
      for t in range(1, steps) { at[t] ~ Normal(at[t - 1], scale) }
      return at
    }
    scale ~ Uniform(0, 5)
    y ~ walk(scale, T) with summary=roughness"""
    near, far = fitted(SIR, options=QUICK_ABC), fitted(text, options=QUICK_ABC)
    assert near.predict(Day=7).problems == near.problems
    forecast = far.predict(T=7, seed=1)
    gaps = [np.abs(each["y.at"][..., 5] - 2) for each in (far, forecast)]
    assert gaps[1].max() <= np.quantile(gaps[0], 0.3)
    assert "that end nearest" in forecast.notes[0]
    assert "away from its last value" in far.predict(T=7, draws=100).problems[-1]


def test_new_rows_of_a_simulator_with_a_while_loop():
    text = """simulator arrivals(rate) {
      var count = -1
      var clock = 0.0
      while clock <= 8 { gap ~ Exponential(rate); clock = clock + gap; count = count + 1 }
      return count
    }
    data calls: int[Shift] = [14, 9, 17]
    rate ~ Uniform(0.5, 4)
    calls[Shift] ~ arrivals(rate)"""
    fit = fitted(text, options=QUICK_ABC)
    expected = 8 * fit["rate"][..., None]
    assert_moments((fit.predict(Shift=5, seed=1)["calls"][..., 3:] - expected) / expected**0.5, 0, 1)


def test_gillespie_goes_on_from_its_last_state_or_changes_part_of_the_way():
    fit = fitted(DECAY, options=QUICK_ABC)
    last, p = fit["left.path"][..., -1, 0], np.exp(-2 * fit["rate"])
    assert_moments((fit.predict(time=[5], seed=1)["left"][..., 0] - last * p) / np.sqrt(last * p * (1 - p)), 0, 1)
    stopped = fit.predict(change={"rate": 0}, since=2, seed=1)
    assert (stopped["left"][..., 2] == fit["left.path"][..., 1, 0]).all()


def test_a_python_simulator_starts_afresh_and_is_bound_again_after_saving(tmp_path):
    fit = ppl.parse(EXTERNAL, {"walk": walk}).given().fit(seed=1, draws=200, simulations=1500)
    fit.save(tmp_path / "fit.nc")
    with pytest.raises(ppl.Error, match="cannot be weighed by new outcomes"):
        fit.predict(y=[None, 5])
    with pytest.raises(ppl.Error, match=r"open_fit\(path, functions="):
        ppl.open_fit(tmp_path / "fit.nc").predict()
    fit = ppl.open_fit(tmp_path / "fit.nc", functions={"walk": walk})
    with pytest.raises(ppl.Error, match=r"does not hold the state of the simulator behind `y`"):
        fit.predict(T=4)
    assert_moments(fit.predict(T=4, afresh="y", seed=1)["y"][..., 3] - 4 * fit["drift"], 0, 0.6)
    assert_moments(fit.predict(T=4, afresh="y", change={"drift": 0}, seed=1)["y"][..., 3], 0, 0.6)


def test_a_method_that_kept_no_simulation_does_not_pretend_to_carry_one_on():
    fit = fitted(
        SIR.replace(" with distance=euclidean", ""),
        method="synthetic",
        options={"draws": 20, "chains": 1},
    )
    assert fit.predict(seed=1)["in_bed"].shape[-1] == 6
    with pytest.raises(ppl.Error, match="cannot carry it on"):
        fit.predict(Day=8)


def test_a_sum_over_earlier_steps_reaches_into_the_forecast():
    text = """data y: real[T] = [1, 1, 2]
    noise ~ Uniform(1e-4, 2e-4)
    for t in range(1, T) { y[t] ~ Normal(sum([y[s] if s < t else 0 for s in T]), noise) }"""
    assert fitted(text, options=SHORT).predict(T=6, seed=1).mean("y") == pytest.approx([1, 1, 2, 4, 8, 16], abs=0.01)


def test_a_reported_trend_keeps_its_centre_and_a_reported_rate_takes_in_every_row():
    text = """data x: real[T] = [1, 2, 3]
    data y: real[T] = [-1, 0, 1]
    b ~ Normal(0, 10)
    y ~ Normal(b * (x - mean(x)), 1e-4)
    centre = mean(x)
    trend = b * (x - centre)
    rate = sum(y) / sum(x)"""
    forecast = fitted(text).predict(T=5, x=[4, 10], seed=1)
    assert forecast.mean("trend") == pytest.approx([-1, 0, 1, 2, 8], abs=1e-3)
    assert forecast.mean("rate") == pytest.approx(10 / 20, abs=1e-3)


def test_dates_go_on_at_their_step_and_none_may_fall_among_the_fitted():
    text = WALK.replace("= [0.3, 1.1, 0.4, 1.9, 2.6, 1.7]", 'by "week"')
    fit = fitted(text, {"week": ["2024-02-15", "2024-02-22"], "y": [1, 2]})
    assert fit.predict(T=4, seed=1).dimensions["T"].labels[2:] == ("2024-02-29", "2024-03-07")
    assert fit.predict(T=["2024-02-29"], seed=1)["y"].shape == (1, 4000, 3)
    assert "from T 2024-02-22 on" in fit.predict(change={"drift": 0}, since="22 Feb 2024").notes[0]
    with pytest.raises(ppl.Error, match="falls among the fitted ones"):
        fit.predict({"week": ["2024-02-18"], "y": [None]})


def test_a_panel_grows_along_either_axis():
    text = "data y: real[Unit, T]\nmu[Unit] ~ Normal(0, 1)\nfor u in Unit { y[u] ~ Normal(mu[u], 1) }"
    fit = fitted(text, y=[[3, 3, 3], [-1, -1, -2]])
    assert_moments(fit.predict(T=4, seed=1)["y"][..., 3], [2.25, -1], 1.25**0.5)
    assert_moments(fit.predict(y=[[4, None, None]], seed=1)["y"][..., 0, 1:], 2, 1.5**0.5, effective=600)


@pytest.mark.parametrize(
    ("mean", "slopes"),
    [
        ("b * (t - (T - 1) / 2)", [-1, 0, 1, 2]),
        ("b * (T - t)", [3, 2, 1, 0]),
        ("b * t / sqrt(len(y) + 1)", [0, 0.5, 1, 1.5]),
    ],
)
def test_a_size_in_a_real_number_keeps_its_fitted_value(mean, slopes):
    fit = fitted(f"data y: real[T] = [1, 2, 3]\nb ~ Normal(0, 5)\nfor t in T {{ y[t] ~ Normal({mean}, 1) }}")
    *old, new = slopes
    variance = 1 / (1 / 25 + np.dot(old, old))
    forecast = fit.predict(T=4, seed=1)["y"][..., 3]
    assert_moments(forecast, new * variance * np.dot(old, [1, 2, 3]), (1 + new**2 * variance) ** 0.5)


def test_a_past_that_rests_on_the_length_is_refused():
    fit = fitted("data y: real[T] = [1, 2, 3]\nb ~ Normal(0, 5)\nfor t in T { y[t] ~ Normal(b * T * (t == T - 1), 1) }")
    with pytest.raises(ppl.Error, match=r"(?s):3:.*another distribution"):
        fit.predict(T=4)
