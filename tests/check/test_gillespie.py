"""`gillespie` against processes whose laws are known, and the `wasserstein` distance."""

import numpy as np
import pytest
from scipy import stats

import ppl

both_targets = pytest.mark.parametrize("target", ["native", "numpy"])


@both_targets
def test_immigration_and_decay(target):
    """Of those there at the start a binomial number is left, and of the newcomers a Poisson number."""
    text = """
        fn rates(x, arrival, death) { return [death * x[0], arrival, death * x[1]] }
        path ~ gillespie(rates, [[-1, 0], [0, 1], [0, -1]], [12, 0], 1, [1, 1.5, 1.5, 3], 4, 0.7)
    """
    path = ppl.parse(text).given().simulate(4000, seed=1, target=target)["path"]
    assert (path[:, 0] == [12, 0]).all()
    assert (path[:, 1] == path[:, 2]).all()
    for row, elapsed in (1, 0.5), (3, 2):
        left = np.exp(-0.7 * elapsed)
        for column, law in enumerate([stats.binom(12, left), stats.poisson(4 / 0.7 * (1 - left))]):
            found = (path[:, row, column, None] <= np.arange(20)).mean(axis=0)
            assert abs(found - law.cdf(np.arange(20))).max() < 0.03


@both_targets
def test_a_process_that_dies_out_stays_so_in_each_row(target):
    text = "dim N = 3\nfn rates(x) { return x }\npath[N] ~ gillespie(rates, [[-1]], [5], 0, [0, 99, 999])"
    path = ppl.parse(text).given().simulate(2, seed=1, target=target)["path"]
    assert path.shape == (2, 3, 3, 1)
    assert (path[..., 0] == [5, 0, 0]).all()


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("p ~ gillespie(rates, [[1]], [1], 0, [99])", "step-limit"),
        ("p ~ gillespie(rates, [[1], [2]], [1], 0, [1])", "size-mismatch"),
        ("p ~ gillespie(rates, [1], [1], 0, [1])", "wrong-shape"),
        ("p ~ gillespie(rates, [[1]], [1], 0, [2, 1])", "outside-domain"),
        ("p = gillespie(rates, [[1]], [1], 0, [1])", "misplaced"),
    ],
)
def test_errors(statement, code):
    with pytest.raises(ppl.Error) as caught:
        ppl.parse("fn rates(x) { return x }\n" + statement).given().simulate(seed=1)
    assert caught.value.code == code


def test_wasserstein_ignores_the_order_of_a_sample():
    text = """
        data y: real[N]
        simulator shifted(a) { return a + [3, 1, 2] }
        a ~ Uniform(-5, 5)
        y ~ shifted(a) with distance=wasserstein
    """
    # The distance is abs(a - 1) in sorted order, and at least 2 / 3 in the order given.
    draws = ppl.parse(text).given(y=[2, 4, 3]).fit("abc", seed=1)["a"]
    assert abs(draws - 1).max() < 0.1
