"""Plays the checker's part: declarations in a few lines of text, read in order."""

import json
import re

import pytest

from ppl.data.dataset import Dataset, Dimension, Request
from ppl.data.supply import Inputs
from ppl.errors import DataError, Place, Source

DATA = re.compile(r"(~)?(\w+): (\w+)(?:\[(.*?)\])?(?: from (.*?))?(?: by (.*?))?(?: = (.*))?")


def statements(text):
    """Lines are `name: type ...` (with a leading `~` if observed) or `dim ...`, and are parted by `;`."""
    lines = [line.strip() for line in text.split(";")]
    source = Source("model.pml", "\n".join(lines))
    for number, line in enumerate(lines, 1):
        place = Place(source, number, 1)
        if line.startswith("dim "):
            name, _, value = line[4:].partition(" = ")
            yield name, place, json.loads(value or "null")
            continue
        observed, name, kind, axes, columns, keys, default = DATA.fullmatch(line).groups()
        axes = tuple(int(axis) if axis.isdigit() else axis for axis in axes.split(", ")) if axes else ()
        columns = json.loads(columns or "null")
        columns = tuple(columns) if isinstance(columns, list) else columns
        kind, labels_of = (kind, None) if kind in ("real", "int", "bool") else ("int", kind)
        keys = tuple(json.loads(f"[{keys or ''}]"))
        request = Request(name, place, kind, axes, labels_of, columns, keys, bool(observed))
        yield request, place, json.loads(default or "null")


def run(text, supply):
    arrays, dimensions = {}, {}
    for subject, place, value in statements(text):
        if isinstance(subject, Request):
            if (array := supply.read(subject, value)) is not None:
                arrays[subject.name] = array
            names = [axis for axis in (*subject.axes, subject.labels_of) if isinstance(axis, str)]
            dimensions |= {name: supply.dimension(name, place) for name in names}
        elif value is None:
            dimensions[subject] = supply.dimension(subject, place)
        else:
            size, labels = (value, None) if isinstance(value, int) else (len(value), tuple(value))
            dimensions[subject] = supply.declare(Dimension(subject, size, labels), place)
    supply.finish()
    return Dataset(arrays, dimensions)


def read(text, *sources, **values):
    requests = [subject for subject, _, _ in statements(text) if isinstance(subject, Request)]
    return run(text, Inputs(requests, sources, values))


def lists(text, *sources, **values):
    """The arrays as lists, and the labels of each dimension that has some."""
    dataset = read(text, *sources, **values)
    labels = {name: list(dimension.labels) for name, dimension in dataset.dimensions.items() if dimension.labels}
    return {name: array.tolist() for name, array in dataset.arrays.items()} | labels


def refusal(code, words, text, *sources, **values):
    with pytest.raises(DataError) as caught:
        read(text, *sources, **values)
    error = caught.value
    assert error.code == code, str(error)
    for word in words:
        assert word in f"{error.message} {error.hint}", str(error)
    return error
