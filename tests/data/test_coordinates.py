"""xarray objects line up by the names of their axes and by their coordinates."""

from math import nan

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from tests.data.reading import lists, read, refusal

COUNTS = xr.DataArray([[1, 2], [3, 4]], {"week": [9, 10], "age": ["old", "kid"]}, name="n")
EXPECTED = {"n": [[1, 2], [3, 4]], "Week": [9, 10], "Age": ["old", "kid"]}


@pytest.mark.parametrize("counts", [COUNTS, COUNTS.T, COUNTS.T.rename(age="group")])
def test_axes_go_by_name_and_coordinates_become_labels(counts):
    text = "n: int[Week, Age]"
    assert lists(text, counts) == lists(text, counts.to_dataset()) == lists(text, n=counts) == EXPECTED


def test_axes_with_other_names_need_by():
    counts = COUNTS.T.rename(week="t", age="a")
    refusal("unlabelled-data", ['by "a", "t"'], "n: int[Week, Age]", counts)
    assert lists('n: int[Week, Age] by "t", "a"', counts) == EXPECTED


def test_axes_that_nobody_named_or_over_one_dimension_keep_their_order():
    assert lists("n: int[A, B]", n=xr.DataArray([[1, 2]])) == {"n": [[1, 2]]}
    flows = xr.DataArray([[1, 2], [3, 4]], {"origin": ["b", "a"], "city": ["a", "b"]})
    assert lists("n: int[City, City]", n=flows) == {"n": [[2, 1], [4, 3]], "City": ["b", "a"]}


def test_every_axis_goes_to_its_labels():
    found = lists("n: int[Week, Age]; m: int[Week, Age]", COUNTS, m=COUNTS[::-1, ::-1].T)
    assert found["m"] == found["n"]
    assert lists('dim Age = ["kid", "old"]; n: int[Week, Age]', COUNTS)["n"] == [[2, 1], [4, 3]]
    assert lists("age: Age[N]; n: int[Week, Age]", COUNTS.copy(), {"x": 0}, age=["old"])["n"] == [[2, 1], [4, 3]]
    stacked = lists('x: int[Age, 2] from ["a", "b"]', {"a": COUNTS[0], "b": COUNTS[1, ::-1]})
    assert stacked["x"] == [[1, 3], [2, 4]]


def test_a_label_that_is_absent_is_missing_and_a_strange_one_is_refused():
    text = 'dim Age = ["kid", "teen", "old"]; {}n: int[Week, Age]'
    assert_array_equal(read(text.format("~"), COUNTS).arrays["n"], [[2, nan, 1], [4, nan, 3]])
    refusal("missing-value", ["teen"], text.format(""), COUNTS)
    refusal("unknown-label", ["old"], 'dim Age = ["kid"]; n: int[Week, Age]', COUNTS)


def test_coordinates_of_a_dataset_are_data_too():
    homes = xr.Dataset(
        {"y": ("home", [1, 2, 3]), "u": ("county", [20, 10]), "v": ("place", [6, 5])},
        {"county": ["b", "a"], "lies_in": ("home", ["a", "b", "a"]), "name": ("place", ["b", "a"])},
    )
    found = lists('lies_in: County[N]; y: real[N]; u: real[County]; v: real[County] by "name"', homes)
    assert (found["lies_in"], found["u"], found["v"]) == ([0, 1, 0], [10, 20], [5, 6])
    refusal("data-shape", ["rows"], 'u: real[County] by "name"', homes)


def test_dates_label_their_axis():
    series = xr.DataArray([1, 2], {"time": np.array(["2024-01-01", "2024-01-02"], "M8[ns]")})
    assert lists("y: real[T]", y=series)["T"] == ["2024-01-01", "2024-01-02"]


def test_equal_lengths_are_not_enough():
    unrelated = xr.Dataset({"x": ("site", [1, 2]), "y": ("year", [3, 4])})
    refusal("unlabelled-data", ["`site`", "`year`"], "x: real[N]; y: real[N]", unrelated)
    refusal("unlabelled-data", ["which label"], "g: G[N]; x: real[G]", unrelated, g=["b", "a"])
