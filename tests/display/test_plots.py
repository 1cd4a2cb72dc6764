"""What the plots draw, against known distributions."""

import numpy as np
import pytest
from scipy import stats

from ppl.display import bands, densities
from ppl.display.axes import Axis, axis_of, natural_axis
from ppl.display.figures import styled


@pytest.fixture(autouse=True)
def axes_in_place_of_svg(monkeypatch):
    for module in bands, densities:
        monkeypatch.setattr(module, "svg_of", lambda axes: axes)
    with styled():
        yield


@pytest.mark.parametrize("prior", [stats.norm(0, 2), stats.norm(0, 1000), stats.halfcauchy(0, 5)])
def test_prior_and_posterior_share_one_scale(prior):
    random, posterior = np.random.default_rng(1), stats.norm(2, 0.3)
    axes = densities.prior_and_posterior(posterior.rvs(4000, random), prior.rvs(10_000, random))
    heights = [np.interp(2, *line.get_data()) for line in axes.lines]
    assert heights == pytest.approx([posterior.pdf(2), prior.pdf(2)], rel=0.25)
    assert np.ptp(axes.get_xlim()) < 30 * posterior.std()


@pytest.mark.parametrize(
    ("laws", "at"), [([stats.norm(0), stats.norm(30)], 30), ([stats.uniform(0, 1)], 0.005)], ids=["modes", "edge"]
)
def test_smoothing_keeps_distant_modes_and_the_edge_of_a_support(laws, at):
    random = np.random.default_rng(1)
    [line] = densities.prior_and_posterior(np.concatenate([law.rvs(4000, random) for law in laws]), None).lines
    assert np.interp(at, *line.get_data()) == pytest.approx(np.mean([law.pdf(at) for law in laws]), rel=0.2)


@pytest.mark.parametrize(("rows", "replicates"), [(50, 2000), (20_000, 4)], ids=["each row", "pooled"])
def test_a_band_holds_nine_tenths(rows, replicates):
    random = np.random.default_rng(1)
    x = random.uniform(0, 5, rows)
    draws = random.normal(x, 1, (replicates, rows))
    axes, _ = bands.over_data(Axis("x", x), draws, draws[0], "y")
    outline = axes.collections[0].get_paths()[0].vertices
    assert np.abs(outline[:, 1] - outline[:, 0]) == pytest.approx(stats.norm.ppf(0.95), abs=0.2)


def test_an_outlier_stays_in_view_without_flattening_the_band():
    x, draws = np.arange(50.0), np.random.default_rng(1).normal(size=(500, 50))
    axes, remark = bands.over_data(Axis("x", x), draws, np.r_[draws[0, 1:], 1e4], "y")
    bottom, low, high, outlier, top = axes.transData.transform(
        [[0, y] for y in np.insert(axes.get_ylim(), 1, [-1.6, 1.6, 1e4])]
    )[:, 1]
    assert outlier < top
    assert (high - low) / (top - bottom) > 0.15
    assert "logarithmic" in remark


def test_a_heavy_tail_does_not_coarsen_a_distribution():
    draws = stats.cauchy.rvs(size=(6, 2000), random_state=1)
    for line in densities.replicated(draws[1:], draws[0], "y").lines:
        values, shares = line.get_data()
        assert len(values) > 100
        assert stats.cauchy.cdf(values) == pytest.approx(shares, abs=0.05)


def test_points_lie_beside_their_own_labels():
    axis = Axis("town", np.array([3, 0, 3, 2]), ["a", "b", "c", "d"])
    values = np.array([30.0, 0, 30, 20])
    axes, _ = bands.over_data(axis, np.tile(values, (50, 1)), values, "y")
    labels = [each.get_text() for each in axes.get_yticklabels()]
    assert [labels[int(row)] for _, row in axes.collections[-1].get_offsets()] == ["d", "a", "d", "c"]
    assert dict(zip(labels, axes.lines[0].get_xdata(), strict=True)) == {"a": 0, "c": 20, "d": 30}


def test_the_axis_is_what_the_predictions_follow():
    random, rows = np.random.default_rng(1), np.arange(200)
    dose, noise = Axis("dose", random.normal(size=200)), Axis("noise", random.normal(size=200))
    own, time = axis_of("N", range(200)), Axis("time", rows**2)
    assert natural_axis(own, [noise, dose], dose.values**2, rows) is dose
    assert natural_axis(own, [noise], np.sin(rows / 30), rows) is own
    assert natural_axis(own, [time, noise], np.sin(rows / 30), rows).name == "time"
