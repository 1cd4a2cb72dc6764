"""Declarations against mappings and keywords: types, dimensions, labels, joins and defaults."""

import sys
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from ppl.data.dataset import Dataset
from ppl.data.supply import Replay
from ppl.errors import DataError
from tests.data.reading import lists, read, refusal, run

HOMES = {"county": ["b", "a", "c", "b"], "y": [1, 2, 3, 4]}
COUNTIES = {"county": ["c", "a", "b"], "u": [30, 10, 20]}
JOIN = 'county: County[Home]; y: real[Home]; u: real[County] by "county"'
LONG = {"week": [10, 9, 10, 9], "age": ["old", "old", "kid", "kid"], "n": [1, 2, 3, 4]}
FOLD = 'n: int[Week, Age] by "week", "age"'
STACK = {"g_b": [1, 2], "g_a": [3, 4], "h_a": [5, 6], "h_b": [7, 8]}


@pytest.mark.parametrize(
    ("text", "data", "expected"),
    [
        ("x: real[N]", {"x": [1, inf], "junk": [[1], [2, object()]]}, {"x": [1, inf]}),
        ("x: bool[N]", {"x": [True, "no", "YES", 0, "1"]}, {"x": [1, 0, 1, 0, 1]}),
        ("x: int[N, 2]", {"x": [[1.0, True]]}, {"x": [[1, 1]]}),
        ("x: real[N]", {"x": []}, {"x": []}),
        ('x: real from "a b"', {"a b": 2, "x": 3}, {"x": 2}),
        ('x: real[N] from "a*"', {"a*": [2], "ab": [3]}, {"x": [2]}),
        ("size: int = 763", {}, {"size": 763}),
        ("size: int = 763", {"size": 5}, {"size": 5}),
        ("k: int = 1; beta1: real = 2", {"K": 5, "beta2": 3}, {"k": 1, "beta1": 2}),
        ("size: int = 1; sizes: int", {"sizes": 5}, {"size": 1, "sizes": 5}),
        ("g: G[N]", {"g": [10, 9, 2.5, 10]}, {"g": [2, 1, 0, 2], "G": [2.5, 9, 10]}),
        ("g: G[N]", {"g": ["10", "9.0", " 9"]}, {"g": [1, 0, 0], "G": [9, 10]}),
        ("g: G[N]", {"g": ["none", "007", "7", "100"]}, {"g": [3, 0, 1, 2], "G": ["007", "7", "100", "none"]}),
        ('dim G = ["ZA", "NA"]; g: G[N]', {"g": ["NA", "ZA"]}, {"g": [1, 0], "G": ["ZA", "NA"]}),
        ('dim G = ["b", "a"]; up: G[G]', {"up": ["a", "a"]}, {"up": [1, 1], "G": ["b", "a"]}),
        ("g: G[N] = [1995, 1990]", {}, {"g": [1, 0], "G": [1990, 1995]}),
        ("a: T[M]; b: T[M]", {"a": ["z", "y"], "b": ["x", "z"]}, {"a": [2, 1], "b": [0, 2], "T": ["x", "y", "z"]}),
        ('dim G = ["lo", "2", "hi"]; g: G[N]', {"g": ["hi", 2]}, {"g": [2, 1], "G": ["lo", "2", "hi"]}),
        ('dim G = ["AA", "Aa"]; g: G[N]', {"g": ["Aa"]}, {"g": [1], "G": ["AA", "Aa"]}),
        ("dim G = 2; g: G[N]", {"g": ["b", "a"]}, {"g": [1, 0], "G": ["a", "b"]}),
        ("u: real[G]; g: G[N]", {"g": [2, 1, 2], "u": [5, 6]}, {"u": [5, 6], "g": [1, 0, 1], "G": [1, 2]}),
        ("u: real[G]; g: G[N]", {"g": ["a"], "u": {"b": 5, "a": 6}}, {"u": [6, 5], "g": [0], "G": ["a", "b"]}),
        ("n: int[A, B]", {"n": {(2, "a"): 1, (1, "a"): 3}}, {"n": [[3], [1]], "A": [1, 2], "B": ["a"]}),
        (FOLD, LONG, {"n": [[4, 2], [3, 1]], "Week": [9, 10], "Age": ["kid", "old"]}),
        ('x: real[N, D] from ["h_a", "g_b"]', STACK, {"x": [[5, 1], [6, 2]], "D": ["h_a", "g_b"]}),
        ('dim D = ["a", "b"]; x: real[N, D] from "g_*"', STACK, {"x": [[3, 1], [4, 2]], "D": ["a", "b"]}),
        (
            'g: real[N, D] from "g_*"; h: real[N, D] from "h_*"',
            STACK,
            {"g": [[1, 3], [2, 4]], "h": [[7, 5], [8, 6]], "D": ["g_b", "g_a"]},
        ),
        (
            'x: real[G, D] from "*" by "id"',
            {"id": ["q", "p"], "a": [1, 2], "b": [3, 4]},
            {"x": [[2, 4], [1, 3]], "G": ["p", "q"], "D": ["a", "b"]},
        ),
    ],
)
def test_reads(text, data, expected):
    assert lists(text, data) == expected


