"""Values that a caller gives for a model's variables."""

from collections.abc import Collection, Mapping

import numpy as np

from ppl.arrays import Floats
from ppl.errors import DataError, did_you_mean
from ppl.ir.model import Variable


def arrays_for(values: object, variables: Mapping[str, Variable], allowed: Collection[str]) -> dict[str, Floats]:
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
