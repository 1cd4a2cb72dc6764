"""The filter's estimate is unbiased, and its paths are the smoothing distribution's, against exact answers."""

import itertools

import numpy as np
import pytest
from scipy import linalg, stats

import ppl
from ppl.passes.markov import filtering

Y = np.array([0.3, 1.1, 0.4, 1.9, 2.6, 1.7])
COUNTS = [3, 2, 4, 1]
WALK = """
data y: real[T]
x[0] ~ Normal(0, 1)
for t in range(1, T) { x[t] ~ Normal(x[t - 1], 0.7) }
"""
SIR = """
simulator sir(days) {
  S[0] = 8
  I[0] = 2
  for t in range(days) {
    infected ~ Binomial(S[t], min(1, 0.15 * I[t]))
    recovered ~ Binomial(I[t], 0.3)
    S[t + 1] = S[t] - infected
    I[t + 1] = I[t] + infected - recovered
  }
  return I[1:]
}
"""


def view_of(source, target="native", **data):
    return ppl.parse(source).given(data)._views.view("filter", target)


def run(view, particles=12, runs=20_000):
    return view.run(np.empty((runs, 0)), particles, 1, np.arange(runs))


def error_of(found, log_evidence):
    """Of the mean estimate, in standard errors."""
    ratios = np.exp(found.log_density - log_evidence)
    assert ratios.std() < 0.1 * len(ratios) ** 0.5, "too noisy to show anything"
    return abs(ratios.mean() - 1) / ratios.std() * len(ratios) ** 0.5


def assert_smoothed(view, found, name, means):
    """Paths weighted by their estimates are unbiased too."""
    alive = np.isfinite(found.log_density)
    weights = np.exp(found.log_density[alive] - found.log_density.max())
    offsets = (view.arrays(found.draws[alive])[name] - means).reshape(len(weights), -1) * weights[:, None]
    assert (np.abs(offsets.mean(axis=0)) <= 4.5 * offsets.std(axis=0) / len(weights) ** 0.5 + 1e-12).all()


def kalman(y, transition, noise, first, seen, sd):
    """The log-evidence, by the filter of Kalman. The state starts at mean zero."""
    mean, covariance, total = np.zeros(len(first)), np.array(first, dtype=float), 0.0
    for value in y:
        if not np.isnan(value):
            variance, link = seen @ covariance @ seen + sd**2, covariance @ seen
            total += stats.norm.logpdf(value, seen @ mean, variance**0.5)
            mean, covariance = (
                mean + link * (value - seen @ mean) / variance,
                covariance - np.outer(link, link) / variance,
            )
        mean, covariance = transition @ mean, transition @ covariance @ transition.T + noise
    return total


def gaussian(root, seen, y, sd):
    """The log-evidence and the smoothed mean, where x = root @ noise and y = seen @ x + sd * more."""
    prior = root @ root.T
    covariance = seen @ prior @ seen.T + sd**2 * np.eye(len(y))
    return stats.multivariate_normal.logpdf(y, cov=covariance), prior @ seen.T @ np.linalg.solve(covariance, y)


def forward(start, transition, likelihoods):
    """The log-evidence and the smoothed probabilities of a finite chain that moves before it is first seen."""
    before, after = [start], [np.ones(len(start))]
    for each in likelihoods:
        before.append(before[-1] @ transition * each)
    for each in likelihoods[::-1]:
        after.insert(0, transition @ (each * after[0]))
    return np.log(before[-1].sum()), (np.array(before) * after)[1:] / before[-1].sum()


def outbreak(counts):
    states = [(s, i) for s in range(9) for i in range(11 - s)]
    transition = np.zeros((len(states), len(states)))
    for row, (s, i) in enumerate(states):
        chances = np.outer(stats.binom.pmf(range(s + 1), s, min(1, 0.15 * i)), stats.binom.pmf(range(i + 1), i, 0.3))
        for infected, recovered in itertools.product(range(s + 1), range(i + 1)):
            transition[row, states.index((s - infected, i + infected - recovered))] += chances[infected, recovered]
    ill = np.array(states)[:, 1]
    likelihoods = [np.ones(len(ill)) if np.isnan(each) else stats.binom.pmf(each, ill, 0.7) for each in counts]
    log_evidence, probabilities = forward(np.eye(len(states))[states.index((8, 2))], transition, likelihoods)
    return log_evidence, probabilities @ states


def walk_root(length):
    return np.tril(np.ones((length, length))) * [1, *[0.7] * (length - 1)]


