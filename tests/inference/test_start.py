"""The search for starts."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.errors import ModelError
from ppl.inference.protocols import Run
from ppl.inference.start import find_starts
from tests.inference.densities import funnel, gaussian, two_modes, walled

SQUARE = "data y: real = 900\nx ~ Normal(10, 30)\ny ~ Normal((x - 40)^2, 20)"


@pytest.mark.parametrize("seed", range(5))
def test_a_far_and_badly_scaled_mode_is_reached(seed):
    mean, sd = np.array([1e3, -1e6, 3]), np.array([1e-6, 1e5, 1])
    starts = find_starts(gaussian(mean, sd), Run(seed, 1), 4)
    assert np.abs((starts.points - mean) / sd).max() < 6
    assert np.abs(np.log(starts.scale / sd)).max() < 1
    assert (starts.points.std(axis=0) > 0.1 * sd).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_funnel_is_not_followed_down(seed):
    """Its mode is at x[0] = -441."""
    assert find_starts(funnel(99), Run(seed, 1), 4).points[:, 0].min() > -20


@pytest.mark.parametrize(("log_ratio", "signs"), [(0, {-1, 1}), (40, {1}), (-40, {-1})])
def test_every_mode_that_matters_gets_a_start(log_ratio, signs):
    assert set(np.sign(find_starts(two_modes(log_ratio), Run(1, 1), 2).points[:, 0])) == signs


def test_the_prior_finds_a_far_support():
    target = walled(1, wall=1e6, prior=lambda generator, count: generator.normal(1e6, 1, (count, 1)))
    assert (find_starts(target, Run(1, 1), 4).points > 1e6).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_mode_far_from_the_origin_is_not_lost_in_silence(seed):
    """Over half of the mass is at 100, and every climb from near the origin ends at -10."""
    source = "x ~ Normal(50, 60); factor log_density(Mixture([0.5, 0.5], Normal([-10, 100], 1)), x)"
    fit = ppl.parse(source).given().fit("nuts", seed=seed)
    assert any("modes" in problem for problem in fit.problems)


@pytest.mark.parametrize(
    ("source", "modes"),
    [
        (SQUARE, [10, 70]),
        (SQUARE.replace("Normal(10, 30)", "Flat()"), [10, 70]),
        (SQUARE + "\ndata w: real[K] = [sin(i) for i in range(30)]\nz[K] ~ Normal(0, 1)\nw ~ Cauchy(z, 2)", [10, 70]),
        ("x ~ Normal(0, 10); factor log_density(Mixture([0.001, 0.999], Normal([0, 40], 1)), x)", [0, 40]),
        ("x ~ Normal(0, 50); factor log_density(Mixture([0.4, 0.2, 0.4], Normal([0, 20, 40], 1)), x)", [0, 20, 40]),
    ],
    ids=["square", "no prior", "among others", "in the prior's tail", "between two"],
)
def test_every_weighty_mode_is_found_whatever_the_seed(source, modes):
    density = ppl.parse(source).given().density()
    for seed in range(30):
        found = density.constrain(np.array([peak.point for peak in find_starts(density, Run(seed, 1), 4).peaks]))["x"]
        assert np.sort(found) == pytest.approx(modes, abs=1)


def test_a_single_hill_costs_no_more_climbs():
    stages = []
    find_starts(gaussian(np.zeros(5), np.arange(1.0, 6)), Run(1, 1, lambda stage, *_: stages.append(stage)), 4)
    assert len(stages) == 1


def test_auto_weighs_the_modes():
    model, x = ppl.parse(SQUARE).given(), np.linspace(0, 80, 80_001)
    density = stats.norm.pdf(x, 10, 30) * stats.norm.pdf(900, (x - 40) ** 2, 20)
    for seed in range(3):
        fit = model.fit(seed=seed)
        assert (fit.method, fit.problems) == ("smc", [])
        assert fit.mean("x") == pytest.approx(np.average(x, weights=density), abs=4 * 20 / 1000**0.5)
    assert any("different modes" in problem for problem in model.fit(seed=1, chains=4).problems)


def test_auto_keeps_the_chains_where_tempering_loses_a_mode_that_they_found():
    """Each mode has half of the mass, and the narrow one takes it only at the last powers."""
    broad, narrow = (f"sum(log_density({law}, x))" for law in ("Normal(-2, 0.3)", "Laplace(2, 0.03)"))
    model = ppl.parse(f"dim D = 8\nx[D] ~ Normal(0, 3)\nfactor logsumexp([{broad}, {narrow}])").given()
    fit = model.fit(seed=1)
    assert fit.method == "nuts" and any("different modes" in problem for problem in fit.problems)


def test_a_chain_in_a_slight_mode_does_not_keep_auto_from_the_answer():
    source = "x ~ Normal(0, 10); factor log_density(Mixture([0.002, 0.998], Normal([-9, 9], 0.3)), x)"
    fit = ppl.parse(source).given().fit(seed=1)
    assert (fit.method, fit.problems) == ("smc", [])
    assert fit.mean("x") == pytest.approx((0.998 - 0.002) * 9 / 1.0009, abs=0.05)


def test_a_program_need_not_work_far_past_its_prior():
    source = "data y: real\ndata x: real[K]\na ~ Normal(0, 1)\nk = floor(a)\ny ~ Normal(x[k + 5] + a - k, 0.3)"
    row = ppl.parse(source).given(x=np.arange(-5.0, 6), y=0.5).fit(seed=1).summary()["a"]
    assert row["mean"] == pytest.approx(0.5 / 1.09, abs=4 * row["mcse_mean"])


def beside_a_mode(weight, width):
    """Thirty more unknowns make the search for starts too unsure of that weight to leave the mode out."""
    modes = f"Mixture([{1 - weight}, {weight}], Normal([-2, 2], [0.1, {width}]))"
    others = "data w: real[K] = [sin(i) for i in range(30)]\nz[K] ~ Normal(0, 1)\nw ~ Logistic(z, 2)"
    return ppl.parse(f"x ~ Uniform(-5, 5); factor log_density({modes}, x)\n{others}").given()


@pytest.mark.parametrize("width", [0.02, 0.1])
def test_chains_leave_a_mode_of_no_weight(width):
    model = beside_a_mode(1e-5, width)
    assert (model.density().constrain(find_starts(model.density(), Run(1, 1), 4).points)["x"] > 0).any()
    for seed in range(3):
        fit = model.fit("nuts", seed=seed)
        assert fit.problems == []
        assert (fit.mean("x"), fit["x"].std()) == pytest.approx((-2, 0.1), abs=0.01)


@pytest.mark.parametrize("width", [0.02, 0.1, 0.3])
def test_a_mode_with_a_hundredth_of_the_weight_is_not_left_in_silence(width):
    for seed in range(3):
        assert any("different modes" in each for each in beside_a_mode(0.01, width).fit("nuts", seed=seed).problems)


def test_no_valid_start():
    with pytest.raises(ModelError, match="zero-density"):
        find_starts(walled(1, wall=np.inf), Run(1, 1), 4)
