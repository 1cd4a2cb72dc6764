"""Saved fits reopen whole, open in xarray and ArviZ, and are refused when they are not sound."""

import errno
import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray

from ppl.api.saved import open_fit
from ppl.errors import DataError
from ppl.results.layout import to_tree
from ppl.results.netcdf import read
from tests.results.doubles import SOURCES, StandIn, fit_of, scalar_fit, school_fit

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="files work otherwise on Windows")


@pytest.fixture
def path(tmp_path):
    school_fit().save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def reopened(fit, path):
    """The saved fit, once it is seen to equal the original, for us and for xarray."""
    fit.save(path)
    again = open_fit(path)
    for name in fit.model.variables:
        np.testing.assert_array_equal(again[name], fit[name], strict=True)
        np.testing.assert_array_equal(again.mean(name), fit.mean(name))
    np.testing.assert_equal(vars(again.posterior), vars(fit.posterior))
    assert (again.method, again.reason, again.seed) == (fit.method, fit.reason, fit.seed)
    assert str(again.summary()) == str(fit.summary())
    record = read(path)
    assert list(record.sources.items()) == list(SOURCES.items())
    assert repr(record.dataset.dimensions) == repr(fit.model.dataset.dimensions)
    np.testing.assert_equal(record.dataset.arrays, fit.model.dataset.arrays)
    with xarray.open_datatree(path, engine="h5netcdf") as tree:
        for name, group in to_tree(fit.holdings.complete_record(), {}).children.items():
            xarray.testing.assert_equal(tree[name].dataset, group.dataset)
    return again


@pytest.mark.parametrize("weighted", [False, True])
def test_a_fit_reopens_whole_and_saves_again(path, weighted):
    diagnostics = {"ess": np.float64(3.5), "tolerances": [np.inf, 2], "rhat": None}
    fit = school_fit(
        weighted=weighted,
        seed=2**63,
        diagnostics=diagnostics,
        problems=("β is stuck",),
        log_evidence=-1.5,
        options={"draws": np.int64(5), "executor": len},
    )
    reopened(fit, path).save(path)
    assert open_fit(path).options == {"draws": 5, "executor": "<built-in function len>"}
    assert str(open_fit(path).summary()) == str(fit.summary())


@pytest.mark.parametrize(
    "labels",
    [
        (1, 2, 10**17 + 1),
        (1, 2.5, 3),
        (0.5, 2**53 + 1, 2**70),
        ("a", 1, 2.5),
        ("", "NA", "a/b"),
        ("東京", "nul\0", "\udc80"),
        ("2024-01-01", "2024-01-02", "007"),
    ],
)
def test_odd_labels(path, labels):
    assert len(set(reopened(school_fit(labels), path).to_arviz()["posterior"]["School"].values)) == 3


def test_awkward_names(path):
    axes = {
        "β": ("draw", "chain"),
        "chain": (),
        "chain_": (),
        "K": ("K", "K"),
        "K_2": (2,),
        "K_2_dim_0": (),
        "in_bed.S": ("N", "N", "N"),
        "weight": (),
        "nothing": ("Empty",),
    }
    variables = {name: ("unknown", "real", each) for name, each in axes.items()}
    variables |= {"N": ("input", "int", ()), "none": ("input", "real", ("Empty", 2))}
    dimensions = {"draw": ["x", "y", "z"], "chain": 2, "K": ["a", "b"], "N": 2, "Empty": 0}
    model = StandIn(variables, dimensions, {"N": 2, "none": np.zeros((0, 2))})
    draws = {name: np.random.default_rng(0).normal(size=(1, 5, *model.variables[name].shape)) for name in axes}
    tree = reopened(fit_of(model, draws, weights=np.full(5, 0.2)), path).to_arviz()
    assert tree["posterior"]["β"].dims == ("chain", "draw", "draw_", "chain___")
    assert tree["posterior"]["K"].dims[2:] == ("K_", "K_2_")
    assert tree["posterior"]["in_bed.S"].dims[2:] == ("N", "N_2", "N_3")
    assert tree["posterior"]["chain_"].dims == tree["posterior"]["chain__"].dims == ("chain", "draw")
    assert tree["constant_data"]["N_"] == 2


