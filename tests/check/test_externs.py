"""Python functions in a model."""

import autograd.numpy as anp
import numpy as np
import pytest

import ppl

both_targets = pytest.mark.parametrize("target", ["native", "numpy"])
ONE = "extern fn f(a) -> real\na ~ Normal(0, 1)\nfactor f(a)"


@both_targets
def test_values_gradients_and_the_types_of_arguments(target):
    text = """
        data x: real[N]
        extern fn f(v, s, x, picks, n) -> real[n]
        v[N] ~ Flat(); s ~ Flat()
        for n in N { factor f(v, s + n, x, [2, 0, 1], 2) }
    """

    def f(v, s, x, picks, n):
        return (s * anp.sin(v) * np.sort(x))[picks][:n]

    model, v = ppl.parse(text, functions={"f": f}).given(x=[3, 1, 2]), np.array([0.1, 0.2, 0.3])
    weights = np.array([1, 0, 3])
    assert model.log_joint({"v": v, "s": 2}, target=target) == pytest.approx(9 * weights @ np.sin(v))
    slopes = model.gradient({"v": v, "s": 2}, target=target)
    np.testing.assert_allclose(slopes["v"], 9 * weights * np.cos(v))
    assert slopes["s"] == pytest.approx(3 * weights @ np.sin(v))


def test_a_fit_calls_back_from_its_chains(tmp_path):
    (tmp_path / "model.pml").write_text(ONE)
    model = ppl.load(tmp_path / "model.pml", functions={"f": lambda a: -0.5 * (a - 4) ** 2}).given()
    assert model.fit("nuts", seed=1, chains=2, draws=300, warmup=150)["a"].mean() == pytest.approx(2, abs=0.2)


def test_as_data_and_as_the_slope_of_an_equation():
    text = """
        extern fn two() -> int
        extern fn f(t, x, k) -> real
        data n = two()
        k ~ Flat()
        factor ode(f, 1, 0, [n], k)
    """
    model = ppl.parse(text, functions={"two": lambda: 2, "f": lambda t, x, k: -k * x}).given()
    assert model.gradient({"k": 0.5})["k"] == pytest.approx(-2 / np.e, 1e-5)


@both_targets
@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda a: {}["key"], "raised KeyError: 'key'"),
        (lambda a: [a, a], "shape [2]"),
        (lambda a: None, "returned a NoneType"),
        (lambda a: float(a), "has no gradient"),
    ],
)
def test_its_failure_is_an_error_at_the_call(function, words, target):
    with pytest.raises(ppl.Error) as caught:
        ppl.parse(ONE, functions={"f": function}).given().gradient({"a": 1}, target=target)
    assert (caught.value.code, caught.value.place.line) == ("extern-failed", 3)
    assert words in caught.value.message


def test_an_exception_ends_a_fit():
    with pytest.raises(ppl.Error, match="ZeroDivisionError"):
        ppl.parse(ONE, functions={"f": lambda a: a if a < 2.5 else 1 // 0}).given().fit("nuts", seed=1)


@pytest.mark.parametrize("functions", [None, {"g": abs}, {"f": 3}, [abs]])
def test_it_must_be_bound(functions):
    with pytest.raises(ppl.Error) as caught:
        ppl.parse(ONE, functions=functions).given()
    assert caught.value.code == "unbound-extern"


def test_a_program_is_checked_without_its_functions():
    ppl.parse(ONE).check()
    with pytest.raises(ppl.Error, match="unknown name `b`"):
        ppl.parse(ONE + "\nc = b").check()
