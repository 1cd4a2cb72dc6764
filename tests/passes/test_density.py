"""Naming the term that leaves a model with no valid point."""

import pytest

import ppl
from ppl.errors import ModelError

PRIORS = "data y: real[N]\na ~ Uniform(2, 3)\n"
EDGE = r"`y\[2\]` is 0, on the edge of the support"


@pytest.mark.parametrize(
    ("likelihood", "message"),
    [
        ("y ~ Gamma(a, 1)", EDGE + ".*probability zero"),
        ("y ~ Gamma(1 / a, 1)", EDGE + ".*log-density of inf"),
        ("y ~ Beta(a, a)", EDGE),
        ("data c: bool[N] = [false, true, false, false]\ny ~ Censored(Weibull(a, 1), right=c)", EDGE),
        ("z[N] ~ Bernoulli(0.5)\ny ~ Gamma(a + z, 1)", "probability zero"),
    ],
)
def test_a_datum_on_the_edge_of_its_support_is_named(likelihood, message):
    with pytest.raises(ModelError, match=message):
        ppl.parse(PRIORS + likelihood).given(y=[0.5, 0.2, 0, 0.7]).fit(seed=1)


def test_an_impossible_count_is_named():
    model = ppl.parse("data y: int[N]\ndata t: real[N]\na ~ Uniform(2, 3)\ny ~ Poisson(a * t)")
    with pytest.raises(ModelError, match=r"`y\[1\]` is 4, and this `Poisson` gives it probability zero"):
        model.given(y=[1, 4, 0], t=[1, 0, 0]).fit(seed=1)


@pytest.mark.filterwarnings("error")
def test_a_contradiction_is_an_error_and_no_warning():
    with pytest.raises(ModelError, match="probability zero"):
        ppl.parse("a ~ Bernoulli(0.5)\nobserve a\nobserve not a").given().fit("exact")
