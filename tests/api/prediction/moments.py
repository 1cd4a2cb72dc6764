"""Small fits, and draws held to a known mean and spread in units of Monte Carlo error."""

import numpy as np

import ppl

SHORT = {"draws": 500, "warmup": 200, "chains": 2}
GROUPS = """data site: Site[Plot]
data dose: real[Plot]
data y: real[Plot]
effect[Site] ~ Normal(10, 3)
slope ~ Normal(0, 2)
y ~ Normal(effect[site] + slope * (dose - mean(dose)), 0.5)
"""
PLOTS = {"site": ["b", "d", "b", "d", "b"], "dose": [1.0, 2, 3, 4, 5], "y": [8.1, 12.0, 10.2, 13.7, 11.8]}
WALK = """data y: real[T] = [0.3, 1.1, 0.4, 1.9, 2.6, 1.7]
drift ~ Normal(0, 1)
level[0] ~ Normal(0, 1)
for t in range(1, T) { level[t] ~ Normal(level[t - 1] + drift, 0.7) }
y ~ Normal(level, 0.8)
total = sum(y)
"""
SIR = """data in_bed: int[Day] = [3, 6, 11, 18, 24, 25]
simulator sir(contact, days) {
  S[0] = 98
  I[0] = 2
  for t in range(days) {
    cases ~ Binomial(S[t], 1 - exp(-contact * I[t] / 100))
    recoveries ~ Binomial(I[t], 0.3)
    S[t + 1] = S[t] - cases
    I[t + 1] = I[t] + cases - recoveries
  }
  return I[1:]
}
contact ~ Uniform(0, 3)
in_bed ~ sir(contact, Day) with distance=euclidean
"""
QUICK_ABC = {"draws": 400, "simulations": 8000}


def fitted(text, *sources, method="auto", options=None, **values):
    return ppl.parse(text).given(*sources, **values).fit(method, seed=1, **(options or {}))


def flat(draws):
    return np.asarray(draws, dtype=float).reshape(-1, *np.shape(draws)[2:])


def assert_moments(draws, mean, sd, effective=None):
    draws = flat(draws)
    error = np.asarray(sd) / np.sqrt(effective or len(draws))
    assert (np.abs(draws.mean(axis=0) - mean) <= 4.5 * error + 1e-9).all(), (draws.mean(axis=0), mean)
    assert (np.abs(draws.std(axis=0) - sd) <= 4.5 * error + 1e-9).all(), (draws.std(axis=0), sd)


def design(sites, doses, centre=3):
    """Of `GROUPS`, whose unknowns are here the effects of a, b and d, and the slope."""
    return np.array(
        [[*(site == each for each in "abd"), dose - centre] for site, dose in zip(sites, doses, strict=True)]
    )


def posterior_of(data, centre=3):
    prior, x = np.diag([1 / 9, 1 / 9, 1 / 9, 1 / 4]), design(data["site"], data["dose"], centre)
    covariance = np.linalg.inv(prior + x.T @ x / 0.25)
    return covariance @ (prior @ [10, 10, 10, 0] + x.T @ data["y"] / 0.25), covariance


def predictive_of(sites, doses):
    """The mean, and the covariance without the noise."""
    (mean, covariance), x = posterior_of(PLOTS), design(sites, doses)
    return x @ mean, x @ covariance @ x.T


def conditional(mean, covariance, values):
    """Of the elements where `values` is NaN, given the rest: their means and their sds."""
    free = np.isnan(values := np.asarray(values, dtype=float))
    gain = np.linalg.solve(covariance[~free][:, ~free], covariance[~free][:, free]).T
    spread = covariance[free][:, free] - gain @ covariance[~free][:, free]
    return mean[free] + gain @ (values - mean)[~free], np.sqrt(np.diag(spread))


def walk_covariance(size):
    t = np.arange(size)
    return 1 + np.outer(t, t) + 0.49 * np.minimum.outer(t, t) + 0.64 * np.eye(size)
