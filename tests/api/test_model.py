"""What a model answers short of a fit: its log-joint, its gradient, and its views for the methods."""

import math

import numpy as np
import pytest
from scipy import special, stats

import ppl
from ppl.errors import DataError, Error, ModelError

pytestmark = pytest.mark.filterwarnings("ignore:Output seems independent of input")
both_targets = pytest.mark.parametrize("target", ["native", "numpy"])
NORMAL = "data y: real[N]\nmu ~ Normal(0, 5)\nsigma ~ Exponential(1)\ny ~ Normal(mu, sigma)\nz = (y - mu) / sigma"
WALK = """
data y: real[T]
simulator walk(step, T) {
  for t in T { move[t] ~ Normal(step, 1) }
  return cumsum(move)
}
step ~ Normal(0, 1)
y ~ walk(step, T)
"""
X = np.array([0, 0.5, 1, 2, 0, 3, 4, 0, 5])


@both_targets
def test_an_empty_cell_is_an_unknown(target):
    model = ppl.parse(NORMAL).given(y=[1, np.nan, 3])
    values = {"mu": 1, "sigma": 2, "y": [np.nan, 5, np.nan]}
    expected = stats.norm.logpdf(1, 0, 5) - 2 + stats.norm.logpdf([1, 5, 3], 1, 2).sum()
    assert model.log_joint(values, target=target) == pytest.approx(expected)
    assert model.gradient(values, target=target)["y"].tolist() == [0, -1, 0]


@both_targets
def test_outside_the_support_there_is_no_density(target):
    model = ppl.parse(NORMAL).given(y=[1.0])
    for sigma in -1, 0, np.inf, np.nan:
        assert model.log_joint({"mu": 0, "sigma": sigma}, target=target) == -np.inf
        assert np.isnan(model.gradient({"mu": 0, "sigma": sigma}, target=target)["mu"])


@both_targets
def test_a_discrete_unknown_as_an_index(target):
    text = "dim N = 9\nm[N] ~ Normal(0, 1)\nk[N] ~ Categorical(softmax(m))\nfactor 3 * m[k]"
    model, k = ppl.parse(text).given(), np.array([0, 0, 0, 8, 8, 3, 0, 1, 8])
    expected = (stats.norm.logpdf(X) + special.log_softmax(X)[k] + 3 * X[k]).sum()
    assert model.log_joint({"m": X, "k": k}, target=target) == pytest.approx(expected)
    slope = -X + 4 * np.bincount(k) - 9 * special.softmax(X)
    np.testing.assert_allclose(model.gradient({"m": X, "k": k}, target=target)["m"], slope)


@both_targets
@pytest.mark.parametrize(
    "use", ["factor m[k]", "for i in range(9) { factor exp(m[k]) * i }", "d = exp(m[k])\nfactor d + d * d"]
)
def test_an_index_outside_its_support_has_no_density(target, use):
    model = ppl.parse(f"m = [1, 2]\nk ~ Categorical([0.5, 0.5])\n{use}").given()
    for k in -1, 2, 10**12:
        assert model.log_joint({"k": k}, target=target) == -np.inf
        assert model.density(target).log_density(np.array([[k + 0.5]]))[0] == -np.inf


@both_targets
@pytest.mark.parametrize(
    ("term", "slope"),
    [
        ("log(a * x) if x > 0 else 0", 6 / 0.7),
        ("sqrt(a - 1) if a > 1 else a", 1),
        ("max(sqrt(a * x), 0.1)", 0.5 * np.sqrt(X / 0.7).sum()),
        ("x ** a", special.xlogy(X**0.7, X).sum()),
        ("prod([a, a - 0.7, 3])", 2.1),
        ("logsumexp(log(x) + a)", 1),
        ("logsumexp(log(a * x))", 1 / 0.7),
        ("sqrt(a * x)", 0.5 * np.sqrt(X / 0.7).sum()),
        ("(x / a) ** 0.8", -0.8 / 0.7 * ((X / 0.7) ** 0.8).sum()),
        ("max(a, a) + min([a, a, 2])", 2),
        ("log(1 + exp(2000 * a)) + log(sigmoid(-2000 * a))", 0),
    ],
)
def test_gradients_at_zeros_and_ties(target, term, slope):
    model = ppl.parse(f"data x: real[N]\na ~ Flat()\nfactor {term}").given(x=X)
    assert model.gradient({"a": 0.7}, target=target)["a"] == pytest.approx(slope)


@both_targets
def test_an_unknown_in_a_branch_not_taken_adds_nothing_to_the_evidence(target):
    text = "a ~ Normal(0, 1)\nif a > 0 { b ~ Exponential(2); c = b } else { c = 0 }\nfactor -c"
    grid = np.linspace(-25, 8, 2001)
    for a, mass in (1, 2 / 3), (-1, 1):
        values = ppl.parse(text).given().density(target).log_density(np.column_stack([np.full_like(grid, a), grid]))
        assert np.trapezoid(np.exp(values), grid) == pytest.approx(mass * stats.norm.pdf(a))


