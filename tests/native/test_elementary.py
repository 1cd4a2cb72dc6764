"""The vector exp, expm1, log and log1p, against mpmath."""

import mpmath
import numpy as np
import pytest

from ppl.ir.expressions import fresh
from ppl.library import functions
from tests.native.points import native_at

X = fresh("x")
RNG = np.random.default_rng(0)
EVERY_SCALE = np.exp2(RNG.uniform(-1074, 1023.9, 1000))
NEAR_ZERO = RNG.choice([-1, 1], 1000) * np.exp2(RNG.uniform(-60, 0, 1000))
POINTS = {
    "exp": np.r_[RNG.uniform(-746, 709.78, 1000), RNG.uniform(-746, -707, 300), NEAR_ZERO, 709.782712893384],
    "expm1": np.r_[RNG.uniform(-50, 709.78, 500), RNG.uniform(-2, 2, 1000), NEAR_ZERO, 709.782712893384, 5e-324],
    "log": np.r_[EVERY_SCALE, 1 + NEAR_ZERO, RNG.uniform(0.5, 2, 1000), 5e-324, 2.0**-1022, np.finfo(float).max],
    "log1p": np.r_[EVERY_SCALE, NEAR_ZERO, RNG.uniform(-1, 2, 1000), -1 + np.exp2(-np.arange(1.0, 54))],
}
EDGES = np.array([np.nan, -np.nan, np.inf, -np.inf, 0, -1, -2, -1e308])


@pytest.mark.parametrize("name", POINTS)
def test_within_two_units_in_the_last_place(name):
    found = native_at([getattr(functions, name)(X)], {X: POINTS[name]}, vector=True)[0]
    with mpmath.workprec(120):
        exact = [getattr(mpmath, name)(mpmath.mpf(x)) for x in POINTS[name]]
        errors = [abs(ours - truth) / np.spacing(abs(float(truth))) for ours, truth in zip(found, exact, strict=True)]
    assert all(error <= 2 for error in errors), max(errors)


@pytest.mark.parametrize(
    ("name", "more"),
    [
        *((name, [709.79, 710, 1e308, -745.2, -746.1]) for name in ("exp", "expm1")),
        ("log", [1, -0.0, -5e-324]),
        ("log1p", [5e-324]),
    ],
)
def test_infinities_and_nan(name, more):
    points = np.r_[EDGES, more]
    found = native_at([getattr(functions, name)(X)], {X: points}, vector=True)[0]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(found, getattr(np, name)(points), 5e-16)
