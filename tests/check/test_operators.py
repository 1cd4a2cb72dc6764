"""Floored division against Python's, and errors that name the calls that led to them."""

import itertools
import math

import numpy as np
import pytest

import ppl

TARGETS = "native", "numpy"
VALUES = 1, 0.1, -0.1, 0.3, 0.0, -7.5, 2.5, 1e17, 1e-300


@pytest.mark.parametrize("target", TARGETS)
def test_floored_division_of_reals_is_python_s(target):
    pairs = [(a, b) for a, b in itertools.product(VALUES, [*VALUES[:-1], math.inf, -math.inf]) if b]
    text = f"""one ~ DiscreteUniform(1, 1)
    a = one * {[float(a) for a, _ in pairs]}
    b = {[float(b) for _, b in pairs]}
    quotient = a // b; remainder = a % b; folded = [1 // 0.1, 3 % inf]"""
    draws = ppl.parse(text).given().simulate(seed=1, target=target)
    quotients, remainders = np.transpose([divmod(float(a), b) for a, b in pairs])
    np.testing.assert_array_equal(draws["quotient"][0], quotients)
    np.testing.assert_array_equal(draws["remainder"][0], remainders)
    assert draws["folded"][0].tolist() == [9, 3]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("a", "b"), [(7.3, 2.0), (-7.3, 2.0), (7.3, -2.0)])
def test_the_gradient_of_a_remainder(target, a, b):
    model = ppl.parse("a ~ Flat(); b ~ Flat(); factor a % b + a // b").given()
    assert model.gradient({"a": a, "b": b}, target=target) == {"a": 1, "b": -(a // b)}


def test_a_fault_at_run_time_names_each_call():
    text = """fn pick(x, k) { return x[k] }
simulator s(top) { k ~ DiscreteUniform(0, top); return pick([1, 2], k) }
fine ~ s(1)
wrong ~ s(9)"""
    with pytest.raises(ppl.ModelError) as caught:
        ppl.parse(text).given().simulate(50, seed=1)
    assert str(caught.value).splitlines()[-2:] == [
        "    in the call `pick([1, 2], k)` at <program>:2:56",
        "    in the call `s(9)` at <program>:4:9",
    ]


def test_a_long_chain_of_calls_is_shown_by_its_ends():
    functions = "".join(f"fn f{n + 1}(x) {{ return f{n}(x) }}\n" for n in range(20))
    with pytest.raises(ppl.ModelError) as caught:
        ppl.parse(f"fn f0(x) {{ return y }}\n{functions}z = f20(1)").given()
    calls = str(caught.value).splitlines()[3:]
    assert (len(calls), calls[3], calls[-1]) == (7, "    ...", "    in the call `f20(1)` at <program>:22:5")