@both_targets
def test_data_of_no_rows_leave_the_prior(target):
    model = ppl.parse(NORMAL).given(y=np.empty(0))
    assert model.log_joint({"mu": 0, "sigma": 1}, target=target) == pytest.approx(stats.norm.logpdf(0, 0, 5) - 1)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ({"mu": 0}, "missing-value"),
        ({"mu": 0, "sigma": 1, "sgima": 1}, "unknown-name"),
        ({"mu": [0, 1], "sigma": 1}, "size-mismatch"),
        ({"mu": "zero", "sigma": 1}, "bad-value"),
        ([0, 1], "bad-value"),
    ],
)
def test_bad_values_are_refused(values, code):
    with pytest.raises(DataError) as caught:
        ppl.parse(NORMAL).given(y=[1.0]).log_joint(values)
    assert caught.value.code == code


@pytest.mark.parametrize("options", [{"count": 0}, {"count": -1}, {"count": 1.5}, {"seed": -1}, {"target": "gpu"}])
def test_bad_options_of_a_simulation_are_refused(options):
    with pytest.raises(Error):
        ppl.parse(NORMAL).given(y=[1.0]).simulate(**options)


def test_derived_values_come_from_the_draws():
    mu, sigma = np.arange(1.0, 13).reshape(2, 2, 3)
    found = ppl.parse(NORMAL).given(y=X).derive("z", {"mu": mu, "sigma": sigma})
    np.testing.assert_allclose(found, (X - mu[..., None]) / sigma[..., None])


def test_an_observed_simulator_has_no_log_joint():
    with pytest.raises(ModelError, match="no log-joint"):
        ppl.parse(WALK).given(y=X).log_joint({"step": 0})


@both_targets
def test_replay_agrees_with_simulate_in_any_batches(target):
    view, numbers = ppl.parse(WALK).given(y=X).simulator(target), np.arange(20)
    points = view.from_prior(3, numbers)
    features = view.simulate(points, 3, numbers)
    np.testing.assert_allclose(view.log_prior(points), stats.norm.logpdf(points[:, 0]))
    np.testing.assert_array_equal(view.observed, X)
    some = np.array([17, 2, 9])
    np.testing.assert_array_equal(view.simulate(points[some], 3, some), features[some])
    np.testing.assert_allclose(view.replay(points[some], 3, some)["y.move"].cumsum(1), features[some])
    assert not np.isin(view.simulate(points, 4, numbers), features).any()


@both_targets
def test_a_latent_simulator_has_the_density_of_its_draws(target):
    model = ppl.parse(WALK.replace("y ~ walk", "level ~ walk") + "y ~ Normal(level, 1)").given(y=X)
    expected = stats.norm.logpdf([0.5, *(X - 0.5), *(X - X.cumsum())]).sum()
    assert math.isclose(model.log_joint({"step": 0.5, "level.move": X}, target=target), expected)


def test_progress_must_be_a_function():
    with pytest.raises(ppl.OptionError, match="`progress` must be a function"):
        ppl.parse("x ~ Normal(0, 1)").given().fit(progress=3)


def test_a_skipped_step_is_named():
    program = ppl.parse("data y: real; x ~ Normal(y, 1)")
    for owner, name, cure in [
        (program, "fit", r"program.given\(data\).fit`"),
        (program, "summary", r"program.given\(data\).fit\(\).summary`"),
        (program.given(y=1), "summary", r"model.fit\(\).summary`"),
        (program, "nonsense", "has no attribute 'nonsense'"),
    ]:
        with pytest.raises(AttributeError, match=cure):
            getattr(owner, name)


def test_log_joint_does_not_ignore_a_value_for_an_observed_cell():
    model = ppl.parse("data y: real[N]; y ~ Normal(0, 1)").given(y=[1.0, None])
    for y in [1, 2], [np.nan, 2], 2:
        assert model.log_joint({"y": y}) == pytest.approx(-np.log(2 * np.pi) - 2.5)
    with pytest.raises(ppl.DataError, match=r"`y\[0\]` is observed as 1.0, so it cannot be set to 5.0"):
        model.log_joint({"y": [5, 2]})


def test_values_may_be_given_by_label():
    model = ppl.parse('dim Team = ["Leeds", "York"]; skill[Team] ~ Normal(0, 1)').given()
    skill = model.simulate(50, seed=1, fixed={"skill": {"York": 7}})["skill"]
    assert (skill[:, 1] == 7).all()
    assert 0.5 < skill[:, 0].std() < 2
    assert model.gradient({"skill": {"York": 2, "Leeds": 1}})["skill"] == pytest.approx([-1, -2])
    with pytest.raises(ppl.DataError, match=r"(?s)no label `Leds`.*did you mean `Leeds`"):
        model.simulate(fixed={"skill": {"Leds": 1}})
    with pytest.raises(ppl.DataError, match=r"no value is given for `skill\[0\]`"):
        model.log_joint({"skill": {"York": 2}})
