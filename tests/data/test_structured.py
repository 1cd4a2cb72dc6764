"""Stan's JSON, NumPy files and Parquet."""

import json
import sys
from datetime import date
from decimal import Decimal
from math import inf, nan

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import ppl
from tests.data.reading import lists, read, refusal


@pytest.fixture
def stan(tmp_path):
    def write(**content):
        (tmp_path / "data.json").write_text(json.dumps(content))
        return tmp_path / "data.json"

    return write


def test_stan_spells_what_json_cannot_and_nests_by_rows(stan):
    path = stan(N=2, D=3, x=[[1, "NaN", "Inf"], ["-Infinity", "+inf", nan]], top="inf", sigma=[2])
    found = read("~x: real[N, D]; top: real; sigma: real", path).arrays
    np.testing.assert_equal(found, {"x": [[1, nan, inf], [-inf, inf, nan]], "top": inf, "sigma": 2})
    refusal("data-shape", ["`N`", "3"], "x: real[N]", stan(N=3, x=[1, 2]))


@pytest.mark.parametrize(("codes", "labels"), [([4, 1, 2], [1, 2, 3, 4]), ([3, 0, 1], [0, 1, 2, 3])])
def test_codes_keep_their_places_when_one_never_occurs(stan, codes, labels):
    found = lists("g: J[N]; u: real[J]", stan(J=4, g=codes, u=[10, 20, 30, 40]))
    assert found == {"g": [3, 0, 1], "u": [10, 20, 30, 40], "J": labels}


def test_codes_that_may_start_from_0_or_from_1_are_refused(stan):
    refusal("data-shape", ["`J`", "4", "dim J = range(1, 5)"], "g: J[N]", stan(J=4, g=[1, 2, 3]))


def test_an_array_has_the_name_of_its_file(tmp_path):
    np.save(path := tmp_path / "x.npy", np.asfortranarray([[1, 2], [3, 4]], dtype=">i2"))
    assert lists("x: int[N, D]", path)["x"] == lists("y: int[N, D]", f"{path}#name=y")["y"] == [[1, 2], [3, 4]]
    refusal("data-not-given", ["#name="], "y: int[N, D]", path)


def test_archives_and_structured_arrays(tmp_path):
    columns = {"g": np.array([b"b", b"a"]), "d": np.array(["2024-02-01", "2023-01-01"], "M8[D]"), "y": [1.5, 2]}
    np.savez_compressed(tmp_path / "a.npz", N=2, unread=np.array([{}]), **columns)
    np.save(tmp_path / "b.npy", fields := np.rec.fromarrays(list(columns.values()), names=list(columns)))
    expected = {"g": [1, 0], "d": [1, 0], "y": [1.5, 2], "G": ["a", "b"], "D": ["2023-01-01", "2024-02-01"]}
    for source in (tmp_path / "a.npz", tmp_path / "b.npy", fields):
        assert lists("g: G[N]; d: D[N]; y: real[N]", source) == expected


def test_text_beyond_unicode_is_refused():
    refusal("bad-value", ["raw bytes"], "g: G[N]", g=np.frombuffer(b"\xff" * 4, "U1"))


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "y.npy", objects := np.array([1.0], dtype=object))
    np.savez(tmp_path / "y.npz", y=objects)
    for name in ("y.npy", "y.npz"):
        refusal("unreadable-data", ["pickle"], "y: real[N]", tmp_path / name)


def test_what_would_not_fit_in_memory_is_refused(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "y.npz", y=np.zeros(10**6, bool))
    pl.DataFrame({"y": np.zeros(10**6, bool)}).write_parquet(tmp_path / "y.parquet")
    monkeypatch.setenv("PPL_MEMORY_GB", "0.01")
    for name in ("y.npz", "y.parquet"):
        with pytest.raises(ppl.Error, match="memory-limit"):
            read("y: real[N]", tmp_path / name)


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "Day": [date(2024, 2, 1), date(2023, 1, 1)],
        "g": pl.Series(["007", None], dtype=pl.Categorical),
        "y": [1, None],
        "price": [Decimal("1.25"), Decimal("2.50")],
        "x": [[1, 2], [3, 4]],
    }
    pl.DataFrame(columns).write_parquet(path := tmp_path / "a.parquet")
    dataset = read("day: Day[N]; ~g: G[N]; ~y: int[N]; price: real[N]; x: real[N, 2]", path)
    expected = {"day": [1, 0], "g": [0, nan], "y": [1, nan], "price": [1.25, 2.5], "x": [[1, 2], [3, 4]]}
    np.testing.assert_equal(dataset.arrays, expected)
    assert_array_equal(dataset.dimensions["G"].labels, ["007"])


def test_parquet_keeps_a_named_index_as_a_column(tmp_path):
    pd.DataFrame({"u": [20, 10]}, pd.Index(["b", "a"], name="g")).to_parquet(path := tmp_path / "a.parquet")
    assert lists('u: real[G] by "g"', path) == {"u": [10, 20], "G": ["a", "b"]}


def test_parquet_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    (tmp_path / "a.parquet").touch()
    with pytest.raises(ppl.Error, match=r"pml-ppl\[parquet\]"):
        read("y: real[N]", tmp_path / "a.parquet")
