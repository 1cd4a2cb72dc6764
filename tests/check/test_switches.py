"""A right-hand side that switches or pulses with time, against the closed form of infusions into one compartment."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import ppl

TIMES = np.array([6, 12, 14, 30.0])
# What flows in, and the starts and the length of its pulses, when `onset` is a and `length` is b.
PULSES = {
    "and": ("return 1000 if t >= onset and t < onset + length else 0", lambda a, b: ([a], b)),
    "fixed at a time": ("return 1000 * (t > 12) * (t <= 12.1)", lambda a, b: ([12], 0.1)),
    "abs": ("return 1000 * (abs(t - onset) < length)", lambda a, b: ([a - b], 2 * b)),
    "remainder": ("return 1000 * (t % onset < length)", lambda a, b: ([0, a, 2 * a], b)),
    "floor": ("return 1000 * (floor((t - onset) / length) == 0)", lambda a, b: ([a], b)),
    "sum": (
        "starts = onset + [0, 7, 9]; return 1000 * sum(t > starts and t < starts + length)",
        lambda a, b: ([a, a + 7, a + 9], b),
    ),
    "loop": (
        """for j in range(2) {
          late[j] = t - onset - 5 * j
          if late[j] > 0 and late[j] < length { flow[j] = 1000 } else { flow[j] = 0 }
        }
        return sum(flow)""",
        lambda a, b: ([a, a + 5], b),
    ),
}


def exact(pulses, k, onset, length):
    starts, length = pulses(onset, length)
    since = np.maximum(TIMES[:, None] - starts, 0)
    infused = 1000 / k * (np.exp(-k * np.maximum(since - length, 0)) - np.exp(-k * since))
    return (100 * np.exp(-k * TIMES) + infused.sum(axis=1)).sum()


@pytest.mark.parametrize(("name", "target"), [*((each, "native") for each in PULSES), ("and", "numpy")])
def test_a_brief_pulse_counts_and_has_a_gradient_in_its_time(name, target):
    body, pulses = PULSES[name]
    model = ppl.parse(f"""
        fn inflow(t, onset, length) {{ {body} }}
        fn slope(t, x, k, onset, length) {{ return inflow(t, onset, length) - k * x }}
        k ~ Flat(); onset ~ Flat(); length ~ Flat()
        factor ode(slope, 100, 0, {TIMES.tolist()}, k, onset, length)
    """).given()
    at = {"k": 0.1, "onset": 11.3, "length": 0.05}
    assert model.log_joint(at, target=target) == pytest.approx(exact(pulses, **at), rel=1e-5)
    for key, slope in model.gradient(at, target=target).items():
        high, low = (exact(pulses, **at | {key: at[key] + step}) for step in (1e-6, -1e-6))
        assert slope == pytest.approx((high - low) / 2e-6, rel=1e-4, abs=1e-6)


# Each is of the time, a centre and a width.
SMOOTH = {
    "Gaussian": ("exp(-((t - c) / w) ^ 2)", lambda t, c, w: np.exp(-(((t - c) / w) ** 2))),
    "sigmoids": (
        "sigmoid((t - c) / w) - sigmoid((t - c) / w - 2)",
        lambda t, c, w: special.expit((t - c) / w) - special.expit((t - c) / w - 2),
    ),
    "periodic": ("w * sin((t - c) / 9) ^ 40000", lambda t, c, w: w * np.sin((t - c) / 9) ** 40000),
    "two waves": (
        "w * (0.6 * sin((t - c) / 9) + 0.8 * cos((t - c) / 9)) ^ 40000",
        lambda t, c, w: w * (0.6 * np.sin((t - c) / 9) + 0.8 * np.cos((t - c) / 9)) ** 40000,
    ),
    "zero at its onset": (
        "(t - c) / w * exp((c - t) / w) if t > c else 0",
        lambda t, c, w: stats.gamma.pdf((t - c) / w, 2),
    ),
    "density": (
        "exp(log_density(Gamma(2000, 2000 / c), t)) * w",
        lambda t, c, w: stats.gamma.pdf(t, 2000, scale=c / 2000) * w,
    ),
}


@pytest.mark.parametrize(
    ("name", "target", "binding"),
    [*((each, "native", 0) for each in SMOOTH), ("periodic", "native", 1e6), ("Gaussian", "numpy", 0)],
)
def test_a_smooth_pulse_counts_and_has_a_gradient_in_its_centre(name, target, binding):
    """With fast binding, the problem is stiff."""
    text, pulse = SMOOTH[name]
    model = ppl.parse(f"""
        fn slope(t, x, c, w) {{
          inflow = {text}
          bound = {binding} * (x[0] - x[1])
          return [100 * inflow - bound, bound] - 0.01 * x
        }}
        c ~ Flat(); w ~ Flat()
        factor ode(slope, [0, 0], 0, 100, c, w)
    """).given()
    at, t = {"c": 5.3, "w": 0.05}, np.linspace(0, 100, 100_001)

    def exact(c, w):
        return integrate.simpson(100 * pulse(t, c, w) * np.exp(0.01 * (t - 100)), x=t)

    assert model.log_joint(at, target=target) == pytest.approx(exact(**at), rel=5e-5)
    for key, slope in model.gradient(at, target=target).items():
        high, low = (exact(**at | {key: at[key] + step}) for step in (2e-3, -2e-3))
        assert slope == pytest.approx((high - low) / 4e-3, rel=1e-3)


def test_one_time_gives_one_state():
    model = ppl.parse("""
        fn decay(t, x, k) { return -k * x }
        k ~ Uniform(0, 1)
        pair = ode(decay, [1, 2], 0, 3, k)
        one = ode(decay, 1, 0, 3, k)
    """).given()
    drawn = model.simulate(3, seed=1)
    assert drawn["one"] == pytest.approx(np.exp(-3 * drawn["k"]), rel=1e-5)
    assert drawn["pair"] == pytest.approx(np.outer(drawn["one"], [1, 2]), rel=1e-5)
