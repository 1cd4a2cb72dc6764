"""`ode` on both targets, against closed forms, SciPy's Radau method and finite differences."""

import numpy as np
import pytest
from scipy import integrate, linalg

import ppl
from ppl.native.procedures import lowering

both_targets = pytest.mark.parametrize("target", ["native", "numpy"])


def agree(text, exact, point, target, tolerance, **data):
    """The log-joint and its gradient are those of a Python function of the unknowns."""
    model, point = ppl.parse(text).given(**data), {name: np.array(value, float) for name, value in point.items()}
    assert model.log_joint(point, target=target) == pytest.approx(exact(**point), tolerance)
    slopes = model.gradient(point, target=target)
    for name, value in point.items():
        step = 1e-4 * np.random.default_rng(0).uniform(0.5, 1, value.shape) * value
        above, below = (exact(**point | {name: value + each}) for each in (step, -step))
        assert np.sum(slopes[name] * step) == pytest.approx((above - below) / 2, 10 * tolerance), name


@both_targets
def test_every_input_of_an_equation_that_depends_on_time(target):
    text = """
        fn f(t, x, k, power) { return -k * t ^ power * x }
        x0 ~ Flat(); t0 ~ Flat(); k ~ Flat(); late ~ Flat()
        factor [1, 2, 3, 4] * ode(f, x0, t0, [t0, 1, 1, late], k, 1)
    """

    def exact(x0, t0, k, late):
        return [1, 2, 3, 4] @ (x0 * np.exp(-k * (np.array([t0, 1, 1, late]) ** 2 - t0**2) / 2))

    agree(text, exact, {"x0": 2, "t0": 0.3, "k": 0.7, "late": 2.5}, target, 2e-6)


@both_targets
def test_a_linear_system_written_with_a_loop(target):
    text = """
        dim S = 3
        fn f(t, x, A, size) {
          for i in size { dx[i] = A[i] @ x }
          return dx
        }
        A[S, S] ~ Flat(); x0[S] ~ Flat()
        factor sin(ode(f, x0, 0, [0.5, 2], A, S))
    """

    def exact(A, x0):
        return sum(np.sin(linalg.expm(t * A) @ x0).sum() for t in (0.5, 2))

    agree(text, exact, {"A": [[-1, 0.5, 0.1], [1, -0.3, -2], [0.2, 1, -0.4]], "x0": [1, 2, 0.5]}, target, 1e-5)


@both_targets
def test_one_solve_for_each_subject_and_a_call_inside(target):
    text = """
        data dose: real[N]
        fn f(t, x, k, dose) { return solve([[k]], dose - x) }
        k[N] ~ Flat()
        for n in N { factor ode(f, [0], 0, [1], k[n], dose[n]) }
    """
    dose = np.array([1.0, 2, 3, 4])
    agree(text, lambda k: dose @ -np.expm1(-1 / k), {"k": [1, 2, 3, 0.5]}, target, 2e-6, dose=dose)


def test_robertsons_stiff_reactions():
    text = """
        dim K = 3
        fn f(t, y, k) {
          a = k[0] * y[0]; b = k[1] * y[1] * y[2]; c = k[2] * y[1] ^ 2
          return [b - a, a - b - c, c]
        }
        k[K] ~ Flat()
        factor log(ode(f, [1, 0, 0], 0, [0.4, 40, 4e4], k, atol=1e-14, rtol=1e-7))
    """

    def exact(k):
        def f(t, y):
            a, b, c = k[0] * y[0], k[1] * y[1] * y[2], k[2] * y[1] ** 2
            return [b - a, a - b - c, c]

        return np.log(
            integrate.solve_ivp(f, (0, 4e4), [1, 0, 0], "Radau", [0.4, 40, 4e4], rtol=1e-10, atol=1e-16).y
        ).sum()

    agree(text, exact, {"k": [0.04, 1e4, 3e7]}, "native", 1e-5)


@both_targets
def test_a_stiff_equation_with_a_closed_form(target):
    """An explicit method would need a million steps."""
    text = """
        fn f(t, x, w) { return -1e6 * (x - sin(w * t)) + w * cos(w * t) }
        w ~ Flat()
        factor ode(f, 1, 0, [1, 3], w)
    """
    agree(text, lambda w: np.sin(w) + np.sin(3 * w), {"w": 0.8}, target, 1e-5)