@pytest.mark.parametrize(
    ("code", "words", "text", "data"),
    [
        ("bad-value", ["k[1]", "2.5"], "k: int[N]", {"k": [1, 2.5]}),
        ("bad-value", ["inf"], "k: int", {"k": inf}),
        ("bad-value", ["9007199254740993"], "k: int", {"k": 2**53 + 1}),
        ("bad-value", ["k[0, 1]", "2"], "k: bool[N, 2]", {"k": [[1, 2]]}),
        ("bad-value", ["1_0"], "x: real[N]", {"x": ["1_0"]}),
        ("bad-value", ["1e999"], "x: real[N]", {"x": ["1e999"]}),
        ("bad-value", ["number"], "x: real[N]", {"x": [1j]}),
        ("bad-value", ["number"], "x: real", {"x": 10**400}),
        ("bad-value", ["number"], "x: real[N]", {"x": np.array([1], dtype="m8[ns]")}),
        ("bad-value", ["label"], "g: G[N]", {"g": ["a", ["b"]]}),
        ("bad-value", ["2.5", "size"], "dim K", {"K": 2.5}),
        ("missing-value", ["x[1]", "missing"], "x: real[N]", {"x": [1, nan]}),
        ("missing-value", ["g[1]"], "g: G[N]", {"g": ["1", "NA"]}),
        ("missing-value", ["`9`, `kid`"], FOLD, {name: column[:3] for name, column in LONG.items()}),
        ("missing-value", ["key"], '~u: real[G] by "g"', {"g": ["a", None], "u": [1, 2]}),
        ("data-shape", ["x", "y", "3", "4"], "x: real[N]; y: real[N]", {"x": [1, 2, 3], "y": [1, 2, 3, 4]}),
        ("data-shape", ["`N`", "5", "size 1"], "x: real[N]", {"x": [1], "N": 5}),
        ("data-shape", ["`K`", "2", "3"], "dim K = 3", {"K": 2}),
        ("data-shape", ["3", "2 labels"], "dim G = 3; g: G[N]", {"g": [1, 3]}),
        ("data-shape", ["single value"], "x: real", {"x": [1]}),
        ("data-shape", ["2", "3"], "x: real[3]", {"x": [1, 2]}),
        ("data-shape", ["rectangular"], "x: real[N, D]", {"x": [[1], [1, 2]]}),
        ("data-shape", ["one table"], 'u: real[G] by "g"', {"g": ["a"], "u": [1, 2]}),
        ("data-shape", ["limit"], FOLD, dict.fromkeys(LONG, np.arange(20_000))),
        ("data-not-given", ["height", "heigth"], "height: real[N]", {"heigth": [1]}),
        ("data-not-given", ["heigth", "N=10"], "~height: real[N]", {"heigth": [1]}),
        ("data-not-given", ["K=3"], "dim K", {"k": 3}),
        ("data-not-given", ["`q`"], 'x: real[N, D] from ["g_a", "q"]', STACK),
        ("data-not-given", ["countie", "`county`"], 'u: real[C] by "countie"', COUNTIES),
        ("repeated-key", ["`b`", "county[0]", "county[3]"], 'y: real[C] by "county"', HOMES),
        ("unknown-label", ["nort", "north"], 'dim G = ["north"]; g: G[N]', {"g": ["nort"]}),
        ("unknown-label", ["h_a"], 'dim D = ["g_a", "x"]; x: real[N, D] from ["h_a", "g_a"]', STACK),
        ("unlabelled-data", ['by "g"'], "g: G[N]; u: real[G]", {"g": ["b", "a"], "u": [1, 2]}),
        ("unlabelled-data", ['by "county"'], 'dim County = ["a", "b", "c"]; u: real[County]', COUNTIES),
        ("ambiguous-data", ["szie"], "size: int = 763", {"szie": 5}),
        ("ambiguous-data", ["Size"], "size: int = 763", {"Size": 5}),
        ("ambiguous-data", ["north.", "North", "dim G"], "a: G[N]; b: G[N]", {"a": ["North"], "b": ["north."]}),
        ("ambiguous-data", ["Geneve", "Genève", "dim G"], "g: G[N]", {"g": ["Genève", "Geneve"]}),
        ("bad-value", ["`<0.1`", "`Censored`"], "y: real[N]", {"y": [0.4, "<0.1"]}),
        ("data-not-given", ["`Won?`", 'from "its header"'], "won: bool[N]", [{"Won?": "yes"}]),
        ("ambiguous-data", ["g[1]", "`NA`", "dim G"], "~g: G[N]", {"g": ["low", "NA", "high"]}),
        ("ambiguous-data", ["g[1]", "#N/A"], 'u: real[G] by "g"', {"g": ["a", "#N/A"], "u": [1, 2]}),
        ("repeated-key", ["`a`", "data g: G[Row]"], "g: G[G]", {"g": ["a", "b", "a"]}),
        ("ambiguous-data", ["1.1", "1.10"], "g: G[N]", {"g": ["1.1", "1.10"]}),
    ],
)
def test_refuses(code, words, text, data):
    assert refusal(code, words, text, data).place is not None


