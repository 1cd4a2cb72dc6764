"""The native random streams, against xoshiro256++ in plain Python."""

from itertools import islice

import numpy as np
import pytest

import ppl
from ppl.api.views.vector import PRIOR_STREAMS

WORD = 2**64 - 1


def split_mix(start, steps):
    z = (start + steps * 0x9E3779B97F4A7C15) & WORD
    z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) & WORD
    z = ((z ^ z >> 27) * 0x94D049BB133111EB) & WORD
    return z ^ z >> 31


def xoshiro(a, b, c, d):
    def rotated(x, by):
        return (x << by | x >> 64 - by) & WORD

    while True:
        yield (rotated((a + d) & WORD, 23) + a) & WORD
        a, b, c, d = a ^ d ^ b, b ^ c ^ a, c ^ a ^ (b << 17 & WORD), rotated(d ^ b, 45)


def test_the_reference_gives_the_known_first_words():
    assert split_mix(0, 1) == 0xE220A8397B1DCDAF
    assert list(islice(xoshiro(1, 2, 3, 4), 3)) == [41943041, 58720359, 3588806011781223]


@pytest.mark.parametrize("seed", [0, 1, 2**32 + 5, 2**63 + 1])
def test_a_stream_is_keyed_on_its_seed_and_number(seed):
    program = ppl.parse("dim N = 20\nu[N] ~ Uniform(0, 1)\ndata y: real = 0\ny ~ Normal(u[0], 1)")
    view, numbers = program.given().simulator(), [5, 0, 2**40, 5]
    for number, found in zip(numbers, view.from_prior(seed ^ PRIOR_STREAMS, np.array(numbers)), strict=True):
        key = split_mix(split_mix(seed, 1), number)
        words = islice(xoshiro(*(split_mix(key, step) for step in range(1, 5))), 20)
        assert found.tolist() == [(word >> 11) / 2**53 for word in words]


def test_batching_changes_nothing():
    """The binomial sampler keeps its last set-up between calls, and rejected runs change the batches."""
    model = ppl.parse("p ~ Beta(2, 2)\nk ~ Binomial(500, p)\nj ~ Binomial(500, 0.4)\nobserve p > 0.3").given()
    few, many = model.simulate(7, seed=3), model.simulate(300, seed=3)
    for name in few:
        np.testing.assert_array_equal(few[name], many[name][:7])
