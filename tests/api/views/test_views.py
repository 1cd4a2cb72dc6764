"""What a model refuses, and what it says when it does."""

import pytest

import ppl

SIMULATED = "data y: real[N]\nsimulator s(m) {\n x ~ Normal(m * ones(3), 1)\n return x\n}\nmu ~ Normal(0, 1)\ny ~ s(mu)"


def test_a_view_that_would_ignore_the_data_is_refused():
    with pytest.raises(ppl.ModelError, match=r"has no density: `y` comes from a simulator.*no-method"):
        ppl.parse(SIMULATED).given(y=[3.0, 3.0, 3.0]).density()
    with pytest.raises(ppl.ModelError, match="has no simulator: no data are observed"):
        ppl.parse("x ~ Normal(0, 1)").given().simulator()


@pytest.mark.parametrize(("distance", "applies"), [("", True), ("euclidean", True), ("manhattan", False)])
def test_synthetic_applies_unless_the_data_are_reduced_to_a_distance(distance, applies):
    model = ppl.parse(SIMULATED + f" with distance={distance}" * bool(distance)).given(y=[0.0, 0.0, 0.0])
    assert (model.methods()["synthetic"] is None, model.methods()["abc"]) == (applies, None)
    if not applies:
        with pytest.raises(ppl.OptionError, match=r"(?s)reduces `y` to a distance.*use .*`abc`"):
            model.fit("synthetic")


@pytest.mark.parametrize("target", ["native", "numpy"])
@pytest.mark.parametrize(("sign", "law"), [(1, "Uniform(0, a)"), (-1, "Uniform(-a, 0)")])
def test_a_failed_start_blames_the_row_that_no_start_can_reach(target, sign, law):
    y = [sign * each for each in (1.2, 0.3, 2.2, 1.4)]
    model = ppl.parse(f"data y: real[N]; a ~ Uniform(0, 2); y ~ {law}").given(y=y)
    with pytest.raises(ppl.ModelError, match=r"no valid start was found: `y\[2\]` is -?2.2.*one of the starts"):
        model.fit(seed=1, target=target)


def test_a_problem_names_an_element_as_the_summary_does():
    model = ppl.parse('dim G = ["a,b", "c"]; dim K = 2; x[G, K] ~ Normal(0, 1)').given()
    assert [model.density().coordinate(at).element for at in range(4)] == list(model.fit(seed=1).summary())


def test_an_argument_that_is_invalid_at_every_start_names_its_row():
    text = "data t: real[N] = [1, 0, 2]\ndata y: real[N] = [1, 1, 1]\nk ~ HalfNormal(1)\ny ~ LogNormal(log(k * t), 1)"
    with pytest.raises(ppl.ModelError, match=r"must be finite, but is -inf for `y\[1\]`"):
        ppl.parse(text).given().fit("nuts", seed=1)
