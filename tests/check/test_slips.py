"""Slips that would give a wrong answer in silence, each beside the programs like it that are right."""

import numpy as np
import pytest
from scipy import stats

import ppl
from ppl.errors import Error

Y = [1.2, 0.3, 2.2, 1.9]
COINS = "a ~ Bernoulli(0.5); b ~ Bernoulli(0.5); c ~ Bernoulli(0.5)\n"
W_AND_Y = "data w: real; data y: real; mu ~ Normal(0, 1); w ~ Normal(0, 1)\n"
AGES = {"age": ["child", "adult", "old"], "y": [1.0, 2.0, 3.0]}
BY_AGE = 'data y: real[Age] by "age"; data age: Age[Row]\n'


def refusal(text, **data):
    with pytest.raises(Error) as caught:
        ppl.parse(text).given(**data)
    return caught.value.code


@pytest.mark.parametrize(
    "text",
    [
        "if a { x[0] ~ Normal(0, 1) }; if a { x[0] ~ Normal(5, 1) }",
        "if a { x[0] = 1 }; if not b { x[0] = 2 }",
        "if a { if b { x[0] = 1 }; if c { x[0] = 2 } } else { x[0] = 3 }",
        "for i in 2 { z[i] ~ Bernoulli(0.5) }; for i in 2 { if z[i] { x[i] = 1 } else { x[1 - i] = 2 } }",
        "for i in 2 { if a { x[0] = 1 } }",
    ],
)
def test_branches_that_may_both_run(text):
    assert refusal(COINS + text) == "defined-twice"


def test_conditions_on_observed_data_are_taken_as_given():
    both = W_AND_Y + "if w > 0 { y ~ Normal(mu, 1) }; if w > 1 { y ~ Normal(mu, 1) }"
    assert refusal(both, w=2, y=0.3) == "defined-twice"
    assert refusal(W_AND_Y + "if w < 1 { x[0] = 1 }; if w < 0 { x[0] = 2 }", w=2, y=0.3) == "undefined-element"
    model = ppl.parse(W_AND_Y + "if w > 0 { y ~ Normal(mu, 1) }; if w <= 0 { y ~ Normal(mu, 2) }").given(w=-1, y=0.3)
    assert model.log_joint({"mu": 0}) == pytest.approx(stats.norm.logpdf([0, -1, 0.3], 0, [1, 1, 2]).sum())


@pytest.mark.parametrize("w", [[1, 0], [1, None]])
@pytest.mark.parametrize(("first", "second"), [("w[n]", "not w[n]"), ("w[n] == 1", "w[n] == 0")])
def test_opposite_conditions_in_two_loops(w, first, second):
    text = f"""
        data w: bool[N]; data y: real[N]; w ~ Bernoulli(0.5)
        for n in N {{ if {first} {{ y[n] ~ Normal(0, 1) }} }}
        for n in N {{ if {second} {{ y[n] ~ Normal(3, 1) }} }}
    """
    model = ppl.parse(text).given(w=w, y=[0.0, 3.0])
    values = {} if None not in w else {"w": [1, 0]}
    assert model.log_joint(values) == pytest.approx(2 * (np.log(0.5) + stats.norm.logpdf(0)))


def test_derived_data_keep_empty_cells_only_in_place():
    text = "data y: real[N]; data order: int[N]; data z = {} > 0; y ~ Normal(0, 1); z ~ Bernoulli(0.5)"
    data = {"y": [None, 1.0, 2.0], "order": [2, 1, 0]}
    assert refusal(text.format("y[order]"), **data) == "missing-value"
    for same in "y", "[y[n] for n in N]":
        np.testing.assert_array_equal(ppl.parse(text.format(same)).given(**data).given_values["z"], [np.nan, 1, 1])


@pytest.mark.parametrize(
    "rest",
    ["", "Y ~ Normal(mu, 1)", "Y[N] ~ Normal(mu, 1)", "y_obs ~ Normal(mu, 1); observe mu > 0", "data z = log(y)"],
)
def test_forgotten_data_do_not_give_the_prior(rest):
    model = ppl.parse(f"data y: real[N]; mu ~ Normal(0, 1); {rest}").given(y=Y)
    with pytest.raises(Error, match="unused-data"):
        model.fit(seed=1)


def test_spare_data_beside_a_likelihood_are_allowed():
    model = ppl.parse("data x: real[N]; data y: real[N]; mu ~ Normal(0, 1); y ~ Normal(mu, 1)").given(x=Y, y=Y)
    assert model.fit(seed=1).mean("mu") == pytest.approx(sum(Y) / 5)


@pytest.mark.parametrize("loop", ["range(1, N) { y[i] ~ Normal(0, 1) }", "range(2, N) { y[i] ~ Normal(y[i - 1], 1) }"])
def test_a_start_that_is_neither_drawn_nor_read(loop):
    assert refusal(f"data y: real[N]; for i in {loop}", y=Y) == "undefined-element"


