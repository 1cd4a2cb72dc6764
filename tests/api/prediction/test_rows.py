"""Replicates and new rows, held to closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl
from tests.api.prediction.moments import (
    GROUPS,
    PLOTS,
    SHORT,
    assert_moments,
    conditional,
    fitted,
    flat,
    predictive_of,
)

GP_X, GP_Y = np.array([0, 1, 2.5, 4]), [0.2, 1.1, 0.7, -0.9]
GP_DATA = "data x: real[N]\ndata y: real[N]\n"
BAYES = """data kind: Kind[N]
data x: bool[N, D]
share ~ Dirichlet(ones(Kind))
p[Kind, D] ~ Beta(1, 1)
kind ~ Categorical(share)
x ~ Bernoulli(p[kind])
"""


@pytest.fixture(scope="module")
def groups():
    return fitted(GROUPS, PLOTS)


def test_replicates_and_the_split_of_their_variance(groups):
    mean, covariance = predictive_of(PLOTS["site"], PLOTS["dose"])
    prediction = groups.predict(seed=1)
    assert list(prediction) == ["y"]
    assert prediction["y"].shape == (1, 4000, 5)
    assert_moments(prediction["y"], mean, np.sqrt(np.diag(covariance) + 0.25))
    learnable, chance = prediction.variance("y")
    assert learnable == pytest.approx(np.diag(covariance), rel=0.12)
    assert chance == pytest.approx(0.25, rel=0.08)
    assert learnable + chance == pytest.approx(flat(prediction["y"]).var(axis=0, ddof=1))


def test_a_new_label_that_sorts_first_is_one_fresh_draw_and_the_centre_stays(groups):
    new = {"site": ["d", "a", "a"], "dose": [9, 3, 20]}
    mean, covariance = predictive_of(*new.values())
    prediction = groups.predict(pd.DataFrame(new), seed=1)
    assert_moments(prediction["y"], mean, np.sqrt(np.diag(covariance) + 0.25))
    assert np.cov(flat(prediction["y"]).T)[1, 2] == pytest.approx(covariance[1, 2], rel=0.12)
    assert prediction.variance("y").chance == pytest.approx(0.25, rel=0.1)
    assert prediction.dimensions["Site"].labels == ("b", "d", "a")
    assert (prediction["effect"][..., :2] == groups["effect"]).all()


def test_one_seed_gives_one_answer_and_a_saved_fit_the_same(groups, tmp_path):
    groups.save(tmp_path / "fit.nc")
    first, again, other = (
        fit.predict(site=["a"], dose=[1], seed=seed)["y"]
        for fit, seed in [(groups, 1), (ppl.open_fit(tmp_path / "fit.nc"), 1), (groups, 2)]
    )
    assert (first == again).all()
    assert (first != other).all()


@pytest.mark.parametrize(
    ("method", "options", "effective"),
    [
        ("nuts", SHORT, 300),
        ("gibbs", SHORT, 200),
        ("vi", {"family": "full-rank"}, 300),
        ("smc", {}, 300),
        ("laplace", {}, 900),
    ],
)
def test_each_method_predicts_alike(method, options, effective):
    mean, covariance = predictive_of(["d", "a"], [9, 3])
    prediction = fitted(GROUPS, PLOTS, method=method, options=options).predict(site=["d", "a"], dose=[9, 3], seed=1)
    assert_moments(prediction["y"], mean, np.sqrt(np.diag(covariance) + 0.25), effective)


def test_weighted_draws_are_resampled():
    text = "data y: real[N] = [2.0]\nmu ~ Normal(0, 1)\ny ~ Normal(mu, 1)"
    assert_moments(fitted(text, method="importance").predict(seed=1)["y"], 1, 1.5**0.5, effective=800)


def test_a_point_estimate_has_only_chance():
    prediction = fitted(GROUPS, PLOTS, method="map").predict(site=["d"], dose=[9], seed=1)
    assert prediction["y"].shape == (1, 1000, 1)
    assert_moments(prediction["y"], predictive_of(["d"], [9])[0], 0.5)
    assert prediction.variance("y").learnable == 0
    assert "point estimate" in str(prediction)


@pytest.mark.parametrize(
    "body",
    [
        "f ~ MvNormal(zeros(N), rbf(x, 1.5, 1.2))\ny ~ Normal(f, 0.2)",
        "white[N] ~ Normal(0, 1)\nf = cholesky(rbf(x, 1.5, 1.2)) @ white\ny ~ Normal(f, 0.2)",
        "unused ~ Normal(0, 1)\ny ~ MvNormal(zeros(N), rbf(x, 1.5, 1.2) + 0.04 * eye(N))",
    ],
)
def test_a_gaussian_process_interpolates_on_a_grid_that_repeats_its_points(body):
    grid = np.linspace(0, 7, 57)
    x = np.append(GP_X, grid)
    covariance = 2.25 * np.exp(-0.5 * (np.subtract.outer(x, x) / 1.2) ** 2) + 0.04 * np.eye(len(x))
    prediction = fitted(GP_DATA + body, x=GP_X, y=GP_Y).predict(x=grid, seed=1)
    assert_moments(prediction["y"], *conditional(0 * x, covariance, [*GP_Y, *grid * np.nan]))
    if "f" in prediction:
        assert prediction.variance("y").chance == pytest.approx(0.04, rel=0.12)
    else:
        assert "both count as chance" in prediction.notes[0]


def test_a_student_process_is_conditioned_with_its_heavier_tails():
    text = GP_DATA + "unused ~ Normal(0, 1)\ny ~ MvStudentT(6, zeros(N), rbf(x, 0.3, 1.2))"
    x = np.append(GP_X, 5)
    scale = 0.09 * np.exp(-0.5 * (np.subtract.outer(x, x) / 1.2) ** 2)
    mean, sd = conditional(0 * x, scale, [*GP_Y, np.nan])
    widening = (6 + GP_Y @ np.linalg.solve(scale[:4, :4], GP_Y)) / 10
    draws = fitted(text, x=GP_X, y=GP_Y).predict(x=[5], seed=1)["y"].ravel()
    assert stats.kstest(draws, stats.t(10, mean[0], sd[0] * widening**0.5).cdf).pvalue > 1e-3


def test_statistics_of_derived_data_stay_and_the_raw_outcome_is_not_needed():
    text = (
        GP_DATA + "data z = (y - mean(y)) / sd(y)\nb ~ Normal(0, 100)\nz ~ Normal(b * (x - median(x)) / max(x), 0.01)"
    )
    fit = fitted(text, x=[1, 2, 3], y=[10, 20, 30])
    assert fit.predict(x=[40, 5], seed=1).mean("z") == pytest.approx([38, 3], rel=1e-3)


def test_a_group_mean_stays_for_fitted_groups_and_a_new_group_has_its_own():
    text = "data g: G[N]\n" + GP_DATA + "b ~ Normal(0, 100)\ny ~ Normal(b * (x - mean(x, by=g)[g]), 0.001)"
    fit = fitted(text, g=list("aabb"), x=[1, 3, 10, 20], y=[-1, 1, -5, 5])
    assert fit.predict(g=list("acc"), x=[7, 100, 104], seed=1).mean("y") == pytest.approx([5, -2, 2], abs=0.01)


def test_effects_that_sum_to_zero_keep_their_fitted_mean():
    text = GROUPS.replace("effect[site]", "11 + (effect - mean(effect))[site]")
    fit = fitted(text, PLOTS)
    expected = 11 + fit["effect"][..., 0] - fit["effect"].mean(axis=-1)
    assert_moments(fit.predict(site=["b", "new"], dose=[3, 3], seed=1)["y"][..., 0] - expected, 0, 0.5)


def test_each_new_row_of_a_mixture_draws_its_own_cluster_or_infers_it():
    text = """data y: real[N] = [-2.1, -1.8, -2.4, 2.2]
    share ~ Beta(1, 1)
    high[N] ~ Bernoulli(share)
    y ~ Normal(2 if high else -2, 0.5)"""
    fit = fitted(text, options=SHORT)
    share = fit["share"].mean()
    assert_moments(fit.predict(N=6, seed=1)["high"][..., 4:], share, (share - share**2) ** 0.5)
    odds = share / (1 - share) * np.exp(16 * 0.05)
    inferred = fit.predict(y=[0.05, 2], seed=1)
    assert list(inferred) == ["high"]
    assert inferred.mean("high") == pytest.approx([odds / (1 + odds), 1], abs=0.06)


def test_naive_bayes_gives_each_row_the_class_of_its_own_features():
    fit = fitted(
        BAYES, kind=list("aaaabb"), x=[[1, 1], [1, 0], [1, 1], [1, 1], [0, 1], [0, 0]], options={"draws": 20_000}
    )
    prediction = fit.predict(x=[[1, 1], [0, None], *[[0, 0]] * 8], seed=1)
    a, b = 5 * np.array([5 / 6 * 4 / 6, 1 / 6, 1 / 6 * 2 / 6]), 3 * np.array([1 / 4 / 2, 3 / 4, 3 / 4 / 2])
    assert prediction.probabilities("kind")["a"][:3] == pytest.approx(a / (a + b), abs=0.015)
    assert prediction.mean("x")[1, 1] == pytest.approx((a[1] * 4 / 6 + b[1] / 2) / (a[1] + b[1]), abs=0.015)
    assert prediction.summary()["kind[0]"]["likeliest"] == "a"
    with pytest.raises(ppl.Error, match="with `c` added to `Kind`"):
        fit.predict(x=[[None, None]], kind=["c"])
    with pytest.raises(ppl.Error, match="nothing to predict"):
        fit.predict(x=[[1, 1]], kind=["a"])


def test_a_row_of_a_normal_vector_may_give_its_last_element():
    text = "data y: real[N, 2] = [[1, 2]]\nmu ~ Normal(0, 1)\ny[N] ~ MvNormal([mu, mu], [[1, 0.8], [0.8, 1]])"
    covariance = 1 + np.kron(np.eye(2), [[1, 0.8], [0.8, 1]])
    draws = fitted(text).predict(y=[[None, 3]], seed=1)["y"]
    assert (draws[..., 1] == 3).all()
    assert_moments(draws[..., 0], *conditional(np.zeros(4), covariance, [1, 2, np.nan, 3]), effective=1500)


def test_a_given_row_of_a_new_group_informs_its_other_rows(groups):
    mean, covariance = predictive_of(["a", "a"], [1, 5])
    prediction = groups.predict(site=["a", "a"], dose=[1, 5], y=[4, None], seed=1)
    assert_moments(prediction["y"][..., 1:], *conditional(mean, covariance + 0.25 * np.eye(2), [4, np.nan]))
    assert "fitted again" in prediction.notes[0]


def test_the_outcomes_of_a_test_set_do_not_leak(groups):
    new = {"site": ["d", "a"], "dose": [9, 3]}
    with_outcomes = groups.predict(new, y=[0, 0], seed=1)
    assert (with_outcomes["y"] == groups.predict(new, seed=1)["y"]).all()
    assert "play no part" in with_outcomes.notes[0]


def test_a_second_table_gives_a_new_group_its_inputs_and_a_default_goes_on():
    text = """data county: County[Home]
    data y: real[Home]
    data weight: real[Home] = ones(Home)
    data uranium: real[County] by "county"
    slope ~ Normal(0, 100)
    y ~ Normal(slope * weight * uranium[county], 0.001)"""
    fit = fitted(text, {"county": ["b", "c"], "y": [2, 4]}, {"county": ["c", "b"], "uranium": [2, 1]})
    rows = fit.predict(county=["c", "a"], uranium={"a": 5}, seed=1)
    assert rows.mean("y") == pytest.approx([4, 10], abs=0.01)
    with pytest.raises(ppl.Error, match="need `uranium`"):
        fit.predict(county=["a"])


def test_replicates_keep_to_an_observe_and_to_a_branch_on_earlier_data():
    text = """data alive: bool[T] = [true, true, false, false]
    p ~ Beta(1, 1)
    for t in range(1, T) { if alive[t - 1] { alive[t] ~ Bernoulli(p) } }
    data y: real = 1
    y ~ Normal(0, 1)
    observe y > 0"""
    prediction = fitted(text, options=SHORT).predict(seed=1)
    assert prediction["alive"][..., 0].all()
    assert prediction.mean("alive")[1] == pytest.approx(0.5, abs=0.08)
    assert_moments(prediction["y"], (2 / np.pi) ** 0.5, (1 - 2 / np.pi) ** 0.5)


def test_the_table_is_tidy_and_its_labels_stay_text(groups, tmp_path):
    prediction = groups.predict(site=["=1+1", "<b>"], dose=[1, 2], seed=1, draws=50)
    frame = prediction.to_frame()
    assert list(frame)[:4] == ["variable", "Plot", "Site", "mean"]
    assert frame[frame.variable == "y"]["mean"].tolist() == pytest.approx(prediction.mean("y").tolist())
    assert frame.Plot.dropna().tolist() == [0, 1]
    prediction.to_csv(tmp_path / "table.csv")
    prediction.draws_to_csv(tmp_path / "draws.csv")
    assert ",'=1+1," in (tmp_path / "table.csv").read_text()
    assert len(pd.read_csv(tmp_path / "draws.csv")) == 50 * (2 + 4)
    assert "<b>" not in prediction._repr_html_()


@pytest.mark.parametrize(
    ("sources", "values", "words"),
    [
        ([{"site": ["b"]}], {}, "need `dose`"),
        ([{"site": ["b", "b"], "dose": [1, None]}], {}, r"`dose\[6\]` is missing"),
        ([{"site": ["B"], "dose": [1]}], {}, "nearly the fitted one"),
        ([{"site": ["ḃ"], "dose": [1]}], {}, "nearly the fitted one"),
        ([{"dosage": [1]}], {}, "nothing in the new data"),
        ([{"site": [], "dose": []}], {}, "no rows along `Plot`"),
        ([], {"Plots": 9}, "did you mean `Plot`"),
        ([], {"Plot": 3}, "below its fitted size"),
        ([], {"Plot": 9, "site": ["b"], "dose": [1]}, "5 are fitted and the new data have 1"),
        ([], {"draws": 0}, "`draws` must be"),
        ([], {"afresh": "dose"}, "`afresh` names `dose`"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(groups, sources, values, words):
    with pytest.raises(ppl.Error, match=words):
        groups.predict(*sources, **values)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y ~ Normal(b * (x - x[N - 1]), 1)", "another distribution"),
        ("y ~ MvNormal(b * x, precision=eye(N) + 0.1)", "another distribution"),
        ("z[N] ~ Normal(b, 1)\nfactor -abs(z)\ny ~ Normal(z + x, 1)", "`factor` weighs"),
        ("z[N] ~ Flat()\ny ~ Normal(z + b * x, 1)", "improper"),
        ("y ~ Normal(b, 5 + b * b - x)", "give no prediction"),
    ],
)
def test_what_cannot_be_carried_to_new_rows_is_refused(body, words):
    fit = fitted(f"{GP_DATA}b ~ Normal(0, 1)\n{body}", x=GP_X, y=GP_Y, method="mh", options={"draws": 20, "warmup": 20})
    with pytest.raises(ppl.Error, match=words):
        fit.predict(x=[6], seed=1)


def test_a_size_that_divides_keeps_its_fitted_value():
    text = (
        "centre = sum(x) / N\nb ~ Normal(0, 1)\ny ~ Normal(b * (x - centre) / sqrt(sum((x - centre)^2) / (N - 1)), 1)"
    )
    fit, z = fitted(GP_DATA + text, x=[1, 2, 6], y=[0, 1, 3]), np.array([-2, -1, 3, 7]) / 7**0.5
    expected = conditional(np.zeros(4), np.outer(z, z) + np.eye(4), [0, 1, 3, np.nan])
    assert_moments(fit.predict(x=[10], seed=1)["y"], *expected)


def test_new_rows_come_with_a_table_of_their_new_groups():
    text = """data county: County[Home]
    data y: real[Home]
    data u: real[County] by "county"
    b ~ Normal(0, 1)
    y ~ Normal(b * u[county], 1)"""
    fit = fitted(text, {"county": ["d", "b"], "y": [4, 2]}, {"county": ["b", "d"], "u": [1, 2]})
    prediction = fit.predict({"county": ["c", "b", "a"]}, {"county": ["a", "c"], "u": [-1, 3]}, seed=1)
    u = np.array([3, 1, -1])
    assert_moments(prediction["y"], u * 10 / 6, np.sqrt(1 + u**2 / 6))


def test_an_ode_is_predicted_between_its_fitted_times():
    text = "fn f(t, x, k) { return -k * x }\nk ~ LogNormal(-1, 0.5)\ny ~ Normal(ode(f, 10.0, 0, x, k), 0.2)"
    fit, times = fitted(GP_DATA + text, x=[1, 3, 5], y=[6.8, 2.9, 1.4], method="mle"), np.array([4, 0.5, 3, 7])
    assert_moments(fit.predict(x=times, seed=1)["y"], 10 * np.exp(-fit.mean("k") * times), 0.2)


def test_a_column_under_the_name_of_its_variable_is_told_its_own():
    text = 'data x: real[N] from "Dose (mg)"\ndata y: real[N]\nb ~ Normal(0, 1)\ny ~ Normal(b * x, 1)'
    with pytest.raises(ppl.Error, match=r"reads it from `Dose \(mg\)`"):
        fitted(text, x=[1, 2], y=[1, 2]).predict({"x": [3], "N": 3})


def test_a_new_group_is_noted_and_keywords_serve_as_its_key():
    text = """data team: Team[Match] from "Team name"
    data budget: real[Team] by "Team name"
    data y: real[Match]
    skill[Team] ~ Normal(budget, 1)
    y ~ Normal(skill[team], 1)"""
    fit = fitted(text, [{"Team name": "Barcelona", "budget": 3, "y": 2}, {"Team name": "Elche", "budget": 1, "y": 0}])
    prediction = fit.predict(team=["Barcelna"], budget=[7], seed=1)
    assert prediction.notes == ["New to `Team`, with no fitted data: `Barcelna`; did you mean `Barcelona`?"]
    assert_moments(prediction["y"], 7, 2**0.5)
    assert not fit.predict(team=["Elche"], seed=1).notes
