"""Chooses among the ends of a search, and says in plain words what they were."""

from dataclasses import dataclass

import numpy as np

from ppl.arrays import Bools, Floats
from ppl.errors import Error, InferenceError
from ppl.inference.point.curvature import Curvature
from ppl.inference.point.protocols import Objective
from ppl.inference.point.search import ALIKE, Search
from ppl.inference.point.summit import NoPeak, Peak
from ppl.inference.shape import MOST_DENSE

MATERIAL = 0.05  # nats. A climb that gains less in a long stage is within a fraction of a standard error
APART = 3.0  # widths
RARELY_FOUND = 0.75  # the share of starts that may end lower without remark
MOST_NAMED = 3


@dataclass(frozen=True)
class Outcome:
    peaks: list[Peak]  # the highest first
    failures: list[NoPeak]


def outcome(search: Search, subject: str, *, every: bool = False) -> Outcome:
    """A spike of infinite height is passed over for a proper peak. A plateau that outdoes the peak is not."""
    peaks, failures = list[Peak](), list[NoPeak]()
    for each in search.summits(every):
        if isinstance(each, NoPeak):
            failures.append(each)
            # All that follow are as high, so they would run away alike.
            if each.is_bounded and not every and not peaks:
                break
        else:
            peaks.append(each)
            if not every:
                break
    if not peaks:
        raise no_maximum(search.objective, min(failures, key=lambda each: not each.is_bounded), subject)
    return Outcome(sorted(peaks, key=lambda each: -each.here.value), failures)


def no_maximum(objective: Objective, failure: NoPeak, subject: str) -> Error:
    coordinate = objective.coordinate(failure.position)
    message = f"the {subject} has no maximum: it {_course(objective, failure)}"
    if failure.is_bounded:
        hint = (
            "the data set no limit to it, as when classes are separable; give it a proper prior and use `map` or `nuts`"
        )
    else:
        hint = (
            "a scale can shrink onto values that are fitted exactly; use `nuts`, or a prior that vanishes there, "
            "or integrate a group out with `point`"
        )
    return InferenceError("no-maximum", message, coordinate.place, hint)


def _course(objective: Objective, failure: NoPeak) -> str:
    coordinate = objective.coordinate(failure.position)
    has_end = np.isfinite(objective.limits(failure.here.position))[int(failure.heading > 0), failure.position]
    is_bounded = np.isfinite(objective.limits(failure.here.position))[0, failure.position]
    way = "nears the edge of its support" if has_end else "runs off to infinity"
    way = "runs off to minus infinity" if failure.heading < 0 and not is_bounded else way
    return f"{'keeps rising' if failure.is_bounded else 'grows without bound'} as `{coordinate.element}` {way}"


def passed_over(objective: Objective, found: Outcome, starts: int, subject: str) -> list[str]:
    return [
        f"From {len(found.failures)} of {starts} starts the {subject} {_course(objective, failure)} "
        f"({objective.coordinate(failure.position).place}). They were passed over, so this is a local maximum."
        for failure in found.failures[:1]
    ]


def unfinished(objective: Objective, peak: Peak) -> list[str]:
    steepest = objective.coordinate(int(np.abs(peak.here.gradient * peak.widths).argmax()))
    if peak.shape == "blocked":
        return [
            f"The climb was stopped by a hard limit that ties {steepest} to other unknowns, and may have ended short "
            "of the maximum. State the limit as the bound of a prior."
        ]
    if peak.shape != "smooth" and peak.gain > MATERIAL:
        return [
            f"The optimiser did not converge, most of all for {steepest}: its last stage still gained {peak.gain:.2g} "
            "nats. Centre and scale the predictors, or narrow the priors."
        ]
    return []


def loose(objective: Objective, peak: Peak) -> list[str]:
    """The directions in which the objective is flat, unless they move only a part that an edge has cut off."""
    if not peak.curvature or not len(flat := peak.curvature.flat):
        return []
    point = peak.here.position
    moved = objective.constrain(np.array([point, point + 1e-2 * np.linspace(1, 2, len(flat)) @ flat]))
    if all(np.allclose(each[0], each[1], rtol=1e-11, atol=1e-11, equal_nan=True) for each in moved.values()):
        return []
    which = involved(peak.curvature)
    verb = "tell apart" if which.sum() > 1 else "determine"
    return [
        f"The data cannot {verb} {named(objective, which)}: other values fit equally well, so these are arbitrary. "
        "What does not depend on the choice, such as the product of two factors, is sound. To pick one, drop or fix a "
        "term that repeats the others, or give it a prior."
    ]


def involved(curvature: Curvature) -> Bools:
    """The entries that move along its flat axes."""
    shares = np.square(curvature.axes[curvature.values <= 0]).sum(axis=0)
    return np.asarray(shares > 1e-5 * shares.max())


def rivals(search: Search, peak: Peak, within: float) -> Floats:
    """For each entry, the most widths that lie between this peak and another that is within so many nats."""
    others = [each for each in search.climbs if each.runaway is None and each.here.value > peak.here.value - within]
    gaps = np.abs([peak.here.position, *(each.here.position for each in others)] - peak.here.position).max(axis=0)
    is_whole = peak.curvature is not None and np.count_nonzero(peak.widths) <= MOST_DENSE
    widths = np.linalg.norm(peak.curvature.root, axis=0) if peak.curvature and is_whole else peak.widths
    return np.asarray(np.divide(gaps, widths, out=np.zeros_like(gaps), where=widths > 0))


def other_peaks(search: Search, peak: Peak) -> list[str]:
    heights = np.array([each.here.value for each in search.climbs if each.runaway is None and each.gain < ALIKE])
    notes, gaps = [], rivals(search, peak, ALIKE)
    lower = heights < peak.here.value - MATERIAL
    if lower.sum() > RARELY_FOUND * len(search.climbs) and peak.shape == "smooth" and not peak.at_wall.any():
        notes.append(f"{lower.sum()} of {len(search.climbs)} starts ended lower, so more `starts` may end higher.")
    if gaps.max() > APART:
        notes.append(
            f"Other starts ended as high with another {search.objective.coordinate(int(gaps.argmax()))}, "
            "as when labels or signs can be swapped."
        )
    return notes


def named(objective: Objective, which: Bools) -> str:
    """One entry of each variable comes before a second of any."""
    positions = np.flatnonzero(which)
    entries = list(dict.fromkeys(objective.coordinate(int(each)) for each in positions[:: 1 + len(positions) // 50]))
    firsts = {each.variable: each for each in reversed(entries)}
    shown = sorted(entries, key=lambda each: each is not firsts[each.variable])[:MOST_NAMED]
    names = [*map(str, shown), *[f"{len(positions) - len(shown):,} more"] * (len(entries) > len(shown))]
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 1 else names)
