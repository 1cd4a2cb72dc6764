"""The learnable part of a prediction's sd claims no more than its repeats can tell."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.api.prediction.tally import Tally

COIN = ppl.parse("data arm: Arm[N]\ndata y: bool[N]\nrate[Arm] ~ Beta(1, 1)\ny ~ Bernoulli(rate[arm])")


def test_a_slight_part_is_given_as_a_bound_that_holds():
    prediction = COIN.given(arm=["a"] * 600, y=np.arange(600) < 66).fit(seed=1).predict(seed=1, draws=400)
    frame, truth = prediction.to_frame(), stats.beta(67, 535).std()
    assert (frame.sd_learnable_at_most > truth).mean() > 0.99
    assert (frame.sd_learnable == 0).mean() > 0.98
    assert repr(prediction).count("<0.") >= 11


def test_a_few_rows_are_repeated_until_their_part_is_clear():
    prediction = COIN.given(arm=["a"] * 200, y=np.arange(200) < 22).fit(seed=1).predict(arm=["a", "a"], seed=1)
    assert prediction.variance("y").learnable ** 0.5 == pytest.approx(stats.beta(23, 179).std(), rel=0.12)


@pytest.mark.parametrize("spread", [0, 0.5, 3])
def test_the_error_of_the_split_is_its_scatter(spread):
    random, shape = np.random.default_rng(1), (400, 300)
    means = spread * random.normal(size=shape)
    tally = Tally(means, np.zeros(shape[1], dtype=int), 1)
    for _ in range(6):
        tally.add(means + random.exponential(size=shape), 0.5 * random.normal(size=(shape[0], 1)), random)
    chance, error = tally.split()
    assert np.mean(abs(chance - 1 / (1 + spread**2)) < 2 * error) == pytest.approx(0.96, abs=0.04)
