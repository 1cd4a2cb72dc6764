"""The saved fit: ArviZ's groups for other programs, and a manifest from which the record is rebuilt."""

import io
import os
import zlib
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from ppl.arrays import AnyArray
from ppl.errors import DataError
from ppl.memory import reserve
from ppl.results.atomic import replacing
from ppl.results.layout import Group, Layout, lay_out
from ppl.results.manifest import Reference, describe, rebuild
from ppl.results.record import Record
from ppl.results.soundness import is_sound

FORMAT_VERSION = 1
VERSION_ATTRIBUTE, CHECKSUM_ATTRIBUTE = "pml_format_version", "pml_manifest_crc32"
OWN_GROUP = "pml"
SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write(record: Record, path: str | os.PathLike[str]) -> None:
    # HDF5 does not recover well from a full disk, so it writes to memory.
    image = _image(record)
    with replacing(path) as file:
        file.write(image.getbuffer())


def read(path: str | os.PathLike[str]) -> Record:
    # Given a stream, HDF5 takes no lock, so ArviZ may have the same file open.
    with _open(path) as stream:
        if stream.read(len(SIGNATURE)) != SIGNATURE:
            raise _foreign(path)
        try:
            with h5py.File(stream, "r") as file:
                return _read(file, path)
        except (OSError, LookupError, AttributeError, TypeError, ValueError, RuntimeError, OverflowError) as error:
            hint = "it was cut short or changed after it was saved: fetch another copy, or fit again"
            raise DataError("unreadable-fit", f"{path} is damaged", hint=hint) from error


def _open(path: str | os.PathLike[str]) -> io.BufferedReader:
    try:
        return Path(path).expanduser().open("rb")
    except OSError as error:
        raise DataError("unreadable-fit", f"cannot read {path}: {error.strerror}") from None


def _image(record: Record) -> io.BytesIO:
    import h5netcdf

    layout, own = lay_out(record), Group()
    manifest = describe(record, lambda name, values: _store(layout, own, name, values)).encode()
    own.variables["manifest"] = ("manifest_bytes",), np.frombuffer(manifest, np.uint8)
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs.update(layout.attributes)
        file.attrs.update({VERSION_ATTRIBUTE: FORMAT_VERSION, CHECKSUM_ATTRIBUTE: zlib.crc32(manifest)})
        for title, group in {**layout.groups, OWN_GROUP: own}.items():
            target = file.create_group(title)
            variables = {axis: ((axis,), labels) for axis, labels in group.coordinates.items()} | group.variables
            target.dimensions = {
                axis: size for axes, values in variables.values() for axis, size in zip(axes, values.shape, strict=True)
            }
            for name, (axes, values) in variables.items():
                if values.dtype == bool:  # NetCDF has none, and this is how xarray writes them
                    target.create_variable(name, axes, data=values.astype(np.int8)).attrs["dtype"] = "bool"
                else:
                    dtype = h5py.string_dtype() if values.dtype == object else values.dtype
                    target.create_variable(name, axes, dtype, data=values)
    return image


def _store(layout: Layout, own: Group, name: str, values: AnyArray) -> Reference:
    """Point at the array in ArviZ's groups if it is there already, and otherwise add it to our own."""
    called = layout.names.get(name, name)
    for title, group in layout.groups.items():
        if called in group.variables and np.array_equal(there := group.variables[called][1], values, equal_nan=True):
            return {"path": f"{title}/{called}", "crc32": _checksum(there)}
    called = f"array_{len(own.variables)}"
    own.variables[called] = tuple(f"{called}_dim_{axis}" for axis in range(values.ndim)), values
    return {"path": f"{OWN_GROUP}/{called}", "crc32": _checksum(values)}


def _read(file: h5py.File, path: str | os.PathLike[str]) -> Record:
    if VERSION_ATTRIBUTE not in file.attrs:
        raise _foreign(path)
    if (version := int(np.asarray(file.attrs[VERSION_ATTRIBUTE]).item())) > FORMAT_VERSION:
        message = f"{path} has format version {version}, and this release of PML reads up to {FORMAT_VERSION}"
        raise DataError("newer-fit", message, hint="upgrade PML")

    @cache
    def fetch(place: str, checksum: int) -> AnyArray:
        values = _array(file, place)
        if _checksum(values) != checksum:
            raise ValueError(f"{place} fails its checksum")
        return values

    manifest = fetch(f"{OWN_GROUP}/manifest", np.asarray(file.attrs[CHECKSUM_ATTRIBUTE]).item())
    record = rebuild(manifest.tobytes(), lambda reference: fetch(reference["path"], reference["crc32"]))
    if not is_sound(record):
        raise ValueError("the manifest's parts disagree")
    return record


def _array(file: h5py.File, place: str) -> AnyArray:
    """Plain numbers from this very file: HDF5 would also follow links to other files."""
    node = file
    for step in place.split("/"):
        if not isinstance(node, h5py.Group) or not isinstance(node.get(step, getlink=True), h5py.HardLink):
            raise KeyError(place)
        node = node[step]
    if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual or node.dtype.kind not in "iuf":
        raise TypeError(f"{place} is not an array of numbers")
    reserve(8 * node.size, f"`{place}` in the saved fit")
    values = np.asarray(node[()])
    return values.astype(bool) if values.dtype == np.int8 and "dtype" in node.attrs else values


def _checksum(values: AnyArray) -> int:
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)


def _foreign(path: str | os.PathLike[str]) -> DataError:
    hint = "give a file written by `fit.save` or `ppl fit --out`"
    return DataError("unreadable-fit", f"{path} is not a fit saved by PML", hint=hint)
