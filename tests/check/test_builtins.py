"""Every built-in function and operator against NumPy: on data, where it folds, and on unknowns, on both targets."""

import re

import numpy as np
import pytest
from scipy import special, stats

import ppl
from ppl.check.functions.catalogue import BUILTINS

RNG = np.random.default_rng(0)
VALUES = {"v": RNG.normal(size=9), "p": RNG.uniform(size=9), "w": RNG.normal(size=4), "A": RNG.normal(size=(9, 4))}
v, p, w, A = VALUES.values()
g = np.array([30, 10, 10, 20, 30, 30, 10, 20, 30])
DISTANCES = abs(v[:, None] - v) / p[0]
SHAPES = {"v": "N", "p": "N", "w": "M", "A": "N, M"}
REDUCTIONS = {
    **{name: getattr(np, name) for name in ("sum", "prod", "mean", "min", "max")},
    "var": lambda x, axis=None: np.var(x, axis, ddof=1),
    "sd": lambda x, axis=None: np.std(x, axis, ddof=1),
    "logsumexp": special.logsumexp,
}
GROUPS = {
    "elementwise": {
        **{f"{name}(v)": getattr(np, name)(v) for name in ("exp", "expm1", "abs", "sin", "cos", "tan", "tanh", "atan")},
        **{f"{name}(p)": getattr(np, name)(p) for name in ("log", "log1p", "sqrt")},
        **{f"{name}(3 * v)": getattr(np, name)(3 * v) for name in ("floor", "ceil", "round")},
        "sigmoid(v)": special.expit(v),
        "logit(p)": special.logit(p),
        "softplus(v)": np.logaddexp(0, v),
        "relu(v)": np.maximum(v, 0),
        "erf(v)": special.erf(v),
        "lgamma(v)": special.gammaln(v),
        "min(v, p)": np.minimum(v, p),
        "max(A, w)": np.maximum(A, w),
        "clip(v, -0.5, p)": np.clip(v, -0.5, p),
        "log_density(Normal(v, 2), p)": stats.norm.logpdf(p, v, 2),
        "exp(log_density(Exponential(p), v))": stats.expon.pdf(v, 0, 1 / p),
    },
    "operators": {
        "A * w - w / 3": A * w - w / 3,
        "-v ** 2 + 2 ^ v + p ** v": -(v**2) + 2**v + p**v,
        "v ** 3 + v ** 4 + v ** 5 + v ** -1 + v ** 0": v**3 + v**4 + v**5 + 1 / v + 1,
        "v // p": v // p,
        "v % -p": v % -p,
        "floor(9 * v) % 4": np.floor(9 * v) % 4,
        "(v > 0) + (v <= p) + (v != p)": 1 * (v > 0) + (v <= p) + 1,
        "v > 0 and not p > 0.5 or v < -1": (v > 0) & (p <= 0.5) | (v < -1),
        "log(v) if v > 0 else p": np.where(v > 0, np.log(abs(v)), p),
        "A @ w": A @ w,
        "v @ A": v @ A,
        "v @ p": v @ p,
        "transpose(A) @ A @ w": A.T @ A @ w,
    },
    **{
        name: {f"{name}(A)": f(A), f"{name}(A, axis=N)": f(A, 0), f"{name}(A, axis=1)": f(A, 1)}
        for name, f in REDUCTIONS.items()
    },
    "searches": {
        "argmax(v)": v.argmax(),
        "argmax(v > -9)": 0,
        "argmax(A, axis=0)": A.argmax(0),
        "any(A > 1, axis=M)": (A > 1).any(1),
        "all(A > -1, axis=N)": (A > -1).all(0),
        "all(v > 0)": False,
        "max(A @ w)": (A @ w).max(),
        "min(v @ A)": (v @ A).min(),
    },
    "along an axis": {
        "softmax(A)": special.softmax(A, 1),
        "softmax(A, axis=N)": special.softmax(A, 0),
        "softmax(v + 1000)": special.softmax(v),
        "cumsum(A)": A.cumsum(1),
        "cumsum(A, axis=0)": A.cumsum(0),
        "diff(A)": np.diff(A),
        "sum(A, by=g)": [A[g == each].sum(0) for each in (10, 20, 30)],
        "mean(A, by=g)": [A[g == each].mean(0) for each in (10, 20, 30)],
        "mean(v, by=g)[g]": [v[g == each].mean() for each in g],
    },
    "order": {
        "sort(v)": np.sort(v),
        "sort(A, axis=N)": np.sort(A, 0),
        "median(A)": np.median(A),
        "median(A, axis=M)": np.median(A, 1),
        "quantile(v, [0, 0.3, 1])": np.quantile(v, [0, 0.3, 1]),
        "quantile(A, p, axis=0)": np.quantile(A, p, 0),
    },
    "linear algebra": {
        "cholesky(transpose(A) @ A)": np.linalg.cholesky(A.T @ A),
        "logdet(transpose(A) @ A)": np.linalg.slogdet(A.T @ A)[1],
        "solve(A[:4], w)": np.linalg.solve(A[:4], w),
        "solve(A[:4], transpose(A))": np.linalg.solve(A[:4], A.T),
    },
    "kernels": {
        "rbf(A, 2, exp(w))": 4 * np.exp(-0.5 * np.square((A[:, None] - A) / np.exp(w)).sum(2)),
        "matern32(v, 2, p[0])": 4 * (1 + 3**0.5 * DISTANCES) * np.exp(-(3**0.5) * DISTANCES),
        "matern52(v, 2, p[0])": 4 * (1 + 5**0.5 * DISTANCES + 5 / 3 * DISTANCES**2) * np.exp(-(5**0.5) * DISTANCES),
        "periodic(v, 2, p[0], 3, w)": 4 * np.exp(-2 * np.square(np.sin(np.pi * (v[:, None] - w) / 3) / p[0])),
    },
    "shapes": {
        "concat(v, w)": np.r_[v, w],
        "concat(0, v)": np.r_[0, v],
        "concat(A, w)": np.vstack([A, w]),
        "len(A) + zeros(M)": np.full(4, 9),
        "ones(N, 2)": np.ones((9, 2)),
        "eye(M) * w": np.diag(w),
        "diag(w)": np.diag(w),
        "diag(A[:4, 0:])": np.diag(A),
        "outer(v, w)": np.outer(v, w),
        "labels(G)[g]": g,
        "A[[1, 8], [3, 0]]": A[[1, 8], [3, 0]],
        "A[2:5, [3, 0]]": A[2:5, [3, 0]],
        "v[[[0, 1], [5, 5]]]": v[[[0, 1], [5, 5]]],
        "[v[i] for i in range(8, 0, -3)]": v[8:0:-3],
        "[[v[0], 1], w[:2]]": [[v[0], 1], w[:2]],
        "sum(v[3:3]) + prod(v[3:3])": 1,
    },
}
every_group = pytest.mark.parametrize("group", GROUPS)


