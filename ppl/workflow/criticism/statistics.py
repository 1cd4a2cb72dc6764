"""The statistics by which simulated data are held to the real ones."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.data.dataset import Dimension
from ppl.errors import OptionError
from ppl.results.quantities import Quantity, element_name, in_own_type
from ppl.workflow.criticism.series import Series

FEW_VALUES, MOST_CATEGORIES = 5, 12
# Fitting shrinks the data's own residuals and makes neighbours' opposite, so only high values of these count.
ONE_SIDED = (": rms residual", ": largest residual", ": residual autocorrelation")

Statistics = Mapping[str, Callable[[Any], float]]


def usual(
    sets: Floats,
    present: Bools,
    quantity: Quantity,
    dimensions: Mapping[str, Dimension],
    series: Series | None,
    is_fitted: bool,
) -> dict[str, Floats]:
    """Those that suit the kind of data, of each of (set, *shape). The real data are one of the sets."""
    values, name = sets[:, present], quantity.name
    if values.shape[1] < FEW_VALUES and not quantity.labels_of:
        labels = quantity.labels(dimensions)
        return {element_name(name, labels, at): values[:, n] for n, at in enumerate(np.flatnonzero(present).tolist())}
    if quantity.labels_of:
        categories = dimensions[quantity.labels_of]
        commonest = np.argsort(-np.bincount(values[0].astype(int), minlength=categories.size), kind="stable")
        shown, names = sorted(commonest[:MOST_CATEGORIES].tolist()), categories.labels or range(categories.size)
        return {f"{name}: share of {names[k]}": (values == k).mean(axis=1) for k in shown}
    found = _marginal(values, quantity.kind)
    residuals = sets - sets.mean(axis=0) if is_fitted else sets
    if is_fitted:
        spreads = sets.std(axis=0)
        residuals /= np.where(spreads > 0, spreads, 1)
        found["rms residual"] = np.sqrt(np.square(residuals[:, present]).mean(axis=1))
        found["largest residual"] = np.abs(residuals[:, present]).max(axis=1)
    if series:
        in_order = np.moveaxis(residuals, series.axis + 1, 1)[:, series.order]
        serial = _autocorrelation(in_order, np.moveaxis(present, series.axis, 0)[series.order])
        found["residual autocorrelation" if is_fitted else "autocorrelation"] = serial
    return {f"{name}: {key}": each for key, each in found.items()}


def own(sets: Floats, present: Bools, quantity: Quantity, statistics: Statistics) -> dict[str, Floats]:
    """The user's functions get one set of data at a time, as a flat array of what is there if any cell is empty."""
    found = {}
    for key, function in statistics.items():
        try:
            values = [
                float(function(each))
                for each in in_own_type(sets if present.all() else sets[:, present], quantity.kind)
            ]
        except Exception as error:
            message = f"the statistic `{key}` failed on `{quantity.name}`: {type(error).__name__}: {error}"
            raise OptionError(
                "bad-option", message, hint="it must take one array of data and give one number"
            ) from error
        if np.isnan(values[0]):
            raise OptionError("bad-option", f"the statistic `{key}` of the observed `{quantity.name}` is not a number")
        found[f"{quantity.name}: {key}"] = np.array(values)
    return found


def _marginal(values: Floats, kind: str) -> dict[str, Floats]:
    mean = values.mean(axis=1)
    if kind == "bool" or np.isin(values, (0, 1)).all():
        return {"share true": mean}
    sd = values.std(axis=1)
    found = {"mean": mean, "sd": sd, "minimum": values.min(axis=1), "maximum": values.max(axis=1)}
    if kind == "int" or ((values[0] == 0).sum() > 1 and values[0].min() == 0):
        return found | {"share of zeros": (values == 0).mean(axis=1)}
    scaled = (values - mean[:, None]) / np.where(sd > 0, sd, 1)[:, None]
    return found | {"skewness": (scaled * scaled * scaled).mean(axis=1)}


def _autocorrelation(sets: Floats, present: Bools) -> Floats:
    """At lag 1 along the first axis, with each column about its own mean."""
    means = np.where(present, sets, 0).sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=0), 1)
    deviations = np.where(present, sets - means, 0).reshape(len(sets), len(present), -1)
    squares = np.square(deviations).sum(axis=(1, 2))
    return np.asarray((deviations[:, 1:] * deviations[:, :-1]).sum(axis=(1, 2)) / np.where(squares > 0, squares, 1))
