"""Each kind of trouble is reported, with the element that it concerns."""

import numpy as np
import pytest

import ppl
from ppl.inference.mcmc import driver, mh, nuts, verdict
from ppl.inference.protocols import Run
from tests.inference.densities import funnel, gaussian, two_modes, walled, with_precision

RUN = Run(seed=1, cores=2)
both = pytest.mark.parametrize("method", [nuts, mh])


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(driver, "BUDGET", 2e9)


def reports(fit, *words):
    return any(all(word in problem for word in words) for problem in fit.problems)


@both
def test_different_modes(method):
    assert reports(method.fit(two_modes(0), RUN), "different modes", "`x[0]` (target.pml:1:1)")


@both
def test_improper_posterior(method):
    assert reports(method.fit(with_precision([0, 0], np.diag([1, 0])), RUN), "improper", "`x[1]`")


@both
def test_unknowns_that_cannot_be_told_apart(method):
    fit = method.fit(with_precision([0, 0, 0], [[1, 0, 1], [0, 1, 0], [1, 0, 1]]), RUN)
    assert reports(fit, "cannot tell", "`x[0]`", "`x[2]`")


@both
def test_too_few_effective_draws(method):
    assert reports(method.fit(gaussian([0], [1]), RUN, draws=60), "effective sample size", "`x[0]`")


def test_divergences():
    fit = nuts.fit(walled(3, wall=-1.5), RUN, draws=1000)
    assert fit.diagnostics["divergences"] == fit.statistics["diverging"].sum() > 0
    assert reports(fit, "diverged", "`x[2]`", "small")


def test_saturated_depth():
    assert reports(nuts.fit(gaussian([0, 0], [1, 1], 0.999), RUN, metric="diagonal", max_depth=3), "depth limit of 3")


def change_point(step):
    x = np.linspace(0, 1, 100)
    text = f"""
data x: real[N]
data y: real[N]
c ~ Uniform(0, 1)
b ~ Normal(0, 5)
y ~ Normal(b * ({step}), 1)
"""
    return ppl.parse(text).given(x=x, y=2 * (x > 0.4) + np.random.default_rng(1).normal(size=100))


def test_a_jump_is_named_and_its_cure_works():
    model = change_point("1 if x > c else 0")
    fit = model.fit("nuts", seed=1, draws=200)
    assert reports(fit, "jumps along `c`")
    assert not reports(fit, "`draws`") and not reports(fit, "`max_depth`")
    assert not model.fit("mh", seed=1).problems


def test_auto_goes_on_to_a_random_walk_where_the_density_jumps():
    model = change_point("1 if x > c else 0")
    fit = model.fit(seed=1)
    assert (fit.method, fit.problems) == ("mh", [])
    x, y = (model.dataset.arrays[name] for name in "xy")
    grid = np.linspace(0, 1, 4001)
    is_after = x > grid[:, None]
    precision = is_after.sum(axis=1) + 1 / 25
    logs = (is_after @ y) ** 2 / precision / 2 - np.log(precision) / 2
    row = fit.summary()["c"]
    assert abs(row["mean"] - np.average(grid, weights=np.exp(logs - logs.max()))) < 4 * row["mcse_mean"]


@pytest.mark.parametrize("step", ["sigmoid(3000 * (x - c))", "abs(x - c)", "log(abs(x - c))"])
def test_a_cliff_a_kink_or_a_pole_is_no_jump(step):
    fit = change_point(step).fit("nuts", seed=1, draws=60, max_depth=1)
    assert reports(fit, "not converged") or reports(fit, "modes")
    assert reports(fit, "depth limit")
    assert not reports(fit, "jumps")


def test_slow_movement_between_energies():
    assert reports(nuts.fit(funnel(20), RUN, draws=1000), "E-BFMI", "`x[0]`")


@pytest.mark.parametrize(
    ("size", "rhats", "limited"),
    [(400, [1.013], False), (400, [1.03], True), (400, [1.011] * 5, True), (50, [1.011], True)],
)
def test_only_what_chance_explains_is_excused(size, rhats, limited):
    assert (max(rhats) > verdict._rhat_limit(np.pad(rhats, (0, size - len(rhats)), constant_values=1), 4)) == limited
