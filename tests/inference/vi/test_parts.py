from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from ppl.errors import InferenceError
from ppl.inference.optimiser import Iterate, ascend
from ppl.inference.protocols import Run
from ppl.inference.shape import Shape
from ppl.inference.start import Starts
from ppl.inference.vi import curvature
from ppl.inference.vi.curvature import base_draws, measure_shape
from ppl.inference.vi.families import FAMILIES, choose_family
from ppl.inference.vi.joint import Joint
from ppl.inference.vi.objective import Objective
from ppl.inference.vi.search import Search
from tests.inference.densities import funnel, gaussian, walled


def joint_of(density):
    return Joint(density, Run(1, 1), ThreadPoolExecutor(1))


@pytest.mark.parametrize("family", FAMILIES.values())
@pytest.mark.parametrize("make", [lambda: funnel(3), lambda: walled(3, -1.0)])
def test_the_gradient_of_the_objective_matches_differences(family, make):
    generator = np.random.default_rng(1)
    shape = Shape(np.array([0.5, 1.0, 1.5]), np.array([[0.6, 0.0, 0.8]]), np.array([1.3]))
    anchor = family.near(np.array([0.1, -0.2, 0.3]), shape)
    objective = Objective(joint_of(make()), anchor, base_draws(20, 3, generator))
    at = generator.normal(0, 0.1, len(anchor.paces))
    differences = [(objective(at + step)[0] - objective(at - step)[0]) / 2e-6 for step in 1e-6 * np.eye(len(at))]
    assert objective(at)[1] == pytest.approx(differences, abs=1e-6)


@pytest.mark.parametrize("family", FAMILIES.values())
def test_the_parts_of_a_family_describe_one_gaussian(family):
    generator = np.random.default_rng(1)
    shape = Shape(np.array([0.5, 1.0, 1.5]), np.array([[0.6, 0.0, 0.8], [0.8, 0.0, -0.6]]), np.array([3.0, 0.4]))
    near = family.near(np.array([0.1, -0.2, 0.3]), shape)
    move = generator.normal(0, 0.3, len(near.paces))
    member, rows = near.moved(move), generator.normal(size=(4, 3))
    root = member.place(np.eye(3)) - member.mean
    covariance = root.T @ root
    assert member.sd == pytest.approx(np.diag(covariance) ** 0.5)
    normal = stats.multivariate_normal(member.mean, covariance)
    assert member.entropy == pytest.approx(normal.entropy())
    assert member.entropy == pytest.approx(near.entropy + near.log_growth(move))
    assert member.log_density(rows) == pytest.approx(normal.logpdf(rows))
    assert member.heights(rows) == pytest.approx(normal.logpdf(member.place(rows)))
    assert member.times_covariance(rows) == pytest.approx(rows @ covariance)
    assert member.falls(rows) == pytest.approx(rows @ root @ np.linalg.inv(covariance))


def test_base_draws_have_the_moments_of_a_standard_normal():
    generator = np.random.default_rng(1)
    many, few = base_draws(8, 5, generator), base_draws(3, 5, generator)
    assert many.T @ many / 16 == pytest.approx(np.eye(5))
    assert (many**3).mean(axis=0) == pytest.approx(0)
    assert few.var(axis=0) == pytest.approx(1)


def test_the_optimiser_follows_a_curved_valley_beside_a_wall():
    def objective(point):
        x, y = point
        value = -((1 - x) ** 2) - 100 * (y - x**2) ** 2 if y < 1.1 else -np.inf
        return value, np.array([2 * (1 - x) + 400 * x * (y - x**2), -200 * (y - x**2)])

    start = np.array([-0.5, 1.0])
    *_, last = islice(ascend(objective, Iterate(start, *objective(start))), 100)
    assert last.position == pytest.approx([1, 1], abs=1e-5)


@pytest.mark.parametrize("most_dense", [1000, 10])
def test_curvature_gives_the_spread_of_a_gaussian(most_dense, monkeypatch):
    monkeypatch.setattr(curvature, "MOST_DENSE", most_dense)
    size, sd = 80, np.geomspace(1e-3, 1e3, 80)
    conditional = sd / np.sqrt(np.linalg.inv(0.9 + 0.1 * np.eye(size))[0, 0])
    joint = joint_of(gaussian(np.zeros(size), sd, 0.9))
    shape = measure_shape(joint, np.zeros((1, size)), conditional, 0.1, np.random.default_rng(1))
    assert shape.sd == pytest.approx(sd, rel=0.01)


@pytest.mark.parametrize(
    ("size", "cost", "family"),
    [(5, 1e10, "full-rank"), (400, 1e5, "full-rank"), (400, 1e8, "low-rank"), (1001, 1.0, "low-rank")],
)
def test_the_default_family_is_full_rank_where_that_is_affordable(size, cost, family):
    assert choose_family(size, cost, None).name == family


def test_a_density_with_no_room_for_a_gaussian_is_refused():
    spike = SimpleNamespace(
        size=1, cost=1.0, value_and_gradient=lambda points: (np.where(points[:, 0] == 0, 0.0, -np.inf), 0 * points)
    )
    starts = Starts(np.zeros((1, 1)), np.ones(1), 0)
    with pytest.raises(InferenceError, match="no-room"):
        Search(joint_of(spike), FAMILIES["full-rank"], starts).run()
