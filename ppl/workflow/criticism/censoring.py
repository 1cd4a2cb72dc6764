"""Censored data and simulations of the true values are made alike, so that the two can be compared."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.evaluate.footprints import footprint
from ppl.ir.expressions import Read
from ppl.ir.model import Equations
from ppl.library.composite import CensoredByFlag, Unseen
from ppl.passes.draft import unexpanded
from ppl.passes.fitted.pointwise import sites


@dataclass
class Censoring:
    """The limits of the true value of each element of an array."""

    name: str
    lower: Floats
    upper: Floats
    is_follow_up: bool = True  # only flags on the right: a time is when the event came, or the watch for it ended

    def alike(self, data: Floats, simulated: Floats, present: Bools) -> tuple[Floats, Floats]:
        """The data and (simulation, row), of the rows that are present."""
        lower, upper = self.lower.ravel()[present.ravel()], self.upper.ravel()[present.ravel()]
        if self.is_follow_up:
            return data, _censored_alike(simulated, data, lower < upper)
        # The data say nothing of a tail past their last limit, and a wide prior would put anything there.
        known = np.clip(data, lower, upper)
        limits = np.concatenate([known, lower[np.isfinite(lower)], upper[np.isfinite(upper)]])
        least = limits.min() if np.isinf(lower).any() else -np.inf
        most = limits.max() if np.isinf(upper).any() else np.inf
        simulated = np.clip(simulated, least, most)
        return _completed(known, simulated, lower, upper), simulated

    @property
    def note(self) -> str:
        if self.is_follow_up:
            return f"The simulations of `{self.name}` are censored as the data were, whatever the predictors."
        return (
            f"A simulated value within its limits stands in for each censored one of `{self.name}`, "
            "and open tails are cut off at the last limit."
        )


def censorings(model: Equations) -> dict[str, Censoring | None]:
    """For each array whose draws are not as it was seen. None where the data alone do not give the limits."""
    unseen = [(site, site.law) for site in sites(model) if isinstance(site.law, Unseen)]
    known, found = unexpanded(model).known, dict[str, Censoring | None]()
    for site, law in unseen:
        name, scopes = site.first.array, site.equation.scopes
        data = model.given[name]
        own = found.setdefault(name, Censoring(name, data.copy(), data.copy()))
        limits = law.limits(Read(known.add("given", data), site.first.index))
        if own is None or not (known.is_certain(scopes) and known.knows(limits.lower + limits.upper, scopes)):
            found[name] = None
            continue
        offsets, points = footprint(site.first, scopes, data.shape, known, every_pass=True)
        own.lower.flat[offsets], own.upper.flat[offsets] = (
            known.at(limits.lower, points),
            known.at(limits.upper, points),
        )
        own.is_follow_up &= isinstance(law, CensoredByFlag) and not np.isneginf(own.lower).any()
    return found


def _completed(data: Floats, simulated: Floats, lower: Floats, upper: Floats) -> Floats:
    """Each row takes a simulated value within its limits, if there is one (Gelman and others 2005).

    The simulations that suit the most rows give theirs first, so that the values belong together.
    """
    is_within = (lower <= simulated) & (simulated <= upper)
    order = np.argsort(-is_within.sum(axis=1), kind="stable")
    chosen = order[is_within[order].argmax(axis=0)]
    return np.where(is_within.any(axis=0), simulated[chosen, np.arange(len(data))], data)


def _censored_alike(simulated: Floats, times: Floats, is_censored: Bools) -> Floats:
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
