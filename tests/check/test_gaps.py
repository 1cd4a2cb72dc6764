"""Labels from the data that a recurrence would take to be consecutive, and other habits of long tables."""

import pandas as pd
import pytest

import ppl
from ppl.api.program import restore
from ppl.data.ordering import first_gap, is_sequence

HEAD = 'data y: real[Week] by "week"\ns ~ HalfNormal(1)\n'
TIMES = 'data w: real[Week] from "week" by "week"\n'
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
        HEAD + TIMES + "for t in range(1, Week) { y[t] ~ Normal(y[t - 1], s * (w[t] - w[t - 1])) }",
        HEAD + TIMES + "z[Week] ~ Normal(0, s * sqrt(concat([1], diff(w))))\ny ~ Normal(cumsum(z), 1)",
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
        (list(pd.bdate_range("2024-01-01", periods=30, freq="C", weekmask="Sun Mon Tue Wed Thu").date), None),
        (list(pd.date_range("2024-01-01", periods=30).delete(9).date), 8),
        (list(pd.date_range("2024-02-01", periods=40).strftime("%Y%m%d")), None),
        ([20240130, 20240131, 20240201, 20240203], 2),
        ([202311, 202312, 202401, 202402], None),
        ([202310, 202311, 202401, 202402], 1),
        ([202052, 202053, 202101, 202102, 202104], 3),
        ([20233, 20234, 20241, 20242], None),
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


DECAY = "fn f(t, x, s) { return -s * x }\n"
BIRTHS = "fn r(x, s) { return [s] }\n"
CLOCKS = {
    "gillespie": BIRTHS + "x ~ gillespie(r, [[1]], [0], 0, [t for t in Week], s)\ny ~ Normal(x[:, 0], 1)",
    "simulated": BIRTHS
    + """simulator born(s, n) {
          x ~ gillespie(r, [[1]], [0], 0, [t for t in range(n + 1)], s)
          return diff(x[:, 0]) * 0.5
        }
        y ~ born(s, Week)""",
    "trend": "for t in Week { y[t] ~ Normal(s * t, 1) }",
    "ode": DECAY + "y ~ Normal(ode(f, 1.0, 0, [t for t in Week], s), 1)",
    "incidence": DECAY + "x = ode(f, [1, 2], 0, [t for t in range(Week + 1)], s)\ny ~ Normal(diff(x[:, 0]), 1)",
    "by step": DECAY + "x = ode(f, [1, 2], 0, [7 * t for t in range(Week + 1)], s)\n"
    "for t in Week { y[t] ~ Normal(x[t, 1] - x[t + 1, 1], 1) }",
}


@pytest.mark.parametrize("body", CLOCKS.values(), ids=CLOCKS)
def test_a_position_may_not_stand_for_the_time_where_weeks_are_missing(body):
    test_a_step_over_missing_weeks_is_refused_and_the_cure_keeps_them(body)


@pytest.mark.parametrize(
    "body",
    [
        DECAY + "y ~ Normal(ode(f, 1.0, 0, [1, 2, 5, 6], s), 1)",
        DECAY + "x = ode(f, ones(Week), 0, [1, 2, 3, 4], s)\ny ~ Normal(x[3], 1)",
        DECAY + "for w in Week { x = ode(f, 1.0, 0, [1, 2, 3, 4], s * (w == 0)); y[w] ~ Normal(sum(x), 1) }",
        BIRTHS + "x ~ gillespie(r, [[1]], [0], 0, [1, 2, 5, 6], s)\ny ~ Normal(x[:, 0], 1)",
        "z[Week] ~ Normal(0, s)\ny ~ Normal(cholesky(eye(Week) * s + 1) @ z, 1)",
    ],
)
def test_gaps_stand_where_the_position_is_no_time(body):
    assert ppl.parse(HEAD + body).given(TABLE).variables["y"].shape == (4,)


@pytest.mark.parametrize("spelling", ["2024-01-{:02}", "1/{}/2024", "{:02}/01/24"])
def test_rows_with_the_newest_first_are_not_stepped_along(spelling, tmp_path):
    walk = "data y: real[Week]\ns ~ HalfNormal(1)\n" + STEPS["recurrence"]
    rows = [f"{spelling.format(day)},x,{day}\n" for day in range(1, 15)]
    (path := tmp_path / "prices.csv").write_text("".join(["Date,Note,y\n", *rows]))
    ppl.parse(walk).given(path)
    path.write_text("".join(["Date,Note,y\n", *rows[::-1]]))
    ppl.parse("data y: real[Week]\ns ~ HalfNormal(1)\ny ~ Normal(0, s)").given(path)
    with pytest.raises(ppl.Error, match=r"`Date` in .* runs from newest to oldest"):
        ppl.parse(walk).given(path)
    cured = ppl.parse(walk.replace("real[Week]", 'real[Week] by "Date"'))
    order = "mdy" if spelling.startswith("1/") else "dmy"
    assert cured.given(f"{path}#dates={order}").given_values["y"].tolist() == list(range(1, 15))


def test_an_index_with_the_newest_first_is_not_stepped_along_unless_it_is_listed():
    walk = ppl.parse("data y: real[Week]\ns ~ HalfNormal(1)\n" + STEPS["recurrence"])
    series = pd.Series(range(10), pd.date_range("2024-01-01", periods=10))[::-1]
    with pytest.raises(ppl.Error, match="newest to oldest"):
        walk.given(y=series)
    assert walk.given(y=series.sort_index()).given_values["y"][0] == 0
    assert walk.given(y=series, Week=list(series.index)).given_values["y"][0] == 9


ROWS = "data y: real[Week]\ns ~ HalfNormal(1)\n"
DAYS = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=10), "y": 0.5})


@pytest.mark.parametrize("body", [STEPS["recurrence"], CLOCKS["trend"]])
@pytest.mark.parametrize("keys", [["subject", "day"], ["day", "subject"]])
def test_a_long_panel_may_not_have_the_newest_first_unless_that_is_declared(body, keys):
    panel = pd.concat([DAYS.assign(subject=each) for each in "abc"])
    ppl.parse(ROWS + body).given(panel.sort_values(keys, ignore_index=True))
    backwards = panel.sort_values(keys, ascending=False, ignore_index=True)
    with pytest.raises(ppl.Error, match="newest to oldest") as caught:
        ppl.parse(ROWS + body).given(backwards)
    assert "by " not in caught.value.hint
    assert "`dim Week = 30`" in caught.value.hint
    ppl.parse("dim Week = 30\n" + ROWS + body).given(backwards)


def test_dates_that_fall_beside_those_that_rise_are_not_the_time():
    model = ppl.parse(ROWS + STEPS["recurrence"]).given(DAYS.assign(born=DAYS.day.to_numpy()[::-1]))
    assert model.variables["y"].shape == (10,)


def test_accents_tell_towns_apart_unless_they_split_the_rows_of_one():
    program, towns = ppl.parse("data town: Town[Row]"), ["Habo", "Håbo", *"stuvwxyz"]
    assert program.given(town=towns * 2).dataset.dimensions["Town"].size == 10
    with pytest.raises(ppl.Error, match="nearly the label"):
        program.given(town=towns + towns[2:])


def test_a_saved_model_is_restored_whatever_its_gaps():
    dataset = ppl.parse(HEAD + "y ~ Normal(0, s)").given(TABLE).dataset
    assert restore({"old.pml": HEAD + CLOCKS["trend"]}, dataset).variables["y"].shape == (4,)
