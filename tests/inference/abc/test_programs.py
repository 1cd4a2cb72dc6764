"""ABC on compiled programs: tables of data, ordinary terms, and distances of the program's own."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import ppl

SAMPLE = """
data x: real[N]
simulator sample(m, n) {{ for i in range(n) {{ value[i] ~ Normal(m, 1) }}; return value }}
fn between_means(a, b) {{ return abs(mean(a) - mean(b)) }}
m ~ Uniform(-1, 1)
x ~ sample(m, N) with distance={}
"""


@pytest.mark.parametrize("distance", ["manhattan", "wasserstein", "between_means"])
@pytest.mark.parametrize(("centre", "is_missed"), [(0.5, False), (7, True)])
def test_reach_is_judged_under_any_distance(distance, centre, is_missed):
    model = ppl.parse(SAMPLE.format(distance)).given({"x": np.random.default_rng(1).normal(centre, 1, 12)})
    problems = model.fit("abc", seed=1, simulations=30_000).problems
    assert any("cannot reach the data" in problem for problem in problems) == is_missed


@pytest.mark.parametrize("options", [{}, {"tolerance": 0.1}])
def test_a_sharp_likelihood_beside_the_simulator(options):
    source = """
    data y: real = 3; data z: real = 1
    simulator shift(m) { e ~ Normal(m, 1); return e }
    a ~ Normal(0, 10); b ~ Normal(0, 10)
    y ~ shift(a + b)
    z ~ Normal(a, 0.0001)
    """
    fit = ppl.parse(source).given().fit("abc", seed=1, **options)
    a, b = (fit["a"] - 1) / 1e-4, (fit["b"] - 2 / 1.01) * 1.01**0.5
    assert [a.mean(), b.mean(), a.std(), b.std()] == pytest.approx([0, 0, 1, 1], abs=0.12)
    assert not fit.problems


def test_the_correlation_within_a_few_rows_of_unknown_scale_is_seen():
    source = """
    data x: real[N, 2]
    simulator pair(rho, s, t) {
      a ~ Normal(0, 1); b ~ Normal(0, 1)
      return [exp(s) * a, exp(t) * (rho * a + sqrt(1 - rho ** 2) * b)]
    }
    rho ~ Uniform(-1, 1); s ~ Uniform(-3, 3); t ~ Uniform(-3, 3)
    x[N] ~ pair(rho, s, t)
    """
    x = np.array([[1.0, -0.9], [-0.6, 0.7], [0.1, -0.3], [-1.4, 1.2], [0.8, -0.5], [0.2, -0.3]]) * [8, 0.1]
    fit = ppl.parse(source).given({"x": x}).fit("abc", seed=1, simulations=100_000)
    assert fit["rho"].mean() < -0.8  # -0.91 by quadrature


def test_a_few_exact_matches_do_not_crowd_out_the_near_ones():
    """About 200 of these simulations match, which alone would be too few. The posterior is Gamma(2 + 25, 1 + 3)."""
    source = (
        "simulator counts(rate) { for i in range(3) { n[i] ~ Poisson(rate) }; return n }\ndata y: int[3] = [6, 8, 11]\n"
    )
    fit = ppl.parse(source + "rate ~ Gamma(2, 1); y ~ counts(rate)").given().fit(seed=1, simulations=400_000)
    assert not fit.problems
    assert fit.mean("rate") == pytest.approx(27 / 4, abs=0.2)


def test_the_default_fit_of_the_influenza_example_is_near_the_exact_posterior():
    """That is by the forward algorithm over the susceptibles. Unadjusted, the sds are 1.4 and 2 times too wide."""
    folder = Path(__file__).parents[3] / "examples/influenza"
    fit = ppl.load(folder / "model.pml").given(folder / "data.csv").fit(seed=5)
    for name, (mean, sd) in {"contact": (2.0618, 0.10725), "recovery": (0.48031, 0.012912)}.items():
        assert fit.mean(name) == pytest.approx(mean, abs=0.35 * sd)
        assert fit[name].std() == pytest.approx(sd, rel=0.1)
    assert not fit.problems


def test_a_tolerance_that_widens_the_answer_is_corrected_or_reported():
    """In twelve dimensions the nearest third of the particles are hardly nearer, so they show no drift."""
    source = """
    data y: real[N]
    simulator line(a, b, n) { for i in range(n) { value[i] ~ Normal(a + b * (i - 5.5), 1) }; return value }
    a ~ Uniform(-10, 10); b ~ Uniform(-5, 5)
    y ~ line(a, b, N) with distance=euclidean
    """
    x = np.arange(12) - 5.5
    y = 1 + 0.5 * x + np.random.default_rng(1).normal(size=12)
    model = ppl.parse(source).given({"y": y})
    fit = model.fit(seed=1, simulations=200_000)
    a, b = (fit["a"] - y.mean()) * 12**0.5, (fit["b"] - x @ y / (x @ x)) * (x @ x) ** 0.5
    assert [a.mean(), b.mean(), a.std(), b.std()] == pytest.approx([0, 0, 1, 1], abs=0.12)
    assert not fit.problems
    assert "still moving" in model.fit("abc-rejection", seed=1).problems[0]


def test_a_regression_that_extrapolates_a_scale_is_dropped_and_reported():
    """The nearest simulations have little noise, so the shifted draws are a quarter as wide as the posterior."""
    source = """
    data y: real[N]
    simulator sample(m, s, n) { for i in range(n) { value[i] ~ Normal(m, s) }; return value }
    m ~ Normal(0, 3); s ~ Uniform(0.1, 5)
    y ~ sample(m, s, N) with distance=euclidean
    """
    y = np.random.default_rng(2).normal(1, 2, 20)
    fit = ppl.parse(source).given(y=y).fit(seed=1)
    assert fit["m"].std() > 0.8 * y.std() / 20**0.5
    assert "still moving" in str(fit.problems)


def test_a_regression_follows_a_curve_to_the_data():
    """The rate goes as 1 / sum(y). Statistics that mimic that among the particles put the mean 0.75 sd off."""
    source = """
    data y: real[N]
    simulator waits(rate, n) { for i in range(n) { value[i] ~ Exponential(rate) }; return value }
    rate ~ Uniform(0.1, 5)
    y ~ waits(rate, N) with distance=euclidean
    """
    y = np.random.default_rng(2).exponential(1, 20)
    fit, exact = ppl.parse(source).given(y=y).fit(seed=1), stats.gamma(21, scale=1 / y.sum())
    assert fit.mean("rate") == pytest.approx(exact.mean(), abs=0.25 * exact.std())
    assert fit["rate"].std() == pytest.approx(exact.std(), rel=0.15)
    assert not fit.problems


def test_outliers_do_not_pull_the_answer_of_learned_summaries():
    """Five of these lie far to the left, and the summaries alone put the mean 0.8 sd off."""
    y, grid = np.random.default_rng(11).standard_cauchy(15) + 4, np.linspace(0, 10, 2001)
    likelihood = stats.cauchy.pdf(y[:, None], grid).prod(axis=0)
    mean = np.average(grid, weights=likelihood)
    sd = np.average((grid - mean) ** 2, weights=likelihood) ** 0.5
    fit = ppl.parse("data y: real[N]; a ~ Uniform(0, 10); y[N] ~ Cauchy(a, 1)").given(y=y).fit("abc", seed=1)
    assert fit.mean("a") == pytest.approx(mean, abs=0.35 * sd)
    assert not fit.problems