@both_targets
def test_a_solution_that_blows_up_has_no_density(target):
    model = ppl.parse("fn f(t, x) { return x * x }\na ~ Flat()\nfactor ode(f, a, 0, [1], max_steps=300)").given()
    assert model.log_joint({"a": 0.5}, target=target) == pytest.approx(1, 1e-5)
    assert model.log_joint({"a": 2}, target=target) == -np.inf


def test_the_result_has_the_axes_of_the_times_and_the_state():
    text = "data t: real[T]\ndata x0: real[S]\nfn f(t, x) { return -x }\nx = ode(f, x0, 0, t)"
    model = ppl.parse(text).given(t=[0, 1, 2], x0=[1, 2])
    assert model.variables["x"].dimensions == ("T", "S")
    np.testing.assert_allclose(model.simulate()["x"][0], np.outer(np.exp([0, -1, -2]), [1, 2]), 1e-6)


@pytest.mark.parametrize(
    ("body", "call", "code"),
    [
        ("return -x", "ode(f, [1], 0, [2, 1])", "outside-domain"),
        ("return -x", "ode(f, [1], 3, [2])", "outside-domain"),
        ("return -x", "ode(f, [1], 0, [2], rtol=0)", "outside-domain"),
        ("return -x", "ode(f, [1], 0, [2], tol=1)", "wrong-arguments"),
        ("return -x", "ode(f, [1], 0, [2], 5)", "wrong-arguments"),
        ("return -x", "ode(g, [1], 0, [2])", "wrong-arguments"),
        ("return -x", "ode(f, [1], 0)", "wrong-arguments"),
        ("return [1, 2]", "ode(f, [1], 0, [2])", "size-mismatch"),
        ("return 1", "ode(f, [1], 0, [2])", "wrong-shape"),
        ("return [x[1]]", "ode(f, [1], 0, [2])", "index-out-of-range"),
        ("d[1] = 1; return d", "ode(f, [1, 1], 0, [2])", "undefined-element"),
        ("return log(-x)", "ode(f, [1], 0, [2])", "ode-failed"),
    ],
)
def test_errors(body, call, code):
    with pytest.raises(ppl.Error) as caught:
        ppl.parse(f"fn f(t, x) {{ {body} }}\ny = {call}").given()
    assert caught.value.code == code


@pytest.fixture
def plates_in_lanes(monkeypatch):
    found, make = [], lowering.SideBySide
    monkeypatch.setattr(lowering, "SideBySide", lambda *parts: found.append(parts) or make(*parts))
    return found


def test_groups_in_lanes_each_take_their_own_steps(plates_in_lanes):
    """Some are stiff, their switches fall at different times, and the last vector is not full."""
    text = """
        data group: Group[Row]
        data time: real[Row]
        fn f(t, x, k, stop) { return [k * ((1 if t < stop else 0) - x[0]), x[0]] }
        k[Group] ~ Flat(); stop[Group] ~ Flat(); first ~ Flat()
        factor sum(time * ode(f, [first, 0], 0, time, k, stop, by=group)[:, 1])
    """
    random = np.random.default_rng(1)
    group = np.r_[np.arange(14), random.integers(0, 14, 30)]
    time = random.uniform(0, 4, len(group))

    def exact(k, stop, first):
        k, on = k[group], np.minimum(time, stop[group])
        level = 1 + (first - 1) * np.exp(-k * on)
        return time @ (on - ((first - 1) * np.expm1(-k * on) + level * np.expm1(-k * (time - on))) / k)

    point = {"k": random.permutation(np.geomspace(0.1, 1e5, 14)), "stop": random.uniform(0.5, 3, 14), "first": 0.3}
    agree(text, exact, point, "native", 1e-5, group=[f"g{each:02}" for each in group], time=time)
    assert plates_in_lanes


def test_one_lane_that_fails_leaves_no_density(plates_in_lanes):
    text = """
        dim G = 7
        fn f(t, x) { return x * x }
        first[G] ~ Flat()
        for g in G { factor ode(f, first[g], 0, 1) }
    """
    points = np.tile(np.linspace(0.1, 0.7, 7), (3, 1))
    points[1, 4] = 2
    heights = ppl.parse(text).given().density().log_density(points)
    exact = np.sum(points[0] / (1 - points[0]))
    assert heights == pytest.approx([exact, -np.inf, exact], 1e-5)
    assert plates_in_lanes