@pytest.mark.parametrize(
    "rest",
    [
        "data skip: int = 1; for i in range(skip, N) { y[i] ~ Normal(1.2, 1) }",
        "data first = y[0]; for i in range(1, N) { y[i] ~ Normal(first, 1) }",
        "level = y[0]; y[1:] ~ Normal(level, 1)",
    ],
)
def test_a_start_that_is_left_out_on_purpose(rest):
    model = ppl.parse(f"data y: real[N]; {rest}").given(y=Y)
    assert model.log_joint({}) == pytest.approx(stats.norm.logpdf(Y[1:], 1.2).sum())


@pytest.mark.parametrize("before", [0, None])
def test_each_row_may_start_where_the_data_say(before):
    text = """
        data y: int[Bird, Year]; data first: int[Bird]; p ~ Beta(1, 1)
        for i in Bird { for t in range(first[i] + 1, Year) { y[i, t] ~ Bernoulli(p) } }
    """
    model = ppl.parse(text).given(y=[[before, 1, 1], [1, 0, 1], [before, before, 1]], first=[1, 0, 2])
    assert model.fit(seed=1).mean("p") == pytest.approx(3 / 5, abs=0.02)


@pytest.mark.parametrize(
    "rest",
    [
        "l[0] ~ Normal(0, 1); for t in range(1, Age) { l[t] ~ Normal(l[t - 1], 1) }; y ~ Normal(l, 1)",
        "for t in range(1, Age) { y[t] ~ Normal(y[t - 1], 1) }",
        "y[1:] ~ Normal(y[:Age - 1], 1)",
        "step[Age] ~ Normal(0, 1); y ~ Normal(cumsum(step), 1)",
        "y ~ Normal([1, 5, 9], 1)",
        "y ~ Normal(cumsum(ones(3)), 1)",
        "m = [1, 5, 9]; for a in Age { y[a] ~ Normal(m[a], 1) }",
        "m ~ Normal([1, 5, 9], 1); e = m[age]",
        "m ~ Ordered(Normal(zeros(3), 1)); y ~ Normal(m, 1)",
        "age ~ Categorical([0.1, 0.2, 0.7])",
        "simulator s() { e ~ Normal(0, 1); return [e, 2, 3] }; y ~ s()",
        "simulator s(n) { var x = 0.0; for t in n { e ~ Normal(x, 1); x = e; o[t] = x }; return o }; y ~ s(Age)",
    ],
)
def test_alphabetical_labels_have_no_order_until_one_is_declared(rest):
    assert refusal(BY_AGE + rest, **AGES) == "unordered-labels"
    ppl.parse('dim Age = ["child", "adult", "old"]\n' + BY_AGE + rest).given(**AGES)
    ppl.parse(BY_AGE + rest).given(**AGES | {"age": ["w8", "w9", "w10"]})


@pytest.mark.parametrize(
    "rest",
    [
        "m ~ Normal(zeros(3), [2, 2, 2]); y ~ Normal(m, 1); e = m[age]",
        "p ~ Dirichlet(ones(3)); age ~ Categorical(p)",
        "R ~ LKJ(3, 2); y ~ MvNormal(zeros(Age), R)",
        "m[0] = 0; for a in range(1, Age) { m[a] ~ Normal(0, 1) }; y ~ Normal(m, 1)",
        "simulator s(n) { var all = 0.0; for a in n { o[a] ~ Normal(0, 1); all = all + o[a] }; return o }; y ~ s(Age)",
    ],
)
def test_what_needs_no_order(rest):
    assert ppl.parse(BY_AGE + rest).given(**AGES).variables["y"].dimensions == ("Age",)


def test_an_empty_cell_among_values_censored_by_flags():
    text = "data t: real[N]; data c: bool[N]; r ~ Gamma(1, 1); t ~ Censored(Exponential(r), right=c)"
    fit = ppl.parse(text).given(t=[1, 2, 0.5, None, 4], c=[0, 1, 0, 0, 1]).fit(seed=1)
    assert fit.mean("r") == pytest.approx(3 / 8.5, rel=0.06)
    assert np.median(fit["t"][..., 3]) == pytest.approx(stats.lomax(3, scale=8.5).median(), rel=0.12)


SAMPLE = """
    data y: real[N]; a ~ Normal(0, 1)
    simulator s(a) { e ~ Normal(a, 1); return e }
    fn ends(x) { return [min(x), max(x)] }
"""


def test_a_summary_of_single_values_sees_the_whole_sample():
    simulator = ppl.parse(SAMPLE + "y[N] ~ s(a) with summary=ends").given(y=Y).simulator()
    np.testing.assert_array_equal(simulator.observed, [0.3, 2.2])
    features = simulator.simulate(np.zeros((4000, 1)), 1, np.arange(4000))
    np.testing.assert_allclose(features.mean(axis=0), [-1.0294, 1.0294], atol=0.04)  # the extremes of four normals


@pytest.mark.parametrize(("distance", "reduced"), [("euclidean", [0] * 4), ("manhattan", [4]), ("wasserstein", [4])])
def test_so_does_a_distance_even_of_data_that_are_all_zero(distance, reduced):
    simulator = ppl.parse(SAMPLE + f"y[N] ~ s(a) with distance={distance}").given(y=[0.0] * 4).simulator()
    np.testing.assert_array_equal(simulator.reduced, reduced)
