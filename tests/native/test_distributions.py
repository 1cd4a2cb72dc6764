"""Every row of the table of distributions, through the native target."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.library.catalogue import FAMILIES
from tests.library.table import EDGES, ROWS, X, columns, tolerance, traced, truth, usual_points
from tests.native.points import native_at, native_slopes

proper_rows = pytest.mark.parametrize("row", [row for row in ROWS if row.family.proper], ids=str)


def law_of(row, arguments):
    name = next(name for name, forms in FAMILIES.items() if row.family in forms)
    pairs = zip(row.family.parameters, arguments, strict=True)
    return f"{name}({', '.join(f'{each.name}={np.array(value).tolist()}' for each, value in pairs)})"


@pytest.mark.parametrize("vector", [False, True], ids=["scalar", "vector"])
@pytest.mark.parametrize("row", ROWS, ids=str)
def test_density_and_gradient(row, vector):
    (distribution, symbols), points = traced(row), usual_points(row) + row.extreme
    edges = [edge[1:] for edge in EDGES if edge[0] is row.family]
    expression, at = distribution.log_density(X), columns(row, points + [edge[0] for edge in edges])
    found = np.vstack([native_at([expression], at, vector), native_slopes(expression, at, vector)]).T
    smooth = np.array([True, *symbols.values()])
    for point, ours in zip(points, found, strict=False):
        wanted, slack = truth(row, point)[smooth, 0], tolerance(row, point)[smooth, 0]
        assert (np.abs(ours[smooth] - wanted) <= slack).all(), (point, ours[smooth], wanted)
    for (point, value, slopes), ours in zip(edges, found[len(points) :], strict=True):
        assert [ours[0], *ours[1:][list(slopes)]] == pytest.approx([value, *slopes.values()], abs=1e-13), point


@proper_rows
def test_sampler(row):
    text = "\n".join(f"x{number} ~ {law_of(row, arguments)}" for number, arguments in enumerate(row.usual))
    draws = ppl.parse(text).given().simulate(20_000, seed=1)
    for found, arguments in zip(draws.values(), row.usual, strict=True):
        theirs = row.scipy(*arguments)
        cuts = np.unique(theirs.ppf([0.002, *np.linspace(0.05, 0.95, 10), 0.998]))
        cuts = cuts[theirs.cdf(cuts) < 1 - 1e-9]
        counts = np.bincount(np.searchsorted(cuts, found), minlength=len(cuts) + 1)
        assert stats.chisquare(counts, len(found) * np.diff([0, *theirs.cdf(cuts), 1])).pvalue > 1e-4, arguments


@proper_rows
def test_the_unconstrained_density_has_mass_one(row):
    """So the transform covers the support with the right Jacobian, and an int outside the support has no mass."""
    view = ppl.parse(f"x ~ {law_of(row, row.usual[0])}").given().density()
    if row.family.kind == "real":
        steps, width = np.linspace(-25, 25, 200_001, retstep=True)
        points, weights = np.sinh(steps), np.cosh(steps) * width
    else:
        points, weights = np.arange(-20, 500) + 0.5, 1
    assert np.sum(np.exp(view.log_density(points[:, None])) * weights) == pytest.approx(1, abs=1e-6)
