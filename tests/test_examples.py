"""Each example's fit agrees with a posterior that was found without PML."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppl
from tests.pages import ROOT


def fitted(name, **options):
    folder = ROOT / "examples" / name
    fit = ppl.load(folder / "model.pml").given(folder / "data.csv").fit(seed=1, **options)
    assert not fit.problems
    return fit, pd.read_csv(folder / "data.csv")


def assert_moments(draws, mean, sd):
    """About four standard errors, at an effective size of 1,000."""
    assert (draws.mean(axis=(0, 1)) - mean) / sd == pytest.approx(0, abs=0.15)
    assert draws.std(axis=(0, 1)) == pytest.approx(sd, rel=0.12)


def linear_posterior(design, y, prior_mean, prior_sd, noise):
    """The evidence, mean and variances of a regression with independent normal priors and known noise."""
    covariance = (design * prior_sd**2) @ design.T + np.diag(noise**2)
    cross = design * prior_sd**2
    gain = np.linalg.solve(covariance, cross).T
    evidence = stats.multivariate_normal.pdf(y, design @ prior_mean, covariance)
    return evidence, prior_mean + gain @ (y - design @ prior_mean), prior_sd**2 - np.diag(gain @ cross)


def over_scale(scales, prior, posterior_at):
    """The means and sds of the coefficients and then the scale, by quadrature over the scale."""
    evidence, means, variances = map(np.array, zip(*map(posterior_at, scales), strict=True))
    weights = evidence * prior.pdf(scales) * np.gradient(scales)
    means, variances = np.column_stack([means, scales]), np.column_stack([variances, 0 * scales])
    mean = np.average(means, axis=0, weights=weights)
    return mean, np.sqrt(np.average(variances + (means - mean) ** 2, axis=0, weights=weights))


def test_influenza_matches_plain_rejection():
    fit, data = fitted("influenza", tolerance=100)
    assert fit.method == "abc"
    random, count = np.random.default_rng(1), 3_000_000
    # Plain rejection keeps nothing near the edges of this part of the prior, as is checked below.
    lower, upper = np.array([1.2, 0.3]), np.array([3.0, 0.7])
    rates = random.uniform(lower, upper, (count, 2))
    susceptible, ill, squares = np.full(count, 762), np.ones(count, dtype=int), np.zeros(count)
    for in_bed in data["in_bed"]:
        cases = random.binomial(susceptible, -np.expm1(-rates[:, 0] * ill / 763))
        susceptible, ill = susceptible - cases, ill + cases - random.binomial(ill, rates[:, 1])
        squares += (ill - in_bed) ** 2
        near = squares <= 100**2
        rates, susceptible, ill, squares = rates[near], susceptible[near], ill[near], squares[near]
    assert len(rates) > 5000
    assert (np.abs(rates - (lower + upper) / 2) < 0.48 * (upper - lower)).all()
    assert_moments(np.stack([fit["contact"], fit["recovery"]], axis=-1), rates.mean(axis=0), rates.std(axis=0))


def test_learned_summaries_do_not_hide_that_the_outbreak_is_rougher_than_its_model():
    """They put `contact` near 2.4. Summing over the susceptibles gives the exact posterior, 2.06 ± 0.11."""
    folder = ROOT / "examples/influenza"
    source = (folder / "model.pml").read_text(encoding="utf-8").replace(" with distance=euclidean", "")
    program = ppl.parse(source.replace('import "sir.pml"', (folder / "sir.pml").read_text(encoding="utf-8")))
    model = program.given(folder / "data.csv")
    own = model.simulate(5, seed=1, fixed={"contact": 2.06, "recovery": 0.48})["in_bed"]
    for each, is_flagged in (model, True), (program.given(in_bed=max(own, key=sum)), False):
        problems = each.fit(seed=1, simulations=200_000).problems
        assert any("unlike the simulations" in problem for problem in problems) == is_flagged


def test_schools_matches_quadrature():
    fit, data = fitted("schools")
    y, noise = data["effect"].to_numpy(), data["standard_error"].to_numpy()

    def posterior_at(tau):
        design = np.column_stack([np.ones(8), tau * np.eye(8)])
        return linear_posterior(design, y, np.zeros(9), np.array([5] + [1] * 8), noise)

    mean, sd = over_scale(np.geomspace(1e-3, 200, 500), stats.halfcauchy(scale=5), posterior_at)
    assert_moments(np.dstack([fit["mu"], fit["z"], fit["tau"]]), mean, sd)


def test_regression_matches_quadrature():
    fit, data = fitted("regression")
    design = np.column_stack([pd.get_dummies(data["Soil"]), data["Water (ml)"]]).astype(float)
    y, prior = data["Height (cm)"].to_numpy(), (np.array([15, 15, 15, 0]), np.array([10, 10, 10, 1]))

    def posterior_at(noise):
        return linear_posterior(design, y, *prior, np.full(len(y), noise))

    mean, sd = over_scale(np.linspace(0.5, 5, 200), stats.halfnorm(scale=5), posterior_at)
    assert_moments(np.dstack([fit["baseline"], fit["slope"], fit["noise"]]), mean, sd)


@pytest.mark.parametrize(
    ("name", "options", "planted", "most_spread"),
    [
        ("predator_prey", {"simulations": 60_000}, {"birth": 1, "predation": 0.02, "death": 0.7}, 0.2),
        ("g_and_k", {"simulations": 100_000}, {"location": 3, "scale": 1, "skew": 2, "kurtosis": 0.5}, 0.5),
        ("seir", {}, {"r0": 3, "reporting": 0.3}, 0.1),
    ],
)
def test_simulators_recover_what_was_planted(name, options, planted, most_spread):
    folder = ROOT / "examples" / name
    fit = ppl.load(folder / "model.pml").given(folder / "data.csv").fit(seed=1, **options)
    for unknown, truth in planted.items():
        assert abs(fit.mean(unknown) - truth) < 3 * fit[unknown].std() < 3 * most_spread * truth
