"""pandas and Polars frames, and an index as a key."""

from datetime import date
from math import nan

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from tests.data.reading import lists, read, refusal

HOMES = {"county": ["b", "a", "b"], "y": [1, 2, 3]}
COUNTIES = pd.DataFrame({"county": ["b", "a"], "u": [20, 10]})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_both_libraries(frame):
    table = frame({"Day": [date(2024, 2, 1), date(2023, 1, 1)], "y": [1, None], "ok": [True, None], "a": [3, 4]})
    dataset = read("day: Day[N]; ~y: int[N]; ~ok: bool[N]; x: real[N, D]", table, x=table[["a"]])
    assert dataset.dimensions["Day"].labels == ("2023-01-01", "2024-02-01")
    assert dataset.dimensions["D"].labels == ("a",)
    assert_array_equal([dataset.arrays[name] for name in ("day", "y", "ok")], [[1, 0], [1, nan], [1, nan]])
    assert_array_equal(dataset.arrays["x"], [[3], [4]])
    refusal("missing-value", ["row 1", "`y`", "data frame 1"], "y: real[N]", table)


@pytest.mark.parametrize("by", ["", ' by "county"'])
def test_a_labelled_index_is_a_key(by):
    text, indexed = f"county: County[Home]; y: real[Home]; u: real[County]{by}", COUNTIES.set_index("county")
    assert lists(text, HOMES, indexed)["u"] == [10, 20]
    assert lists(text, HOMES, indexed["u"])["u"] == [10, 20]
    assert lists(text, HOMES, u=indexed["u"])["u"] == [10, 20]
    assert lists(text, HOMES, u=indexed)["u"] == [10, 20]
    assert lists(text, HOMES, u=pd.Series({"b": 20, "a": 10}))["u"] == [10, 20]


def test_row_numbers_are_no_key():
    refusal("unlabelled-data", [], "county: County[Home]; y: real[Home]; u: real[County]", HOMES, COUNTIES)
    assert lists("y: real[N]", pd.DataFrame(HOMES).iloc[[2, 0]]) == {"y": [3, 1]}


def test_unnamed_integers_are_a_key_when_they_are_the_labels():
    assert lists("g: G[N]; u: real[G]", g=[1, 2], u=pd.Series({2: 20, 1: 10}))["u"] == [10, 20]


def test_series_over_one_dimension_align():
    found = lists("x: real[N]; y: real[N]", x=pd.Series({"b": 1, "a": 2}), y=pd.Series({"a": 3, "b": 4}))
    assert found == {"x": [1, 2], "y": [4, 3], "N": ["b", "a"]}


def test_one_index_in_two_orders_is_refused():
    text, x, y = "x: real[N]; y: real[N]", pd.Series([1, 2, 3], index=[2, 0, 1]), pd.Series([2, 3, 1])
    refusal("ambiguous-data", ["`x`", "`y`", "sort_index"], text, x=x, y=y)
    refusal("ambiguous-data", ["another order"], text, x.to_frame("x"), y.to_frame("y"))
    assert lists(text, x=x.sort_index(), y=y) == {"x": [2, 3, 1], "y": [2, 3, 1]}
    assert lists(text, x=y[:-1], y=y[1:]) == {"x": [2, 3], "y": [3, 1]}


def test_an_index_with_repeats_is_just_a_column():
    found = lists("county: County[N]; y: real[N]", pd.DataFrame(HOMES).set_index("county"))
    assert found == {"county": [1, 0, 1], "y": [1, 2, 3], "County": ["a", "b"]}


@pytest.mark.parametrize(
    ("index", "labels"),
    [
        (pd.date_range("2024-01-01", periods=2), ["2024-01-01", "2024-01-02"]),
        (pd.period_range("2024-01", periods=2, freq="M"), ["2024-01", "2024-02"]),
    ],
)
def test_an_index_of_times_labels_its_dimension(index, labels):
    assert lists("y: real[T]", pd.DataFrame({"y": [1, 2]}, index=index)) == {"y": [1, 2], "T": labels}


def test_two_levels_fold_into_two_axes():
    series = pd.Series({(2, "a"): 1, (1, "b"): 2, (1, "a"): 3, (2, "b"): 4})
    assert lists("n: int[W, A]", n=series) == {"n": [[3, 2], [1, 4]], "W": [1, 2], "A": ["a", "b"]}
    assert lists("n: int[N]", n=series) == {"n": [1, 2, 3, 4]}


def test_nullable_and_categorical_columns():
    table = pd.DataFrame({"y": pd.array([True, None], "boolean"), "g": pd.Categorical(["b", "a"])})
    arrays = read("~y: bool[N]; g: G[N]", table).arrays
    assert_array_equal([arrays["y"], arrays["g"]], [[1, nan], [1, 0]])


@pytest.mark.parametrize("frame", [pl.LazyFrame, pa.table, pa.record_batch])
def test_lazy_and_arrow_frames(frame):
    found = lists("county: County[N]; y: real[N]; x: real[N, D]", frame(HOMES), x=frame({"a": [4, 5, 6]}))
    assert found == {"county": [1, 0, 1], "y": [1, 2, 3], "x": [[4], [5], [6]], "County": ["a", "b"], "D": ["a"]}
    assert lists("g: G[N]", g=pa.array(["b", "a"]))["g"] == [1, 0]


def test_series_side_by_side_must_have_the_same_rows():
    series = {"a": pd.Series({"p": 1, "q": 2}), "b": pd.Series({"q": 4, "p": 3})}
    refusal("data-shape", ["`b`", "order"], 'x: real[N, D] from ["a", "b"]', series)
