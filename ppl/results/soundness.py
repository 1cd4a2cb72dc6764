"""Whether a record that came from a file is what its types say. Checksums catch damage, but not a file made by hand."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin

import numpy as np

from ppl.results.record import Record


def is_sound(record: Record) -> bool:
    return _conforms(record, Record) and bool(record.sources) and _shapes_agree(record)


def _conforms(value: Any, hint: Any) -> bool:
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if kind is UnionType:
        return any(_conforms(value, each) for each in arguments)
    if kind is Any or not isinstance(kind, type):
        return True
    if not issubclass(type(value), int | float if kind is float else kind):
        return False
    if is_dataclass(kind):
        return all(_conforms(getattr(value, each.name), each.type) for each in fields(kind))
    if kind is Mapping:
        return all(_conforms(key, arguments[0]) and _conforms(each, arguments[1]) for key, each in value.items())
    return arguments[1:] != (...,) or all(_conforms(each, arguments[0]) for each in value)


def _shapes_agree(record: Record) -> bool:
    posterior, dimensions = record.posterior, record.dataset.dimensions
    _, length = posterior.shape
    tables = {name: each.table for name, each in posterior.probabilities.items()}
    for arrays, leading in (
        (posterior.draws, 2),
        (record.values, 2),
        (tables, 1),
        (posterior.means, 0),
        (record.given, 0),
    ):
        for name in arrays.keys() & record.quantities.keys():
            shape = arrays[name].shape
            if shape[leading:] != record.quantities[name].shape or (leading == 2 and shape[:2] != posterior.shape):
                return False
    return (
        all(len(each.shape) == len(each.dimensions) for each in record.quantities.values())
        and all(each.labels_of in (None, *dimensions) for each in record.quantities.values())
        and all(each.labels is None or len(each.labels) == each.size for each in dimensions.values())
        and (posterior.weights is None or posterior.weights.shape == (length,))
        and (record.picks is None or bool(np.isin(record.picks, np.arange(length)).all()))
    )
