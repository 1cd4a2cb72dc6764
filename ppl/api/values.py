"""Values that a caller gives for a model's variables."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ppl.arrays import Floats
from ppl.data.dataset import Dimension, Label
from ppl.errors import DataError, did_you_mean
from ppl.ir.model import Equations, Variable
from ppl.passes.layout import Layout
from ppl.results.quantities import Quantity


def arrays_for(
    values: object, variables: Mapping[str, Variable], dimensions: Mapping[str, Dimension], allowed: Collection[str]
) -> dict[str, Floats]:
    """Each value in its variable's shape. A single number stands for every element."""
    if not isinstance(values, Mapping):
        raise DataError("bad-value", f"values must be a mapping from names to numbers, not a {type(values).__name__}")
    arrays = {}
    for name, value in values.items():
        if name not in allowed:
            is_input = name in variables and variables[name].role in ("input", "observed")
            hint = "it is data, so give it with the other data" if is_input else did_you_mean(str(name), allowed)
            raise DataError("unknown-name", f"`{name}` cannot be set here", hint=hint or f"set {', '.join(allowed)}")
        variable = variables[name]
        value = _in_order(value, Quantity.of(variable).labels(dimensions), variable)
        try:
            array = np.array(value, dtype=float)
        except (TypeError, ValueError):
            raise DataError("bad-value", f"the value of `{name}` is not numbers", variable.place) from None
        if array.ndim and array.shape != variable.shape:
            message = f"`{name}` has the shape {list(variable.shape)}, and its value {list(array.shape)}"
            raise DataError("size-mismatch", message, variable.place)
        known = array[~np.isnan(array)]
        if (
            variable.kind != "real"
            and ((known != np.floor(known)) | ((variable.kind == "bool") & ~np.isin(known, (0, 1)))).any()
        ):
            raise DataError("bad-value", f"the value of `{name}` is not of its type, {variable.kind}", variable.place)
        arrays[name] = np.array(np.broadcast_to(array, variable.shape))
    return arrays


def point_for(
    values: Mapping[str, Any], model: Equations, layout: Layout, dimensions: Mapping[str, Dimension]
) -> Floats:
    """The vector of the unknowns, every one of which must have a value."""
    arrays = arrays_for(values, model.variables, dimensions, layout.arrays)
    for name, free in layout.arrays.items():
        variable = model.variables[name]
        if name not in arrays:
            raise DataError("missing-value", f"no value is given for `{name}`", variable.place)
        if name in model.given:
            _check_agreement(values[name], arrays[name], model.given[name], variable)
        if isinstance(values[name], Mapping) and (gaps := np.argwhere(np.isnan(arrays[name]) & free.mask).tolist()):
            raise DataError("missing-value", f"no value is given for `{name}{gaps[0] or ''}`", variable.place)
    return np.concatenate([np.empty(0), *(arrays[name][free.mask] for name, free in layout.arrays.items())])


def _check_agreement(value: object, array: Floats, data: Floats, variable: Variable) -> None:
    """A value for a partly missing array fills its empty cells. Elsewhere it may only repeat the data, or be NaN."""
    is_one_number = not isinstance(value, Mapping) and not np.ndim(np.asarray(value))
    differs = ~np.isnan(array) & ~np.isnan(data) & (array != data)
    if differs.any() and not is_one_number:
        index = tuple(np.argwhere(differs)[0].tolist())
        message = f"`{variable.name}{list(index)}` is observed as {data[index]}, so it cannot be set to {array[index]}"
        raise DataError("bad-value", message, variable.place, "give the datum or NaN there, or change the data")


def _in_order(value: object, labels: Sequence[Sequence[Label]], variable: Variable) -> object:
    """`{label: value}` as a list along the first axis, with NaN for a label that is left out."""
    if not isinstance(value, Mapping) or not labels:
        return value
    for label in value.keys() - set(labels[0]):
        hint = did_you_mean(str(label), map(str, labels[0]))
        raise DataError("bad-value", f"`{variable.name}` has no label `{label}`", variable.place, hint)
    absent = np.full([len(axis) for axis in labels[1:]], np.nan)
    return [_in_order(value[label], labels[1:], variable) if label in value else absent for label in labels[0]]
