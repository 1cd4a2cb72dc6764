"""A prediction says which new row each of its figures is for."""

import pytest

import ppl


def test_the_table_has_the_inputs_of_the_new_rows():
    program = ppl.parse("""data home: Team[Match]; data rest: real[Match]; data goals: real[Match]
        attack[Team] ~ Normal(0, 1)
        goals ~ Normal(attack[home] + rest, 1)""")
    fit = program.given(home=["b", "a", "b"], rest=[1, 2, 3], goals=[0, 1, 2]).fit(seed=1)
    prediction = fit.predict(home=["b", "c", "a"], rest=[0.5, 20, 4], seed=1, draws=200)
    assert ["goals[1]", "c", "20"] in [line.split()[:3] for line in repr(prediction).splitlines()]
    frame = prediction.to_frame()
    goals = frame[frame["variable"] == "goals"]
    assert goals[["home", "rest"]].to_numpy().tolist() == [["b", 0.5], ["c", 20], ["a", 4]]
    assert goals["mean"].argmax() == 1


def test_values_with_no_labels_are_not_taken_for_new_groups():
    program = ppl.parse("""data arm: Arm[Arm]; data visitors: int[Arm]; data sales: int[Arm]
        rate[Arm] ~ Beta(1, 1)
        sales ~ Binomial(visitors, rate)""")
    fit = program.given([{"arm": "A", "visitors": 998, "sales": 99}, {"arm": "B", "visitors": 998, "sales": 199}]).fit(
        seed=1
    )
    with pytest.raises(ppl.Error, match="nothing says whether"):
        fit.predict(visitors=[100, 100])
    assert fit.predict(visitors={"A": 100, "B": 100}, seed=1).mean("sales") == pytest.approx([10, 20], abs=0.3)


def test_a_new_patient_needs_no_flag_unless_a_time_is_given():
    program = ppl.parse("""data time: real[N]; data event: bool[N]; data risk: real[N]
        rate ~ Gamma(20, 20)
        time ~ Censored(Exponential(rate * risk), right=not event)""")
    fit = program.given(time=[1, 2, 3], event=[False, True, True], risk=[1, 1, 1]).fit(seed=1)
    assert fit.predict(risk=[2], seed=1).mean("time") == pytest.approx([26 / 21 / 2], abs=0.04)
    with pytest.raises(ppl.Error, match="need `event`"):
        fit.log_predictive(risk=[2], time=[1])


def test_a_fit_and_its_predictions_give_probabilities_by_label():
    program = ppl.parse("""dim Kind = ["spam", "mail", "never"]; data kind: Kind[N]; data odds: real[N]
        for n in N { kind[n] ~ Categorical([odds[n] / (1 + odds[n]), 1 / (1 + odds[n]), 0]) }""")
    fit = program.given(kind=["mail", None], odds=[1, 3]).fit(seed=1)
    prediction = fit.predict(odds=[3], seed=1)
    for result in fit, prediction:
        last = {label: shares[-1] for label, shares in result.probabilities("kind").items()}
        assert last == pytest.approx({"spam": 0.75, "mail": 0.25, "never": 0}, abs=0.04)
    assert "kind[0] (odds 3): spam 0.7" in repr(prediction)


def test_replicates_have_their_inputs_and_new_rows_say_how_to_get_a_total():
    program = ppl.parse("""data rest: real[Match]; data goals: real[Match]
        attack ~ Normal(0, 1)
        goals ~ Normal(attack + rest, 1)
        season = sum(goals)""")
    fit = program.given(rest=[1, 2, 3], goals=[1, 2, 3]).fit(seed=1)
    assert ["goals[1]", "2"] in [line.split()[:2] for line in repr(fit.predict(seed=1, draws=200)).splitlines()]
    [note] = fit.predict(rest=[10], seed=1, draws=200).notes
    assert "`season`" in note and "`Match=4`" in note
    assert fit.predict(rest=[10], Match=4, seed=1).mean("season") == pytest.approx(16, abs=0.1)


def test_a_single_value_spreads_over_the_new_rows_or_their_groups():
    program = ppl.parse("""data who: Subject[Row]; data time: real[Row]; data y: real[Row]
        data dose: real[Subject] by "who"
        b ~ Normal(0, 1)
        y ~ Normal(dose[who] * time + b, 0.001)""")
    fit = program.given(who=["a", "b"], time=[1, 2], dose={"a": 1, "b": 2}, y=[1, 4]).fit(seed=1)
    assert fit.predict(who="c", time=[1, 3], dose=300).mean("y") == pytest.approx([300, 900], abs=0.01)
    assert fit.predict([{"who": "c"}, {"who": "d"}], time=2, dose=5).mean("y") == pytest.approx([10, 10], abs=0.01)
    assert fit.predict(who=["a", "b"], time=3).mean("y") == pytest.approx([3, 6], abs=0.01)
    with pytest.raises(ppl.Error):
        fit.predict(dose=300)