@pytest.mark.parametrize(("target", "runs"), [("native", 20_000), ("numpy", 40)])
def test_a_random_walk_agrees_with_the_kalman_filter(target, runs):
    view = view_of(WALK + "y ~ Normal(x, 0.8)", target, y=Y[:3] if target == "numpy" else Y)
    y = Y[: view.width]
    found = run(view, runs=runs)
    assert error_of(found, kalman(y, np.eye(1), 0.49, np.eye(1), np.ones(1), 0.8)) < 4
    assert_smoothed(view, found, "x", gaussian(walk_root(len(y)), np.eye(len(y)), y, 0.8)[1])


def test_resampling_that_ignores_its_offset_is_caught(monkeypatch):
    monkeypatch.setattr(filtering, "BELOW_ONE", 0.0)
    found = run(view_of(WALK + "y ~ Normal(x, 0.8)", y=Y), particles=3, runs=200_000)
    assert error_of(found, kalman(Y, np.eye(1), 0.49, np.eye(1), np.ones(1), 0.8)) > 6


def test_a_vector_state_with_empty_cells():
    source = """
    data y: real[T]
    data A: real[2, 2] = [[0.9, 0.5], [0, 0.7]]
    data Q: real[2, 2] = [[0.3, 0.1], [0.1, 0.2]]
    x[0] ~ MvNormal([0, 0], Q)
    for t in range(1, T) { x[t] ~ MvNormal(A @ x[t - 1], Q) }
    y ~ Normal(x[:, 0], 0.8)
    """
    y, noise = np.where([0, 0, 1, 0, 0, 1], np.nan, Y), np.array([[0.3, 0.1], [0.1, 0.2]])
    exact = kalman(y, np.array([[0.9, 0.5], [0, 0.7]]), noise, noise, np.array([1.0, 0]), 0.8)
    assert error_of(run(view_of(source, y=y)), exact) < 4


def test_long_lags_and_noise_that_is_drawn_ahead():
    source = """
    data y: real[T]
    shock[T] ~ Normal(0, 1)
    for t in range(3) { x[t] = shock[t] }
    for t in range(3, T) { x[t] = 0.6 * x[t - 1] + 0.5 * x[t - 3] - 0.2 * x[0] + shock[t] }
    y ~ Normal(x, 0.8)
    """
    system = np.eye(6)
    for t in range(3, 6):
        np.subtract.at(system[t], [t - 1, t - 3, 0], [0.6, 0.5, -0.2])
    view, (exact, means) = view_of(source, y=Y), gaussian(np.linalg.inv(system), np.eye(6), Y, 0.8)
    assert view.size == 0
    found = run(view)
    assert error_of(found, exact) < 4
    assert_smoothed(view, found, "shock", system @ means)


def test_several_series_seen_at_their_own_times():
    source = (
        WALK
        + """
    data when: int[N] = [4, 1, 4]
    data z: real[N] = [2.0, 0.5, 2.9]
    for t in T { if t > 0 { y[t] ~ Normal(x[t] - 0.5 * x[t - 1], 0.8) } }
    z ~ Normal(x[when], 0.8)
    """
    )
    seen = np.vstack([(np.eye(6) - 0.5 * np.eye(6, k=-1))[1:], np.eye(6)[[4, 1, 4]]])
    view, (exact, means) = view_of(source, y=Y), gaussian(walk_root(6), seen, [*Y[1:], 2.0, 0.5, 2.9], 0.8)
    found = run(view)
    assert error_of(found, exact) < 4
    assert_smoothed(view, found, "x", means)


def test_an_outbreak_agrees_with_the_forward_algorithm():
    view = view_of(SIR + "data y: int[Day]\nill ~ sir(Day)\ny ~ Binomial(ill, 0.7)", y=COUNTS)
    found, (exact, means) = run(view, particles=5), outbreak(COUNTS)
    assert np.isinf(found.log_density).any(), "collapses are part of what is unbiased"
    assert error_of(found, exact) < 4
    assert_smoothed(view, found, "ill.S", [8, *means[:, 0]])
    assert_smoothed(view, found, "ill", means[:, 1])


def test_each_town_has_its_own_filter():
    counts = np.array([COUNTS, [1, np.nan, 2, 3], [2, 3, 3, np.nan]])
    source = SIR + "data y: int[Town, Day]\nill[Town] ~ sir(Day)\ny ~ Binomial(ill, 0.7)"
    view, exact = view_of(source, y=counts), [outbreak(each) for each in counts]
    assert view.filters == 3
    found = run(view)
    assert error_of(found, sum(each for each, _ in exact)) < 4
    assert_smoothed(view, found, "ill", [means[:, 1] for _, means in exact])


