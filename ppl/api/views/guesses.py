"""Starts on the scale of the data, such as a mixture needs: one that begins far from them loses its components."""

import numpy as np

from ppl.arrays import Floats
from ppl.inference.start import far_apart
from ppl.ir.names import stem_of
from ppl.passes.plan import Plan

CANDIDATES = 4  # data that are drawn for each that is picked


def near_data(plan: Plan, limits: Floats, count: int, generator: np.random.Generator) -> Floats:
    """Unbounded unknowns take data that lie far apart, and positive ones a part of their spread."""
    model, guesses = plan.model, generator.uniform(-0.5, 0.5, (count, plan.layout.size))
    observed = [each for each in model.variables.values() if each.role == "observed" and each.shape]
    source = max(observed, key=lambda each: model.given[each.name].size, default=None)
    if not source or not np.isfinite(data := model.given[source.name]).any():
        return guesses
    has_end, spread = np.isfinite(limits), float(np.nanstd(data)) or 1.0
    for name, free in plan.layout.arrays.items():
        at = plan.layout.spans[name]
        if stem_of(name):
            continue
        # An array of vectors like those of the data takes whole rows.
        width = data.shape[-1] if data.ndim > 1 and data.shape[-1:] == free.mask.shape[-1:] else 1
        rows = np.nan_to_num(data.reshape(-1, width), nan=float(np.nanmean(data)))
        picks = np.array([_spread_out(rows, free.mask.size // width, generator)[free.mask.ravel()] for _ in guesses])
        scales = np.log(spread / np.sqrt(free.mask.size) if source.kind == "real" else np.abs(picks) + 0.5)
        guesses[:, at] = np.where(has_end[0, at], guesses[:, at] + scales * ~has_end[1, at], picks)
    return guesses


def _spread_out(rows: Floats, count: int, generator: np.random.Generator) -> Floats:
    """In the order of their first column, so that an ordered vector starts from the least."""
    candidates = generator.choice(rows, CANDIDATES * count)
    picks = candidates[far_apart(candidates / np.maximum(candidates.std(axis=0), 1e-300), count)]
    return np.asarray(picks[np.argsort(picks[:, 0])].ravel())
