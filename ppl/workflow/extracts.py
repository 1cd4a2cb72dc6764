"""What several analyses take from a fit or its model: the observed arrays, the draws, and their prior densities."""

import math
from collections.abc import Sequence

import numpy as np

from ppl.api.compiled import compile_for, quickest_target
from ppl.api.fit import Fit
from ppl.api.model import Model
from ppl.arrays import Floats
from ppl.errors import OptionError
from ppl.evaluate.faults import FaultLog
from ppl.inference.methods import answer_of
from ppl.passes import routines
from ppl.passes.fitted.priors import Prior, log_priors

FEWEST_DRAWS, MOST_DRAWS = 40, 20_000


def outcomes(model: Model) -> dict[str, Floats]:
    """The observed arrays, with NaN for each element that is empty or that no statement draws."""
    equations = model.equations
    arrays = {
        name: np.where(routines.drawn_elements(equations, name), equations.given[name], np.nan)
        for name in routines.observed(equations)
    }
    return {name: values for name, values in arrays.items() if not np.isnan(values).all()}


def need_draws(fit: Fit, purpose: str, what: str = "this fit") -> None:
    """An ensemble's members are maxima, however many they are."""
    count = math.prod(fit.posterior.shape)
    if count == 1 or answer_of(fit.method) == "point":
        has, hint = "is a point estimate", "fit with `auto`, `laplace` or another method that gives draws"
    elif count < FEWEST_DRAWS:
        has, hint = f"has only {count} draws", "raise `draws`"
    else:
        return
    raise OptionError("too-few-draws", f"{purpose} needs draws from a posterior, and {what} {has}", hint=hint)


def is_aligned(fit: Fit, name: str) -> bool:
    """Whether its draws show one of several equivalent answers. An unknown int may name a component."""
    dimensions, quantity = fit.diagnostics.get("aligned", ()), fit.quantities[name]
    is_state = quantity.role == "unknown" and quantity.kind != "real"
    return bool(dimensions) and (is_state or any(each in dimensions for each in quantity.dimensions))


def columns_of(fit: Fit, name: str) -> Floats:
    """(draw, element), with the chains end to end, and thinned if they are very long."""
    count = math.prod(fit.posterior.shape)
    return fit[name].reshape(count, -1)[:: math.ceil(count / MOST_DRAWS)].astype(float)


def prior_densities(fit: Fit, chosen: Sequence[Prior], model: Model | None = None) -> Floats:
    """(draw, prior): the log-densities at a fit's draws."""
    if not chosen:
        return np.empty((0, 0))
    routine = log_priors((model or fit.model).equations, chosen)
    inputs = np.hstack([columns_of(fit, name) for name in routine.inputs])
    logs = compile_for(quickest_target(routine, len(inputs)), routine)(inputs, FaultLog())
    return np.where(np.isnan(logs), -np.inf, logs)
