"""Simulations on both targets, against closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.errors import ModelError

COUNT = 4000


@pytest.fixture(params=["native", "numpy"])
def simulate(request):
    def run(text, count=COUNT, fixed=None, **data):
        return ppl.parse(text).given(**data).simulate(count, seed=1, fixed=fixed, target=request.param)

    return run


def assert_follows(found, law):
    cuts = np.unique(law.ppf(np.linspace(0.02, 0.98, 12)))
    cuts = cuts[law.cdf(cuts) < 1 - 1e-9]
    counts = np.bincount(np.searchsorted(cuts, np.ravel(found)), minlength=len(cuts) + 1)
    assert stats.chisquare(counts, np.size(found) * np.diff([0, *law.cdf(cuts), 1])).pvalue > 1e-4


def assert_independent(columns):
    correlations = np.corrcoef(np.transpose(columns)) - np.eye(np.shape(columns)[1])
    assert np.abs(correlations).max() < 4.5 / math.sqrt(len(columns))


ARRIVALS = """
simulator arrivals(rate) {
  var n = -1; var t = 0
  while t < 1 { gap ~ Exponential(rate); t = t + gap; n = n + 1 }
  return n
}
"""
BODIES = {
    "while": (
        "var n = 0; var go = true; while go { c ~ Bernoulli(0.7); go = c; n = n + 1 }; return n",
        stats.geom(0.3),
    ),
    "random length": (
        "n ~ Poisson(9); var k = 0; for i in range(n) { c ~ Bernoulli(0.4); k = k + c }; return k",
        stats.poisson(3.6),
    ),
    "random sum": ("n ~ Binomial(20, 0.3); return sum([1 for i in range(n)])", stats.binom(20, 0.3)),
    "random slice": ("n ~ Binomial(20, 0.3); return sum(ones(20)[:n])", stats.binom(20, 0.3)),
    "random index": ("k ~ Categorical([0.25, 0.5, 0.25]); return [2, 1, 0][k]", stats.binom(2, 0.5)),
    "urn": (
        "var urn = [1, 1]; for t in range(9) { k ~ Categorical(urn / sum(urn)); urn[k] = urn[k] + 1 }; return urn[0]",
        stats.randint(1, 11),
    ),
    "nested": ("a ~ arrivals(2); b ~ arrivals(3); return a + b", stats.poisson(5)),
    "nested in a while": (
        "var k = 0; var t = 0; while t < 4 { a ~ arrivals(1.5); k = k + a; t = t + 1 }; return k",
        stats.poisson(6),
    ),
    "argument that changes": (
        "var r = 1; var k = 0; for t in range(3) { a ~ arrivals(r); k = k + a; r = r + 1 }; return k",
        stats.poisson(6),
    ),
    "branches": (
        "c ~ Bernoulli(0.5); if c { z ~ HalfNormal(1); return z }; w ~ HalfNormal(1); return -w",
        stats.norm(),
    ),
    "rejection loop": ("var z = -1; while z < 0 { z ~ Normal(0, 1) }; return z", stats.halfnorm()),
    "observe": ("z ~ Normal(0, 1); observe z > 0; return z", stats.halfnorm()),
    "observe in a loop": (
        "var s = 0; for t in range(3) { z ~ Exponential(1); observe z > 0.1; s = s + z }; return s",
        stats.gamma(3, 0.3),
    ),
    "walk": (
        "s[0] = 0; for t in range(9) { z ~ Normal(0, 1); s[t + 1] = s[t] + z }; return s[9]",
        stats.norm(0, 3),
    ),
    "running maximum": (
        "var m = 0; for t in range(12) { u ~ Uniform(0, 1); if u > m { m = u } }; return m",
        stats.beta(12, 1),
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_closed_forms(simulate, name):
    body, law = BODIES[name]
    assert_follows(simulate(f"{ARRIVALS}simulator s() {{ {body} }}\nx ~ s()")["x"], law)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("var a = 1; b = a; a = 5; return b + a", 6),
        ("var a = 0; var b = 1; for t in range(10) { c = a + b; a = b; b = c }; return a", 55),
        ("var v = [1, 2, 3]; v = [v[2], v[0], v[1]]; return v", [3, 1, 2]),
        ("var v = [1, 2, 3]; w = v; v[0] = 9; return w + v", [10, 4, 6]),
        ("var v = [i for i in range(9)]; v[1:] = v[:8]; return v", [0, *range(8)]),
        ("var v = ones(9); for i in range(1, 9) { v[i] = v[i] + v[i - 1] }; return v", range(1, 10)),
        ("var v = ones(9); for i in range(9) { v[i] = sum(v) }; return v[2]", 33),
        ("var v = zeros(2); for i in range(17) { v[i % 2] = v[i % 2] + 1 }; return v", [9, 8]),
        ("var n = 3; var k = 0; for i in range(n) { n = n + 1; k = k + 1 }; return k", 3),
        ("var a = 1; if a > 0 { a = -1 } else { a = 7 }; return a", -1),
        ("var a = 1; for t in range(4) { r[t] = exp(a); a = a + 1 }; return log(r)", [1, 2, 3, 4]),
        ("var a = 1; var s = 0; for t in range(2) { for i in range(9) { s = s + 1 / a }; a = 3 }; return s", 12),
        ("var s = 0; for t in range(3) { var k = 0; while k < t { k = k + 1; s = s + k } }; return s", 4),
        ("var s = 0; var k = 0; while k < 3 { k = k + 1; s = s + sum(cumsum(ones(4) * k)) }; return s", 60),
        ("var v = [0, 0, 0]; v[0] = 2; v[v[0]] = 7; return v", [2, 0, 7]),
        ("var v = [0, 5, 5]; v[v[0] : v[0] + 2] = [1, 9]; return v", [1, 9, 5]),
        ("var a = 1; for t in range(3) { r[t] = a; a = a / 2 }; return r", [1, 0.5, 0.25]),
        ("s[0] = 1; for t in range(3) { r[t] = s[t] + 1; s[t + 1] = r[t] / 4 }; return r", [2, 1.5, 1.375]),
        ("var k = 0; while k < 3 and [1, 1, 1][k] > 0 { k = k + 1 }; return k", 3),
    ],
)
def test_a_var_changes_in_the_order_of_the_text(simulate, body, expected):
    np.testing.assert_allclose(simulate(f"simulator s() {{ {body} }}\nx ~ s()", 2)["x"][1], expected)


def test_a_series_that_starts_at_an_int_is_real(simulate):
    text = "a ~ Uniform(0.2, 0.3)\ns[0] = 1\nfor t in range(3) { r[t] = 2 * s[t]; s[t + 1] = a * r[t] }"
    found = simulate(text, 5)
    np.testing.assert_allclose(found["r"], 2 * (2 * found["a"][:, None]) ** np.arange(3))


@pytest.mark.parametrize("draw", ["for n in N { x[n] ~ arrivals(4) }", "x[N] ~ arrivals(4)"])
def test_a_simulator_in_a_plate(simulate, draw):
    found = simulate(f"{ARRIVALS}dim N = 9\n{draw}", 1000)["x"]
    assert_follows(found, stats.poisson(4))
    assert_independent(found)


def test_a_local_draw_is_fresh_in_each_pass_and_shared_within_it(simulate):
    found = simulate("for i in range(9) { z ~ Normal(0, 1); a[i] = z; b[i] = z + z }")
    assert_independent(found["a"])
    np.testing.assert_array_equal(found["b"], 2 * found["a"])


def test_observe_conditions_the_whole_simulation(simulate):
    assert_follows(simulate("p ~ Uniform(0, 1)\nk ~ Binomial(5, p)\nobserve k == 4")["p"], stats.beta(5, 2))


def test_a_fixed_value_stands_in_for_its_definition(simulate):
    text = "mu ~ Normal(0, 1)\nshift = 2 * mu\nfor i in range(3) { x[i] ~ Normal(shift, 1) }\ntotal = sum(x)"
    assert_follows(simulate(text, fixed={"mu": 5})["x"], stats.norm(10))
    found = simulate(text, fixed={"shift": 3, "x": [7, np.nan, 1]})
    assert_follows(found["mu"], stats.norm())
    assert_follows(found["total"], stats.norm(11))


@pytest.mark.parametrize(
    "draw",
    ["y[t] ~ Normal(m[t], 1)", "c ~ Bernoulli(0.5); if c { y[t] ~ Normal(m[t], 1) } else { y[t] ~ Normal(m[t], 1) }"],
)
def test_data_read_above_its_draw_is_fed_back(simulate, draw):
    text = f"data y: real[T]\nm[0] = 0\nfor t in range(1, T) {{ m[t] = y[t - 1] }}\nfor t in T {{ {draw} }}"
    assert_follows(simulate(text, y=np.full(9, 100.0))["y"][:, 8], stats.norm(0, 3))


def test_an_autoregression_keeps_its_undrawn_start(simulate):
    found = simulate("data y: real[T]\nfor t in range(1, T) { y[t] ~ Normal(y[t - 1] / 2, 1) }", y=[8.0, 50, 50])["y"]
    assert (found[:, 0] == 8).all()
    assert_follows(found[:, 2], stats.norm(2, math.sqrt(1.25)))


@pytest.mark.parametrize(
    "body",
    [
        "return v[k]",
        "return v[-k]",
        "return v[k * 1000000000000]",
        "return v[floor(log(k - 5))]",
        "return v[floor(1 / (0 * k))]",
        "return sum(v[:k])",
        "return sum(v[k:])",
        "return sum(v[k:k + 2])",
        "return sum([v[i] for i in range(k)])",
        "return sum([v[i + k] for i in range(9)])",
        "return sum(v[[0, k]])",
        "return ones(9)[k]",
        "return max(v[:k // 100])",
        "var w = v; w[k] = 1; return w",
        "var w = v; w[:k] = 1; return w",
        "var w = v; for i in range(k) { w[i] = 1 }; return w",
    ],
)
def test_a_random_index_is_checked(simulate, body):
    with pytest.raises(ModelError) as caught:
        simulate(f"simulator s(v) {{ k ~ Poisson(8); {body} }}\nx ~ s([1.5 * i for i in range(9)])", 200)
    assert caught.value.code == "index-out-of-range"


@pytest.mark.parametrize(
    "body",
    [
        "return sum(v[:k] * v)",
        "return v @ v[:k]",
        "return sum(ones(k * 1000000) * v)",
        "var i = 0; var s = 0; for t in range(3) { s = s + v[i]; i = i + 0.5 }; return s",
    ],
)
def test_sizes_and_types_that_change_are_never_passed_over(simulate, body):
    with pytest.raises(ModelError):
        simulate(f"simulator s(v) {{ k ~ Binomial(9, 0.5); {body} }}\nx ~ s([1.5 * i for i in range(9)])", 200)


@pytest.mark.parametrize(
    "use", ["observe k < 3\nx = v[k]", "x = v[k] if k < 3 else 0", "if k < 3 { x = v[k] } else { x = 0 }"]
)
def test_a_guarded_index_is_no_error(simulate, use):
    found = simulate(f"v = [5, 6, 7]\nk ~ Poisson(2)\n{use}", 200)
    np.testing.assert_array_equal(found["x"], np.where(found["k"] < 3, 5 + found["k"], 0))


def test_a_bad_argument_rejects_the_simulation_and_says_so(simulate):
    with pytest.warns(UserWarning, match="rejected.*`sigma` of `Normal`"):
        found = simulate("s ~ Normal(0, 1)\nx ~ Normal(0, s)")
    assert_follows(found["s"], stats.halfnorm())


def test_an_endless_loop_meets_the_step_limit():
    with pytest.raises(ModelError, match="step-limit"):
        ppl.parse("simulator s() { var k = 0; while k >= 0 { k = k + 1 }; return k }\nx ~ s()").given().simulate()


@pytest.mark.parametrize(
    "body",
    [
        "k[0] = 0; for t in range(5) { j ~ Poisson(1); observe k[t] + j < 3; k[t + 1] = v[k[t] + j] }; return k[5]",
        "k ~ Poisson(3); var a = 0; for t in range(3) { observe k + 0 * a < 3; a = sqrt(v[k]) }; return a",
    ],
)
def test_observe_guards_an_index_in_a_loop(simulate, body):
    assert simulate(f"simulator s(v) {{ {body} }}\nx ~ s([0, 1, 2])", 50)["x"].max() <= 2


def test_an_empty_range_has_no_elements(simulate):
    text = "k ~ Poisson(3)\nn = len([i for i in range(3, k)])\ns = sum(concat([1 for i in range(3, k)], [5, 6]))"
    found = simulate(text, 50)
    np.testing.assert_array_equal(found["n"], np.maximum(found["k"] - 3, 0))
    np.testing.assert_array_equal(found["s"], 11 + found["n"])
