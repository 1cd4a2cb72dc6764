"""Over a partition of the rows, the batches' densities and gradients average to those of the whole."""

import numpy as np
import pytest

import ppl

ROWS, BATCH = 24, 8
RANDOM = np.random.default_rng(1)
X, Y, TABLE = RANDOM.normal(size=ROWS), RANDOM.normal(size=ROWS), RANDOM.normal(size=(ROWS, 3))
DATA = {
    "x": X,
    "y": Y,
    "gappy": np.where(np.arange(ROWS) % 5, X, np.nan),
    "table": TABLE,
    "square": RANDOM.normal(size=(ROWS, ROWS)),
    "series": TABLE.T,
    "group": np.arange(ROWS) % 5,
    "word": RANDOM.integers(6, size=(ROWS, 4)),
}
LINE = "data x: real[N]; data y: real[N]; a ~ Normal(0, 1); s ~ HalfNormal(1)\n"
# Each with the number of a row's own entries.
SEPARABLE = {
    "line": (LINE + "y ~ Normal(a * (x - mean(x)), s)", 0),
    "row's number": (LINE + "for n in N { y[n] ~ Normal(a * n, s) }", 0),
    "autoregression": (LINE + "for t in range(1, N) { y[t] ~ Normal(a * y[t - 1], s) }", 0),
    "branch": (LINE + "for n in N { if x[n] > 0 { y[n] ~ Normal(a, s) } else { y[n] ~ Laplace(0, s) } }", 0),
    "shared by two terms": (LINE + "m = exp(a * x); y ~ Normal(m, s * m)", 0),
    "factors": ("data x: real[N]; a ~ Normal(0, 1); for n in N { factor -abs(x[n] - a) }", 0),
    "a sum as a factor": ("data x: real[N]; a ~ Normal(0, 1); factor a - 2 * sum(abs(x - a)) + 1", 0),
    "groups": (LINE + "data group: Group[N]; u[Group] ~ Normal(a, 1); y ~ Normal(u[group], s)", 0),
    "as many columns": (LINE + "data square: real[N, D]; b[D] ~ Normal(a, 1); y ~ Normal(square @ b, s)", 0),
    "mixture": (LINE + "dim K = 4; m[K] ~ Normal(a, 1); z[N] ~ Categorical(ones(K) / 4); y ~ Normal(m[z], s)", 0),
    "own": (LINE + "u[N] ~ Gamma(2, s); y ~ Normal(a, u)", 1),
    "missing inputs": (LINE + "data gappy: real[N]; gappy ~ Normal(0, 1); y ~ Normal(a * gappy, s)", 1),
    "decoder": (
        """data table: real[N, D]; dim L = 2; dim H = 5
        w[L, H] ~ Normal(0, 1); v[H, D] ~ Normal(0, 1); z[N, L] ~ Normal(0, 1)
        table ~ Normal(tanh(z @ w) @ v, 1)""",
        2,
    ),
    "vectors": ("data table: real[N, D]; c ~ LKJ(D, 2); for n in N { table[n] ~ MvNormal(zeros(D), c) }", 0),
    "a solve in each row": (
        LINE + "for n in N { y[n] ~ Normal(solve([[s + 2, 1], [1, 2 + x[n] ** 2]], [a, 1])[0], 1) }",
        0,
    ),
    "topics": (
        """data word: Word[Document, Position]; dim K = 3
        usage[K] ~ Dirichlet(ones(Word)); shares[Document] ~ Dirichlet(ones(K))
        for d in Document { for n in Position {
          z[d, n] ~ Categorical(shares[d]); word[d, n] ~ Categorical(usage[z[d, n]]) } }""",
        3,
    ),
    "a chain in each row": (
        """data table: real[N, T]; dim K = 2; m[K] ~ Normal(0, 1); move[K] ~ Dirichlet(ones(K))
        for n in N {
          z[n, 0] ~ Categorical([0.5, 0.5])
          for t in range(1, T) { z[n, t] ~ Categorical(move[z[n, t - 1]]) }
          for t in T { table[n, t] ~ Normal(m[z[n, t]], 1) } }""",
        0,
    ),
    "rows along the second axis": (
        """data series: real[T, N]; s ~ HalfNormal(1)
        for n in N { u[0, n] ~ Normal(0, 1); for t in range(1, T) { u[t, n] ~ Normal(u[t - 1, n], s) } }
        series ~ Normal(u, 1)""",
        3,
    ),
}
TIED = {
    "u[0] ~ Normal(a, 1); for t in range(1, N) { u[t] ~ Normal(u[t - 1], 1) }; y ~ Normal(u, s)": "`u` depend on each",
    "u[N] ~ Normal(0, 1); y ~ Normal(a + u - mean(u), s)": "depend on each other|sum over all",
    "y ~ MvNormal(a * x, rbf(x, s, 1) + eye(N))": "rows of `y`",
    "y ~ Normal(softmax(a * x), s)": "rows of `y`",
    "at ~ DiscreteUniform(0, N); for n in N { y[n] ~ Normal(a * (n > at), s) }": "share a discrete unknown",
    "k[N] ~ Poisson(3); y ~ Normal(a * k, s)": "`k` is discrete",
}


def view_of(source, target="native"):
    data = {name: values for name, values in DATA.items() if f"data {name}:" in source}
    return ppl.parse(source).given(data)._views.view("variational", target)


@pytest.mark.parametrize(("name", "target"), [*((name, "native") for name in SEPARABLE), ("topics", "numpy")])
def test_the_batches_average_to_the_whole(name, target):
    source, width = SEPARABLE[name]
    view, random = view_of(source, target), np.random.default_rng(2)
    plate, point = view.plate(BATCH), random.normal(0, 0.5, view.size)
    assert plate.own.shape == (ROWS, width)
    value, gradient = 0.0, np.zeros(view.size + 1)  # the last is for entries that a row lacks
    for rows in random.permutation(ROWS).reshape(-1, BATCH):
        positions = np.concatenate([plate.shared, plate.own[rows].T.ravel()])
        [height], [slopes] = plate.value_and_gradient(point[None, positions], rows)
        value += height * BATCH / ROWS
        np.add.at(gradient, positions, slopes * BATCH / ROWS)
    [whole], [whole_gradient] = view.value_and_gradient(point[None])
    assert value == pytest.approx(whole, rel=1e-10)
    assert gradient == pytest.approx([*whole_gradient, 0], rel=1e-8, abs=1e-10)


@pytest.mark.parametrize(("source", "reason"), TIED.items())
def test_rows_that_are_tied_are_refused(source, reason):
    with pytest.raises(ppl.Error, match=reason) as raised:
        view_of(LINE + source).plate(BATCH)
    assert raised.value.code == "cannot-subsample"
    assert raised.value.place


def test_a_batch_costs_the_same_for_any_number_of_rows():
    program = ppl.parse(LINE + "u[N] ~ Normal(0, s); m = exp(a * x + u); y ~ Normal(m, m)")
    views = [program.given(x=np.ones(n), y=np.ones(n))._views.view("variational", "native") for n in (100, 10_000)]
    few, many = (view.plate(BATCH) for view in views)
    assert few.cost == many.cost
    assert sorted(few.made.routine.shapes.values()) == sorted(many.made.routine.shapes.values())
