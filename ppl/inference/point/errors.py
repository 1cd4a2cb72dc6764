"""The values at a peak, and their standard errors by the delta method."""

import numpy as np

from ppl.arrays import Floats
from ppl.inference.point.limits import NEAR_END, towards_ends
from ppl.inference.point.protocols import Objective
from ppl.inference.point.summit import Peak
from ppl.inference.point.verdict import named
from ppl.inference.shape import MOST_DENSE

BEYOND = 800.0  # where an exponential has underflowed
STEP = 1e-3


def values_at(objective: Objective, peak: Peak) -> dict[str, Floats]:
    """Each unknown, (1, *shape). One at the edge of its support is exactly on it, if the density is valid there."""
    point = shown = peak.here.position
    if peak.at_edge.any():
        signs = _outward(objective, peak)
        [value], _ = objective.value_and_gradient(towards_ends(point, signs, BEYOND)[None])
        shown = towards_ends(point, signs, BEYOND if abs(value - peak.here.value) < 1e-5 else NEAR_END)
    values = objective.constrain(point[None], shown[None])
    # A share is kept above zero while it is sampled.
    return {name: each * (np.abs(each) > 1e-300) for name, each in values.items()} | objective.states(point[None])


def _outward(objective: Objective, peak: Peak) -> Floats:
    """The sign of a move towards the edge, or 0."""
    point = peak.here.position
    return np.where(peak.at_edge, np.where(np.isfinite(objective.limits(point)[1]), np.sign(point), -1), 0.0)


def standard_errors(objective: Objective, peak: Peak) -> tuple[dict[str, Floats], list[str]]:
    """NaN for an element that has none. And notes, which say why."""
    notes, held = [], peak.at_edge | peak.at_wall
    if held.any():
        notes.append(
            f"The maximum is on the boundary for {named(objective, held)}. No standard error applies there, "
            "and any others take it as fixed."
        )
    if reason := _why_none(objective, peak):
        return {}, [*notes, f"There are no standard errors, since {reason}."]
    point, curvature = peak.here.position, peak.curvature
    root, flat = (curvature.root, curvature.flat) if curvature else np.empty((2, 0, len(point)))
    # A standard error can be many widths long, and the transforms are straight over only a fraction of one.
    scale = np.where(held | ~np.isfinite(objective.limits(point)[0]), np.inf, 1)
    moves = np.vstack([root, flat, np.zeros(len(point))])
    lengths = STEP / np.maximum(1, np.abs(moves / scale).max(axis=1))
    above, below = (objective.derived(point + sign * lengths[:, None] * moves) for sign in (1, -1))
    inward = objective.derived(np.array([point, point - _held_steps(objective, peak)])) if held.any() else {}
    errors, further = {}, objective.variances(point)
    for name in above:
        squares = np.square((above[name] - below[name]).T / (2 * lengths)).T
        variance, drift = squares[: len(root)].sum(axis=0) + further.get(name, 0), squares[len(root) :].sum(axis=0)
        has_none = (variance == 0) | (drift > 1e-8 * variance)
        if name in inward:
            has_none |= np.square(inward[name][1] - inward[name][0]) > 1e6 * variance
        errors[name] = np.where(has_none, np.nan, np.sqrt(variance))
    return errors, notes


def _held_steps(objective: Objective, peak: Peak) -> Floats:
    """Far enough inside to show which values belong to an edge, and not so far that the others would notice."""
    return np.asarray(_outward(objective, peak) * np.maximum(np.abs(peak.here.position) - 12, 0))


def _why_none(objective: Objective, peak: Peak) -> str | None:
    if objective.picks_states:
        return "they would take the finite unknowns as known"
    if np.count_nonzero(peak.widths) > MOST_DENSE:
        return f"there are over {MOST_DENSE:,} unknowns"
    return {
        "smooth": None,
        "creased": "the gradient jumps at the maximum",
        "blocked": "the estimate is against a hard limit",
        "rising": "the climb was still creeping upwards",
    }[peak.shape]
