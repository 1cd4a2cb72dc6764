"""Each machine-learning example recovers what was planted, or beats a baseline on rows that it has not seen."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, stats
from scipy.special import expit

import ppl
from examples import simulate
from tests.pages import ROOT


def table_of(name):
    return pd.read_csv(ROOT / "examples" / name / "data.csv")


def fitted(name, method="auto", data=None, **options):
    model = ppl.load(ROOT / "examples" / name / "model.pml").given(table_of(name) if data is None else data)
    fit = model.fit(method, seed=1, **options)
    assert not fit.problems
    return fit


def fresh(name, rows, **options):
    return getattr(simulate, name)(np.random.default_rng(2), rows, **options)


def assert_near(fit, name, planted):
    assert (np.abs(fit.mean(name) - planted) < 3.5 * fit[name].std(axis=(0, 1))).all()


def likeliest(probabilities):
    return np.array(list(probabilities))[np.argmax(list(probabilities.values()), axis=0)]


@pytest.mark.parametrize("example", simulate.EXAMPLES, ids=lambda each: each.__name__)
def test_the_data_are_those_of_the_script(example):
    made = example(np.random.default_rng(1))
    pd.testing.assert_frame_equal(table_of(example.__name__).fillna(""), made.fillna(""), check_dtype=False, atol=1e-3)


def test_regression_beats_the_mean_height():
    plants = table_of("regression")
    old, new = plants[::2], plants[1::2]
    baseline = stats.norm.logpdf(new["Height (cm)"], old["Height (cm)"].mean(), old["Height (cm)"].std()).sum()
    assert fitted("regression", data=old).log_predictive(new, seed=1).total > baseline + 0.5 * len(new)


@pytest.mark.parametrize("method", ["auto", "laplace", "vi"])
def test_logistic_scores_nearly_as_the_truth_does(method):
    fit, new = fitted("logistic", method), fresh("logistic", 500)
    assert_near(fit, "weight", simulate.WEIGHTS)
    best = stats.bernoulli.logpmf(new["passed"], expit(-0.5 + new.filter(like="x") @ simulate.WEIGHTS)).mean()
    assert fit.log_predictive(new, seed=1)["passed"].mean() > best - 0.04 > np.log(0.5) + 0.1


def test_robust_ignores_what_misleads_least_squares():
    fit, rows = fitted("robust"), table_of("robust")
    assert fit.mean("slope") == pytest.approx(2, abs=0.06)
    assert np.polyfit(rows["x"], rows["y"], 1)[0] < 1.7


def test_naive_bayes_is_the_rule_of_succession():
    fit, old, new = fitted("naive_bayes"), table_of("naive_bayes"), fresh("naive_bayes", 200)
    folders, has = old.groupby("folder"), new.drop(columns="folder")
    chance = ((folders.sum() + 1).T / (folders.size() + 2)).T.to_numpy()
    assert fit.method == "exact"
    assert fit.mean("chance") == pytest.approx(chance)
    joint = (folders.size().to_numpy() + 1) * stats.bernoulli.pmf(has.to_numpy()[:, None], chance).prod(axis=2)
    found = fit.predict(has, seed=1).probabilities("folder")
    assert np.column_stack(list(found.values())) == pytest.approx(joint / joint.sum(axis=1, keepdims=True), abs=0.05)
    assert (likeliest(found) == new["folder"]).mean() > 0.8


def test_unlabelled_rows_improve_a_classifier():
    rows, new = table_of("semi_supervised"), fresh("semi_supervised", 150, labelled=150)
    whole, labelled = fitted("semi_supervised"), fitted("semi_supervised", data=rows.dropna())
    by_class = rows.filter(like="x").groupby(np.arange(200) % 3).mean().to_numpy()
    assert whole.mean("centre") == pytest.approx(by_class, abs=0.15)
    assert (likeliest(whole.probabilities("species")) == np.resize(["ash", "birch", "cedar"], 200)).mean() > 0.93
    found = whole.predict(new.drop(columns="species"), seed=1).probabilities("species")
    assert (likeliest(found) == new["species"]).mean() > 0.93
    assert whole.log_predictive(new, seed=1).total > labelled.log_predictive(new, seed=1).total + 30


@pytest.mark.parametrize("method", ["auto", "em", "gibbs", "vi"])
def test_gaussian_mixture_finds_the_clusters(method):
    fit, planted = fitted("gaussian_mixture", method), table_of("gaussian_mixture")["planted"]
    order = min(
        map(list, permutations(range(3))), key=lambda each: linalg.norm(fit.mean("centre")[each] - simulate.CENTRES)
    )
    assert fit.mean("centre")[order] == pytest.approx(simulate.CENTRES, abs=0.3)
    assert fit.mean("share")[order] == pytest.approx(simulate.SHARES, abs=0.06)
    assert np.linalg.inv(fit.mean("precision"))[order] == pytest.approx(simulate.COVARIANCES, abs=0.4)
    assert (likeliest(fit.probabilities("cluster")) == np.array(order)[planted]).mean() > 0.97


def test_experts_beat_one_line():
    fit, old, new = fitted("experts"), table_of("experts"), fresh("experts", 200)
    assert np.sort(fit.mean("slope")) == pytest.approx([-1, 2], abs=0.1)
    line = np.polynomial.Polynomial.fit(old["x"], old["y"], 1)
    baseline = stats.norm.logpdf(new["y"], line(new["x"]), (old["y"] - line(old["x"])).std()).mean()
    assert fit.log_predictive(new, seed=1)["y"].mean() > baseline + 1


def test_pca_finds_the_principal_subspace():
    fit, rows = fitted("pca"), table_of("pca").to_numpy()
    variances, axes = np.linalg.eigh(np.cov(rows.T, bias=True))
    assert linalg.subspace_angles(fit.mean("loading"), axes[:, -2:]).max() < 0.01
    assert linalg.subspace_angles(fit.mean("loading"), simulate.LOADINGS).max() < 0.1
    assert fit.mean("noise") == pytest.approx(variances[:-2].mean() ** 0.5, rel=0.02)
    assert (rows - fit.mean("offset") - fit.mean("score") @ fit.mean("loading").T).std() < 0.5


def test_factorisation_fills_in_held_out_ratings():
    ratings = table_of("factorisation")
    held = ratings[::10]
    fit = fitted("factorisation", data=ratings.drop(held.index))
    errors = fit.mean("rating")[held["viewer"] - 1, held["film"] - 1] - held["rating"]
    assert linalg.norm(errors) < 0.5 * linalg.norm(held["rating"] - ratings["rating"].mean())
    assert_near(fit, "noise", 0.3)


def test_gp_regression_follows_the_curve_and_doubts_beyond_it():
    fit, x = fitted("gp_regression"), np.r_[np.linspace(1, 9, 9), 20]
    curve = fit.predict(x=x, seed=1)["f"]
    assert curve.mean(axis=(0, 1))[:-1] == pytest.approx(np.sin(x[:-1]), abs=0.2)
    assert curve[..., -1].std() > 8 * curve[..., :-1].std(axis=(0, 1)).max()
    assert_near(fit, "noise", 0.2)


def test_gp_regression_maximises_the_marginal_likelihood():
    fit, (x, y) = (
        fitted("gp_regression", "mle", point=["amplitude", "length", "noise"]),
        table_of("gp_regression").to_numpy().T,
    )

    def loss(logs):
        amplitude, length, noise = np.exp(logs)
        kernel = amplitude**2 * np.exp(-0.5 * np.square((x[:, None] - x) / length))
        return -stats.multivariate_normal.logpdf(y, cov=kernel + noise**2 * np.eye(len(x)))

    best = np.exp(optimize.minimize(loss, [0, 0.5, -1.5]).x)
    assert [fit.mean(name) for name in ("amplitude", "length", "noise")] == pytest.approx(best, rel=0.01)


def test_gp_classification_beats_the_base_rate():
    fit, new = fitted("gp_classification"), fresh("gp_classification", 100)
    baseline = stats.bernoulli.logpmf(new["y"], table_of("gp_classification")["y"].mean()).mean()
    assert fit.log_predictive(new, seed=1)["y"].mean() > baseline + 0.15