def test_independent_chains_are_apart_even_with_time_as_the_outer_loop():
    source = """
    data y: real[T, K]
    x[0] ~ Normal([0, 0], 1)
    for t in range(1, T) { x[t] ~ Normal(x[t - 1], 0.7) }
    y ~ Normal(x, 0.8)
    """
    view = view_of(source, y=np.column_stack([Y, -Y]))
    assert view.filters == 2
    assert error_of(run(view), 2 * gaussian(walk_root(6), np.eye(6), Y, 0.8)[0]) < 4


DEATHS = {
    "a var that lasts": """
        var n = 6
        for t in range(days) {
          gone ~ Binomial(n, 1 - exp(-0.3))
          n = n - gone
          alive[t] = n
        }
        return alive""",
    "a while": """
        alive[0] = 6
        for t in range(days) {
          var n = alive[t]
          var clock = 0.0
          while n > 0 and clock < 1 {
            wait ~ Exponential(0.3 * n)
            clock = clock + wait
            if clock < 1 { n = n - 1 }
          }
          alive[t + 1] = n
        }
        return alive[1:]""",
    "one gillespie for all the times": """
        path ~ gillespie(rates, [[-1]], [6], 0, [t + 1 for t in range(days)])
        return path[:, 0]""",
    "a gillespie": """
        alive[0] = [6]
        for t in range(days) {
          path ~ gillespie(rates, [[-1]], alive[t], 0, [1])
          alive[t + 1] = path[0]
        }
        return alive[1:, 0]""",
    "a branch": """
        alive[0] = 6
        for t in range(days) {
          if alive[t] > 0 {
            left ~ Binomial(alive[t], exp(-0.3))
            alive[t + 1] = left
          } else {
            alive[t + 1] = 0
          }
        }
        return alive[1:]""",
}


@pytest.mark.parametrize("body", DEATHS.values(), ids=DEATHS)
def test_a_process_of_deaths_however_it_is_written(body):
    source = f"""
    fn rates(x) {{ return 0.3 * x }}
    simulator deaths(days) {{ {body} }}
    data y: int[Day]
    n ~ deaths(Day)
    y ~ Poisson(n + 0.5)
    """
    sizes = np.arange(7)
    transition = linalg.expm(0.3 * sizes[:, None] * (np.eye(7, k=-1) - np.eye(7)))
    exact, probabilities = forward(np.eye(7)[6], transition, [stats.poisson.pmf(y, sizes + 0.5) for y in COUNTS])
    view = view_of(source, y=COUNTS)
    found = run(view)
    assert error_of(found, exact) < 4
    assert_smoothed(view, found, "n", probabilities @ sizes)


@pytest.mark.parametrize(("target", "runs"), [("native", 20_000), ("numpy", 30)])
def test_a_particle_with_a_bad_argument_has_no_weight(target, runs):
    source = """
    data y: int[T] = [1, 2, 0]
    x[0] = 2
    for t in range(T) { x[t + 1] ~ Binomial(2 * x[t] - 1, 0.5) }
    y ~ Poisson(x[1:] + 0.5)
    """
    sizes = np.arange(10)
    transition = np.nan_to_num(stats.binom.pmf(sizes, 2 * sizes[:, None] - 1, 0.5))
    exact, _ = forward(np.eye(10)[2], transition, [stats.poisson.pmf(y, sizes + 0.5) for y in (1, 2, 0)])
    found = run(view_of(source, target), runs=runs)
    assert found.faults.mean() > 0
    assert error_of(found, exact) < 4


def test_an_ode_in_each_step():
    source = """
    fn decay(t, x) { return -0.5 * x }
    data y: real[T]
    x[0] ~ Normal(0, 1)
    for t in range(1, T) { x[t] ~ Normal(ode(decay, x[t - 1], 0, [1])[0], 0.7) }
    y ~ Normal(x, 0.8)
    """
    exact = kalman(Y, np.exp(-0.5) * np.eye(1), 0.49, np.eye(1), np.ones(1), 0.8)
    assert error_of(run(view_of(source, y=Y), runs=2000), exact) < 4


def test_cost_is_linear_in_the_steps():
    source = WALK + "y ~ Normal(x + x[0], 0.8)"
    short, long = (view_of(source, y=np.zeros(length)).cost for length in (100, 1000))
    assert long < 10.5 * short