def program(group, drawn):
    inputs = [f"{name}[{axes}] ~ Flat()" if drawn else f"data {name}: real[{axes}]" for name, axes in SHAPES.items()]
    results = [f"r{number} = {text}" for number, text in enumerate(GROUPS[group])]
    return "\n".join(["dim N = 9", "dim M = 4", "data g: G[N]", *inputs, *results, ""])


def test_every_function_has_a_case():
    assert set(BUILTINS) <= set(re.findall(r"\w+", " ".join(text for group in GROUPS.values() for text in group)))


@every_group
@pytest.mark.parametrize("where", ["data", "native", "numpy"])
def test_values(group, where):
    if where == "data":
        found = ppl.parse(program(group, False) + "z ~ Normal(0, 1)").given(g=g, **VALUES).simulate(target="numpy")
    else:  # as draws, so that nothing is known in advance
        text = program(group, True)
        for name, axes in SHAPES.items():
            text = text.replace(
                f"{name}[{axes}] ~ Flat()", f"data {name}0: real[{axes}]\n{name} ~ Normal({name}0, 1e-200)"
            )
        found = ppl.parse(text).given(g=g, **{f"{n}0": x for n, x in VALUES.items()}).simulate(target=where)
    for number, (text, expected) in enumerate(GROUPS[group].items()):
        assert found[f"r{number}"][0].shape == np.shape(expected), text
        np.testing.assert_allclose(1.0 * found[f"r{number}"][0], expected, 1e-11, 1e-14, err_msg=text)


@every_group
def test_gradients(group):
    terms = "".join(f"factor sin(r{number} / 7)\n" for number in range(len(GROUPS[group])))
    model, step = ppl.parse(program(group, True) + terms).given(g=g), 1e-7
    gradients = [model.gradient(VALUES, target=target) for target in ("native", "numpy")]
    for name, value in VALUES.items():
        direction = np.random.default_rng(1).normal(size=value.shape)
        above, below = (model.log_joint(VALUES | {name: value + h * direction}, target="numpy") for h in (step, -step))
        assert np.sum(gradients[0][name] * direction) == pytest.approx((above - below) / (2 * step), 1e-5, 1e-6)
        np.testing.assert_allclose(gradients[0][name], gradients[1][name], 1e-9, 1e-12)


def test_argmax_gives_a_label_where_positions_are_only_alphabetical():
    text = 'data scored: real[Team] by "team"\nform[Team] ~ Normal(scored, 1)\nbest = argmax(form)\ntop = form[best]'
    rows = [{"team": "Elche", "scored": 1}, {"team": "Betis", "scored": 0}]
    chances = ppl.parse(text).given(rows).fit(seed=1).probabilities("best")
    assert chances == pytest.approx({"Elche": 0.7602, "Betis": 0.2398}, abs=0.03)  # the normal cdf at 1 / sqrt(2)
    assert ppl.parse('dim Team = ["Elche", "Betis"]\n' + text).given(rows).variables["best"].labels_of is None
