"""`fit.update`: the posterior given the fitted data and some more, by fitting to them all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.api.prediction.batches import another_batch, is_another_batch
from ppl.api.prediction.extended import joined_with, refuse_differing, with_defaults
from ppl.check.program import requests_of
from ppl.data.joining import Grown, Joined, corner, in_order
from ppl.errors import DataError, OptionError
from ppl.syntax import nodes

TELLING_CELLS = 30  # so many equal whole numbers are no coincidence


def update(
    fit: Fit,
    sources: Sequence[object],
    values: Mapping[str, object],
    seed: int | None,
    method: str | None,
    options: Mapping[str, Any] | None,
) -> Fit:
    joined, program = joined_with(fit, sources, values), fit.model.program
    if not joined.given:
        raise DataError("data-not-given", "no new data were given", hint="give new rows, with their outcomes")
    if is_another_batch(fit, joined):
        program, joined, _ = another_batch(fit, joined)
    else:
        refuse_differing(fit, joined)
        _refuse_repeats(fit, joined)
        _refuse_incomplete(fit, joined)
    requests = requests_of(program.main)
    model = program.extended(Grown(replace(joined, dataset=in_order(joined.dataset, requests)), fit.dataset))
    for request in (
        each for each in requests if not each.may_be_empty and np.isnan(model.dataset.arrays[each.name]).any()
    ):
        raise joined.absence(request)
    return refitted(fit, model, seed, method, options)


def refitted(
    fit: Fit, model: Model, seed: int | None, method: str | None = None, options: Mapping[str, Any] | None = None
) -> Fit:
    """By the same method and options. What `auto` chose, or what no longer applies, is chosen again."""
    if not isinstance(options := {} if options is None else options, Mapping):
        raise OptionError("bad-option", "`options` must be a mapping", hint='write `options={"draws": 2000}`')
    if method not in (None, fit.method):
        return model.fit(method, seed=seed, **options)
    try:
        return model.fit(method or ("auto" if fit.reason else fit.method), seed=seed, **{**fit.options, **options})
    except OptionError as error:
        if error.code != "no-method" or method:
            raise
    return model.fit(seed=seed, **options)


def _refuse_repeats(fit: Fit, joined: Joined) -> None:
    """A file that has grown still holds the rows that were fitted."""
    old, arrays = fit.dataset, joined.dataset.arrays
    if all(np.array_equal(arrays[name], old.arrays[name], equal_nan=True) for name in old.arrays):
        raise DataError("ambiguous-data", "the fit has already seen all of these data", hint="give new rows")
    for name, rows in joined.rows.items():
        size, variables = old.dimensions[name].size, fit.model.variables
        own = [each for each in joined.given if variables[each].dimensions[:1] == (name,)]
        if rows[0] != size or len(rows) < size or not own:
            continue
        first = {each: arrays[each][size:][corner(old.arrays[each].shape)] for each in own}
        cells = np.concatenate([old.arrays[each].ravel() for each in own])
        cells = cells[~np.isnan(cells)]
        is_telling = len(cells) >= TELLING_CELLS or (size > 2 and len(cells) > 1 and (cells % 1).any())
        if is_telling and all(((first[each] == old.arrays[each]) | np.isnan(old.arrays[each])).all() for each in own):
            message = f"the new data start with the {size:,} rows that were fitted, which would then count twice"
            hint = f"give the new rows alone, or say that these are all the rows, with `{name}={len(rows)}`"
            raise DataError("ambiguous-data", message, hint=hint)


def _refuse_incomplete(fit: Fit, joined: Joined) -> None:
    main, arrays = fit.model.program.main, joined.dataset.arrays
    for node in (node for node in main.body if isinstance(node, nodes.Dim) and node.value):
        if joined.dataset.dimensions[name := node.name.name].size != fit.dataset.dimensions[name].size:
            hint = "drop its `dim`, so that the data size it, and fit again"
            raise DataError("data-shape", f"the program fixes `{name}`, so it cannot take more rows", node.place, hint)
    grown = [
        each
        for each in requests_of(main)
        if each.name in arrays and arrays[each.name].size > fit.dataset.arrays[each.name].size
    ]
    outcomes = [each for each in grown if each.may_be_empty]
    for request in outcomes[:1] if all(each.name not in joined.given for each in outcomes) else ():
        raise joined.absence(request)
    for request in (each for each in grown if not each.may_be_empty and np.isnan(arrays[each.name]).any()):
        if request.name in joined.given:
            message = f"`{request.name}` has an empty cell, or no value for a new label"
            raise DataError("missing-value", message, request.place, "only observed data may be left out")
        if request.name not in with_defaults(fit.model.program):
            raise joined.absence(request)
