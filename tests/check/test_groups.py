"""`ode` by the groups of a long table, against the closed form of absorption into one compartment."""

import numpy as np
import pytest

import ppl

TEXT = """
    data patient: Patient[N]
    data time: real[N]
    data level: real[N]
    data dose: real[Patient] by "patient"
    fn slope(t, x, ka, ke) { return [-ka * x[0], ka * x[0] - ke * x[1]] }
    ka ~ LogNormal(0, 0.2)
    ke[Patient] ~ LogNormal(-2, 0.2)
    x = ode(slope, [dose, 0], 0, time, ka, ke, by=patient)
    level ~ Normal(x[:, 1], 1)
"""
WHO, TIME = np.array([1, 0, 2, 1, 0, 1, 1]), np.array([8, 3, 1, 0.5, 1, 8, 0])
DOSE = np.array([10, 20, 30.0])


def exact(ka, ke, dose, time):
    return dose * ka / (ka - ke) * (np.exp(-ke * time) - np.exp(-ka * time))


LEVEL = exact(1, 0.15, DOSE[WHO], TIME)
TABLE = {"patient": np.array(["a", "b", "c"])[WHO], "time": TIME, "level": LEVEL, "dose": DOSE[WHO]}


@pytest.mark.parametrize("target", ["native", "numpy"])
def test_unsorted_rows_in_unequal_groups_have_the_density_and_gradient_of_the_closed_form(target):
    closed = "dose[patient] * ka / (ka - ke[patient]) * (exp(-ke[patient] * time) - exp(-ka * time))"
    solved, truth = (ppl.parse(each).given(TABLE) for each in (TEXT, TEXT.replace("x[:, 1]", closed)))
    at = {"ka": 1.3, "ke": [0.1, 0.2, 0.3]}
    assert solved.log_joint(at, target=target) == pytest.approx(truth.log_joint(at), rel=1e-5)
    for name, slope in solved.gradient(at, target=target).items():
        assert slope == pytest.approx(truth.gradient(at)[name], rel=1e-4)


def test_a_list_of_arguments_may_mix_a_groups_own_values_with_the_shared():
    text = TEXT.replace("x, ka, ke) {", "x, k) { ka = k[0]; ke = k[1];").replace("ka, ke, by", "[ka, ke], by")
    drawn = ppl.parse(text).given(TABLE).simulate(seed=1)
    assert drawn["x"][0, :, 1] == pytest.approx(exact(drawn["ka"], drawn["ke"][0, WHO], DOSE[WHO], TIME), rel=1e-4)


def test_new_rows_and_patients_are_predicted():
    fit = ppl.parse(TEXT).given(TABLE).fit("laplace", draws=20, seed=1)
    time, dose = np.array([2, 9, 0.7, 1]), np.array([20, 5, 20, 5])
    new = fit.predict({"patient": ["b", "d", "b", "d"], "time": time, "dose": dose}, draws=20, seed=1)
    ke = np.stack([fit["ke"][..., 1], new["ke"][..., -1]] * 2, axis=-1)
    assert new["x"][..., 1] == pytest.approx(exact(fit["ka"][..., None], ke, dose, time), rel=1e-4)


def test_a_change_cannot_start_among_sorted_rows():
    table = {name: values[WHO == 1] for name, values in TABLE.items()}
    fit = ppl.parse(TEXT).given(table).fit("map", seed=1)
    with pytest.raises(ppl.Error, match="cannot start part of the way"):
        fit.predict({"patient": ["b"], "time": [2]}, change={"ka": 2})


def test_a_group_may_have_no_rows_and_a_start_of_its_own():
    drawn = (
        ppl.parse("""
            dim Group = ["a", "b", "c"]
            data group: Group[N] = ["c", "a", "c"]
            data time: real[N] = [4, 3, 2]
            fn slope(t, x) { return -x }
            begin[Group] ~ Uniform(0, 1)
            x = ode(slope, 1, begin, time, by=group)
        """)
        .given()
        .simulate(2, seed=1)
    )
    assert drawn["x"] == pytest.approx(np.exp(drawn["begin"][:, [2, 0, 2]] - [4, 3, 2]), rel=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("ka, ke, by", "ka, ke[patient], by", "needs one for each `Patient`"),
        ("by=patient", "by=time", "must be a label column"),
        ("0, time,", "0, time * ka,", "`times` must be known"),
        ("0, time,", '0, time[patient == "a"],', "by=patient"),
        ("0, time,", "1, time,", "from `t0`"),
    ],
)
def test_errors(old, new, words):
    with pytest.raises(ppl.Error, match=words):
        ppl.parse(TEXT.replace(old, new)).given(TABLE)
