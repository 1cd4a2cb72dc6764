"""The method `particle`, through the public API."""

import threading

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.api.views.vector import or_impossible
from ppl.inference.particle import fit as particle
from ppl.inference.protocols import Run
from tests.inference.calibration import miscalibrated

Y = np.array([0.3, 1.1, 0.4, 1.9, 2.6, 1.7, 2.9, 3.8])
LEVEL = """
data y: real[T]
x[0] ~ Normal(0, 1)
for t in range(1, T) { x[t] ~ Normal(x[t - 1], 0.7) }
y ~ Normal(x, %s)
"""
DEATHS = """
simulator deaths(p, first, days) {
  n[0] = first
  for t in range(days) {
    gone ~ Binomial(n[t], p)
    n[t + 1] = n[t] - gone
  }
  return n[1:]
}
data y: int[Day] = [7, 6, 3, 3, 1]
p ~ Beta(2, 2)
first ~ Poisson(12)
alive ~ deaths(p, first, Day)
y ~ Binomial(alive, 0.8)
"""
REPLICATES = """
dim R = 8
dim T = 3
data y: int[R, T]
p[R] ~ Beta(2, 2)
for r in range(R) {
  n[r, 0] ~ Poisson(8)
  for t in range(1, T) { n[r, t] ~ Binomial(n[r, t - 1], p[r]) }
}
y ~ Poisson(n + 0.5)
"""


@pytest.fixture(scope="module")
def deaths():
    return ppl.parse(DEATHS).given()


def test_without_parameters_it_gives_the_evidence_and_smoothed_paths():
    fit = ppl.parse(LEVEL % 0.8).given({"y": Y}).fit("particle", seed=1)
    prior = 1 + 0.49 * np.minimum.outer(np.arange(8), np.arange(8))
    gain = prior @ np.linalg.inv(prior + 0.64 * np.eye(8))
    assert not fit.problems
    assert fit.log_evidence == pytest.approx(
        stats.multivariate_normal.logpdf(Y, cov=prior + 0.64 * np.eye(8)), abs=0.05
    )
    assert fit.mean("x") == pytest.approx(gain @ Y, abs=0.06)
    assert fit["x"].std(axis=(0, 1)) == pytest.approx(np.diag(prior - gain @ prior) ** 0.5, rel=0.08)


def test_auto_takes_it_and_finds_a_real_and_a_whole_parameter(deaths):
    p, sizes = np.linspace(0, 1, 201)[1:-1], np.arange(40)
    moves = stats.binom.pmf(sizes, sizes[:, None], 1 - p[:, None, None])
    ahead = np.ones((len(p), len(sizes)))
    for y in [7, 6, 3, 3, 1][::-1]:
        ahead = np.einsum("pij,pj->pi", moves, ahead * stats.binom.pmf(y, sizes, 0.8))
    joint = ahead * stats.poisson.pmf(sizes, 12) * stats.beta.pdf(p, 2, 2)[:, None]
    fit = deaths.fit(seed=1)
    assert (fit.method, fit.problems) == ("particle", [])
    for name, values, weights in ("p", p, joint.sum(axis=1)), ("first", sizes, joint.sum(axis=0)):
        mean, sd = np.average(values, weights=weights), np.cov(values, aweights=weights, ddof=0) ** 0.5
        assert fit.mean(name) == pytest.approx(mean, abs=0.15 * sd)
        assert fit[name].std() == pytest.approx(sd, rel=0.1)
    assert (fit["alive.n"][..., 0] == fit["first"]).all()
    assert (-np.diff(fit["alive.n"]) == fit["alive.gone"]).all()
    assert (fit["alive"] >= [7, 6, 3, 3, 1]).all()


def test_empty_cells_and_predictions_follow_the_path():
    source = DEATHS.replace(" = [7, 6, 3, 3, 1]", "") + "next ~ Binomial(alive[4], p)\ntwice = 2 * alive"
    fit = ppl.parse(source).given({"y": [7, np.nan, 3, 3, 1]}).fit(seed=1, draws=50, warmup=50)
    assert (fit["y"] <= fit["alive"]).all()
    assert fit["y"][..., 1].std() > 0
    assert (fit["next"] <= fit["alive"][..., 4]).all()
    assert (fit["twice"] == 2 * fit["alive"]).all()


@pytest.mark.parametrize(
    "source", [DEATHS, (LEVEL % 0.8).replace("real[T]", "real[T] = [1, 2, 0]")], ids=["with", "without"]
)
def test_one_seed_gives_one_result_on_any_number_of_cores(source):
    model = ppl.parse(source).given()
    one, three = (model.fit("particle", seed=3, cores=cores, draws=60, warmup=40) for cores in (1, 3))
    assert one.diagnostics == three.diagnostics
    for name in one:
        assert one[name].shape[:2] == (4, 60)
        assert np.array_equal(one[name], three[name])


def test_the_particles_are_tuned_to_the_noise():
    fit = ppl.parse(LEVEL % 0.1).given({"y": Y}).fit("particle", seed=1, draws=100)
    view, particles = fit.model._views.view("filter", "native"), fit.diagnostics["particles"]
    assert particles > 64
    assert 0.6 < view.run(np.empty((500, 0)), particles, 5, np.arange(500)).log_density.std() < 1.5


@pytest.mark.parametrize("sd", ["0.02", "0.02 + s\ns ~ Uniform(0, 0.01)"], ids=["without", "with"])
def test_too_few_particles_are_a_problem_with_its_line(sd):
    noise, _, prior = sd.partition("\n")
    fit = ppl.parse(prior + LEVEL % noise).given({"y": Y}).fit("particle", seed=1, particles=8, draws=100, warmup=40)
    [problem] = fit.problems
    assert "with 8 particles" in problem
    assert "<program>:5" in problem


def test_data_that_the_chain_cannot_produce_are_an_error_with_their_line():
    model = ppl.parse(DEATHS.replace("Poisson(12)", "Binomial(12, 0.9)").replace("3, 3, 1", "3, 30, 1")).given()
    with pytest.raises(ppl.Error, match=r"step 4 of 5: `y\[3\]` is 30") as raised:
        model.fit("particle", seed=1, particles=16)
    assert (raised.value.code, raised.value.place.line) == ("filter-collapsed", 14)


def test_a_stop_returns_the_draws_so_far(deaths):
    stop, stages = threading.Event(), []

    def progress(stage, done, total):
        stages.append(stage)
        if stage == "sampling" and done >= 50:
            stop.set()

    posterior = particle.fit(deaths._views.view("filter", "native"), Run(1, 2, progress, stop), draws=10_000, warmup=40)
    assert posterior.interrupted
    assert 0 < posterior.shape[1] < 10_000
    assert {"finding a start", "tuning the particles", "warming up", "sampling"} == set(stages)


def calibration_failures():
    options = {"rounds": 7, "chains": 1, "draws": 300, "warmup": 150, "particles": 32}
    return miscalibrated(REPLICATES, ["y"], ["p", "n"], "particle", **options)


def test_it_is_calibrated():
    assert calibration_failures() == []


def test_calibration_fails_if_the_density_is_counted_several_times(monkeypatch):
    monkeypatch.setattr("ppl.api.views.particle.or_impossible", lambda heights: 4 * or_impossible(heights))
    assert "p" in calibration_failures()
