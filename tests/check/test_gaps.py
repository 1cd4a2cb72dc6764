"""Labels from the data that a recurrence would take to be consecutive, and other habits of long tables."""

import pytest

import ppl
from ppl.data.ordering import first_gap, is_sequence

HEAD = 'data y: real[Week] by "week"\ns ~ HalfNormal(1)\n'
STEPS = {
    "recurrence": "for t in range(1, Week) { y[t] ~ Normal(y[t - 1], s) }",
    "state": "x[0] = 0\nfor t in Week { x[t + 1] = x[t] + s; y[t] ~ Normal(x[t], 1) }",
    "cumsum": "z[Week] ~ Normal(0, s)\ny ~ Normal(cumsum(z), 1)",
    "simulator": """simulator walk(s, n) { x[0] = 0; for t in range(n) { x[t + 1] ~ Normal(x[t], s) }; return x[1:] }
        y ~ walk(s, Week)""",
    "var": """simulator walk(s, n) { var x = 0.0; for t in range(n) { x = x + s; out[t] ~ Normal(x, 1) }; return out }
        y ~ walk(s, Week)""",
}
TABLE = [{"week": week, "y": 0.5} for week in (1, 2, 5, 6)]


@pytest.mark.parametrize("body", STEPS.values(), ids=STEPS)
def test_a_step_over_missing_weeks_is_refused_and_the_cure_keeps_them(body):
    with pytest.raises(ppl.Error, match="skip from 2 to 5") as caught:
        ppl.parse(HEAD + body).given(TABLE)
    assert "`dim Week = range(1, 7)`" in caught.value.hint
    assert ppl.parse("dim Week = range(1, 7)\n" + HEAD + body).given(TABLE).variables["y"].shape == (6,)


@pytest.mark.parametrize(
    "program",
    [
        HEAD + "y ~ Normal(0, s)",
        HEAD + "w = labels(Week)\nfor t in range(1, Week) { y[t] ~ Normal(y[t - 1], s * (w[t] - w[t - 1])) }",
        "dim Week = [1, 2, 5, 6]\n" + HEAD + STEPS["recurrence"],
    ],
)
def test_gaps_stand_where_nothing_steps_or_the_model_knows_of_them(program):
    assert ppl.parse(program).given(TABLE).variables["y"].shape == (4,)


@pytest.mark.parametrize(
    ("labels", "gap"),
    [
        ([1990, 1995, 2000], None),
        ([1990, 1995, 2005], 1),
        ([0.1, 0.2, 0.3, 0.5], 2),
        ([0.3, 1.7, 2.2], None),
        (["w1", "w2", "w4"], 1),
        (["2024-01-01", "2024-01-08", "2024-01-22"], 1),
        (["2024-01-31", "2024-02-29", "2024-03-31"], None),
        (["2023-01-01", "2023-02-01", "2023-03-01", "2023-05-01"], 2),
        ([f"2024-01-{day:02}" for day in (3, 4, 5, 8, 9, 11)], None),  # working days, with a holiday
        ([f"2024-01-{day:02}" for day in (3, 4, 5, 6, 9, 10)], 3),
        ([7], None),
        ([], None),
    ],
)
def test_first_gap(labels, gap):
    assert first_gap(labels) == gap


def test_age_bands_with_an_open_end_are_in_order():
    assert is_sequence(["0-17", "18-64", "65+"])
    assert not is_sequence(["0-17", "18-64", "20+"])


def test_a_long_table_may_repeat_an_input_but_not_an_observation():
    rows = [{"patient": patient, "dose": dose} for patient, dose in (("b", 200), ("a", 100), ("b", 200))]
    program = 'data dose: real[Patient] by "patient"\n'
    assert ppl.parse(program).given(rows).dataset.arrays["dose"].tolist() == [100, 200]
    with pytest.raises(ppl.Error, match="key `a` of `dose` is repeated"):
        ppl.parse(program).given([*rows, {"patient": "a", "dose": 150}])
    with pytest.raises(ppl.Error, match="is repeated"):
        ppl.parse(program + "dose ~ Normal(0, 1)").given(rows)
