"""Simulated times are censored as the real ones were, so that the two can be compared."""

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.evaluate.footprints import footprint
from ppl.ir.expressions import ZERO
from ppl.ir.model import Equations
from ppl.library.composite import CensoredByFlag
from ppl.passes.draft import draft_of
from ppl.passes.fitted.pointwise import sites


def right_flags(model: Equations) -> dict[str, Bools | None]:
    """For each array that is censored by a flag, where it is. None unless that is on the right alone, by data."""
    flagged = [site for site in sites(model) if not site.law.draws_as_observed]
    known, found = draft_of(model).known, dict[str, Bools | None]()
    for site in flagged:
        name, law, scopes = site.first.array, site.law, site.equation.scopes
        flags = found.setdefault(name, np.zeros(model.variables[name].shape, dtype=bool))
        right = law.right if isinstance(law, CensoredByFlag) and law.left is ZERO else None
        if flags is None or right is None or not (known.is_certain(scopes) and known.knows(right, scopes)):
            found[name] = None
            continue
        offsets, points = footprint(site.first, scopes, flags.shape, known, every_pass=True)
        flags.flat[offsets] = known.at(right, points)
    return found


def censored_alike(simulated: Floats, times: Floats, is_censored: Bools) -> Floats:
    """(simulation, row), cut off where each row would have been: the conditional bootstrap (Davison and Hinkley 1997).

    Where the event came first, that is a later time from the Kaplan-Meier estimate of the censoring.
    """
    ends, leaving = np.unique(times[is_censored], return_counts=True)
    at_risk = leaving + len(times) - np.searchsorted(np.sort(times), ends, side="right")
    with np.errstate(divide="ignore"):
        hazards = np.cumsum(-np.log1p(-leaving / at_risk))
    passed = np.append(0, hazards)[np.searchsorted(ends, times)]
    waits = np.random.default_rng(0).exponential(size=simulated.shape)
    drawn = np.append(ends, np.inf)[np.searchsorted(hazards, passed + waits)]
    return np.minimum(simulated, np.where(is_censored, times, drawn))