def test_an_error_found_by_looking_ahead_points_at_its_own_declaration():
    error = refusal("data-shape", ["`b`"], "a: T[M]; b: T[M]", {"a": ["x"], "b": "y"})
    assert error.place.line == 2


def test_join_takes_each_column_from_the_table_of_its_dimension():
    expected = {"county": [1, 0, 2, 1], "y": [1, 2, 3, 4], "u": [10, 20, 30], "County": ["a", "b", "c"]}
    assert lists(JOIN, HOMES, COUNTIES) == lists(JOIN, COUNTIES, HOMES) == expected
    refusal("ambiguous-data", ["mapping 1", "mapping 2"], "county: County[Home]", HOMES, COUNTIES)


def test_codes_of_a_second_table_do_not_line_up_by_luck():
    homes, counties = {"g": [1, 2, 2], "y": [0, 0, 0]}, {"g": [2, 1], "u": [20, 10]}
    refusal("unlabelled-data", [], "g: G[N]; y: real[N]; u: real[G]", homes, counties)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(-3, 12), st.sampled_from("abc")), min_size=1, unique=True))
def test_folding_puts_every_row_at_its_labels_and_nothing_elsewhere(keys):
    weeks, ages = zip(*keys, strict=True)
    found = lists("~" + FOLD, {"week": weeks, "age": ages, "n": range(len(keys))})
    assert [found["n"][found["Week"].index(week)][found["Age"].index(age)] for week, age in keys] == [*range(len(keys))]
    assert np.isfinite(found["n"]).sum() == len(keys)


def test_empty_cells_of_observed_data_are_nan():
    assert_array_equal(read("~y: int[N]", y=[1, None, nan, "NA", ""]).arrays["y"], [1, nan, nan, nan, nan])
    assert_array_equal(read("~y: int[N]", y=np.ma.array([1, 2], mask=[0, 1])).arrays["y"], [1, nan])
    assert_array_equal(read('dim G = ["a"]; ~g: G[N]', g=["a", "NA", None]).arrays["g"], [0, nan, nan])


def test_absent_observed_data_is_sized_by_a_keyword_or_a_later_array():
    assert read("~y: real[N]", N=10).dimensions["N"].size == 10
    dataset = read("~y: real[N]; x: real[N]", x=[1, 2])
    assert (dataset.dimensions["N"].size, list(dataset.arrays)) == (2, ["x"])


def test_keywords_override_and_must_be_known():
    assert lists('x: real from "a"; dim K', {"a": 1, "K": 2}, x="5", K=3) == {"x": 5}
    assert read("dim K", {"K": 2}, K=3).dimensions["K"].size == 3
    assert lists("g: G[N]", g=["a"], G=["b", "a"]) == {"g": [1], "G": ["b", "a"]}
    refusal("data-shape", ["`K`"], "dim K", K=[[1, 2]])
    refusal("unknown-data", ["sise", "size"], "size: int = 1", sise=2)


def test_arrays_are_contiguous_copies_made_without_a_call_for_each_cell():
    matrix, groups = np.asfortranarray(np.ones((20_000, 3))), np.arange(20_000) % 7
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        arrays = read("x: int[N, D]; y: real[N]; g: G[N]", x=matrix, y=matrix[:, 0], g=groups).arrays
    finally:
        sys.setprofile(None)
    assert len(events) < 20_000
    for array in arrays.values():
        assert array.flags.c_contiguous and array.dtype == np.float64 and not np.shares_memory(array, matrix)


def test_replay_serves_what_was_read():
    text = f"dim County = 3; {JOIN}; ~z: real[Home]; size: int = 4"
    first = read(text, HOMES, COUNTIES)
    again = run(text, Replay(first))
    assert again.dimensions == first.dimensions
    np.testing.assert_equal(again.arrays, first.arrays)


@pytest.mark.parametrize("text", ["x: real", "y: real[2]", "dim N = 2", "dim K"])
def test_replay_refuses_a_dataset_that_does_not_fit(text):
    with pytest.raises(DataError, match="saved data"):
        run(text, Replay(Dataset({"y": np.ones(1)}, read("dim N = 1").dimensions)))
