"""Factorisations and sorting on both targets, in loops and through LAPACK, against SciPy and finite differences."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import linalg
from threadpoolctl import threadpool_info, threadpool_limits

import ppl
from ppl.check import operators
from ppl.check.functions.catalogue import BUILTINS
from ppl.check.functions.matrices import solve_lower
from ppl.native.procedures import dense

TARGETS = ("native", "numpy")
both_targets = pytest.mark.parametrize("target", TARGETS)
CASES = {
    "cholesky(A + transpose(A) + 4 * N * eye(N))": lambda a, b: linalg.cholesky(
        a + a.T + 4 * len(a) * np.eye(len(a)), lower=True
    ),
    "solve(A, B)": linalg.solve,
    "solve(A, B[:, 0])": lambda a, b: linalg.solve(a, b[:, 0]),
    "logdet(A)": lambda a, b: np.log(linalg.det(a)),
    "solve_lower(A + N * eye(N), B)": lambda a, b: linalg.solve_triangular(a + len(a) * np.eye(len(a)), b, lower=True),
    "concat(A, B) @ concat(B, A[0])[1:] @ transpose(concat(A, B[0]))": lambda a, b: (
        np.r_[a, b] @ np.r_[b[1:], a[:1]] @ np.r_[a, b[:1]].T
    ),
}


@pytest.fixture(params=["loops", "lapack"])
def either_way(request, monkeypatch):
    if request.param == "lapack":
        monkeypatch.setattr(dense, "LARGEST_IN_LOOPS", 0)
        monkeypatch.setattr(operators, "SMALLEST_FOR_BLAS", 1)


@pytest.mark.parametrize("size", [1, 11])
def test_values_and_gradients(size, either_way, monkeypatch):
    monkeypatch.setitem(BUILTINS, "solve_lower", solve_lower)
    rng = np.random.default_rng(size)
    a, b, da, db = rng.normal(size=(4, size, size))
    a[0] *= np.sign(linalg.det(a))
    terms = "".join(f"factor sin(1 + {text} / 9)\n" for text in CASES)
    model = ppl.parse(f"dim N = {size}\nA[N, N] ~ Flat()\nB[N, N] ~ Flat()\n{terms}").given()

    def exact(h):
        return sum(np.sin(1 + case(a + h * da, b + h * db) / 9).sum() for case in CASES.values())

    for target in TARGETS:
        assert model.log_joint({"A": a, "B": b}, target=target) == pytest.approx(exact(0), 1e-10)
        slopes = model.gradient({"A": a, "B": b}, target=target)
        along = np.sum(slopes["A"] * da + slopes["B"] * db)
        assert along == pytest.approx((exact(1e-7) - exact(-1e-7)) / 2e-7, 1e-5)


@both_targets
def test_calls_in_a_plate_and_in_a_scan(target):
    text = """
        dim T = 9
        u[T] ~ Flat()
        x[0] = [1.0, 2.0]
        for t in range(1, T) { x[t] = solve([[2, u[t]], [x[t - 1, 0], 3]], x[t - 1] + 1) }
        for t in T { factor logdet([[4, u[t]], [x[t, 1], 5]]) + median([u[t], x[t, 0], 0.1]) }
    """

    def exact(u):
        x = [np.array([1.0, 2.0])]
        for each in u[1:]:
            x.append(linalg.solve([[2, each], [x[-1][0], 3]], x[-1] + 1))
        return sum(np.log(20 - a * b[1]) + np.median([a, b[0], 0.1]) for a, b in zip(u, x, strict=True))

    model, u = ppl.parse(text).given(), np.random.default_rng(0).normal(size=9)
    assert model.log_joint({"u": u}, target=target) == pytest.approx(exact(u), 1e-12)
    slopes = [(exact(u + h) - exact(u - h)) / 2e-6 for h in 1e-6 * np.eye(9)]
    np.testing.assert_allclose(model.gradient({"u": u}, target=target)["u"], slopes, 1e-6, 1e-8)


@both_targets
def test_a_bad_matrix_has_no_density_where_it_is_used(either_way, target):
    size = 3
    matrix = f"diag(concat(ones({size - 1}), a[k]))"
    calls = [f"sum(cholesky({matrix}))", f"logdet({matrix})", f"sum(solve({matrix}, ones({size})))"]
    terms = "".join(f"factor {call.replace('[k]', f'[{k}]')} if a[{k}] > -5 else 0\n" for k, call in enumerate(calls))
    model = ppl.parse(f"dim K = 3\na[K] ~ Flat()\n{terms}").given()
    for bad in [-1, 1, 1], [0, 1, 1], [1, -1, 1], [1, 0, 1], [1, 1, 0]:
        assert model.log_joint({"a": bad}, target=target) == -np.inf
    assert model.log_joint({"a": [-9, -9, -2]}, target=target) == pytest.approx(size - 1.5)
    np.testing.assert_allclose(model.gradient({"a": [-9, -9, -2]}, target=target)["a"], [0, 0, -0.25])


@both_targets
def test_an_asymmetric_matrix_has_no_factor(target):
    model = ppl.parse("a ~ Flat()\nfactor cholesky([[2, a], [1, 2]])").given()
    assert np.isfinite(model.log_joint({"a": 1}, target=target))
    assert model.log_joint({"a": 1.001}, target=target) == -np.inf


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("data L = cholesky([[1, 2], [2, 1]])", "bad-matrix", "not positive definite"),
        ("L = cholesky([[2, 0], [1, 2]])", "bad-matrix", "not symmetric"),
        ("x = solve(ones(2, 2), [1, 2])", "bad-matrix", "singular"),
        ("x = cholesky(ones(2, 3))", "size-mismatch", "square"),
        ("x = solve(eye(2), [1, 2, 3])", "size-mismatch", "size 3"),
        ("x = rbf([1, 2], 1, -1)", "outside-domain", "`length`"),
        ("x = quantile([1, 2], 50)", "outside-domain", "from 0 to 1"),
        ("x = median(ones(0))", "index-out-of-range", "empty"),
    ],
)
def test_errors_of_data_alone(text, code, words):
    with pytest.raises(ppl.Error) as caught:
        ppl.parse(text).given()
    assert caught.value.code == code
    assert words in caught.value.message


def test_a_loop_does_not_repeat_a_call_that_stays_the_same():
    text = "a ~ Flat()\nfor n in range(3) { b[n] = a + n; factor logdet([[a]]) + logdet([[b[0]]]) + logdet([[a + n]]) }"
    model = ppl.parse(text).given()
    assert [line.startswith("with") for line in model.show().splitlines() if "logdet(" in line] == [True, False, False]
    assert model.log_joint({"a": 2}) == pytest.approx(np.log(2**6 * 24))


def test_a_call_on_data_is_made_when_compiling():
    model = ppl.parse("data x: real[N]\ndata m = median(x)\na ~ Normal(m, logdet(diag(x)))").given(x=[5, 1, 2])
    assert model.given_values["m"] == 2
    assert "logdet(" not in model.show()


@both_targets
def test_sorting_many_with_ties_infinities_and_nan(target):
    text = "dim N = 203\nu[N] ~ Normal(0, 1)\nx = log(round(3 * u))\ns = sort(x)\nm = median(x)\nq = quantile(u, 0.77)"
    found = ppl.parse(text).given().simulate(3, seed=1, target=target)
    np.testing.assert_array_equal(found["s"], np.sort(found["x"]))
    np.testing.assert_allclose(found["q"], np.quantile(found["u"], 0.77, axis=1))
    assert np.isnan(found["m"]).all()


def test_the_threads_of_blas_leave_no_trace():
    text = "data x: real[N]\na ~ Flat()\nfactor cholesky(matern32(x, 1, a) + eye(N))"
    model, found = ppl.parse(text).given(x=np.linspace(0, 9, 300)), []
    for threads in 1, 2:
        with threadpool_limits(threads):
            before = threadpool_info()
            found.append(model.gradient({"a": 1.3})["a"])
            assert threadpool_info()[: len(before)] == before
    assert found[0] == found[1]


def test_small_matrices_and_equations_need_no_scipy():
    text = "fn f(t, x, a) { return -a * x }\na ~ Flat()\nfactor logdet(a * eye(3)) + ode(f, 1, 0, [1], a)"
    script = f"import ppl, sys; ppl.parse({text!r}).given().gradient(dict(a=2)); assert 'scipy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