def test_a_point_estimate_and_a_model_with_no_unknowns(path):
    assert reopened(scalar_fit([[2.5]]), path).mean("x") == 2.5
    assert list(reopened(fit_of(StandIn({"y": ("observed", "real", ())}, given={"y": 1}), {}), path)) == []


def test_arviz_reads_the_file(path):
    arviz_stats = pytest.importorskip("arviz_stats")
    with xarray.open_datatree(path, engine="h5netcdf") as tree:
        table = arviz_stats.summary(tree, var_names=["theta"], round_to="none")
        assert tree["sample_stats"]["diverging"].dtype == bool
        np.testing.assert_array_equal(tree["observed_data"]["y"], [0.5, np.nan, 2.5])
    ours = school_fit().summary()["theta[Exeter]"]
    for figure in ("mean", "sd", "r_hat", "ess_bulk"):
        assert table.loc["theta[Exeter]", figure] == pytest.approx(ours[figure], rel=0.01)


@posix_only
def test_a_file_that_xarray_holds_open_can_be_opened_and_replaced(path):
    with xarray.open_datatree(path, engine="h5netcdf") as tree:
        assert open_fit(path).mean("mu") == pytest.approx(float(tree["posterior"]["mu"].mean()))
        scalar_fit([[1]]).save(path)
        assert open_fit(path).mean("x") == 1


def test_arviz_gets_equally_weighted_draws():
    fit = school_fit(weighted=True)
    tree = fit.to_arviz(log_likelihood=False)
    np.testing.assert_array_equal(tree["posterior"]["mu"], fit["mu"])
    weighted = tree["weighted_posterior"]
    assert float((weighted["mu"] * weighted["weight"]).sum()) == pytest.approx(fit.mean("mu"))


def test_every_array_is_guarded_against_a_changed_value(path):
    original = path.read_bytes()
    for place in [
        "posterior/theta",
        "posterior/count",
        "sample_stats/diverging",
        "constant_data/sigma",
        "pml/manifest",
    ]:
        path.write_bytes(original)
        with h5py.File(path, "r+") as file:
            values = file[place][()]
            values.flat[1] = not values.flat[1]
            file[place][...] = values
        with pytest.raises(DataError, match="is damaged"):
            open_fit(path)


def test_a_file_cut_short(path):
    original = path.read_bytes()
    for length in range(8, len(original), 4999):
        path.write_bytes(original[:length])
        with pytest.raises(DataError, match="is damaged"):
            open_fit(path)


def test_a_link_to_another_file_is_not_followed(path):
    school_fit().save(other := path.with_name("other.nc"))
    with h5py.File(path, "r+") as file:
        del file["posterior"]
        file["posterior"] = h5py.ExternalLink(other, "posterior")
    with pytest.raises(DataError, match="is damaged"):
        open_fit(path)


def test_a_newer_a_foreign_and_a_missing_file(path):
    with h5py.File(path, "r+") as file:
        file.attrs["pml_format_version"] = 2
    with pytest.raises(DataError, match="format version 2"):
        open_fit(path)
    for spoil in (lambda: h5py.File(path, "w").close(), lambda: path.write_text("a,b\n"), lambda: path.write_text("")):
        spoil()
        with pytest.raises(DataError, match="not a fit saved by PML"):
            open_fit(path)
    with pytest.raises(DataError, match="No such file"):
        open_fit(path.with_name("absent.nc"))


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    original = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(DataError if isinstance(fault, OSError) else KeyboardInterrupt):
        scalar_fit([[1]]).save(path)
    assert path.read_bytes() == original
    assert list(path.parent.iterdir()) == [path]


@posix_only
def test_saving_keeps_a_link_and_the_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("latest.nc")).symlink_to(path)
    scalar_fit([[1]]).save(link)
    assert link.is_symlink()
    assert (list(open_fit(path)), path.stat().st_mode & 0o777) == (["x"], 0o600)


@posix_only
def test_only_a_plain_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, reason in {"pipe": "not a plain file", ".": "a folder", "absent/fit.nc": "does not exist"}.items():
        with pytest.raises(DataError, match=reason):
            scalar_fit([[1]]).save(Path(tmp_path, name))
